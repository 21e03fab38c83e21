package indexops

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpJoin, newJoin) }

// join is [fused.OpJoin]. Each element is written once, where it belongs.
type join struct {
	fused.Join
	table *simd.Table
}

func newJoin(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Join](c.Attrs())
	if err != nil {
		return nil, err
	}
	if len(op.Tables) != len(op.IndexTypes) || !slices.IsSorted(op.Tables) {
		return nil, status.Errorf(status.InvalidArgument, "tables must list, in order, a part for each of the indices, got %v", op.Tables)
	}
	return &join{op, kernelkit.Table(c)}, nil
}

// joinedPart is width floats of each row of the result.
type joinedPart struct {
	// values is nil for an int8 table.
	values []float32
	width  int
	// rows is nil unless the part is a table, which table then holds as bytes.
	rows     []int
	table    []byte
	rowBytes int
}

// read returns a part, and its shape without the last axis. indices is nil unless the part is a table.
func (*join) read(ctx *fallback.OpKernelContext, t, indices *tensor.Tensor) (part joinedPart, leading tensor.Shape, err error) {
	isNarrow := t.DType() == tensor.Int8
	if t.Rank() == 0 || indices != nil && t.Rank() != 2 || isNarrow && (indices == nil || t.Dim(-1) < fused.StepBytes) {
		return part, nil, status.Errorf(status.InvalidArgument, "a part cannot have shape %s", t.Shape())
	}
	if isNarrow {
		part = joinedPart{width: t.Dim(-1) - fused.StepBytes, rowBytes: t.Dim(-1)}
	} else {
		part = joinedPart{values: tensor.Flat[float32](t), width: t.Dim(-1), rowBytes: 4 * t.Dim(-1)}
	}
	if indices == nil {
		return part, t.Shape()[:t.Rank()-1], nil
	}
	part.table = t.Bytes()
	if part.width > 0 {
		part.rows, err = kernelkit.CheckedIndices(ctx, indices, "indices", t.Dim(0))
	}
	return part, indices.Shape(), err
}

func (k *join) Compute(ctx *fallback.OpKernelContext) error {
	memory := fallback.Local[[]joinedPart](ctx)
	*memory = slices.Grow((*memory)[:0], k.Parts())[:k.Parts()]
	job := joinJob{join: k, parts: *memory}
	defer clear(job.parts)

	var leading tensor.Shape
	lookups := 0
	for i := range job.parts {
		var indices *tensor.Tensor
		if lookups < len(k.Tables) && k.Tables[lookups] == i {
			indices = ctx.Input(k.IndicesInput(lookups))
			lookups++
		}
		part, shape, err := k.read(ctx, ctx.Input(i), indices)
		if err != nil {
			return status.Annotate(err, "part %d", i)
		}
		if i > 0 && (!shape.Equal(leading) || k.Stacks && part.width != job.parts[0].width) {
			return status.Errorf(status.InvalidArgument, "part %d is %s by %d, but part 0 is %s by %d", i, shape, part.width, leading, job.parts[0].width)
		}
		job.parts[i], leading, job.width = part, shape, kernelkit.AddSizes(job.width, part.width)
	}
	shape := append(kernelkit.CopyShape(leading...), job.width)
	if k.Stacks {
		shape = append(shape[:len(leading)], k.Parts(), job.parts[0].width)
	}
	job.scale = tensor.Flat[float32](ctx.Input(k.ScaleInput()))
	job.shift = tensor.Flat[float32](ctx.Input(k.ShiftInput()))
	if n := len(job.scale); n != len(job.shift) || n > 0 && n != shape[len(shape)-1] {
		return status.Errorf(status.InvalidArgument, "scale and shift have %d and %d elements, for a result of shape %s", n, len(job.shift), shape.String())
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	const costPerFloat, costPerPart, costPerLookup = 0.15, 3, 15
	job.out = tensor.Flat[float32](out)
	return fallback.Parallel(ctx, leading.Len(), float64(job.width)*costPerFloat+float64(k.Parts()*costPerPart+lookups*costPerLookup), job)
}

type joinJob struct {
	*join
	parts             []joinedPart
	out, scale, shift []float32
	width             int
}

func (j joinJob) Run(_, lo, hi int) {
	const blockLen = 4 << 10 // stays in the first-level cache
	for i := range j.parts {
		if part := &j.parts[i]; part.rows != nil {
			strided.Touch(part.table, part.rows[lo:hi], part.rowBytes)
		}
	}
	for rows := max(blockLen/j.width, 1); lo < hi; lo += rows {
		rows = min(rows, hi-lo)
		block, column := j.out[lo*j.width:][:rows*j.width], 0
		for i := range j.parts {
			j.parts[i].copyRows(block[column:], j.width, lo, rows)
			column += j.parts[i].width
		}
		if len(j.scale) > 0 {
			j.table.ScaleShift(block, block, j.scale, j.shift)
		}
		if !j.Activation.IsIdentity() {
			j.table.Activate(j.Activation.Kind, j.Activation.Alpha, block, 1, len(block), len(block))
		}
	}
}

func (p *joinedPart) copyRows(dst []float32, stride, first, count int) {
	if p.values == nil && p.rows != nil {
		for i, row := range p.rows[first:][:count] {
			dequantizeRow(dst[i*stride:], p.table[row*p.rowBytes:][:p.rowBytes])
		}
		return
	}
	for i := range count {
		row := first + i
		if p.rows != nil {
			row = p.rows[row]
		}
		copy(dst[i*stride:], p.values[row*p.width:][:p.width])
	}
}

func dequantizeRow(dst []float32, row []byte) {
	step := math.Float32frombits(binary.LittleEndian.Uint32(row))
	levels := row[fused.StepBytes:]
	dst = dst[:len(levels)]
	for i, level := range levels {
		dst[i] = float32(int8(level)) * step
	}
}
