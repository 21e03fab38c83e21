package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const defaultSignature = "serving_default"

// source is a model's files, with the graph imported.
type source struct {
	files *savedmodel.Model
	graph *graph.Graph
}

// cut is the part of a graph between some feeds and fetches.
type cut struct {
	Signature
	// defaults holds, by input, the value that stands in for a missing one, or nil.
	defaults []*tensor.Tensor
	// function is nil if err is not, and once it has been compiled.
	function *graph.Function
	err      error
	// changesState is known once the function has been compiled.
	changesState bool
}

func importSource(files *savedmodel.Model, config *config) (*source, error) {
	g, err := graph.Import(files.Graph, config.newLibrary())
	if err != nil {
		return nil, err
	}
	for name, path := range files.Assets {
		// An asset can belong to a part of the graph that was not exported.
		if asset, err := g.Tensor(name); err == nil && asset.Node.NumOutputs() == 1 {
			asset.Node.SetConst(tensor.Scalar(path))
		}
	}
	return &source{files: files, graph: g}, nil
}

// cutSignatures returns the named signatures of a SavedModel, or all if there are no names, sorted.
func (s *source) cutSignatures(names []string) ([]*cut, error) {
	all := slices.Sorted(maps.Keys(s.files.Signatures))
	if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" }); len(names) == 0 {
		names = all
	}
	var cuts []*cut
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		declared, ok := s.files.Signatures[name]
		if !ok {
			return nil, noSuchSignature(name, all)
		}
		c := &cut{Signature: Signature{Name: name}}
		var feeds, fetches []string
		c.Inputs, feeds = describeTensors(declared.Inputs)
		c.Outputs, fetches = describeTensors(declared.Outputs)
		for i, input := range c.Inputs {
			c.defaults = append(c.defaults, declared.Inputs[input.Name].Default)
			// Old files give a placeholder of unknown shape that of a scalar.
			if feed, err := s.graph.Tensor(feeds[i]); err == nil && isPlaceholder(feed.Node) && input.Shape.KnownRank && len(input.Shape.Dims) == 0 {
				c.Inputs[i].Shape = feed.DeclaredShape()
			}
		}
		c.function, c.err = s.graph.Prune(name, feeds, fetches, nil)
		cuts = append(cuts, c)
	}
	return cuts, nil
}

func noSuchSignature(name string, names []string) error {
	if name == "" {
		return status.Errorf(status.InvalidArgument, "the model has no default signature; name one of %q", names)
	}
	return status.Errorf(status.NotFound, "the model has no signature %q; it has %q", name, names)
}

// describeTensors also returns the tensors' names in the graph.
func describeTensors(declared map[string]savedmodel.TensorInfo) (infos []TensorInfo, tensors []string) {
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		info := declared[key]
		infos = append(infos, TensorInfo{Name: key, DType: info.DType, Shape: info.Shape, IsOptional: info.Default != nil})
		tensors = append(tensors, info.Name)
	}
	return infos, tensors
}

func isPlaceholder(n *graph.Node) bool {
	return n.Is("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
}

// guessSignature lists a GraphDef's placeholders, and the computed tensors that nothing needs.
func guessSignature(g *graph.Graph) (s Signature) {
	for _, n := range g.Nodes() {
		switch {
		case isPlaceholder(n):
			info := describeOutput(n.Output(0).String(), n.Output(0))
			info.IsOptional = n.NumInputs() > 0
			s.Inputs = append(s.Inputs, info)
		case n.IsUnused() && !n.Output(0).IsRef() && !n.Is("Const", "VarHandleOp", "Exit", "Switch"):
			outputs := n.Outputs()
			if n.Meta() == nil {
				outputs = []graph.Output{n.Output(0)}
			}
			for _, output := range outputs {
				s.Outputs = append(s.Outputs, describeOutput(output.String(), output))
			}
		}
	}
	sortInfos(s.Inputs)
	sortInfos(s.Outputs)
	return s
}

func describeOutput(name string, o graph.Output) TensorInfo {
	return TensorInfo{Name: name, DType: o.DType(), Shape: o.DeclaredShape()}
}

// completeNames replaces nil feeds or fetches with those of a GraphDef's signature.
func (s Signature) completeNames(feeds, fetches []string) (_, _ []string) {
	if feeds == nil {
		feeds = namesOf(slices.DeleteFunc(slices.Clone(s.Inputs), func(input TensorInfo) bool { return input.IsOptional }))
	}
	if fetches == nil {
		fetches = namesOf(s.Outputs)
	}
	return feeds, fetches
}

// cutGraph cuts a GraphDef, whose guessed signature is whole, between tensors given by name.
func cutGraph(g *graph.Graph, whole Signature, feeds, fetches []string) *cut {
	g = hideLoweredFeeds(g, feeds)
	c := &cut{defaults: make([]*tensor.Tensor, len(feeds))}
	if c.function, c.err = g.Prune("main", feeds, fetches, nil); c.err != nil {
		failure := *status.From(c.err)
		failure.Message += "; the model's inputs are " + listInfos(whole.Inputs) + ", and its outputs " + listInfos(whole.Outputs)
		c.err = &failure
		return c
	}
	for i, name := range feeds {
		feed, _ := g.Tensor(name) // cannot fail: it was pruned at
		info := describeOutput(name, feed)
		info.DType = cmp.Or(info.DType, c.function.Args[i].Output(0).DType())
		if !isPlaceholder(feed.Node) {
			info.Shape = tensor.PartialShape{} // It only records what the author fed.
		}
		c.Inputs = append(c.Inputs, info)
	}
	for _, name := range fetches {
		fetch, _ := g.Tensor(name) // likewise
		c.Outputs = append(c.Outputs, describeOutput(name, fetch))
	}
	return c
}

// hideLoweredFeeds follows TensorFlow, which lowers a marked If, Case or While before it applies feeds. By
// then the node's users read the lowered graph, and its name belongs to a copy of its outputs, so a feed of
// that name reaches only a fetch of it. The graph is cloned if it has to change.
func hideLoweredFeeds(original *graph.Graph, feeds []string) *graph.Graph {
	g := original
	for _, name := range feeds {
		feed, err := g.Tensor(name)
		if err != nil || !feed.Node.Attr("_lower_using_switch_merge").GetB() {
			continue
		}
		if g == original {
			g = original.Clone()
		}
		lowered := g.Node(feed.Node.Name())
		name := lowered.Name()
		lowered.Rename(name + "/lowered")
		g.Add(name, "IdentityN", nil, lowered.Outputs()...)
	}
	return g
}

func (c *cut) argumentShapes() []tensor.PartialShape {
	shapes := make([]tensor.PartialShape, len(c.Inputs))
	for i, input := range c.Inputs {
		shapes[i] = input.Shape
	}
	return shapes
}
