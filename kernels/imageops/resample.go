package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/tensor"
)

// axisFilter makes each output pixel of one axis a weighted sum of a run of input pixels.
type axisFilter struct {
	first, count []int
	// weights has room for longest values per output pixel.
	weights []float32
	longest int
}

// newAxisFilter returns a filter that makes every pixel zero.
func newAxisFilter(ctx *fallback.OpKernelContext, pixels, longest int) (axisFilter, error) {
	runs, runsErr := fallback.Scratch[int](ctx, 2*pixels)
	weights, weightsErr := ctx.AllocateTemp(tensor.Float32, tensor.Shape{pixels, longest})
	if err := cmp.Or(runsErr, weightsErr); err != nil {
		return axisFilter{}, err
	}
	clear(runs)
	clear(weights.Bytes())
	return axisFilter{runs[:pixels], runs[pixels:], tensor.Flat[float32](weights), longest}, nil
}

// setRun makes pixel i read the inputs from first to last, and returns their weights to fill in.
func (f *axisFilter) setRun(i, first, last int) []float32 {
	f.first[i], f.count[i] = first, clamp(last-first+1, 0, f.longest)
	return f.weightsOf(i)
}

func (f *axisFilter) weightsOf(i int) []float32 { return f.weights[i*f.longest:][:f.count[i]] }

// normalize makes weights add up to one, or zeroes them if they cancel out.
func normalize(weights []float32) {
	const smallestTotal = 1000 * 0x1p-126
	var total, factor float32
	for _, w := range weights {
		total += w
	}
	if abs(total) >= smallestTotal {
		factor = 1 / total
	}
	for i := range weights {
		weights[i] *= factor
	}
}

// filterDesign makes the filter of one axis: 0 for the height, and 1 for the width.
type filterDesign interface {
	design(ctx *fallback.OpKernelContext, axis, in, out int) (axisFilter, error)
}

// resample is the kernel of every resizing op that filters the two axes separately.
type resample struct {
	filters filterDesign
	table   *simd.Table
}

func (k *resample) Compute(ctx *fallback.OpKernelContext) error {
	r, err := readResizing(ctx.Input(0), ctx.Input(1))
	if err != nil {
		return err
	}
	out, err := r.allocate(ctx)
	if err != nil || r.batch == 0 {
		return err
	}
	job := resampleJob{resizing: r, table: k.table, images: ctx.Input(0), out: tensor.Flat[float32](out)}
	if job.vertical, err = k.filters.design(ctx, 0, r.inHeight, r.outHeight); err != nil {
		return err
	}
	if job.horizontal, err = k.filters.design(ctx, 1, r.inWidth, r.outWidth); err != nil {
		return err
	}
	if job.rows, err = newWorkerRows(ctx, 2*r.inRow()); err != nil {
		return err
	}
	cost := 0.1*float64(r.inRow())*float64(job.vertical.longest) + 0.5*float64(r.outRow())*float64(job.horizontal.longest)
	return fallback.Parallel(ctx, r.batch*r.outHeight, cost, job)
}

type resampleJob struct {
	resizing
	table                *simd.Table
	images               *tensor.Tensor
	out                  []float32
	vertical, horizontal axisFilter
	rows                 workerRows
}

func (j resampleJob) Run(worker, lo, hi int) {
	inRow := j.inRow()
	outRow := j.outRow()
	memory := j.rows.of(worker)
	mixed, buffer := memory[:inRow], memory[inRow:]
	for row := lo; row < hi; row++ {
		y := row % j.outHeight
		first := row/j.outHeight*j.inHeight + j.vertical.first[y]
		clear(mixed)
		for i, weight := range j.vertical.weightsOf(y) {
			j.table.Axpy(mixed, readFloats(j.table, buffer, j.images, (first+i)*inRow, inRow), weight)
		}
		j.filterRow(j.out[row*outRow:][:outRow], mixed)
	}
}

func (j *resampleJob) filterRow(dst, src []float32) {
	channels := j.channels
	for x, first := range j.horizontal.first {
		out := dst[x*channels:][:channels]
		in := src[first*channels:]
		weights := j.horizontal.weightsOf(x)
		if channels >= vectorChannels {
			clear(out)
			for i, weight := range weights {
				j.table.Axpy(out, in[i*channels:][:channels], weight)
			}
			continue
		}
		for c := range out {
			sum, at := float32(0), c
			for _, weight := range weights {
				sum += weight * in[at]
				at += channels
			}
			out[c] = sum
		}
	}
}
