package nnops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// projection is a block cell's weights for [x, h], rows for x above rows for h, with their bias. Multiplying by
// the two parts in turn saves joining x and h, and lets all steps of x go at once.
type projection struct {
	dense *toolkit.Dense
	name  string
	gates int
}

// products checks the weights against the cell's sizes.
func (p *projection) products(ctx *fallback.OpKernelContext, width, units int) (ofInput, ofState toolkit.Product, err error) {
	whole, err := p.dense.Product(ctx, nil)
	if err != nil {
		return ofInput, ofState, status.Annotate(err, "%s", p.name)
	}
	depth := kernelkit.AddSizes(width, units)
	columns := kernelkit.MultiplySizes(p.gates, units)
	if whole.Depth() != depth || whole.Columns() != columns {
		return ofInput, ofState, status.Errorf(status.InvalidArgument, "%s must have shape [%d,%d], got [%d,%d]",
			p.name, depth, columns, whole.Depth(), whole.Columns())
	}
	ofInput, ofState = whole.Split(width)
	return ofInput, ofState, nil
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
