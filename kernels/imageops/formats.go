package imageops

import (
	"bytes"
	"cmp"
	"image"
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/codec/bmp"
	"github.com/kfrt/kfrt/internal/codec/gif"
	"github.com/kfrt/kfrt/internal/codec/jpeg"
	"github.com/kfrt/kfrt/internal/codec/png"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("ExtractJpegShape").Input("contents: string").Output("image_shape: output_type").
		Attr("output_type: {int32, int64} = DT_INT32").
		Shape(func(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped(opmeta.Known(3)) }))
	fallback.RegisterKernel("ExtractJpegShape", fallback.FactoryOf(extractJPEGShape))
}

func extractJPEGShape(ctx *fallback.OpKernelContext) error {
	contents, err := readContents(ctx)
	if err != nil {
		return err
	}
	file, err := jpeg.Open(contents)
	if err != nil {
		return badImage(formatJPEG, err)
	}
	return kernelkit.SetInts(ctx, 0, []int{file.Height, file.Width, file.Components}, 3)
}

// readContents returns the bytes of the first input, which must not be written to.
func readContents(ctx *fallback.OpKernelContext) ([]byte, error) {
	contents, err := kernelkit.Scalar[string](ctx.Input(0), "contents")
	return unsafe.Slice(unsafe.StringData(contents), len(contents)), err
}

type imageFormat string

const (
	formatJPEG imageFormat = "JPEG"
	formatPNG  imageFormat = "PNG"
	formatGIF  imageFormat = "GIF"
	formatBMP  imageFormat = "BMP"
)

// formatOf returns "" for a file of no known format.
func formatOf(contents []byte) imageFormat {
	switch {
	case bytes.HasPrefix(contents, []byte("\xff\xd8\xff")):
		return formatJPEG
	case bytes.HasPrefix(contents, []byte(png.Signature)):
		return formatPNG
	case bytes.HasPrefix(contents, []byte("GIF8")):
		return formatGIF
	case bytes.HasPrefix(contents, []byte("BM")):
		return formatBMP
	}
	return ""
}

// channels lists the counts of channels that an op may ask for.
func (f imageFormat) channels() []int {
	switch f {
	case formatJPEG:
		return []int{1, 3}
	case formatPNG:
		return []int{1, 3, 4}
	case formatGIF:
		return []int{3}
	}
	return []int{3, 4}
}

func (d *decoding) decode(contents []byte) error {
	switch d.format {
	case formatJPEG:
		return d.decodeJPEG(contents)
	case formatPNG:
		return d.decodePNG(contents)
	case formatGIF:
		return d.decodeGIF(contents)
	}
	return d.decodeBMP(contents)
}

func (d *decoding) decodeJPEG(contents []byte) error {
	file, err := jpeg.Open(contents)
	if err != nil {
		return err
	}
	if err := d.checkPixels(1, file.Height, file.Width); err != nil {
		return err
	}
	o := d.jpeg
	o.Channels = cmp.Or(d.channels, min(file.Components, 3))
	o.Window = image.Rectangle{Max: file.Size(o.Ratio)}
	if d.ctx.NumInputs() > 1 {
		o.Window, err = readCropWindow(d.ctx.Input(1), o.Window)
		if err != nil {
			return err
		}
	}
	return d.output(tensor.Shape{1, o.Window.Dy(), o.Window.Dx(), o.Channels}, 8, func(dst []byte, _ int) error {
		return file.Decode(d.call, dst, o)
	})
}

func (d *decoding) decodePNG(contents []byte) error {
	file, err := png.Open(contents)
	if err != nil {
		return err
	}
	if err := d.checkPixels(1, file.Height, file.Width); err != nil {
		return err
	}
	channels := cmp.Or(d.channels, file.Channels)
	return d.output(tensor.Shape{1, file.Height, file.Width, channels}, file.Depth, func(dst []byte, sampleBytes int) error {
		return file.Decode(d.call, dst, channels, sampleBytes)
	})
}

func (d *decoding) decodeGIF(contents []byte) error {
	file, err := gif.Open(contents)
	if err != nil {
		return err
	}
	if d.frames == firstFrame {
		file.Frames = 1
	}
	if err := d.checkPixels(file.Frames, file.Height, file.Width); err != nil {
		return err
	}
	if err := file.DropDamaged(d.call); err != nil {
		return err
	}
	return d.output(tensor.Shape{file.Frames, file.Height, file.Width, 3}, 8, func(dst []byte, _ int) error {
		return file.Decode(d.call, dst)
	})
}

func (d *decoding) decodeBMP(contents []byte) error {
	file, err := bmp.Open(contents)
	if err != nil {
		return err
	}
	if err := d.checkPixels(1, file.Height, file.Width); err != nil {
		return err
	}
	channels := cmp.Or(d.channels, file.Channels)
	return d.output(tensor.Shape{1, file.Height, file.Width, channels}, 8, func(dst []byte, _ int) error {
		return file.Decode(d.call, dst, channels)
	})
}
