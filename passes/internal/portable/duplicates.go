package portable

import (
	"encoding/binary"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// maxComparedBytes is the size up to which constants are compared by content, not by identity.
const maxComparedBytes = 256

// expression is equal for nodes that compute the same values at the same point.
type expression struct {
	op, edges, content string
	value              *tensor.Tensor
}

// MergeDuplicates computes each common subexpression once.
func MergeDuplicates(_ *rewrite.Context, f *graph.Function) error {
	order, err := f.Order()
	if err != nil {
		return err
	}
	first := make(map[expression]*graph.Node, len(order))
	for _, n := range order {
		key, ok := expressionOf(n)
		if !ok {
			continue
		}
		if twin := first[key]; twin != nil {
			n.ReplaceWith(twin.Outputs(), twin)
		} else {
			first[key] = n
		}
	}
	return nil
}

func expressionOf(n *graph.Node) (expression, bool) {
	// Two users of one list could no longer both update it in place.
	if !rewrite.IsPure(n) || !rewrite.IsData(n.Output(0).DType()) || n.NumInputs() == 0 && !n.Is("Const") {
		return expression{}, false
	}
	key := expression{op: n.Op(), edges: edgesKey(n)}
	if n.Is("Const") {
		value := n.Output(0).Constant()
		if value != nil && value.DType().IsPlain() && len(value.Bytes()) <= maxComparedBytes {
			key.content = value.DType().String() + value.Shape().String() + string(value.Bytes())
		} else {
			key.value = value
		}
		return key, value != nil
	}
	attrs := opmeta.Attrs{}
	for name, value := range n.Attrs() {
		if !strings.HasPrefix(name, "_") { // Those are hints.
			attrs[name] = value
		}
	}
	content, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NameAttrList{Attr: attrs})
	key.content = string(content)
	return key, err == nil
}

func edgesKey(n *graph.Node) string {
	key := binary.AppendUvarint(nil, uint64(n.NumInputs()))
	for _, input := range n.Inputs() {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(input.Node.ID())), uint64(input.Index))
	}
	for _, control := range slices.SortedFunc(slices.Values(n.ControlInputs()), func(a, b *graph.Node) int { return a.ID() - b.ID() }) {
		key = binary.AppendUvarint(key, uint64(control.ID()))
	}
	return string(key)
}
