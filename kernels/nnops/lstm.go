package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	lstmOp := func(name string, leadingInputs ...string) *opmeta.Builder {
		return opmeta.Op(name).Input(leadingInputs...).Input("x: T", "cs_prev: T", "h_prev: T", "w: T", "wci: T", "wcf: T", "wco: T", "b: T").
			Output("i: T", "cs: T", "f: T", "o: T", "ci: T", "co: T", "h: T").Attr("use_peephole: bool = false", "T: {half, float}")
	}
	const length = "seq_len_max: int64"
	firstVersion := []string{"forget_bias: float = 1.0", "cell_clip: float = 3.0"}
	define := func(op *opmeta.Builder, form lstmForm) {
		name := kernelkit.Define(op, kernelkit.ViaFloat32, fallback.TypeConstraint("T", tensor.Float16))
		register[float32](form.newKernel, name)
	}
	define(lstmOp("LSTMBlockCell").Attr(firstVersion...).Shapes(likeState(lstmCellState)), lstmForm{forgetGate: 2, candidateGate: 1})
	define(lstmOp("BlockLSTM", length).Attr(firstVersion...), lstmForm{firstInput: 1, forgetGate: 2, candidateGate: 1})
	define(lstmOp("BlockLSTMV2", length).Attr("cell_clip: float = 0.0"), lstmForm{firstInput: 1, forgetGate: 1, candidateGate: 2})
}

// The inputs of the block LSTM ops, counted from x.
const (
	lstmX = iota
	lstmCellState
	lstmHiddenState
	lstmWeights
	lstmPeepholes
	lstmBias = lstmPeepholes + 3
)

// lstmForm tells the block LSTM ops apart.
type lstmForm struct {
	firstInput int // 1 if the count of steps comes before x
	// The places of two gates among the four. The input gate is first and the output gate last.
	forgetGate, candidateGate int
}

// blockLSTM runs one step, or a sequence of them, and gives every intermediate value.
type blockLSTM struct {
	lstmForm
	math             toolkit.Math
	projection       projection
	forgetBias, clip float32
	usePeepholes     bool
}

func (form lstmForm) newKernel(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &blockLSTM{
		lstmForm: form, math: toolkit.NewMath(c), forgetBias: c.Attrs()["forget_bias"].GetF(),
		projection: projection{toolkit.NewDense(c, form.firstInput+lstmWeights, form.firstInput+lstmBias), "w", lstmGates},
	}
	return k, cmp.Or(c.GetAttr("cell_clip", &k.clip), c.GetAttr("use_peephole", &k.usePeepholes))
}

// lstmRun is one call of a blockLSTM.
type lstmRun struct {
	*blockLSTM
	steps, batch, width, units int
	peepholes                  [3][]float32 // of the input, forget and output gates

	// The outputs, each [time, batch, units].
	input, cell, forget, output, candidate, cellTanh, hidden []float32
}

// readSizes checks every input but the weights.
func (r *lstmRun) readSizes(ctx *fallback.OpKernelContext) (err error) {
	inputs := ctx.Inputs()[r.firstInput:]
	x, cell := inputs[lstmX], inputs[lstmCellState]
	if err := cmp.Or(kernelkit.CheckRank(x, "x", 2+r.firstInput), kernelkit.CheckRank(cell, "cs_prev", 2)); err != nil {
		return err
	}
	r.steps = 1
	r.batch = x.Dim(-2)
	r.width = x.Dim(-1)
	r.units = cell.Dim(1)
	if r.firstInput > 0 {
		r.steps, err = kernelkit.Int(ctx.Input(0), "seq_len_max")
		if err == nil && (r.steps < 0 || r.steps > x.Dim(0)) {
			err = status.Errorf(status.InvalidArgument, "seq_len_max must be between 0 and the %d steps of x, got %d", x.Dim(0), r.steps)
		}
	}
	if r.usePeepholes {
		for i, name := range [...]string{"wci", "wcf", "wco"} {
			r.peepholes[i] = tensor.Flat[float32](inputs[lstmPeepholes+i])
			err = cmp.Or(err, kernelkit.CheckShape(inputs[lstmPeepholes+i], name, r.units))
		}
	}
	return cmp.Or(err, kernelkit.CheckShape(cell, "cs_prev", r.batch, r.units),
		kernelkit.CheckShape(inputs[lstmHiddenState], "h_prev", r.batch, r.units),
		kernelkit.CheckShape(inputs[lstmBias], "b", kernelkit.MultiplySizes(lstmGates, r.units)))
}

func (k *blockLSTM) Compute(ctx *fallback.OpKernelContext) error {
	r := lstmRun{blockLSTM: k}
	inputs := ctx.Inputs()[k.firstInput:]
	if err := r.readSizes(ctx); err != nil {
		return err
	}
	x := inputs[lstmX]
	shape := append(kernelkit.CopyShape(x.Shape()[:x.Rank()-1]...), r.units)
	outputs := [...]*[]float32{&r.input, &r.cell, &r.forget, &r.output, &r.candidate, &r.cellTanh, &r.hidden}
	if err := allocateOutputs(ctx, shape, outputs[:]...); err != nil {
		return err
	}
	stepSize := r.batch * r.units
	for _, output := range outputs {
		clear((*output)[r.steps*stepSize:])
	}
	ofInput, ofState, err := k.projection.products(ctx, r.width, r.units)
	if err != nil || r.steps*stepSize == 0 {
		return err
	}
	gates, err := fallback.Scratch[float32](ctx, r.steps*stepSize*lstmGates)
	if err != nil {
		return err
	}
	if err := ofInput.Run(ctx, gates, tensor.Flat[float32](x)[:r.steps*r.batch*r.width]); err != nil {
		return err
	}
	cell := tensor.Flat[float32](inputs[lstmCellState])
	hidden := tensor.Flat[float32](inputs[lstmHiddenState])
	for first := 0; first < r.steps*stepSize; first += stepSize {
		sums := gates[first*lstmGates:][:stepSize*lstmGates]
		if err := cmp.Or(ctx.Context().Err(), ofState.Plus(sums).Run(ctx, sums, hidden[:stepSize])); err != nil {
			return err
		}
		for entry := 0; entry < stepSize; entry += r.units {
			r.step(first+entry, gates[(first+entry)*lstmGates:], cell[entry:][:r.units])
		}
		cell, hidden = r.cell[first:], r.hidden[first:]
	}
	return nil
}

// step fills the outputs of one batch entry at one time, which start at element first.
func (r *lstmRun) step(first int, gates, previous []float32) {
	m := r.math
	part := func(output []float32) []float32 { return output[first:][:r.units] }
	gate := func(place int) []float32 { return gates[place*r.units:][:r.units] }
	open := func(dst, sum, peephole, cell []float32) {
		if r.usePeepholes {
			m.MulAdd(dst, cell, peephole, sum)
			sum = dst
		}
		m.Sigmoid(dst, sum)
	}
	input := part(r.input)
	forget := part(r.forget)
	output := part(r.output)
	candidate := part(r.candidate)
	cell := part(r.cell)

	m.Affine(gate(r.forgetGate), gate(r.forgetGate), 1, r.forgetBias)
	open(input, gate(0), r.peepholes[0], previous)
	open(forget, gate(r.forgetGate), r.peepholes[1], previous)
	m.Tanh(candidate, gate(r.candidateGate))
	m.Mul(cell, input, candidate)
	m.MulAdd(cell, previous, forget, cell)
	if r.clip > 0 {
		m.Clamp(cell, cell, -r.clip, r.clip)
	}
	open(output, gate(lstmGates-1), r.peepholes[2], cell)
	m.Tanh(part(r.cellTanh), cell)
	m.Mul(part(r.hidden), output, part(r.cellTanh))
}
