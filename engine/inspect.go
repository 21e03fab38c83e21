package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/savedmodel"
)

// Description is what [Inspect] finds in a model.
type Description struct {
	// IsSavedModel is false for a GraphDef, which has no producer and no tags.
	IsSavedModel bool
	// Producer is the version of TensorFlow that wrote the model.
	Producer string
	// Tags are those of the meta graph that was chosen, and TagSets those of each in the file.
	Tags       []string
	TagSets    [][]string
	Signatures []SignatureDescription
}

// SignatureDescription is a signature, and what it needs in order to run.
type SignatureDescription struct {
	Signature
	// Ops counts the nodes of each op, in the signature's graph and its functions, before optimisation.
	Ops map[string]int
	// Missing lists the ops that have no kernel.
	Missing []string
	// Foreign names, for each op, the nodes that another runtime would run.
	Foreign map[string][]string
	// Err tells why the signature cannot be cut from the graph, if it cannot.
	Err error
}

// Inspect describes the model at a path. It reads no checkpoint and runs nothing, so it works on models
// that [Load] refuses.
func Inspect(path string, options ...Option) (*Description, error) {
	config, s, err := openSource(options, pathOpener(path))
	if err != nil {
		return nil, err
	}
	cuts, err := s.cutSignatures(config.signatures)
	if err != nil {
		return nil, err
	}
	if !s.files.IsSavedModel {
		whole := guessSignature(s.graph)
		feeds, fetches := whole.completeNames(nil, nil)
		cuts = []*cut{cutGraph(s.graph, whole, feeds, fetches)}
		cuts[0].Signature = whole
	}
	executor := config.newExecutor(config.newEnvironment(nil))
	d := &Description{IsSavedModel: s.files.IsSavedModel, Producer: s.files.Producer, Tags: s.files.Tags, TagSets: s.files.TagSets}
	for _, c := range cuts {
		described := SignatureDescription{Signature: c.Signature, Err: c.err}
		if c.err == nil {
			survey := executor.Survey(c.function)
			described.Ops, described.Missing = survey.Ops, slices.Sorted(maps.Keys(survey.Missing))
			described.Foreign = survey.Foreign
		}
		d.Signatures = append(d.Signatures, described)
	}
	return d, nil
}

func pathOpener(path string) opener {
	return func(tags []string) (*savedmodel.Model, error) { return savedmodel.Open(path, tags...) }
}

// Extract returns a signature as a function, for hosts that rewrite or export it. Variables that it does
// not write have become constants, for which its calls were inlined and its loops and branches specialised.
// A GraphDef is only pruned. The names are as for [Model.Bind], except that a SavedModel's function always
// takes all the inputs, in the order of the [Signature].
func Extract(path, signature string, inputs, outputs []string, options ...Option) (*graph.Function, error) {
	m, err := newModel(options, pathOpener(path))
	if err != nil {
		return nil, err
	}
	defer m.Close()
	s, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	if m.graph != nil {
		feeds, fetches := s.completeNames(inputs, outputs)
		c := cutGraph(m.graph, s.Signature, feeds, fetches)
		return c.function, c.err
	}
	if s.cut.err != nil {
		return nil, s.cut.err
	}
	_, results, err := s.cut.locate(inputs, outputs)
	if err != nil {
		return nil, err
	}
	f := s.cut.function
	f.Name = s.Name
	keepResults(f, results)
	freeze, err := passes.Default().Parse("inline{force=true},remove-identities,freeze-variables,optimize-bodies,remove-dead")
	if err != nil {
		return nil, err
	}
	config := m.core.passConfig()
	config.Frozen = newFreezer(&m.core.env.Resources, []*cut{s.cut}).value
	return f, freeze.Run(context.Background(), f, config)
}

// keepResults leaves f with only these results, in this order, and what they need.
func keepResults(f *graph.Function, indices []int) {
	all := f.Rets
	f.Rets = nil
	for i, index := range indices {
		all[index].SetAttr("index", i)
		f.Rets = append(f.Rets, all[index])
	}
	f.RemoveUnneeded(func(n *graph.Node) bool { return n.Is(graph.OpArg) || slices.Contains(f.Rets, n) })
}
