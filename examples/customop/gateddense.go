package main

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// GatedDense is (x·w + b) * sigmoid(x·gate_w + gate_b).
func init() {
	opmeta.Register(opmeta.Op("GatedDense").Input("x: float", "w: float", "b: float", "gate_w: float", "gate_b: float").
		Output("y: float").Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(0).Splice(-1, 1, c.Input(1).Dim(1)) }))
	fallback.RegisterKernel("GatedDense", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return &gatedDense{toolkit.NewMath(c), toolkit.NewDense(c, 1, 2), toolkit.NewDense(c, 3, 4)}, nil
	})
}

type gatedDense struct {
	vector      toolkit.Math
	value, gate *toolkit.Dense
}

func (k *gatedDense) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	value, valueErr := k.value.Product(ctx, x)
	gate, gateErr := k.gate.Product(ctx, x)
	if err := cmp.Or(valueErr, gateErr, value.CheckSameShape(gate)); err != nil {
		return err
	}
	y, outputErr := value.AllocateOutput(ctx, 0, x)
	gates, scratchErr := fallback.Scratch[float32](ctx, len(y))
	if err := cmp.Or(outputErr, scratchErr); err != nil {
		return err
	}
	rows := tensor.Flat[float32](x)
	if err := cmp.Or(value.Run(ctx, y, rows), gate.Then(toolkit.Sigmoid()).Run(ctx, gates, rows)); err != nil {
		return err
	}
	return ctx.ParallelFor(len(y), 0.2, func(lo, hi int) { k.vector.Mul(y[lo:hi], y[lo:hi], gates[lo:hi]) })
}
