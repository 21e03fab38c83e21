package imageops

import (
	"cmp"
	"context"
	"image"
	"io"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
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
			k := &imageDecoder{formats: formats, frames: frames}
			return k, k.readAttrs(c)
		})
		return opmeta.Op(name).Input("contents: string")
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

type imageFormat string

const (
	formatJPEG imageFormat = "JPEG"
	formatPNG  imageFormat = "PNG"
	formatGIF  imageFormat = "GIF"
	formatBMP  imageFormat = "BMP"
)

// frameRule says what an op does with an animation, and whether its output has an axis of frames.
type frameRule int

const (
	onlyFrame    frameRule = iota // no axis, and an animation is an error
	firstFrame                    // no axis
	framesOfGIF                   // an axis if the file is a GIF
	alwaysFrames                  // an axis
)

// imageFile is a file whose header has been read.
type imageFile struct {
	format                          imageFormat
	frames, height, width, channels int
	has16Bits                       bool
	// storedPixels is what decoding costs, which a reduced or cropped output does not show.
	storedPixels float64
	// decode calls emit once per frame.
	decode func(emit func(rowReader)) error
}

// rowReader fills dst with the pixels of row y, from column x on.
type rowReader func(dst []pixel, x, y int)

type imageDecoder struct {
	formats  []imageFormat
	frames   frameRule
	channels int
	jpeg     jpegOptions
}

func (k *imageDecoder) readAttrs(c *fallback.OpKernelConstruction) error {
	expands := true
	k.jpeg = jpegOptions{ratio: 1, smoothsChroma: true}
	for name, dst := range map[string]any{
		"channels": &k.channels, "expand_animations": &expands, "ratio": &k.jpeg.ratio,
		"fancy_upscaling": &k.jpeg.smoothsChroma, "try_recover_truncated": &k.jpeg.recovers, "dct_method": &k.jpeg.dctMethod,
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
	if !slices.Contains([]int{0, 1, 3, 4}, k.channels) {
		return status.Errorf(status.InvalidArgument, "channels must be 0, 1, 3 or 4, got %d", k.channels)
	}
	return k.jpeg.validate()
}

func (k *imageDecoder) Compute(ctx *fallback.OpKernelContext) error {
	contents, err := kernelkit.Scalar[string](ctx.Input(0), "contents")
	if err != nil {
		return err
	}
	file, err := k.open(source{contents, ctx.Context()})
	if err != nil {
		return err
	}
	if limit := ctx.Limits().ImagePixels; file.storedPixels > float64(limit) {
		return status.Errorf(status.ResourceExhausted, "a %s image of %.0f pixels exceeds the limit of %d", file.format, file.storedPixels, limit)
	}
	window := image.Rect(0, 0, file.width, file.height)
	if ctx.NumInputs() > 1 {
		if window, err = readCropWindow(ctx.Input(1), window); err != nil {
			return err
		}
	}
	shape := tensor.Shape{file.frames, window.Dy(), window.Dx(), cmp.Or(k.channels, file.channels)}
	if hasAxis := k.frames == alwaysFrames || k.frames == framesOfGIF && file.format == formatGIF; !hasAxis {
		if shape = shape[1:]; file.frames != 1 {
			return status.Errorf(status.InvalidArgument, "the GIF has %d frames; use DecodeGif or DecodeImage for an animation", file.frames)
		}
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	row, written := make([]pixel, window.Dx()), 0
	err = file.decode(func(read rowReader) {
		for y := window.Min.Y; y < window.Max.Y; y++ {
			read(row, window.Min.X, y)
			file.storeRow(out, written, row)
			written += len(row) * out.Dim(-1)
		}
	})
	return cmp.Or(ctx.Context().Err(), badImage(file.format, err))
}

func (k *imageDecoder) open(src source) (file imageFile, err error) {
	var format imageFormat
	var channels []int
	switch has := strings.HasPrefix; {
	case has(src.contents, "\xff\xd8\xff"):
		format, channels = formatJPEG, []int{1, 3}
		file, err = k.jpeg.open(src, k.channels == 1)
	case has(src.contents, pngSignature):
		format, channels = formatPNG, []int{1, 3, 4}
		file, err = openPNG(src)
	case has(src.contents, "GIF8"):
		format, channels = formatGIF, []int{3}
		file, err = openGIF(src, k.frames == firstFrame)
	case has(src.contents, "BM"):
		format, channels = formatBMP, []int{3, 4}
		file, err = openBMP(src.contents)
	}
	switch {
	case !slices.Contains(k.formats, format):
		return file, status.Errorf(status.InvalidArgument, "the contents start with %.8q, and so are none of %v", src.contents, k.formats)
	case k.channels != 0 && !slices.Contains(channels, k.channels):
		return file, status.Errorf(status.InvalidArgument, "channels must be 0 or one of %v for a %s image, got %d", channels, format, k.channels)
	}
	file.format = format
	file.storedPixels = max(file.storedPixels, float64(file.frames)*float64(file.height)*float64(file.width))
	return file, badImage(format, err)
}

// badImage gives a code to the error of a decoder. It returns nil for nil.
func badImage(format imageFormat, err error) error {
	if status.CodeOf(err) != status.Unknown {
		return err
	}
	return status.Errorf(status.InvalidArgument, "invalid %s image: %w", format, err)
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

// source is a file that cannot be read once its call has ended, which stops a long decoding.
type source struct {
	contents string
	call     context.Context
}

func (s source) reader() io.Reader { return textkit.Cancellable(s.call, strings.NewReader(s.contents)) }
