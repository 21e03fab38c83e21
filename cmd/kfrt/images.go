package main

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/image/draw"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type imageFlags struct {
	resize     bool
	pixelRange []float32
}

func (f *imageFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.resize, "resize", false, "scale an image to the size that the model expects")
	cmd.Flags().Float32SliceVar(&f.pixelRange, "pixel-range", []float32{0, 255}, "the values `BLACK,WHITE` of an image's pixels")
	cmd.Flags().Lookup("pixel-range").DefValue = "0,255"
}

func (f *imageFlags) check() error {
	if len(f.pixelRange) != 2 {
		return usagef("--pixel-range takes two numbers, such as 0,1")
	}
	return nil
}

func isImage(data []byte) bool {
	return isJPEG(data) || bytes.HasPrefix(data, []byte("\x89PNG\r\n\x1a\n"))
}

func isJPEG(data []byte) bool { return bytes.HasPrefix(data, []byte("\xff\xd8")) }

// imageLayout is how an input holds a picture. A size that the model leaves open is -1.
type imageLayout struct {
	height, width, channels int
	channelsFirst           bool
	// shape gives the input's shape for a picture of these sizes.
	shape func(height, width, channels int) []int
}

func layoutOf(shape tensor.PartialShape) (imageLayout, error) {
	isChannels := func(size int) bool { return slices.Contains([]int{-1, 1, 3, 4}, size) }
	d := shape.Dims
	if !shape.KnownRank {
		d = []int{-1, -1, -1, -1}
	}
	switch {
	case len(d) == 4 && isChannels(d[3]):
		return imageLayout{d[1], d[2], d[3], false, func(h, w, c int) []int { return []int{1, h, w, c} }}, nil
	case len(d) == 4 && isChannels(d[1]):
		return imageLayout{d[2], d[3], d[1], true, func(h, w, c int) []int { return []int{1, c, h, w} }}, nil
	case len(d) == 3 && isChannels(d[2]):
		return imageLayout{d[0], d[1], d[2], false, func(h, w, c int) []int { return []int{h, w, c} }}, nil
	case len(d) == 3:
		return imageLayout{d[1], d[2], 1, false, func(h, w, _ int) []int { return []int{1, h, w} }}, nil
	case len(d) == 2 && d[0] > 1:
		return imageLayout{d[0], d[1], 1, false, func(h, w, _ int) []int { return []int{h, w} }}, nil
	case len(d) == 2:
		return imageLayout{-1, -1, 1, false, func(h, w, _ int) []int { return []int{1, h * w} }}, nil
	}
	return imageLayout{}, status.Errorf(status.InvalidArgument, "that is not the shape of an image")
}

func (f *imageFlags) decode(data []byte, info kfrt.TensorInfo) (*tensor.Tensor, error) {
	layout, err := layoutOf(info.Shape)
	if err != nil {
		return nil, err
	}
	picture, err := decodeImage(data, layout.channels == 1)
	if err == nil {
		picture, err = f.fit(picture, layout)
	}
	if err != nil {
		return nil, err
	}
	if layout.channels < 0 {
		layout.channels = 3
	}
	pixels, err := interop.FromImage(picture, layout.channels)
	if err != nil {
		return nil, err
	}
	black, white := f.pixelRange[0], f.pixelRange[1]
	values := make([]float32, pixels.Len())
	area := pixels.Len() / layout.channels
	for i, level := range pixels.Bytes() {
		if layout.channelsFirst {
			i = i%layout.channels*area + i/layout.channels
		}
		values[i] = black + (white-black)*float32(level)/255
	}
	scaled, err := tensor.FromSlice(values, layout.shape(pixels.Dim(0), pixels.Dim(1), layout.channels)...)
	if err != nil {
		return nil, err
	}
	return interop.Convert(scaled, info.DType)
}

func decodeImage(data []byte, isGrey bool) (image.Image, error) {
	if isJPEG(data) {
		return decodeJPEG(data, isGrey)
	}
	config, err := png.DecodeConfig(bytes.NewReader(data))
	var picture image.Image
	if err == nil {
		if err := checkPixels(config.Width, config.Height); err != nil {
			return nil, err
		}
		picture, err = png.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "the image is damaged: %w", err)
	}
	return picture, nil
}

// decodeJPEG runs the op, so that a model gets the pixels that it got in TensorFlow.
func decodeJPEG(data []byte, isGrey bool) (image.Image, error) {
	runtime, err := kfrt.NewRuntime(kfrt.WithThreads(1))
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	attrs := opmeta.Attrs{"channels": opmeta.Value(3)}
	if isGrey {
		attrs["channels"] = opmeta.Value(1)
	}
	pixels, err := runtime.Execute(context.Background(), "DecodeJpeg", attrs, tensor.Scalar(string(data)))
	if err != nil {
		return nil, err
	}
	return interop.ToImage(pixels[0])
}

func checkPixels(width, height int) error {
	if limit := (fallback.Limits{}).WithDefaults().ImagePixels; height > 0 && width > limit/height {
		return status.Errorf(status.ResourceExhausted, "an image of %d×%d exceeds the limit of %d pixels", width, height, limit)
	}
	return nil
}

// fit returns the picture at the size of the layout.
func (f *imageFlags) fit(picture image.Image, layout imageLayout) (image.Image, error) {
	have := picture.Bounds().Size()
	want := have
	if layout.width >= 0 {
		want.X = layout.width
	}
	if layout.height >= 0 {
		want.Y = layout.height
	}
	if want == have {
		return picture, nil
	}
	if !f.resize {
		return nil, status.Errorf(status.InvalidArgument, "the image is %d×%d, not %d×%d; --resize scales it", have.X, have.Y, want.X, want.Y)
	}
	if err := checkPixels(want.X, max(want.Y, have.Y)); err != nil { // The scaler works on one axis at a time.
		return nil, err
	}
	scaled := image.NewNRGBA(image.Rectangle{Max: want})
	draw.BiLinear.Scale(scaled, scaled.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	return scaled, nil
}
