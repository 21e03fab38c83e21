package imageops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	registerProjection("ImageProjectiveTransformV2")
	registerProjection("ImageProjectiveTransformV3", "fill_value: float")
}

func registerProjection(name string, moreInputs ...string) {
	opmeta.Register(opmeta.Op(name).Input("images: dtype", "transforms: float", "output_shape: int32").Input(moreInputs...).
		Output("transformed_images: dtype").
		Attr("dtype: {uint8, int32, int64, half, bfloat16, float, double}", "interpolation: string", "fill_mode: string = 'CONSTANT'"))
	fallback.RegisterKernel(name, newProjection[uint8], fallback.TypeConstraint("dtype", tensor.Uint8))
	fallback.RegisterKernel(name, newProjection[int32], fallback.TypeConstraint("dtype", tensor.Int32))
	fallback.RegisterKernel(name, newProjection[int64], fallback.TypeConstraint("dtype", tensor.Int64))
	fallback.RegisterKernel(name, newProjection[float32], fallback.TypeConstraint("dtype", tensor.Float32))
	fallback.RegisterKernel(name, newProjection[float64], fallback.TypeConstraint("dtype", tensor.Float64))
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("dtype", kernelkit.Halves...))
}

// fillMode says what lies beyond the edges of an image.
type fillMode int

const (
	fillConstant fillMode = iota
	fillReflect
	fillWrap
	fillNearest
)

// fold moves a position into an axis of that size. The result is NaN or outside for the constant fill.
func (m fillMode) fold(x float32, size int) float32 {
	length, last := float32(size), float32(size-1)
	if m == fillConstant || x >= 0 && x <= last {
		return x
	}
	whole := func(x float32) float32 { return float32(math.Trunc(float64(x))) }
	switch {
	case size == 1:
		return 0
	case m == fillReflect:
		x -= 2 * length * whole(x/(2*length))
		switch {
		case x < -length:
			x += 2 * length
		case x < 0:
			x = -x - 1
		case x >= length:
			x = 2*length - x - 1
		}
	case m == fillWrap && x < 0:
		x += length * (whole(-x/last) + 1)
	case m == fillWrap:
		x -= length * whole(x/last)
	}
	return clamp(x, 0, last)
}

type projection[T tensor.Real] struct {
	mode       fillMode
	isBilinear bool
}

func newProjection[T tensor.Real](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var interpolation, modeName string
	if err := cmp.Or(c.GetAttr("interpolation", &interpolation), c.GetAttr("fill_mode", &modeName)); err != nil {
		return nil, err
	}
	if interpolation != "NEAREST" && interpolation != "BILINEAR" {
		return nil, status.Errorf(status.InvalidArgument, "interpolation must be NEAREST or BILINEAR, got %q", interpolation)
	}
	modes := []string{fillConstant: "CONSTANT", fillReflect: "REFLECT", fillWrap: "WRAP", fillNearest: "NEAREST"}
	mode := slices.Index(modes, modeName)
	if mode < 0 {
		return nil, status.Errorf(status.InvalidArgument, "fill_mode must be one of %v, got %q", modes, modeName)
	}
	return projection[T]{fillMode(mode), interpolation == "BILINEAR"}, nil
}

// transformLen is the entries of a 3 by 3 matrix but the last, which is 1.
const transformLen = 8

func (k projection[T]) Compute(ctx *fallback.OpKernelContext) error {
	images, transforms := ctx.Input(0), ctx.Input(1)
	r, err := readSizes(images, ctx.Input(2))
	if err != nil {
		return err
	}
	if !transforms.Shape().Equal(tensor.Shape{1, transformLen}) {
		if err := kernelkit.CheckShape(transforms, "transforms", r.batch, transformLen); err != nil {
			return err
		}
	}
	var outside float32
	if ctx.NumInputs() > 3 {
		if outside, err = kernelkit.Scalar[float32](ctx.Input(3), "fill_value"); err != nil {
			return err
		}
	}
	out, err := r.allocate(ctx)
	if err != nil || out.Len() == 0 {
		return err
	}
	job := projectionJob[T]{k, r, tensor.Flat[T](images), tensor.Flat[T](out), nil, tensor.Flat[float32](transforms)}
	if job.outside, err = fallback.Scratch[T](ctx, r.channels); err != nil {
		return err
	}
	kernelkit.Fill(job.outside, T(outside))
	return fallback.Parallel(ctx, r.batch*r.outHeight, 2*float64(r.outRow())+15*float64(r.outWidth), job)
}

type projectionJob[T tensor.Real] struct {
	projection[T]
	resizing
	images, out []T
	// outside is one pixel of the fill value.
	outside    []T
	transforms []float32
}

func (j projectionJob[T]) Run(_, lo, hi int) {
	for row := lo; row < hi; row++ {
		index, outY := row/j.outHeight, float32(row%j.outHeight)
		m := (*[transformLen]float32)(j.transforms[index*transformLen%len(j.transforms):])
		pixels := j.images[index*j.inHeight*j.inRow():]
		dst := j.out[row*j.outRow():]
		for column := range j.outWidth {
			out := dst[column*j.channels:][:j.channels]
			outX := float32(column)
			depth := mulAdd(m[6], outX, m[7]*outY) + 1
			x := j.mode.fold((mulAdd(m[0], outX, m[1]*outY)+m[2])/depth, j.inWidth)
			y := j.mode.fold((mulAdd(m[3], outX, m[4]*outY)+m[5])/depth, j.inHeight)
			switch {
			case depth == 0 || !isFinite(x+y):
				copy(out, j.outside)
			case j.isBilinear:
				j.interpolate(out, pixels, y, x)
			default:
				copy(out, j.pixel(pixels, round(y), round(x)))
			}
		}
	}
}

func (j *projectionJob[T]) pixel(pixels []T, y, x float32) []T {
	if y < 0 || x < 0 || float64(y) >= float64(j.inHeight) || float64(x) >= float64(j.inWidth) {
		return j.outside
	}
	return pixels[(int(y)*j.inWidth+int(x))*j.channels:][:j.channels]
}

func (j *projectionJob[T]) interpolate(out, pixels []T, y, x float32) {
	top, left := floor(y), floor(x)
	bottom, right := top+1, left+1
	topLeft := j.pixel(pixels, top, left)
	topRight := j.pixel(pixels, top, right)
	bottomLeft := j.pixel(pixels, bottom, left)
	bottomRight := j.pixel(pixels, bottom, right)
	for c := range out {
		above := (right-x)*float32(topLeft[c]) + (x-left)*float32(topRight[c])
		below := (right-x)*float32(bottomLeft[c]) + (x-left)*float32(bottomRight[c])
		out[c] = T((bottom-y)*above + (y-top)*below)
	}
}
