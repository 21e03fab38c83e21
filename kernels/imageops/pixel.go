package imageops

import (
	"image"
	"image/color"
	"math"

	"github.com/kfrt/kfrt/tensor"
)

// pixel is red, green, blue and alpha, with 16 bits each and no premultiplication. Every format decodes to
// it, and every dtype and count of channels is made from it.
type pixel [4]uint16

const (
	opaque = math.MaxUint16
	// byteToWord stretches 8 bits to 16.
	byteToWord = 0x101
)

func pixelOfBytes(r, g, b, a uint8) pixel {
	return pixel{uint16(r) * byteToWord, uint16(g) * byteToWord, uint16(b) * byteToWord, uint16(a) * byteToWord}
}

func greyPixel(level uint16) pixel { return pixel{level, level, level, opaque} }

// grey weighs the colours as ITU-R BT.601 does. Like libpng, it rounds 16 bits and truncates 8.
func (p pixel) grey(has16Bits bool) uint16 {
	const red, green, blue, bits = 9797, 19234, 3737, 15
	sum := red*uint32(p[0]) + green*uint32(p[1]) + blue*uint32(p[2])
	if has16Bits {
		return uint16((sum + 1<<(bits-1)) >> bits)
	}
	return uint16(sum/byteToWord>>bits) * byteToWord
}

// storeRow writes pixels to an image tensor, from its element offset on.
func (f *imageFile) storeRow(out *tensor.Tensor, offset int, row []pixel) {
	channels := out.Dim(-1)
	if channels < 3 {
		for i, p := range row {
			row[i] = pixel{p.grey(f.has16Bits), p[3]}
		}
	}
	switch out.DType() {
	case tensor.Uint8:
		storeChannels(tensor.Flat[uint8](out)[offset:], row, channels, 8)
	case tensor.Uint16:
		dst := tensor.Flat[uint16](out)[offset:][:len(row)*channels]
		if storeChannels(dst, row, channels, 0); f.format != formatPNG {
			for i := range dst {
				dst[i] &^= math.MaxUint8 // TensorFlow widens the other formats with a shift
			}
		}
	default:
		dst := tensor.Flat[float32](out)[offset:][:len(row)*channels]
		storeChannels(dst, row, channels, 0)
		for i := range dst {
			dst[i] *= 1.0 / math.MaxUint16
		}
	}
}

func storeChannels[T uint8 | uint16 | float32](dst []T, row []pixel, channels int, dropBits uint) {
	for i := range row {
		for c, value := range row[i][:channels] {
			dst[i*channels+c] = T(value >> dropBits)
		}
	}
}

func pixelsOfPalette(palette color.Palette) *[256]pixel {
	pixels := new([256]pixel)
	for i, entry := range palette {
		c := color.NRGBAModel.Convert(entry).(color.NRGBA)
		pixels[i] = pixelOfBytes(c.R, c.G, c.B, c.A)
	}
	return pixels
}

// rowsOf reads what the standard decoders return. Their RGBA and RGBA64 images are always opaque.
func rowsOf(decoded image.Image) rowReader {
	switch m := decoded.(type) {
	case *image.Gray:
		return greyRows(m.Pix, m.Stride)
	case *image.RGBA:
		return byteRows(m.Pix, m.Stride)
	case *image.NRGBA:
		return byteRows(m.Pix, m.Stride)
	case *image.NRGBA64:
		return rowsByPixel(func(x, y int) color.RGBA64 { return color.RGBA64(m.NRGBA64At(x, y)) })
	case *image.Paletted:
		palette := pixelsOfPalette(m.Palette)
		return func(dst []pixel, x, y int) {
			for i, index := range m.Pix[y*m.Stride+x:][:len(dst)] {
				dst[i] = palette[index]
			}
		}
	}
	return rowsByPixel(decoded.(image.RGBA64Image).RGBA64At)
}

func greyRows(levels []uint8, stride int) rowReader {
	return func(dst []pixel, x, y int) {
		for i, level := range levels[y*stride+x:][:len(dst)] {
			dst[i] = greyPixel(uint16(level) * byteToWord)
		}
	}
}

func byteRows(rgba []uint8, stride int) rowReader {
	return func(dst []pixel, x, y int) {
		src := rgba[y*stride+4*x:]
		for i := range dst {
			p := (*[4]uint8)(src[4*i:])
			dst[i] = pixelOfBytes(p[0], p[1], p[2], p[3])
		}
	}
}

// rowsByPixel serves the rare layouts: 16 bits, and CMYK.
func rowsByPixel(at func(x, y int) color.RGBA64) rowReader {
	return func(dst []pixel, x, y int) {
		for i := range dst {
			c := at(x+i, y)
			dst[i] = pixel{c.R, c.G, c.B, c.A}
		}
	}
}
