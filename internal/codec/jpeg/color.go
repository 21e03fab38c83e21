package jpeg

import "github.com/kfrt/kfrt/internal/codec/jpeg/dsp"

// converter fills a row of pixels from a row of each component.
type converter func(k *dsp.Kernels, dst []byte, rows [4][]byte)

// converter returns the conversion to grey or RGB, and how many of the components it reads.
func (d *decoder) converter(channels int) (convert converter, needed int) {
	isInk := len(d.components) == 4
	hasLuma := len(d.components) == 1 || !isInk && d.isYCbCr()
	switch {
	case hasLuma && channels == 1:
		return copyLuma, 1
	case len(d.components) == 1:
		return repeatLuma, 1
	case d.isYCbCr():
		convert = fromYCbCr
	default:
		convert = interleave
	}
	if isInk {
		convert = withBlack(convert, d.hasAdobe, d.isYCbCr())
	}
	if channels == 1 {
		convert = toGrey(convert)
	}
	return convert, len(d.components)
}

// isYCbCr tells whether the first three components are, which only convention says.
func (d *decoder) isYCbCr() bool {
	c := d.components
	switch {
	case len(c) == 4:
		return d.hasAdobe && d.adobeTransform != 0
	case d.hasJFIF:
		return true
	case d.hasAdobe:
		return d.adobeTransform != 0
	}
	return c[0].id != 'R' || c[1].id != 'G' || c[2].id != 'B'
}

func copyLuma(_ *dsp.Kernels, dst []byte, rows [4][]byte) { copy(dst, rows[0]) }

func repeatLuma(k *dsp.Kernels, dst []byte, rows [4][]byte) {
	interleave(k, dst, [4][]byte{rows[0], rows[0], rows[0]})
}

func fromYCbCr(k *dsp.Kernels, dst []byte, rows [4][]byte) { k.RGB(dst, rows[0], rows[1], rows[2]) }

func interleave(_ *dsp.Kernels, dst []byte, rows [4][]byte) {
	green, blue := rows[1][:len(rows[0])], rows[2][:len(rows[0])]
	for x, red := range rows[0] {
		*(*[3]byte)(dst[3*x:]) = [3]byte{red, green[x], blue[x]}
	}
}

// withBlack darkens three inks by the fourth. Adobe's files store the light that an ink leaves, except that the
// inks behind YCbCr are inverted once more. Other files store the amount of ink.
func withBlack(inks converter, isAdobe, isYCbCr bool) converter {
	var flipInk, flipBlack byte
	if !isAdobe {
		flipBlack = 0xff
	}
	if !isAdobe || isYCbCr {
		flipInk = 0xff
	}
	return func(k *dsp.Kernels, dst []byte, rows [4][]byte) {
		inks(k, dst, rows)
		for x, black := range rows[3] {
			pixel := dst[3*x:][:3]
			for i, ink := range pixel {
				pixel[i] = byte(uint32(ink^flipInk) * uint32(black^flipBlack) / 255)
			}
		}
	}
}

// toGrey weighs RGB as JFIF's luma does, a piece of the row at a time.
func toGrey(toRGB converter) converter {
	const piece = 256
	rgb := make([]byte, 3*piece)
	return func(k *dsp.Kernels, dst []byte, rows [4][]byte) {
		for start := 0; start < len(dst); start += piece {
			end := min(start+piece, len(dst))
			var pieces [4][]byte
			for i, row := range rows {
				if row != nil {
					pieces[i] = row[start:end]
				}
			}
			toRGB(k, rgb[:3*(end-start)], pieces)
			for x := range end - start {
				pixel := rgb[3*x:][:3]
				dst[start+x] = byte((19595*uint32(pixel[0]) + 38470*uint32(pixel[1]) + 7471*uint32(pixel[2]) + 1<<15) >> 16)
			}
		}
	}
}
