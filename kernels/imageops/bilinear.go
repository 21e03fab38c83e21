package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(resizeOp("ResizeBilinear", "float").Attr(halfPixelAttr))
	fallback.RegisterKernel("ResizeBilinear", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		alignment, err := readAlignment(c)
		return &resizeBilinear{alignment, kernelkit.Table(c)}, err
	})
}

// vectorChannels is the count of channels from which a pixel is worth a call of a vector routine.
const vectorChannels = 8

// blend is a point between two pixels of an axis.
type blend struct {
	low, high int
	fraction  float32
}

func blendAt(position float32, size int) blend {
	low := floor(position)
	return blend{clamp(int(low), 0, size-1), clamp(int(ceil(position)), 0, size-1), position - low}
}

// blends is a list of blends in scratch memory, whose pixels are given by their first element.
type blends struct {
	low, high []int
	fraction  []float32
}

func newBlends(ctx *fallback.OpKernelContext, n int) (blends, error) {
	offsets, offsetsErr := fallback.Scratch[int](ctx, 2*n)
	fraction, fractionErr := fallback.Scratch[float32](ctx, n)
	if err := cmp.Or(offsetsErr, fractionErr); err != nil {
		return blends{}, err
	}
	return blends{offsets[:n], offsets[n:], fraction}, nil
}

func (b *blends) set(i int, point blend, channels int) {
	b.low[i], b.high[i], b.fraction[i] = point.low*channels, point.high*channels, point.fraction
}

func (b *blends) slice(from, to int) blends {
	return blends{b.low[from:to], b.high[from:to], b.fraction[from:to]}
}

// interpolate computes one pixel of dst for each blend of the row src.
func (b *blends) interpolate(table *simd.Table, dst, src []float32, channels int) {
	low, high := b.low[:len(b.fraction)], b.high[:len(b.fraction)]
	switch {
	case channels >= vectorChannels:
		for i, t := range b.fraction {
			table.Lerp(dst[i*channels:][:channels], src[low[i]:][:channels], src[high[i]:][:channels], t)
		}
	case channels == 1:
		dst = dst[:len(b.fraction)]
		for i, t := range b.fraction {
			dst[i] = lerp(src[low[i]], src[high[i]], t)
		}
	case channels == 3:
		for i, t := range b.fraction {
			out := (*[3]float32)(dst[3*i:])
			left := (*[3]float32)(src[low[i]:])
			right := (*[3]float32)(src[high[i]:])
			out[0], out[1], out[2] = lerp(left[0], right[0], t), lerp(left[1], right[1], t), lerp(left[2], right[2], t)
		}
	default:
		for i, t := range b.fraction {
			out := dst[i*channels:][:channels]
			left := src[low[i]:][:channels]
			right := src[high[i]:][:channels]
			for c := range out {
				out[c] = lerp(left[c], right[c], t)
			}
		}
	}
}

func lerp[T tensor.Float](a, b, t T) T { return a + (b-a)*t }

type resizeBilinear struct {
	alignment
	table *simd.Table
}

func (k *resizeBilinear) Compute(ctx *fallback.OpKernelContext) error {
	images := ctx.Input(0)
	r, err := readResizing(images, ctx.Input(1))
	if err != nil {
		return err
	}
	if r.keepsSize() && images.DType() == tensor.Float32 {
		ctx.SetOutput(0, images)
		return nil
	}
	out, err := r.allocate(ctx)
	if err != nil || r.batch == 0 {
		return err
	}
	job := bilinearJob{resizeBilinear: k, resizing: r, images: images, out: tensor.Flat[float32](out)}
	if job.columns, err = newBlends(ctx, r.outWidth); err != nil {
		return err
	}
	if job.rows, err = newWorkerRows(ctx, 2*r.outRow()+r.inRow()); err != nil {
		return err
	}
	step := k.step(r.inWidth, r.outWidth)
	for x := range r.outWidth {
		job.columns.set(x, blendAt(k.position(x, step), r.inWidth), r.channels)
	}
	return fallback.Parallel(ctx, r.batch*r.outHeight, 0.1*float64(r.outRow())+2*float64(r.outWidth), job)
}

// bilinearJob computes rows of the output. It stretches the source rows above and below to the new width
// and blends them. Consecutive rows mostly need the same two, which are kept.
type bilinearJob struct {
	*resizeBilinear
	resizing
	images  *tensor.Tensor
	out     []float32
	columns blends
	rows    workerRows
}

// stretchedRow is a row of the source, by its index in the batch, at the output's width.
type stretchedRow struct {
	index  int
	values []float32
}

func (j bilinearJob) Run(worker, lo, hi int) {
	inRow := j.inRow()
	outRow := j.outRow()
	memory := j.rows.of(worker)
	above := stretchedRow{-1, memory[:outRow]}
	below := stretchedRow{-1, memory[outRow : 2*outRow]}
	load := func(row *stretchedRow, index int) {
		if row.index != index {
			row.index = index
			j.columns.interpolate(j.table, row.values, readFloats(j.table, memory[2*outRow:], j.images, index*inRow, inRow), j.channels)
		}
	}
	step := j.step(j.inHeight, j.outHeight)
	for row := lo; row < hi; row++ {
		first := row / j.outHeight * j.inHeight
		y := blendAt(j.position(row%j.outHeight, step), j.inHeight)
		if below.index == first+y.low && above.index != below.index {
			above, below = below, above
		}
		load(&above, first+y.low)
		second := &above
		if y.high != y.low {
			second = &below
			load(second, first+y.high)
		}
		j.table.Lerp(j.out[row*outRow:][:outRow], above.values, second.values, y.fraction)
	}
}
