package nnops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("GRUBlockCell").Input("x: T", "h_prev: T", "w_ru: T", "w_c: T", "b_ru: T", "b_c: T").
		Output("r: T", "u: T", "c: T", "h: T").Attr("T: {float}").Shapes(likeState(gruState)), newBlockGRU, kernelkit.For[float32]())
}

// blockGRU takes one step. Unlike Keras's cell, it resets the state before multiplying it.
type blockGRU struct {
	math               toolkit.Math
	toGates, candidate projection
}

// The inputs of GRUBlockCell.
const (
	gruX = iota
	gruState
	gruGateWeights
	gruCandidateWeights
	gruGateBias
	gruCandidateBias
)

// likeState gives every output the shape of one input.
func likeState(input int) func(*opmeta.ShapeContext) []opmeta.Fact {
	return func(c *opmeta.ShapeContext) []opmeta.Fact {
		return slices.Repeat([]opmeta.Fact{c.Input(input).Shape()}, c.NumOutputs)
	}
}

func newBlockGRU(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &blockGRU{
		math:      toolkit.NewMath(c),
		toGates:   projection{toolkit.NewDense(c, gruGateWeights, gruGateBias), "w_ru", 2},
		candidate: projection{toolkit.NewDense(c, gruCandidateWeights, gruCandidateBias), "w_c", 1},
	}, nil
}

func (k *blockGRU) Compute(ctx *fallback.OpKernelContext) error {
	input, state := ctx.Input(gruX), ctx.Input(gruState)
	if err := cmp.Or(kernelkit.CheckRank(input, "x", 2), kernelkit.CheckRank(state, "h_prev", 2)); err != nil {
		return err
	}
	units := state.Dim(1)
	gatesOfInput, gatesOfState, gateErr := k.toGates.products(ctx, input.Dim(1), units)
	candidateOfInput, candidateOfState, candidateErr := k.candidate.products(ctx, input.Dim(1), units)
	if err := cmp.Or(kernelkit.CheckShape(state, "h_prev", input.Dim(0), units), gateErr, candidateErr); err != nil {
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
	if err := gatesOfInput.Run(ctx, gates, x); err != nil {
		return err
	}
	if err := gatesOfState.Plus(gates).Then(toolkit.Sigmoid()).Run(ctx, gates, previous); err != nil {
		return err
	}
	for entry := 0; entry < len(h); entry += units {
		copy(reset[entry:][:units], gates[2*entry:])
		copy(update[entry:][:units], gates[2*entry+units:])
	}
	k.math.Mul(h, reset, previous)
	if err := candidateOfInput.Run(ctx, candidate, x); err != nil {
		return err
	}
	if err := candidateOfState.Plus(candidate).Then(toolkit.Tanh()).Run(ctx, candidate, h); err != nil {
		return err
	}
	k.math.Sub(h, previous, candidate)
	k.math.MulAdd(h, h, update, candidate)
	return nil
}
