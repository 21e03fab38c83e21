package toolkit

import (
	"fmt"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Product computes activation(x·weights + bias + residual), where x, the residual and the result are rows laid
// end to end. It is a value: each method that changes it returns a copy.
type Product struct {
	weights        gemm.Weights
	bias, residual []float32
	activation     Activation
}

// Depth returns the length of a row of x.
func (p Product) Depth() int { return p.weights.Depth }

// Columns returns the length of a row of the result.
func (p Product) Columns() int { return p.weights.Cols }

// CheckSameShape fails with InvalidArgument unless two products have weights of one shape.
func (p Product) CheckSameShape(other Product) error {
	if p.Depth() != other.Depth() || p.Columns() != other.Columns() {
		return status.Errorf(status.InvalidArgument, "weights of shapes [%d,%d] and [%d,%d] must have one shape",
			p.Depth(), p.Columns(), other.Depth(), other.Columns())
	}
	return nil
}

// Then ends the product with an activation.
func (p Product) Then(activation Activation) Product {
	p.activation = activation
	return p
}

// Plus adds a residual, which is as long as the result and may be the result itself.
func (p Product) Plus(residual []float32) Product {
	p.residual = residual
	return p
}

// Split returns the products with the weights above a row, and with the others. The bias goes with the first.
// Adding the two is the product with two tensors side by side, without joining them.
func (p Product) Split(row int) (upper, lower Product) {
	if row < 0 || row > p.Depth() {
		panic(fmt.Sprintf("toolkit: cannot split weights of depth %d at row %d", p.Depth(), row))
	}
	return Product{weights: p.weights.Rows(0, row), bias: p.bias}, Product{weights: p.weights.Rows(row, p.Depth())}
}

// AllocateOutput makes output i, with the shape of the product of x, and returns its elements.
func (p Product) AllocateOutput(ctx *fallback.OpKernelContext, i int, x *tensor.Tensor) ([]float32, error) {
	shape := kernelkit.CopyShape(x.Shape()...)
	shape[len(shape)-1] = p.Columns()
	return kernelkit.Output[float32](ctx, i, shape...)
}

// Run sets dst, which does not overlap x, on the host's threads.
func (p Product) Run(ctx *fallback.OpKernelContext, dst, x []float32) error {
	product := p.over(dst, x)
	return product.Run(ctx)
}

// RunSerial is [Product.Run] on the calling goroutine, for the body of a parallel loop.
func (p Product) RunSerial(dst, x []float32) {
	product := p.over(dst, x)
	product.RunSerial()
}

func (p *Product) over(dst, x []float32) gemm.Product {
	if p.Columns() == 0 {
		return gemm.Product{}
	}
	rows := len(dst) / p.Columns()
	if len(dst) != rows*p.Columns() || len(x) != rows*p.Depth() || p.residual != nil && len(p.residual) != len(dst) {
		panic(fmt.Sprintf("toolkit: %d inputs, %d results and %d residuals do not suit weights of shape [%d,%d]",
			len(x), len(dst), len(p.residual), p.Depth(), p.Columns()))
	}
	return gemm.Product{
		A: x, Rows: rows, AStride: p.Depth(), B: p.weights, C: dst, CStride: p.Columns(),
		Epilogue: gemm.Epilogue{Bias: p.bias, Residual: p.residual, Activation: p.activation.kind, Alpha: p.activation.alpha},
	}
}
