package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// resizeOp starts the signature that the resizing ops share.
func resizeOp(name, outputType string) *opmeta.Builder {
	return opmeta.Op(name).Input("images: T", "size: int32").Output("resized_images: "+outputType).
		Attr("T: {int8, uint8, int16, uint16, int32, int64, half, float, double, bfloat16}", "align_corners: bool = false").
		Shape(resizedShape)
}

func resizedShape(c *opmeta.ShapeContext) opmeta.Fact {
	size := c.Input(1).AsShape()
	return opmeta.Shaped(c.Input(0).Dim(0), size.Dim(0), size.Dim(1), c.Input(0).Dim(3))
}

const halfPixelAttr = "half_pixel_centers: bool = false"

// alignment says how the pixels of a resized image lie on those of its source.
type alignment struct{ corners, halfPixel bool }

func readAlignment(c *fallback.OpKernelConstruction) (a alignment, err error) {
	err = c.GetAttr("align_corners", &a.corners)
	if err == nil && c.HasAttr("half_pixel_centers") {
		err = c.GetAttr("half_pixel_centers", &a.halfPixel)
	}
	if a.corners && a.halfPixel {
		return a, status.Errorf(status.InvalidArgument, "align_corners and half_pixel_centers cannot both be true")
	}
	return a, err
}

// step returns how far apart, in the source, the pixels of an axis resized from in to out are.
func (a alignment) step(in, out int) float32 {
	if a.corners && out > 1 {
		return float32(in-1) / float32(out-1)
	}
	return float32(in) / float32(out)
}

// position returns where pixel i lies in the source, whose pixels have their centres at whole numbers.
func (a alignment) position(i int, step float32) float32 {
	if a.halfPixel {
		return float32((float32(i)+0.5)*step) - 0.5 // the conversion forbids a fused multiply-add
	}
	return float32(float32(i) * step)
}

// resizing is the sizes of a batch of images, before and after.
type resizing struct {
	batch, channels     int
	inHeight, inWidth   int
	outHeight, outWidth int
}

// readResizing refuses images that have nothing to sample.
func readResizing(images, size *tensor.Tensor) (resizing, error) {
	r, err := readSizes(images, size)
	if err == nil && min(r.inHeight, r.inWidth, r.channels) == 0 {
		err = status.Errorf(status.InvalidArgument, "the images must have pixels and channels, got shape %s", images.Shape())
	}
	return r, err
}

func readSizes(images, size *tensor.Tensor) (resizing, error) {
	if err := cmp.Or(kernelkit.CheckRank(images, "the images", 4), kernelkit.CheckShape(size, "the size", 2)); err != nil {
		return resizing{}, err
	}
	out := tensor.Flat[int32](size)
	r := resizing{
		batch: images.Dim(0), inHeight: images.Dim(1), inWidth: images.Dim(2), channels: images.Dim(3),
		outHeight: int(out[0]), outWidth: int(out[1]),
	}
	if min(r.outHeight, r.outWidth) <= 0 {
		return r, status.Errorf(status.InvalidArgument, "the size must be positive, got %d by %d", r.outHeight, r.outWidth)
	}
	return r, nil
}

func (r *resizing) allocate(ctx *fallback.OpKernelContext) (*tensor.Tensor, error) {
	return ctx.AllocateOutput(0, tensor.Shape{r.batch, r.outHeight, r.outWidth, r.channels})
}

func (r *resizing) keepsSize() bool { return r.inHeight == r.outHeight && r.inWidth == r.outWidth }

// inRow and outRow return the elements in one row of pixels.
func (r *resizing) inRow() int  { return r.inWidth * r.channels }
func (r *resizing) outRow() int { return r.outWidth * r.channels }

// workerRows is scratch memory for some rows of floats per worker.
type workerRows struct {
	memory []float32
	stride int
}

func newWorkerRows(ctx *fallback.OpKernelContext, floats int) (workerRows, error) {
	const floatsPerCacheLine = 16
	stride := (floats + floatsPerCacheLine - 1) &^ (floatsPerCacheLine - 1)
	memory, err := ctx.AllocateTemp(tensor.Float32, tensor.Shape{ctx.Host().Cores(), stride})
	if err != nil {
		return workerRows{}, err
	}
	return workerRows{tensor.Flat[float32](memory), stride}, nil
}

func (w workerRows) of(worker int) []float32 { return w.memory[worker*w.stride:][:w.stride] }
