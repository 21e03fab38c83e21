// Package compositeops holds the ops that are defined by other ops, and so have no kernels: those that
// TensorFlow's own optimiser writes, and a few more. They need the families of their parts.
package compositeops

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func define(op *opmeta.Builder, body graph.Body) { opmeta.Register(op.Body(body)) }

// passing returns a view of b whose nodes get some of these attributes.
func passing(b graph.Builder, attrs opmeta.Attrs, names ...string) graph.Builder {
	for _, name := range names {
		if attrs[name] != nil {
			b = b.With(name, attrs[name])
		}
	}
	return b
}

func integer(b graph.Builder, value int) graph.Output { return b.Const(tensor.Scalar(int32(value))) }

func integers(b graph.Builder, values ...int32) graph.Output {
	return b.Const(tensor.Vector(values...))
}

// number returns a scalar of like's dtype.
func number(b graph.Builder, value float32, like graph.Output) graph.Output {
	return b.With("DstT", like.DType()).Op("Cast", b.Const(tensor.Scalar(value)))
}
