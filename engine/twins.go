package engine

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tfpb"
)

// Exporters often write one computation under two signatures: Keras gives every model "serve" and
// "serving_default", each with a wrapper function of its own. Such twins share one program, and so one
// copy of the weights.

const (
	// twinCandidates is how many of the signatures before it each is compared with.
	twinCandidates = 8
	// wrapperDepth is how many calls deep functions of different names are compared.
	wrapperDepth = 1
)

// areTwins reports whether two entries are the same but for the names of their nodes and wrappers.
func areTwins(a, b *frontend.Entry) bool {
	return a.Function != nil && b.Function != nil &&
		reflect.DeepEqual([]any{a.Inputs, a.Outputs, a.Defaults}, []any{b.Inputs, b.Outputs, b.Defaults}) &&
		sameFunction(a.Function, b.Function, wrapperDepth)
}

func sameFunction(f, g *graph.Function, depth int) bool {
	left, leftErr := f.Order()
	right, rightErr := g.Order()
	if leftErr != nil || rightErr != nil || len(left) != len(right) {
		return false
	}
	twin := make([]*graph.Node, f.NumIDs())
	for i, n := range left {
		twin[n.ID()] = right[i]
	}
	sameSource := func(a, b *graph.Node) bool { return twin[a.ID()] == b }
	sameInput := func(a, b graph.Output) bool { return a.Index == b.Index && sameSource(a.Node, b.Node) }
	return slices.EqualFunc(left, right, func(a, b *graph.Node) bool {
		return slices.EqualFunc(a.Inputs(), b.Inputs(), sameInput) &&
			slices.EqualFunc(a.ControlInputs(), b.ControlInputs(), sameSource) && sameNode(a, b, depth)
	})
}

func sameNode(a, b *graph.Node, depth int) bool {
	switch {
	case a.Op() != b.Op() || a.IsSymbolic() || b.IsSymbolic():
		return false
	// A name can identify a resource, and an asset's path is not among its node's attributes.
	case a.Attr("shared_name") != nil || a.Is("Const") && a.Attr("value") == nil:
		return a.Name() == b.Name() && sameAttrs(a, b, depth)
	}
	return sameAttrs(a, b, depth)
}

func sameAttrs(a, b *graph.Node, depth int) bool {
	withoutHints := func(n *graph.Node) opmeta.Attrs {
		attrs := maps.Clone(n.Attrs())
		maps.DeleteFunc(attrs, func(name string, _ *tfpb.AttrValue) bool { return strings.HasPrefix(name, "_") })
		return attrs
	}
	library := a.Graph().Library()
	return maps.EqualFunc(withoutHints(a), withoutHints(b), func(x, y *tfpb.AttrValue) bool {
		if proto.Equal(x, y) {
			return true
		}
		if depth == 0 || x.GetFunc() == nil || y.GetFunc() == nil {
			return false
		}
		f, fErr := library.Instantiate(opmeta.Func{Name: x.GetFunc().GetName(), Attrs: x.GetFunc().GetAttr()})
		g, gErr := library.Instantiate(opmeta.Func{Name: y.GetFunc().GetName(), Attrs: y.GetFunc().GetAttr()})
		return fErr == nil && gErr == nil && sameFunction(f, g, depth-1)
	})
}
