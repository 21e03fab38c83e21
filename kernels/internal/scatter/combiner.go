package scatter

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Op is how an update meets the value that is there.
type Op int

// The operations. Min and Max pass NaN on.
const (
	Assign Op = iota
	Add
	Sub
	Mul
	Div
	Min
	Max
)

// String returns the suffix of the ops that apply op, such as "Add" for ScatterAdd.
func (op Op) String() string {
	return [...]string{"Update", "Add", "Sub", "Mul", "Div", "Min", "Max"}[op]
}

// Constraint limits a kernel to the dtypes that op is defined for. On booleans, Add and Max mean "or", and
// Min means "and".
func (op Op) Constraint(attr string) fallback.Option {
	switch op {
	case Assign:
		return fallback.TypeConstraint(attr, slices.Concat(kernelkit.Values, []tensor.DType{tensor.Variant})...)
	case Add:
		return fallback.TypeConstraint(attr, kernelkit.Values...)
	case Min, Max:
		return fallback.TypeConstraint(attr, slices.Concat(kernelkit.Reals, []tensor.DType{tensor.Bool})...)
	default:
		return fallback.TypeConstraint(attr, kernelkit.Numbers...)
	}
}

// Combiner applies one operation.
type Combiner struct {
	op      Op
	vectors func(dst, a, b []float32)
}

// New returns the combiner of op for a kernel.
func New(c *fallback.OpKernelConstruction, op Op) Combiner {
	table := kernelkit.Table(c)
	binaries := [...]simd.Binary{Add: table.Add, Sub: table.Sub, Mul: table.Mul, Div: table.Div, Min: table.Min, Max: table.Max}
	return Combiner{op: op, vectors: binaries[op].Vectors}
}

// Rows says which rows meet. The caller has checked them.
type Rows struct {
	// To lists rows of the destination. A negative one is skipped.
	To []int
	// From lists the source's row for each of To. If it is nil they are taken in order, and a source of
	// one element is broadcast. [Assign] always takes them in order.
	From []int
	// Width is the length of a row.
	Width int
}

const (
	// wideRow is the width from which threads share out columns rather than rows.
	wideRow = 2048
	// Rough nanoseconds.
	costPerElement, costPerRow = 0.3, 4
)

var firstRow = []int{0}

// Whole combines all of src into dst, which has as many elements.
func (c Combiner) Whole(ctx *fallback.OpKernelContext, dst, src *tensor.Tensor) error {
	return c.Apply(ctx, dst, src, Rows{To: firstRow, Width: dst.Len()})
}

// Apply combines rows of src into dst, which has the same dtype.
func (c Combiner) Apply(ctx *fallback.OpKernelContext, dst, src *tensor.Tensor, rows Rows) error {
	if len(rows.To) == 0 || dst.Len() == 0 {
		return nil
	}
	if c.op == Assign {
		strided.Scatter(dst, src, rows.To, rows.Width)
		return nil
	}
	if c.op == Div && src.DType().IsInteger() && len(kernelkit.AppendNonZero(nil, src)) < src.Len() {
		return status.Errorf(status.InvalidArgument, "integer division by zero")
	}
	if src.Len() == 1 && rows.Width > 1 {
		row, err := ctx.AllocateTemp(src.DType(), tensor.Shape{rows.Width})
		if err != nil {
			return err
		}
		if err := strided.Fill(ctx, row, src); err != nil {
			return err
		}
		src = row
	}
	j := job{Combiner: c, Rows: rows, dst: dst, src: src, shards: 1}
	if dst.DType() == tensor.String {
		return appendStrings(ctx, j)
	}
	count := float64(len(rows.To))
	if rows.Width >= wideRow {
		return fallback.Parallel(ctx, rows.Width, count*costPerElement, j)
	}
	// Every shard reads the whole list, which pays only if a row is more work than its index.
	if rows.Width >= shortRow {
		j.shards = ctx.Host().Width(count * float64(rows.Width) * costPerElement)
	}
	return fallback.Parallel(ctx, j.shards, count*(costPerRow+float64(rows.Width)*costPerElement)/float64(j.shards), j)
}

// job's items are columns if the rows are wide, and otherwise shards of the destination's rows.
type job struct {
	Combiner
	Rows
	dst, src *tensor.Tensor
	shards   int

	firstRow, endRow, firstColumn, endColumn int
}

func (j job) Run(_, lo, hi int) {
	height := j.dst.Len() / j.Width
	if j.Width >= wideRow {
		j.endRow = height
		j.firstColumn = lo
		j.endColumn = hi
	} else {
		perShard := (height + j.shards - 1) / j.shards
		j.firstRow = lo * perShard
		j.endRow = hi * perShard
		j.endColumn = j.Width
	}
	switch j.dst.DType() {
	case tensor.Float32:
		combineFloats(&j)
	case tensor.Float64:
		combineReals[float64](&j)
	case tensor.Float16:
		combineHalves[tensor.F16](&j, tensor.F16From)
	case tensor.BFloat16:
		combineHalves[tensor.BF16](&j, tensor.BF16From)
	case tensor.Int8:
		combineReals[int8](&j)
	case tensor.Int16:
		combineReals[int16](&j)
	case tensor.Int32:
		combineReals[int32](&j)
	case tensor.Int64:
		combineReals[int64](&j)
	case tensor.Bool:
		if j.op == Add {
			j.op = Max
		}
		combineReals[uint8](&j)
	case tensor.Uint8:
		combineReals[uint8](&j)
	case tensor.Uint16:
		combineReals[uint16](&j)
	case tensor.Uint32:
		combineReals[uint32](&j)
	case tensor.Uint64:
		combineReals[uint64](&j)
	case tensor.Complex64:
		combineComplexes[complex64](&j)
	default:
		combineComplexes[complex128](&j)
	}
}
