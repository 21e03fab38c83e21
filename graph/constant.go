package graph

import (
	"encoding/binary"
	"sync"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// constant is the value of a Const node and of its copies. One from a file is decoded on first use.
type constant struct {
	decode sync.Once
	proto  *tfpb.TensorProto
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
	if proto := n.attrs["value"].GetTensor(); proto != nil && n.op == "Const" {
		n.constant = &constant{proto: proto}
	}
}

// Value returns the tensor of a Const node, which must not be modified.
func (n *Node) Value() (*tensor.Tensor, error) {
	c := n.constant
	if c == nil {
		return nil, n.errorf(status.InvalidArgument, "the node holds no constant tensor")
	}
	if c.proto != nil {
		c.decode.Do(func() { c.value, c.err = decodeConstant(c.proto, n.graph.library.limits.MaxTensorBytes) })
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

// decodeConstant shares the message's memory where that is the tensor already, as it is for the
// weights of a frozen model.
func decodeConstant(proto *tfpb.TensorProto, maxBytes int64) (*tensor.Tensor, error) {
	dtype, content := tensor.DType(proto.GetDtype()), proto.GetTensorContent()
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	if littleEndian && dtype.IsFloat() && len(content) > 0 && int64(len(content)) <= maxBytes {
		var shape tensor.PartialShape
		asAttr := opmeta.Attrs{"shape": {Value: &tfpb.AttrValue_Shape{Shape: proto.GetTensorShape()}}}
		if asAttr.Get("shape", &shape) == nil && shape.IsFullyKnown() {
			return tensor.FromBytes(dtype, content, shape.Dims...)
		}
	}
	return tensor.Decoder{MaxBytes: maxBytes}.FromProto(proto)
}

// errorf makes an error that names the node.
func (n *Node) errorf(code status.Code, format string, args ...any) error {
	return status.WithNode(status.Errorf(code, format, args...), n.name, n.op)
}
