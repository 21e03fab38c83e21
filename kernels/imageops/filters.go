package imageops

import (
	"cmp"
	"math"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(resizeOp("ResizeBicubic", "float").Attr(halfPixelAttr))
	fallback.RegisterKernel("ResizeBicubic", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		alignment, err := readAlignment(c)
		return &resample{bicubicDesign{alignment}, kernelkit.Table(c)}, err
	})

	opmeta.Register(resizeOp("ResizeArea", "float"))
	fallback.RegisterKernel("ResizeArea", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		alignment, err := readAlignment(c)
		return &resample{areaDesign{alignment}, kernelkit.Table(c)}, err
	})

	opmeta.Register(opmeta.Op("ScaleAndTranslate").
		Input("images: T", "size: int32", "scale: float", "translation: float").Output("resized_images: float").
		Attr("T: {int8, uint8, int16, uint16, int32, int64, bfloat16, half, float, double}",
			"kernel_type: string = 'lanczos3'", "antialias: bool = true"))
	fallback.RegisterKernel("ScaleAndTranslate", newScaleAndTranslate)
}

// cubic is Keys's convolution kernel, with the parameter a, at a distance x.
func cubic(a, x float64) float64 {
	switch {
	case x >= 2:
		return 0
	case x >= 1:
		return ((a*x-5*a)*x+8*a)*x - 4*a
	}
	return ((a+2)*x-(a+3))*x*x + 1
}

type bicubicDesign struct{ alignment }

func (d bicubicDesign) design(ctx *fallback.OpKernelContext, _, in, out int) (axisFilter, error) {
	// TensorFlow looks its weights up in a table with this many entries per pixel.
	const taps, resolution = 4, 1024
	f, err := newAxisFilter(ctx, out, taps)
	if err != nil {
		return f, err
	}
	step := d.step(in, out)
	for i := range out {
		position := d.position(i, step)
		pixel := int(floor(position))
		offset := math.RoundToEven(float64(position-floor(position))*resolution) / resolution
		weights := f.setRun(i, clamp(pixel-1, 0, in-1), clamp(pixel+2, 0, in-1))
		for tap := -1; tap <= 2; tap++ {
			source := clamp(pixel+tap, 0, in-1)
			distance := math.Abs(float64(tap) - offset)
			if !d.halfPixel {
				weights[source-f.first[i]] += float32(cubic(-0.75, distance))
			} else if source == pixel+tap {
				weights[source-f.first[i]] = float32(cubic(-0.5, distance))
			}
		}
		if d.halfPixel {
			normalize(weights)
		}
	}
	return f, nil
}

// areaDesign weighs each input pixel by how much of it the output pixel covers.
type areaDesign struct{ alignment }

func (d areaDesign) design(ctx *fallback.OpKernelContext, _, in, out int) (axisFilter, error) {
	step := cmp.Or(d.step(in, out), 1) // one pixel with aligned corners has no step
	f, err := newAxisFilter(ctx, out, min(int(ceil(step))+2, in))
	if err != nil {
		return f, err
	}
	for i := range out {
		start, end := d.position(i, step), d.position(i+1, step)
		first, last := int(start), int(ceil(end))-1
		weights := f.setRun(i, min(first, in-1), min(last, in-1))
		for pixel := first; pixel <= last && len(weights) > 0; pixel++ {
			covered := min(end, float32(pixel+1)) - max(start, float32(pixel))
			if start > float32(pixel) && end < float32(pixel+1) {
				covered = step
			}
			weights[min(pixel-f.first[i], len(weights)-1)] += covered / step
		}
	}
	return f, nil
}

// samplingKernel weighs a pixel by its distance, up to a radius.
type samplingKernel struct {
	radius float32
	weight func(distance float64) float64
}

func samplingKernelNamed(name string) (samplingKernel, error) {
	switch strings.ToLower(name) {
	case "lanczos1":
		return lanczos(1), nil
	case "lanczos3":
		return lanczos(3), nil
	case "lanczos5":
		return lanczos(5), nil
	case "gaussian":
		return samplingKernel{gaussianRadius, gaussian}, nil
	case "box":
		return samplingKernel{1, func(x float64) float64 { return float64(1+cmp.Compare(0.5, x)) / 2 }}, nil
	case "triangle":
		return samplingKernel{1, func(x float64) float64 { return max(1-x, 0) }}, nil
	case "keyscubic":
		return samplingKernel{2, func(x float64) float64 { return cubic(-0.5, x) }}, nil
	case "mitchellcubic":
		return samplingKernel{2, mitchell}, nil
	}
	return samplingKernel{}, status.Errorf(status.InvalidArgument, "kernel_type %q is unknown", name)
}

func lanczos(radius float64) samplingKernel {
	return samplingKernel{float32(radius), func(x float64) float64 {
		switch {
		case x > radius:
			return 0
		case x <= 1e-3:
			return 1
		}
		angle := math.Pi * x
		return radius * math.Sin(angle) * math.Sin(angle/radius) / (angle * angle)
	}}
}

const gaussianRadius = 1.5

func gaussian(x float64) float64 {
	const sigma = gaussianRadius / 3
	if x >= gaussianRadius {
		return 0
	}
	return math.Exp(-x * x / (2 * sigma * sigma))
}

// mitchell is Mitchell and Netravali's cubic with B = C = 1/3.
func mitchell(x float64) float64 {
	switch {
	case x >= 2:
		return 0
	case x >= 1:
		return ((-7.0/18*x+2)*x-10.0/3)*x + 16.0/9
	}
	return (7.0/6*x-2)*x*x + 8.0/9
}

type scaleDesign struct {
	samplingKernel
	antialias bool
}

func newScaleAndTranslate(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var name string
	var d scaleDesign
	err := cmp.Or(c.GetAttr("kernel_type", &name), c.GetAttr("antialias", &d.antialias))
	if err == nil {
		d.samplingKernel, err = samplingKernelNamed(name)
	}
	return &resample{d, kernelkit.Table(c)}, err
}

func (d scaleDesign) design(ctx *fallback.OpKernelContext, axis, in, out int) (axisFilter, error) {
	if err := cmp.Or(kernelkit.CheckShape(ctx.Input(2), "scale", 2), kernelkit.CheckShape(ctx.Input(3), "translation", 2)); err != nil {
		return axisFilter{}, err
	}
	scale := tensor.Flat[float32](ctx.Input(2))[axis]
	translation := tensor.Flat[float32](ctx.Input(3))[axis]
	step, spread := 1/scale, float32(1)
	if scale <= 0 || !isFinite(step) {
		return axisFilter{}, status.Errorf(status.InvalidArgument, "scale must be positive, got %v", scale)
	}
	if d.antialias {
		spread = max(step, 1)
	}
	reach, end := float32(d.radius*spread), float32(in)
	f, err := newAxisFilter(ctx, out, int(min(2*ceil(reach)+1, end)))
	if err != nil {
		return f, err
	}
	for i := range out {
		centre := float32((float32(i)+0.5)*step) - float32(step*translation)
		if isInside := centre >= 0 && centre <= end; !isInside {
			continue
		}
		first := min(int(clamp(ceil(centre-reach-0.5), 0, end)), in-1)
		last := min(int(clamp(floor(centre+reach-0.5), 0, end)), in-1)
		weights := f.setRun(i, first, last)
		for tap := range weights {
			weights[tap] = float32(d.weight(float64(abs((float32(first+tap) + 0.5 - centre) * (1 / spread)))))
		}
		normalize(weights)
	}
	return f, nil
}
