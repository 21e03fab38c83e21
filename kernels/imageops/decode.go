package imageops

import (
	"cmp"
	"encoding/binary"
	"image"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/codec"
	"github.com/kfrt/kfrt/internal/codec/jpeg"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const channels = "channels: int = 0"
	jpegAttrs := []string{channels, "ratio: int = 1", "fancy_upscaling: bool = true", "try_recover_truncated: bool = false",
		"acceptable_fraction: float = 1.0", "dct_method: string = ''"}
	decoder := func(name string, frames frameRule, formats ...imageFormat) *opmeta.Builder {
		fallback.RegisterKernel(name, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			k := &imageDecoder{formats: formats, frames: frames, jpeg: jpeg.Options{ISA: kernelkit.Table(c)}}
			return k, k.readAttrs(c)
		})
		return opmeta.Op(name).Input("contents: string").Shape(frames.shape)
	}
	opmeta.Register(decoder("DecodeJpeg", onlyFrame, formatJPEG, formatPNG, formatGIF).Output("image: uint8").Attr(jpegAttrs...))
	opmeta.Register(decoder("DecodeAndCropJpeg", onlyFrame, formatJPEG).Input("crop_window: int32").Output("image: uint8").Attr(jpegAttrs...))
	opmeta.Register(decoder("DecodePng", onlyFrame, formatPNG, formatJPEG, formatGIF).Output("image: dtype").
		Attr(channels, "dtype: {uint8, uint16} = DT_UINT8"))
	opmeta.Register(decoder("DecodeGif", alwaysFrames, formatGIF, formatPNG, formatJPEG).Output("image: uint8"))
	opmeta.Register(decoder("DecodeBmp", onlyFrame, formatBMP).Output("image: uint8").Attr(channels))
	opmeta.Register(decoder("DecodeImage", framesOfGIF, formatJPEG, formatPNG, formatGIF, formatBMP).Output("image: dtype").
		Attr(channels, "dtype: {uint8, uint16, float} = DT_UINT8", "expand_animations: bool = true"))
}

// frameRule says what an op does with an animation, and whether its output has an axis of frames.
type frameRule int

const (
	onlyFrame    frameRule = iota // no axis, and an animation is an error
	firstFrame                    // no axis
	framesOfGIF                   // an axis if the file is a GIF
	alwaysFrames                  // an axis
)

// shape says what the attributes and the crop window tell of a decoded image.
func (frames frameRule) shape(c *opmeta.ShapeContext) opmeta.Fact {
	if frames == alwaysFrames {
		return opmeta.Shaped(opmeta.Unknown, opmeta.Unknown, opmeta.Unknown, opmeta.Known(3))
	}
	count := c.IntAttr("channels")
	if mayBeGIF := count == 0 || count == 3; mayBeGIF && c.BoolAttr("expand_animations") {
		return opmeta.Fact{}
	}
	channels := opmeta.Unknown
	if count > 0 {
		channels = opmeta.Known(count)
	}
	window := c.Input(1).AsShape()
	return opmeta.Shaped(window.Dim(2), window.Dim(3), channels)
}

type imageDecoder struct {
	formats []imageFormat
	frames  frameRule
	// channels is 0 for as many as the file has.
	channels int
	jpeg     jpeg.Options
}

func (k *imageDecoder) readAttrs(c *fallback.OpKernelConstruction) error {
	expands := true
	var dctMethod string
	k.jpeg.Ratio = 1
	k.jpeg.SmoothChroma = true
	k.jpeg.AcceptableFraction = 1
	if k.frames == alwaysFrames {
		k.channels = 3
	}
	for name, dst := range map[string]any{
		"channels": &k.channels, "expand_animations": &expands, "ratio": &k.jpeg.Ratio, "dct_method": &dctMethod,
		"fancy_upscaling": &k.jpeg.SmoothChroma, "try_recover_truncated": &k.jpeg.Recover, "acceptable_fraction": &k.jpeg.AcceptableFraction,
	} {
		if c.HasAttr(name) {
			if err := c.GetAttr(name, dst); err != nil {
				return err
			}
		}
	}
	if !expands {
		k.frames = firstFrame
	}
	k.jpeg.AccurateDCT = dctMethod == "INTEGER_ACCURATE"
	switch {
	case !slices.Contains([]int{0, 1, 3, 4}, k.channels):
		return status.Errorf(status.InvalidArgument, "channels must be 0, 1, 3 or 4, got %d", k.channels)
	case !slices.Contains([]int{1, 2, 4, 8}, k.jpeg.Ratio):
		return status.Errorf(status.InvalidArgument, "ratio must be 1, 2, 4 or 8, got %d", k.jpeg.Ratio)
	case !slices.Contains([]string{"", "INTEGER_FAST", "INTEGER_ACCURATE"}, dctMethod):
		return status.Errorf(status.InvalidArgument, "dct_method must be empty, INTEGER_FAST or INTEGER_ACCURATE, got %q", dctMethod)
	}
	return nil
}

func (k *imageDecoder) Compute(ctx *fallback.OpKernelContext) error {
	contents, err := readContents(ctx)
	if err != nil {
		return err
	}
	format := formatOf(contents)
	if !slices.Contains(k.formats, format) {
		return status.Errorf(status.InvalidArgument, "the contents start with %.8q, and so are none of %v", contents, k.formats)
	}
	if allowed := format.channels(); k.channels != 0 && !slices.Contains(allowed, k.channels) {
		return status.Errorf(status.InvalidArgument, "channels must be 0 or one of %v for a %s image, got %d", allowed, format, k.channels)
	}
	d := decoding{imageDecoder: k, ctx: ctx, format: format, call: codec.Call{
		Context: ctx.Context(),
		Scratch: func(size int) ([]byte, error) { return fallback.Scratch[byte](ctx, size) },
	}}
	err = d.decode(contents)
	return cmp.Or(ctx.Context().Err(), badImage(format, err))
}

// badImage gives a code to the error of a decoder. It returns nil for nil.
func badImage(format imageFormat, err error) error {
	if status.CodeOf(err) != status.Unknown {
		return err
	}
	return status.Errorf(status.InvalidArgument, "invalid %s image: %w", format, err)
}

// decoding is one call of a decoder.
type decoding struct {
	*imageDecoder
	ctx    *fallback.OpKernelContext
	format imageFormat
	call   codec.Call
}

// checkPixels takes the size that the file states, which a reduced or cropped output does not show.
func (d *decoding) checkPixels(frames, height, width int) error {
	pixels := float64(frames) * float64(height) * float64(width)
	if limit := d.ctx.Limits().ImagePixels; pixels > float64(limit) {
		return status.Errorf(status.ResourceExhausted, "a %s image of %.0f pixels exceeds the limit of %d", d.format, pixels, limit)
	}
	return nil
}

// output allocates the image, whose shape starts with the count of frames. fill writes its samples as bytes, or as
// pairs of bytes with the high one first if the file has 16 bits and the dtype has room for them.
func (d *decoding) output(shape tensor.Shape, depth int, fill func(dst []byte, sampleBytes int) error) error {
	if hasAxis := d.frames == alwaysFrames || d.frames == framesOfGIF && d.format == formatGIF; !hasAxis {
		if shape[0] != 1 {
			return status.Errorf(status.InvalidArgument, "the GIF has %d frames; use DecodeGif or DecodeImage for an animation", shape[0])
		}
		shape = shape[1:]
	}
	out, err := d.ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	sampleBytes := 1
	if depth == 16 && out.DType() != tensor.Uint8 {
		sampleBytes = 2
	}
	samples := out.Bytes()[:out.Len()*sampleBytes]
	if err := fill(samples, sampleBytes); err != nil {
		return err
	}
	// TensorFlow stretches a PNG's bytes to 16 bits first. Those of the other formats it shifts, or scales at once.
	switch isPNG := d.format == formatPNG; {
	case out.DType() == tensor.Uint16 && isPNG:
		widen(tensor.Flat[uint16](out), samples, 0x101, 1)
	case out.DType() == tensor.Uint16:
		widen(tensor.Flat[uint16](out), samples, 0x100, 1)
	case out.DType() == tensor.Float32 && isPNG:
		widen(tensor.Flat[float32](out), samples, 0x101, 1.0/math.MaxUint16)
	case out.DType() == tensor.Float32:
		widen(tensor.Flat[float32](out), samples, 1, 1.0/math.MaxUint8)
	}
	return nil
}

// widen scales samples, which lie at the start of dst's own memory. Those of one byte are stretched first.
func widen[T uint16 | float32](dst []T, samples []byte, stretch uint16, scale T) {
	for i := len(dst) - 1; i >= 0; i-- {
		if len(samples) == len(dst) {
			dst[i] = T(uint16(samples[i])*stretch) * scale
		} else {
			dst[i] = T(binary.BigEndian.Uint16(samples[2*i:])) * scale
		}
	}
}

func readCropWindow(t *tensor.Tensor, whole image.Rectangle) (image.Rectangle, error) {
	if err := kernelkit.CheckShape(t, "crop_window", 4); err != nil {
		return whole, err
	}
	values := kernelkit.AppendInts(nil, t)
	y, x, height, width := values[0], values[1], values[2], values[3]
	if min(y, x) < 0 || min(height, width) <= 0 || height > whole.Dy()-y || width > whole.Dx()-x {
		return whole, status.Errorf(status.InvalidArgument, "crop_window %v is not inside the image, of %d by %d pixels", values, whole.Dy(), whole.Dx())
	}
	return image.Rect(x, y, x+width, y+height), nil
}
