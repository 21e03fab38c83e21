package graph

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// constant is the value of a Const node and of its copies. One from a file is decoded on first use.
type constant struct {
	decode sync.Once
	proto  *tfpb.TensorProto
	budget *constantBudget
	value  *tensor.Tensor
	err    error
}

// AddConst adds a Const node that holds value itself, not a copy. The tensor must never change
// afterwards, and if it is counted the graph keeps the caller's reference.
func (g *Graph) AddConst(name string, value *tensor.Tensor) *Node {
	n := g.newNode(g.uniqueName(name))
	n.SetConst(value)
	return n
}

// SetConst turns the node into a Const, as [Graph.AddConst] makes them. It loses its data inputs,
// and keeps its name, device, control edges and uses.
func (n *Node) SetConst(value *tensor.Tensor) {
	n.Rewrite("Const", opmeta.Attrs{"dtype": opmeta.Value(value.DType())})
	n.constant = &constant{value: value}
}

func (n *Node) attachConstant() {
	n.constant = nil
	if message := n.attrs["value"].GetTensor(); message != nil && n.op == "Const" {
		n.constant = &constant{proto: message, budget: n.graph.library.constants}
	}
}

// Value returns the tensor of a Const node, which must not be modified.
func (n *Node) Value() (*tensor.Tensor, error) {
	c := n.constant
	if c == nil {
		return nil, n.errorf(status.InvalidArgument, "the node holds no constant tensor")
	}
	if c.proto != nil {
		c.decode.Do(func() { c.value, c.err = c.budget.decode(c.proto) })
	}
	return c.value, status.WithNode(c.err, n.name, n.op)
}

// Constant returns the output's value if it is that of a well-formed Const, and otherwise nil.
func (o Output) Constant() *tensor.Tensor {
	if o.Node == nil || o.Node.constant == nil {
		return nil
	}
	value, _ := o.Node.Value()
	return value
}

// constantBudget bounds the decoded constants of a library and its clones. One value in a file can fill a
// huge tensor, so a limit on each would still let a tiny file with many take all memory.
type constantBudget struct {
	limits Limits
	// expanded is the memory that the live constants take beyond their size in the file.
	expanded atomic.Int64
}

func (b *constantBudget) decode(message *tfpb.TensorProto) (*tensor.Tensor, error) {
	inFile := int64(proto.Size(message))
	allowed := min(b.limits.MaxTensorBytes, inFile+max(0, b.limits.MaxExpandedBytes-b.expanded.Load()))
	value, err := decodeConstant(message, max(allowed, 1))
	if errors.Is(err, status.ResourceExhausted) && allowed < b.limits.MaxTensorBytes {
		return nil, status.Errorf(status.ResourceExhausted,
			"the constants would take over %d bytes more than they do in the file", b.limits.MaxExpandedBytes)
	} else if err != nil {
		return nil, err
	}
	if extra := int64(value.Len())*int64(value.DType().Size()) - inFile; extra > 0 {
		b.expanded.Add(extra)
		runtime.AddCleanup(value, func(extra int64) { b.expanded.Add(-extra) }, extra)
	}
	return value, nil
}

// decodeConstant shares the message's memory where that is the tensor already, as it is for the
// weights of a frozen model.
func decodeConstant(message *tfpb.TensorProto, maxBytes int64) (*tensor.Tensor, error) {
	dtype := tensor.DType(message.GetDtype())
	content := message.GetTensorContent()
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	if littleEndian && dtype.IsFloat() && len(content) > 0 && int64(len(content)) <= maxBytes {
		var shape tensor.PartialShape
		asAttr := opmeta.Attrs{"shape": {Value: &tfpb.AttrValue_Shape{Shape: message.GetTensorShape()}}}
		if asAttr.Get("shape", &shape) == nil && shape.IsFullyKnown() {
			return tensor.FromBytes(dtype, content, shape.Dims...)
		}
	}
	return tensor.Decoder{MaxBytes: maxBytes}.FromProto(message)
}

// errorf makes an error that names the node.
func (n *Node) errorf(code status.Code, format string, args ...any) error {
	return status.WithNode(status.Errorf(code, format, args...), n.name, n.op)
}
