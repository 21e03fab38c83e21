package interop

import (
	"image"
	"image/color"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// FromImage copies an image of any colour model into a uint8 tensor of shape [height, width, channels].
// One channel is grey, three are RGB and four are RGBA. As in TensorFlow, colours are not
// premultiplied, and alpha is dropped where there is no channel for it.
func FromImage(picture image.Image, channels int) (*tensor.Tensor, error) {
	if !isChannelCount(channels) {
		return nil, status.Errorf(status.InvalidArgument, "an image has 1, 3 or 4 channels, not %d", channels)
	}
	bounds := picture.Bounds()
	t, err := tensor.New(tensor.Uint8, bounds.Dy(), bounds.Dx(), channels)
	if err != nil {
		return nil, err
	}
	out := t.Bytes()
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			pixel := straight(picture.At(x, y))
			if channels == 1 {
				pixel.R = color.GrayModel.Convert(color.RGBA{pixel.R, pixel.G, pixel.B, 0xff}).(color.Gray).Y
			}
			out = out[copy(out[:channels], []byte{pixel.R, pixel.G, pixel.B, pixel.A}):]
		}
	}
	return t, nil
}

func isChannelCount(n int) bool { return n == 1 || n == 3 || n == 4 }

// straight returns a colour without premultiplied alpha.
func straight(c color.Color) color.NRGBA {
	if wide, ok := c.(color.NRGBA64); ok { // The model would premultiply it first, and lose what is transparent.
		return color.NRGBA{uint8(wide.R >> 8), uint8(wide.G >> 8), uint8(wide.B >> 8), uint8(wide.A >> 8)}
	}
	return color.NRGBAModel.Convert(c).(color.NRGBA)
}

// ToImage returns a uint8 tensor of shape [height, width] or [height, width, channels], or a batch of one
// such, as an [*image.Gray] or an [*image.NRGBA]. With one or four channels it shares t's memory.
func ToImage(t *tensor.Tensor) (image.Image, error) {
	pixels, err := tensor.Data[uint8](t)
	if err != nil {
		return nil, err
	}
	shape := t.Shape()
	switch {
	case len(shape) == 2:
		shape = tensor.Shape{shape[0], shape[1], 1}
	case len(shape) == 4 && shape[0] == 1:
		shape = shape[1:]
	}
	if len(shape) != 3 || !isChannelCount(shape[2]) || len(pixels) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "shape %v is not [height, width, channels] of an image with 1, 3 or 4 channels", t.Shape())
	}
	bounds := image.Rect(0, 0, shape[1], shape[0])
	switch shape[2] {
	case 1:
		return &image.Gray{Pix: pixels, Stride: shape[1], Rect: bounds}, nil
	case 4:
		return &image.NRGBA{Pix: pixels, Stride: 4 * shape[1], Rect: bounds}, nil
	}
	opaque := image.NewNRGBA(bounds)
	for i := range len(pixels) / 3 {
		copy(opaque.Pix[4*i:], pixels[3*i:3*i+3])
		opaque.Pix[4*i+3] = 0xff
	}
	return opaque, nil
}
