package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	registerColorSpace("RGBToHSV", rgbToHSV[float32], rgbToHSV[float64])
	registerColorSpace("HSVToRGB", hsvToRGB[float32], hsvToRGB[float64])
	registerAdjustment("AdjustHue", "delta", adjustPixels("delta", adjustHue))
	registerAdjustment("AdjustSaturation", "scale", adjustPixels("scale", adjustSaturation))
	registerAdjustment("AdjustContrastv2", "contrast_factor", adjustContrast)
}

func registerColorSpace(name string, narrow pixelFunc[float32], wide pixelFunc[float64]) {
	opmeta.Register(opmeta.Op(name).Input("images: T").Output("output: T").Attr("T: {half, bfloat16, float, double} = DT_FLOAT"))
	fallback.RegisterKernel(name, fallback.FactoryOf(convertPixels(narrow)), kernelkit.For[float32]())
	fallback.RegisterKernel(name, fallback.FactoryOf(convertPixels(wide)), kernelkit.For[float64]())
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
}

func registerAdjustment(name, amount string, compute fallback.ComputeFunc) {
	opmeta.Register(opmeta.Op(name).Input("images: T", amount+": float").Output("output: T").Attr("T: {half, float} = DT_FLOAT"))
	fallback.RegisterKernel(name, fallback.FactoryOf(compute), kernelkit.For[float32]())
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, kernelkit.For[tensor.F16]())
}

// pixelFunc maps pixels of three channels. dst may be src.
type pixelFunc[T tensor.Float] func(dst, src []T, amount T)

type pixelJob[T tensor.Float] struct {
	apply    pixelFunc[T]
	dst, src []T
	amount   T
}

func (j pixelJob[T]) Run(_, lo, hi int) { j.apply(j.dst[3*lo:3*hi], j.src[3*lo:3*hi], j.amount) }

func mapPixels[T tensor.Float](ctx *fallback.OpKernelContext, apply pixelFunc[T], amount T) error {
	const costPerPixel = 8
	images := ctx.Input(0)
	out, err := ctx.ForwardOrAllocateOutput(0, images.Shape(), 0)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, out.Len()/3, costPerPixel, pixelJob[T]{apply, tensor.Flat[T](out), tensor.Flat[T](images), amount})
}

func checkColorImages(images *tensor.Tensor, minRank int, code status.Code) error {
	if err := kernelkit.CheckMinRank(images, "the images", minRank); err != nil {
		return err
	}
	if images.Dim(-1) != 3 {
		return status.Errorf(code, "the images must have 3 channels, got shape %s", images.Shape())
	}
	return nil
}

func convertPixels[T tensor.Float](convert pixelFunc[T]) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		if err := checkColorImages(ctx.Input(0), 1, status.FailedPrecondition); err != nil {
			return err
		}
		return mapPixels(ctx, convert, 0)
	}
}

func adjustPixels(amountName string, adjust pixelFunc[float32]) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		amount, err := kernelkit.Scalar[float32](ctx.Input(1), amountName)
		if err = cmp.Or(err, checkColorImages(ctx.Input(0), 3, status.InvalidArgument)); err != nil {
			return err
		}
		return mapPixels(ctx, adjust, amount)
	}
}

// splitColor returns a colour's hue, as a part of a turn, its largest channel, and how far below that the
// smallest is.
func splitColor[T tensor.Float](r, g, b T) (hue, value, chroma T) {
	value = max(r, g, b)
	switch chroma = value - min(r, g, b); {
	case chroma == 0:
	case r == value:
		hue = (g - b) / (6 * chroma)
	case g == value:
		hue = (b-r)/(6*chroma) + 2.0/6
	default:
		hue = (r-g)/(6*chroma) + 4.0/6
	}
	if hue < 0 {
		hue++
	}
	return hue, value, chroma
}

// joinColor undoes [splitColor].
func joinColor[T tensor.Float](hue, value, chroma T) (r, g, b T) {
	sixths, lowest := 6*hue, value-chroma
	return lowest + chroma*clamp(abs(sixths-3)-1, 0, 1),
		lowest + chroma*clamp(2-abs(sixths-2), 0, 1),
		lowest + chroma*clamp(2-abs(sixths-4), 0, 1)
}

func saturation[T tensor.Float](value, chroma T) T {
	if value > 0 {
		return chroma / value
	}
	return 0
}

func rgbToHSV[T tensor.Float](dst, src []T, _ T) {
	for i := 0; i < len(src); i += 3 {
		hue, value, chroma := splitColor(src[i], src[i+1], src[i+2])
		dst[i], dst[i+1], dst[i+2] = hue, saturation(value, chroma), value
	}
}

func hsvToRGB[T tensor.Float](dst, src []T, _ T) {
	for i := 0; i < len(src); i += 3 {
		dst[i], dst[i+1], dst[i+2] = joinColor(src[i], src[i+2], src[i+1]*src[i+2])
	}
}

func adjustHue(dst, src []float32, delta float32) {
	for i := 0; i < len(src); i += 3 {
		hue, value, chroma := splitColor(src[i], src[i+1], src[i+2])
		dst[i], dst[i+1], dst[i+2] = joinColor(hue+delta-floor(hue+delta), value, chroma)
	}
}

func adjustSaturation(dst, src []float32, scale float32) {
	for i := 0; i < len(src); i += 3 {
		hue, value, chroma := splitColor(src[i], src[i+1], src[i+2])
		dst[i], dst[i+1], dst[i+2] = joinColor(hue, value, value*clamp(saturation(value, chroma)*scale, 0, 1))
	}
}
