package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// The pointwise halves of Keras's recurrent cells, which the fusion passes create.
func init() {
	fallback.RegisterKernel(fused.OpLSTMCell, newLSTMCell)
	fallback.RegisterKernel(fused.OpGRUCell, newGRUCell)
}

const (
	lstmGates = 4
	gruGates  = 3
)

// cellJob steps the batch entries of a cell.
type cellJob struct {
	table            *simd.Table
	units            int
	h, c, state      []float32
	gates, recurrent []float32
}

func (j *cellJob) entry(x []float32, entry, width int) []float32 {
	return x[entry*width*j.units:][:width*j.units]
}

func (j *cellJob) entries() int  { return len(j.h) / max(j.units, 1) }
func (j *cellJob) cost() float64 { return float64(j.units) * lstmGates * expCost }

func newLSTMCell(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	table := kernelkit.Table(c)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		gates := ctx.Input(fused.LSTMGatesInput)
		state := ctx.Input(fused.LSTMCarryInput)
		if err := checkGates(gates, "gates", lstmGates, state, "c_prev"); err != nil {
			return err
		}
		h, hErr := kernelkit.Output[float32](ctx, 0, state.Shape()...)
		next, nextErr := ctx.ForwardOrAllocateOutput(1, state.Shape(), fused.LSTMCarryInput)
		if err := cmp.Or(hErr, nextErr); err != nil {
			return err
		}
		job := cellJob{
			table: table, units: state.Dim(1), h: h, c: tensor.Flat[float32](next),
			state: tensor.Flat[float32](state), gates: tensor.Flat[float32](gates),
		}
		return fallback.Parallel(ctx, job.entries(), job.cost(), lstmCellJob{job})
	}), nil
}

type lstmCellJob struct{ cellJob }

func (j lstmCellJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		j.table.LSTMCell(j.entry(j.h, i, 1), j.entry(j.c, i, 1), j.entry(j.state, i, 1), j.entry(j.gates, i, lstmGates))
	}
}

func newGRUCell(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	table := kernelkit.Table(c)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		x := ctx.Input(fused.GRUProjectionInput)
		recurrent := ctx.Input(fused.GRURecurrentInput)
		state := ctx.Input(fused.GRUStateInput)
		if err := cmp.Or(checkGates(x, "x", gruGates, state, "h_prev"), checkGates(recurrent, "recurrent", gruGates, state, "h_prev")); err != nil {
			return err
		}
		h, err := ctx.ForwardOrAllocateOutput(0, state.Shape(), fused.GRUStateInput)
		if err != nil {
			return err
		}
		job := cellJob{
			table: table, units: state.Dim(1), h: tensor.Flat[float32](h), state: tensor.Flat[float32](state),
			gates: tensor.Flat[float32](x), recurrent: tensor.Flat[float32](recurrent),
		}
		return fallback.Parallel(ctx, job.entries(), job.cost(), gruCellJob{job})
	}), nil
}

type gruCellJob struct{ cellJob }

func (j gruCellJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		j.table.GRUCell(j.entry(j.h, i, 1), j.entry(j.state, i, 1), j.entry(j.gates, i, gruGates), j.entry(j.recurrent, i, gruGates))
	}
}

// checkGates fails unless state is [batch, units] and gates is [batch, count·units].
func checkGates(gates *tensor.Tensor, name string, count int, state *tensor.Tensor, stateName string) error {
	if err := kernelkit.CheckRank(state, stateName, 2); err != nil {
		return err
	}
	return kernelkit.CheckShape(gates, name, state.Dim(0), kernelkit.MultiplySizes(count, state.Dim(1)))
}
