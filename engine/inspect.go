package engine

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/internal/frontend/tensorflow"
	"github.com/kfrt/kfrt/passes"
)

// Description is what [Inspect] finds in a model.
type Description struct {
	// Format is "SavedModel", "GraphDef", or that of another front end.
	Format string
	// IsSavedModel is false for the other formats, which have no tags.
	IsSavedModel bool
	// Producer is the version of TensorFlow that wrote a SavedModel, or the program that wrote an ONNX file.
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
	// Err tells why the signature cannot be taken from the graph, if it cannot.
	Err error
}

// Inspect describes the model at a path. It reads no checkpoint and runs nothing, so it works on models
// that [Load] refuses.
func Inspect(path string, options ...Option) (*Description, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	source, err := open(newestOpening(frontend.Location{Name: path}, config), config)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(source, config.signatures)
	if err != nil {
		return nil, err
	}
	if g, ok := source.(frontend.Graph); ok {
		entries[0].Signature = g.Signature()
	}
	origin := source.Origin()
	d := &Description{
		Format: origin.Format, IsSavedModel: origin.Format == tensorflow.SavedModel,
		Producer: origin.Producer, Tags: origin.Tags, TagSets: origin.TagSets,
	}
	executor := config.newExecutor(config.newEnvironment(nil))
	for _, entry := range entries {
		described := SignatureDescription{Signature: signatureOf(entry.Signature), Err: entry.Err}
		if entry.Err == nil {
			survey := executor.Survey(entry.Function)
			described.Ops = survey.Ops
			described.Missing = slices.Sorted(maps.Keys(survey.Missing))
			described.Foreign = survey.Foreign
		}
		if entry.Ops != nil {
			described.Ops = entry.Ops
			described.Missing = append(described.Missing, entry.Missing...)
		}
		d.Signatures = append(d.Signatures, described)
	}
	return d, nil
}

// Extract returns a signature as a function, for hosts that rewrite or export it. Variables that it does
// not write have become constants, for which its calls were inlined and its loops and branches specialised.
// A GraphDef is only pruned. The names are as for [Model.Bind], except that a SavedModel's function always
// takes all the inputs, in the order of the [Signature].
func Extract(path, signature string, inputs, outputs []string, options ...Option) (*graph.Function, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	m, err := newModel(newestOpening(frontend.Location{Name: path}, config), config)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	s, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	if m.graph != nil {
		entry := m.graph.Prune(inputs, outputs)
		return entry.Function, entry.Err
	}
	if s.source.Err != nil {
		return nil, s.source.Err
	}
	_, results, err := entryPointOf(s.source).locate(inputs, outputs)
	if err != nil {
		return nil, err
	}
	f := s.source.Function
	f.Name = s.Name
	keepResults(f, results)
	freeze, err := passes.Default().Parse("inline{force=true},remove-identities,freeze-variables,optimize-bodies,remove-dead")
	if err != nil {
		return nil, err
	}
	passConfig := m.core.passConfig()
	passConfig.Frozen = newFreezer(&m.core.env.Resources, []*graph.Function{f}).value
	return f, freeze.Run(config.loadContext, f, passConfig)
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
