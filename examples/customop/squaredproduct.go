package main

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// SquaredProduct is (x·w)², built on the kernels of two other ops.
func init() {
	opmeta.Register(opmeta.Op("SquaredProduct").Input("x: float", "w: float").Output("y: float").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped(c.Input(0).Dim(0), c.Input(1).Dim(1)) }))
	fallback.RegisterKernel("SquaredProduct", newSquaredProduct)
}

func newSquaredProduct(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	attrs := opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}
	// Without Constants, MatMul would pack the weights again in every call.
	constants := []*tensor.Tensor{nil, c.ConstantInput(1)}
	product, err := c.NewKernel(fallback.Node{Name: c.Name(), Op: "MatMul", Attrs: attrs, Constants: constants})
	if err != nil {
		return nil, err
	}
	if !product.NeedsInput(1) {
		c.DropInput(1)
	}
	square, err := c.NewKernel(fallback.Node{Name: c.Name(), Op: "Square", Attrs: attrs})
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		results, err := ctx.Call(product, ctx.Input(0), ctx.Input(1))
		if err != nil {
			return err
		}
		if results, err = ctx.Call(square, results[0]); err == nil {
			ctx.SetOutput(0, results[0])
		}
		return err
	}), err
}
