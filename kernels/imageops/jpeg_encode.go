package imageops

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"image"
	"image/jpeg"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("EncodeJpeg").Input("image: uint8").Output("contents: string").
		Attr("format: {'', 'grayscale', 'rgb'} = ''", "quality: int = 95", "progressive: bool = false", "optimize_size: bool = false",
			"chroma_downsampling: bool = true", "density_unit: {'in', 'cm'} = 'in'", "x_density: int = 300", "y_density: int = 300",
			"xmp_metadata: string = ''"))
	fallback.RegisterKernel("EncodeJpeg", newJPEGEncoder)

	opmeta.Register(opmeta.Op("EncodeJpegVariableQuality").Input("images: uint8", "quality: int32").Output("contents: string"))
	fallback.RegisterKernel("EncodeJpegVariableQuality", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		quality, err := kernelkit.Int(ctx.Input(1), "quality")
		if err != nil {
			return err
		}
		return jpegEncoder{quality: quality, metadata: jfifSegment(0, 1, 1)}.Compute(ctx)
	}))
}

type jpegEncoder struct {
	quality int
	// channels is what the image must have, or 0 for either count.
	channels int
	// metadata is the segments that follow the start of the file.
	metadata []byte
}

func newJPEGEncoder(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	const xmpPrefix = "http://ns.adobe.com/xap/1.0/\x00"
	for _, name := range []string{"progressive", "optimize_size", "chroma_downsampling"} {
		if value := c.Attrs()[name].GetB(); value != (name == "chroma_downsampling") {
			return nil, status.Errorf(status.Unimplemented, "%s=%t is not supported", name, value)
		}
	}
	var k jpegEncoder
	var format, unit, xmp string
	var across, down int
	if err := cmp.Or(c.GetAttr("format", &format), c.GetAttr("quality", &k.quality), c.GetAttr("density_unit", &unit),
		c.GetAttr("x_density", &across), c.GetAttr("y_density", &down), c.GetAttr("xmp_metadata", &xmp)); err != nil {
		return nil, err
	}
	if 2+len(xmpPrefix)+len(xmp) > math.MaxUint16 {
		return nil, status.Errorf(status.InvalidArgument, "xmp_metadata, of %d bytes, does not fit in a JPEG segment", len(xmp))
	}
	k.channels = map[string]int{"grayscale": 1, "rgb": 3}[format]
	if k.metadata = jfifSegment(map[string]byte{"in": 1, "cm": 2}[unit], across, down); xmp != "" {
		k.metadata = append(k.metadata, applicationSegment(1, []byte(xmpPrefix+xmp))...)
	}
	return k, nil
}

func applicationSegment(number byte, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0xff, 0xe0 + number}, uint16(2+len(data))), data...)
}

func jfifSegment(unit byte, across, down int) []byte {
	return applicationSegment(0, append([]byte("JFIF\x00\x01\x01"), unit, byte(across>>8), byte(across), byte(down>>8), byte(down), 0, 0))
}

func (k jpegEncoder) Compute(ctx *fallback.OpKernelContext) error {
	if k.quality < 0 || k.quality > 100 {
		return status.Errorf(status.InvalidArgument, "quality must be from 0 to 100, got %d", k.quality)
	}
	picture, err := k.imageOf(ctx.Input(0))
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := jpeg.Encode(&file, picture, &jpeg.Options{Quality: k.quality}); err != nil {
		return status.Errorf(status.InvalidArgument, "%w", err)
	}
	const startMarkerSize = 2
	return kernelkit.SetScalar(ctx, 0, string(slices.Insert(file.Bytes(), startMarkerSize, k.metadata...)))
}

func (k jpegEncoder) imageOf(t *tensor.Tensor) (image.Image, error) {
	if err := kernelkit.CheckRank(t, "the image", 3); err != nil {
		return nil, err
	}
	bounds, channels, samples := image.Rect(0, 0, t.Dim(1), t.Dim(0)), t.Dim(2), t.Bytes()
	switch {
	case t.Len() == 0 || channels != 1 && channels != 3:
		return nil, status.Errorf(status.InvalidArgument, "the image must have pixels, of 1 or 3 channels, got shape %s", t.Shape())
	case k.channels != 0 && channels != k.channels:
		return nil, status.Errorf(status.InvalidArgument, "the format takes %d channels, got shape %s", k.channels, t.Shape())
	case channels == 1:
		return &image.Gray{Pix: samples, Stride: bounds.Dx(), Rect: bounds}, nil
	}
	rgba := image.NewRGBA(bounds)
	for i := range len(samples) / 3 {
		*(*[4]uint8)(rgba.Pix[4*i:]) = [4]uint8{samples[3*i], samples[3*i+1], samples[3*i+2], math.MaxUint8}
	}
	return rgba, nil
}
