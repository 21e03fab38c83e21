package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// adjustContrast scales each element's distance from the mean of its channel in its image.
func adjustContrast(ctx *fallback.OpKernelContext) error {
	images := ctx.Input(0)
	factor, err := kernelkit.Scalar[float32](ctx.Input(1), "contrast_factor")
	if err = cmp.Or(err, kernelkit.CheckMinRank(images, "the images", 3)); err != nil {
		return err
	}
	out, err := ctx.ForwardOrAllocateOutput(0, images.Shape(), 0)
	if err != nil || out.Len() == 0 {
		return err
	}
	channels := images.Dim(-1)
	size := images.Dim(-3) * images.Dim(-2) * channels
	job := contrastJob{tensor.Flat[float32](out), tensor.Flat[float32](images), size, channels, factor}
	return fallback.Parallel(ctx, out.Len()/size, 2*float64(size), job)
}

type contrastJob struct {
	dst, src            []float32
	imageSize, channels int
	factor              float32
}

func (j contrastJob) Run(_, lo, hi int) {
	for index := lo; index < hi; index++ {
		dst := j.dst[index*j.imageSize:][:j.imageSize]
		src := j.src[index*j.imageSize:][:j.imageSize]
		for c := range j.channels {
			var sum float64
			for i := c; i < len(src); i += j.channels {
				sum += float64(src[i])
			}
			mean := float32(sum / float64(j.imageSize/j.channels))
			for i := c; i < len(src); i += j.channels {
				dst[i] = (src[i]-mean)*j.factor + mean
			}
		}
	}
}
