package nnops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// projection is the input of a block cell that holds weights for [x, h]: rows for x above rows for h.
// Multiplying by the two parts in turn saves joining x and h, and lets all steps of x go at once.
type projection struct {
	kernels *matrix.Kernels
	input   int
	name    string
	gates   int
	packed  *weightPair // nil unless the weights are constant
}

type weightPair struct{ ofInput, ofState gemm.Weights }

// projectionKey identifies packed weights, which nodes share when a loop has been unrolled.
type projectionKey struct{ gates int }

func newProjection(c *fallback.OpKernelConstruction, input int, name string, gates int) projection {
	p := projection{kernels: matrix.For(kernelkit.Table(c)), input: input, name: name, gates: gates}
	w := c.ConstantInput(input)
	if w == nil || w.Rank() != 2 || w.Len() == 0 || w.Dim(1)%gates != 0 || w.Dim(0) < w.Dim(1)/gates {
		return p
	}
	p.packed = fallback.Prepare(c, projectionKey{gates}, []*tensor.Tensor{w}, func() *weightPair {
		ofInput, ofState := p.split(w)
		return &weightPair{gemm.Pack(p.kernels, ofInput, nil), gemm.Pack(p.kernels, ofState, nil)}
	})
	c.DropInput(input)
	return p
}

func (p *projection) split(w *tensor.Tensor) (ofInput, ofState gemm.Matrix) {
	values, cols := tensor.Flat[float32](w), w.Dim(1)
	units := cols / p.gates
	width := w.Dim(0) - units
	return gemm.RowMajor(values, width, cols), gemm.RowMajor(values[width*cols:], units, cols)
}

// weights checks the weights against the cell's sizes, and readies them for that many rows in all.
func (p *projection) weights(ctx *fallback.OpKernelContext, rows, width, units int) (pair weightPair, err error) {
	depth := kernelkit.AddSizes(width, units)
	cols := kernelkit.MultiplySizes(p.gates, units)
	if p.packed != nil {
		pair = *p.packed
		if pair.ofInput.Depth != width || pair.ofState.Depth != units {
			err = status.Errorf(status.InvalidArgument, "%s must have shape [%d,%d], got [%d,%d]",
				p.name, depth, cols, pair.ofInput.Depth+pair.ofState.Depth, pair.ofState.Cols)
		}
		return pair, err
	}
	if err := kernelkit.CheckShape(ctx.Input(p.input), p.name, depth, cols); err != nil || rows == 0 || units == 0 {
		return pair, err
	}
	ofInput, ofState := p.split(ctx.Input(p.input))
	if pair.ofInput, err = gemm.Temporary(ctx, p.kernels, ofInput, nil, rows); err == nil {
		pair.ofState, err = gemm.Temporary(ctx, p.kernels, ofState, nil, rows)
	}
	return pair, err
}

// project sets sums to x times the input's weights, plus the bias.
func (w *weightPair) project(ctx *fallback.OpKernelContext, sums, x, bias []float32) error {
	product := productOf(sums, x, w.ofInput)
	if err := product.Run(ctx); err != nil {
		return err
	}
	w.ofInput.Kernels.Vector.Add.MatrixRow(sums, sums, bias)
	return nil
}

// addState adds h times the state's weights to sums.
func (w *weightPair) addState(ctx *fallback.OpKernelContext, sums, h []float32) error {
	product := productOf(sums, h, w.ofState)
	product.Residual = sums
	return product.Run(ctx)
}

func productOf(c, a []float32, b gemm.Weights) gemm.Product {
	return gemm.Product{A: a, C: c, Rows: len(c) / b.Cols, AStride: b.Depth, CStride: b.Cols, B: b}
}

// allocateOutputs gives every output the same shape, and stores their elements in outputs.
func allocateOutputs(ctx *fallback.OpKernelContext, shape tensor.Shape, outputs ...*[]float32) (err error) {
	for i, output := range outputs {
		if *output, err = kernelkit.Output[float32](ctx, i, shape...); err != nil {
			break
		}
	}
	return err
}
