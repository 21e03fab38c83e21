package tensorflow

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// graphDef is a frozen graph, which has no signatures and no checkpoint.
type graphDef struct {
	files     fs.FS
	graph     *graph.Graph
	signature frontend.Signature
	initNodes []string
}

func (m *graphDef) Origin() frontend.Origin { return frontend.Origin{Format: GraphDef} }

func (m *graphDef) Files() fs.FS { return m.files }

func (m *graphDef) SignatureNames() []string { return []string{""} }

func (m *graphDef) Signature() frontend.Signature { return m.signature }

func (m *graphDef) Entry(string) *frontend.Entry { return m.Prune(nil, nil) }

func (m *graphDef) Weights(context.Context, []*graph.Function) ([]frontend.Weight, error) {
	return nil, nil
}

func (m *graphDef) Initializers() ([]*graph.Function, error) {
	return initializers(m.graph, m.initNodes)
}

// guessSignature lists a GraphDef's placeholders, and the computed tensors that nothing needs.
func guessSignature(g *graph.Graph) (s frontend.Signature) {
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
	byName := func(a, b frontend.TensorInfo) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(s.Inputs, byName)
	slices.SortFunc(s.Outputs, byName)
	return s
}

func describeOutput(name string, o graph.Output) frontend.TensorInfo {
	return frontend.TensorInfo{Name: name, DType: o.DType(), Shape: o.DeclaredShape()}
}

func requiredNames(infos []frontend.TensorInfo) (names []string) {
	for _, info := range infos {
		if !info.IsOptional {
			names = append(names, info.Name)
		}
	}
	return names
}

func (m *graphDef) Prune(feeds, fetches []string) *frontend.Entry {
	if feeds == nil {
		feeds = requiredNames(m.signature.Inputs)
	}
	if fetches == nil {
		fetches = requiredNames(m.signature.Outputs)
	}
	g := hideLoweredFeeds(m.graph, feeds)
	f, err := g.Prune("main", feeds, fetches, nil)
	if err != nil {
		failure := *status.From(err)
		failure.Message += "; the model's inputs are " + frontend.List(m.signature.Inputs) + ", and its outputs " + frontend.List(m.signature.Outputs)
		return &frontend.Entry{Err: &failure}
	}
	entry := &frontend.Entry{Function: f, Defaults: make([]*tensor.Tensor, len(feeds))}
	for i, name := range feeds {
		feed, _ := g.Tensor(name) // cannot fail: it was pruned at
		info := describeOutput(name, feed)
		info.DType = cmp.Or(info.DType, f.Args[i].Output(0).DType())
		if !isPlaceholder(feed.Node) {
			info.Shape = tensor.PartialShape{} // It only records what the author fed.
		}
		entry.Inputs = append(entry.Inputs, info)
	}
	for _, name := range fetches {
		fetch, _ := g.Tensor(name) // likewise
		entry.Outputs = append(entry.Outputs, describeOutput(name, fetch))
	}
	return entry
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
