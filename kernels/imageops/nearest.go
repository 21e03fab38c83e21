package imageops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(resizeOp("ResizeNearestNeighbor", "T").Attr(halfPixelAttr))
	fallback.RegisterKernel("ResizeNearestNeighbor", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		alignment, err := readAlignment(c)
		switch c.InputDType(0).Size() {
		case 1:
			return resizeNearest[uint8]{alignment}, err
		case 2:
			return resizeNearest[uint16]{alignment}, err
		case 4:
			return resizeNearest[uint32]{alignment}, err
		default:
			return resizeNearest[uint64]{alignment}, err
		}
	})
}

// nearest returns the pixel, of a source of that size, that pixel i copies.
func (a alignment) nearest(i int, step float32, size int) int {
	position := float32(i)
	if a.halfPixel {
		position += 0.5
	}
	position *= step
	if a.corners {
		position = round(position)
	}
	return clamp(int(position), 0, size-1)
}

// resizeNearest only moves elements, as words of their size.
type resizeNearest[Word tensor.Unsigned] struct{ alignment }

func (k resizeNearest[Word]) Compute(ctx *fallback.OpKernelContext) error {
	images := ctx.Input(0)
	r, err := readResizing(images, ctx.Input(1))
	if err != nil {
		return err
	}
	if r.keepsSize() {
		ctx.SetOutput(0, images)
		return nil
	}
	out, err := r.allocate(ctx)
	if err != nil || r.batch == 0 {
		return err
	}
	columns, err := fallback.Scratch[int](ctx, r.outWidth)
	if err != nil {
		return err
	}
	step := k.step(r.inWidth, r.outWidth)
	for x := range columns {
		columns[x] = k.nearest(x, step, r.inWidth) * r.channels
	}
	job := nearestJob[Word]{k.alignment, r, tensor.Flat[Word](images), tensor.Flat[Word](out), columns}
	return fallback.Parallel(ctx, r.batch*r.outHeight, 0.08*float64(r.outRow())+float64(r.outWidth), job)
}

type nearestJob[Word tensor.Unsigned] struct {
	alignment
	resizing
	images, out []Word
	// columns holds, for each pixel of an output row, the first element of its source in the input row.
	columns []int
}

func (j nearestJob[Word]) Run(_, lo, hi int) {
	inRow := j.inRow()
	outRow := j.outRow()
	step := j.step(j.inHeight, j.outHeight)
	for row, previous := lo, -1; row < hi; row++ {
		source := row/j.outHeight*j.inHeight + j.nearest(row%j.outHeight, step, j.inHeight)
		if dst := j.out[row*outRow:][:outRow]; source == previous {
			copy(dst, j.out[(row-1)*outRow:])
		} else {
			gatherPixels(dst, j.images[source*inRow:][:inRow], j.columns, j.channels)
		}
		previous = source
	}
}

// gatherPixels fills dst with the pixels of src that start at offsets.
func gatherPixels[T any](dst, src []T, offsets []int, channels int) {
	switch channels {
	case 1:
		for i, offset := range offsets {
			dst[i] = src[offset]
		}
	case 3:
		for i, offset := range offsets {
			out, in := (*[3]T)(dst[3*i:]), (*[3]T)(src[offset:])
			out[0], out[1], out[2] = in[0], in[1], in[2]
		}
	default:
		for i, offset := range offsets {
			copy(dst[i*channels:][:channels], src[offset:])
		}
	}
}
