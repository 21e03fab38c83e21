package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("GRUBlockCell").Input("x: T", "h_prev: T", "w_ru: T", "w_c: T", "b_ru: T", "b_c: T").
		Output("r: T", "u: T", "c: T", "h: T").Attr("T: {float}"), newBlockGRU, kernelkit.For[float32]())
}

// blockGRU takes one step. Unlike Keras's cell, it resets the state before multiplying it.
type blockGRU struct {
	table              *simd.Table
	toGates, candidate projection
}

func newBlockGRU(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &blockGRU{kernelkit.Table(c), newProjection(c, 2, "w_ru", 2), newProjection(c, 3, "w_c", 1)}, nil
}

func (k *blockGRU) Compute(ctx *fallback.OpKernelContext) error {
	input, state := ctx.Input(0), ctx.Input(1)
	if err := cmp.Or(kernelkit.CheckRank(input, "x", 2), kernelkit.CheckRank(state, "h_prev", 2)); err != nil {
		return err
	}
	batch := input.Dim(0)
	width := input.Dim(1)
	units := state.Dim(1)
	gateWeights, gateErr := k.toGates.weights(ctx, batch, width, units)
	candidateWeights, candidateErr := k.candidate.weights(ctx, batch, width, units)
	gateBias, gateBiasErr := vector[float32](ctx, 4, "b_ru", kernelkit.MultiplySizes(2, units))
	candidateBias, candidateBiasErr := vector[float32](ctx, 5, "b_c", units)
	if err := cmp.Or(kernelkit.CheckShape(state, "h_prev", batch, units), gateErr, candidateErr, gateBiasErr, candidateBiasErr); err != nil {
		return err
	}
	var reset, update, candidate, h []float32
	if err := allocateOutputs(ctx, state.Shape(), &reset, &update, &candidate, &h); err != nil || len(h) == 0 {
		return err
	}
	gates, err := fallback.Scratch[float32](ctx, 2*len(h))
	if err != nil {
		return err
	}

	x := tensor.Flat[float32](input)
	previous := tensor.Flat[float32](state)
	if err := cmp.Or(gateWeights.project(ctx, gates, x, gateBias), gateWeights.addState(ctx, gates, previous)); err != nil {
		return err
	}
	for entry := 0; entry < len(h); entry += units {
		k.table.Sigmoid(reset[entry:][:units], gates[2*entry:])
		k.table.Sigmoid(update[entry:][:units], gates[2*entry+units:])
	}
	k.table.Mul.Vectors(h, reset, previous)
	if err := cmp.Or(candidateWeights.project(ctx, candidate, x, candidateBias), candidateWeights.addState(ctx, candidate, h)); err != nil {
		return err
	}
	k.table.Tanh(candidate, candidate)
	k.table.Sub.Vectors(h, previous, candidate)
	k.table.ScaleShift(h, h, update, candidate)
	return nil
}
