package onnxops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// RoiAlign is ONNX's op of that name, on channels-first images.
const RoiAlign = "_KfrtRoiAlign"

// maxSamples bounds the samples along one side of a region.
const maxSamples = 1 << 14

func init() {
	kernelkit.Define(opmeta.Op(RoiAlign).Input("images: float", "regions: float", "image_indices: int64").Output("pooled: float").
		Attr("height: int >= 1", "width: int >= 1", "samples: int >= 0", "scale: float", "half_pixel: bool", "takes_max: bool").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact {
			return opmeta.Shaped(c.Input(1).Dim(0), c.Input(0).Dim(1), opmeta.Known(c.IntAttr("height")), opmeta.Known(c.IntAttr("width")))
		}), newRoiAlign)
}

type roiAlign struct {
	height, width, samples int
	scale                  float32
	isHalfPixel, takesMax  bool
}

func newRoiAlign(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	r := new(roiAlign)
	return r, readAttrs(c, map[string]any{
		"height": &r.height, "width": &r.width, "samples": &r.samples, "scale": &r.scale, "half_pixel": &r.isHalfPixel, "takes_max": &r.takesMax,
	})
}

// sample lies between two positions of an axis. Both weights are 0 if it is outside.
type sample struct {
	lo, hi             int
	loWeight, hiWeight float32
}

// samplesAlong returns equally many samples for each of the bins between two edges.
func (r *roiAlign) samplesAlong(start, end float32, bins, length int) ([]sample, error) {
	start, end = start*r.scale, end*r.scale
	extent := end - start
	if r.isHalfPixel {
		start -= 0.5
	} else {
		extent = max(extent, 1)
	}
	bin := extent / float32(bins)
	perBin := float64(r.samples)
	if r.samples == 0 {
		perBin = max(math.Ceil(float64(bin)), 0)
	}
	if fits := perBin*float64(bins) <= maxSamples; !fits || math.IsNaN(float64(start+bin*0)) {
		return nil, invalid("a region from %g to %g needs over %d samples", start, end, maxSamples)
	}
	count := int(perBin)
	samples := make([]sample, bins*count)
	for i := range samples {
		place := start + float32(i/count)*bin + (float32(i%count)+0.5)*bin/float32(count)
		if place >= -1 && place <= float32(length) {
			place = max(0, min(place, float32(length-1)))
			lo := min(int(place), length-1)
			samples[i] = sample{lo, min(lo+1, length-1), 1 - (place - float32(lo)), place - float32(lo)}
		}
	}
	return samples, nil
}

func (r *roiAlign) Compute(ctx *fallback.OpKernelContext) error {
	images, regions := ctx.Input(0), ctx.Input(1)
	count := ctx.Input(2).Len()
	if err := cmp.Or(kernelkit.CheckRank(images, "X", 4), kernelkit.CheckShape(regions, "rois", count, 4)); err != nil {
		return err
	}
	indices, err := kernelkit.CheckedIndices(ctx, ctx.Input(2), "batch_indices", images.Dim(0))
	if err != nil {
		return err
	}
	channels, height, width := images.Dim(1), images.Dim(2), images.Dim(3)
	pooled, err := kernelkit.Output[float32](ctx, 0, count, channels, r.height, r.width)
	if err != nil || len(pooled) == 0 {
		return err
	}
	if images.Len() == 0 {
		return invalid("images of shape %s have no pixels", images.Shape())
	}
	bins := r.height * r.width
	for region, image := range indices {
		box := tensor.Flat[float32](regions)[4*region:]
		columns, columnsErr := r.samplesAlong(box[0], box[2], r.width, width)
		rows, rowsErr := r.samplesAlong(box[1], box[3], r.height, height)
		if err := cmp.Or(columnsErr, rowsErr); err != nil {
			return err
		}
		down, across := len(rows)/r.height, len(columns)/r.width
		err := ctx.ParallelFor(channels*bins, float64(4*down*across+1), func(lo, hi int) {
			for i := lo; i < hi; i++ {
				plane := tensor.Flat[float32](images)[(image*channels+i/bins)*height*width:]
				pooled[region*channels*bins+i] = r.pool(plane, width, rows[i%bins/r.width*down:][:down], columns[i%r.width*across:][:across])
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *roiAlign) pool(plane []float32, width int, rows, columns []sample) float32 {
	if len(rows) == 0 || len(columns) == 0 {
		return 0
	}
	var sum float32
	largest := float32(math.Inf(-1))
	for _, y := range rows {
		for _, x := range columns {
			upperLeft := y.loWeight * x.loWeight * plane[y.lo*width+x.lo]
			upperRight := y.loWeight * x.hiWeight * plane[y.lo*width+x.hi]
			lowerLeft := y.hiWeight * x.loWeight * plane[y.hi*width+x.lo]
			lowerRight := y.hiWeight * x.hiWeight * plane[y.hi*width+x.hi]
			sum += upperLeft + upperRight + lowerLeft + lowerRight
			largest = max(largest, upperLeft, upperRight, lowerLeft, lowerRight)
		}
	}
	if r.takesMax {
		return largest
	}
	return sum / float32(len(rows)*len(columns))
}
