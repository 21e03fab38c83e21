package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for name, colors := range map[string][]string{"DrawBoundingBoxes": nil, "DrawBoundingBoxesV2": {"colors: float"}} {
		kernelkit.DefineFunc(opmeta.Op(name).Input("images: T", "boxes: float").Input(colors...).Output("output: T").
			Attr("T: {float, half} = DT_FLOAT"), drawBoxes, kernelkit.For[float32]())
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, kernelkit.For[tensor.F16]())
	}
}

// defaultColors is TensorFlow's cycle, as RGBA. Grey images get white.
var defaultColors = []float32{
	1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
	0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1, 0, 1, 1,
}

func drawBoxes(ctx *fallback.OpKernelContext) error {
	images, boxes := ctx.Input(0), ctx.Input(1)
	if err := cmp.Or(kernelkit.CheckRank(images, "the images", 4), kernelkit.CheckRank(boxes, "boxes", 3)); err != nil {
		return err
	}
	c := canvas{height: images.Dim(1), width: images.Dim(2), channels: images.Dim(3)}
	count := boxes.Dim(1)
	if c.channels != 1 && c.channels != 3 && c.channels != 4 {
		return status.Errorf(status.InvalidArgument, "the images must have 1, 3 or 4 channels, got shape %s", images.Shape())
	}
	colors, stride, err := readColors(ctx, c.channels)
	if err = cmp.Or(err, kernelkit.CheckShape(boxes, "boxes", images.Dim(0), count, len(box{}))); err != nil {
		return err
	}
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil || out.Len() == 0 {
		return err
	}
	pixels := tensor.Flat[float32](out)
	edges := tensor.Flat[float32](boxes)
	for i := range len(edges) / len(box{}) {
		c.pixels = pixels[i/count*c.height*c.width*c.channels:]
		c.outline((*box)(edges[i*len(box{}):]), colors[i%count*stride%len(colors):][:c.channels])
	}
	return nil
}

func readColors(ctx *fallback.OpKernelContext, channels int) (colors []float32, stride int, err error) {
	if ctx.NumInputs() < 3 || ctx.Input(2).Len() == 0 {
		if channels == 1 {
			return []float32{1}, 1, nil
		}
		return defaultColors, 4, nil
	}
	given := ctx.Input(2)
	if given.Rank() != 2 || given.Dim(1) < channels {
		return nil, 0, status.Errorf(status.InvalidArgument, "colors must be a matrix of at least %d columns, got shape %s", channels, given.Shape())
	}
	return tensor.Flat[float32](given), given.Dim(1), nil
}

type canvas struct {
	pixels                  []float32
	height, width, channels int
}

// outline draws the edges of a box that lie on the canvas. A box with flipped corners has none.
func (c *canvas) outline(b *box, paint []float32) {
	place := func(edge float32, size int) int { return int(clamp(edge*float32(size-1), -1, float32(size))) }
	top := place(b[0], c.height)
	left := place(b[1], c.width)
	bottom := place(b[2], c.height)
	right := place(b[3], c.width)
	if top > bottom || left > right {
		return
	}
	for _, edge := range [...][4]int{{top, left, top, right}, {bottom, left, bottom, right}, {top, left, bottom, left}, {top, right, bottom, right}} {
		for y := max(edge[0], 0); y <= min(edge[2], c.height-1); y++ {
			for x := max(edge[1], 0); x <= min(edge[3], c.width-1); x++ {
				copy(c.pixels[(y*c.width+x)*c.channels:], paint)
			}
		}
	}
}
