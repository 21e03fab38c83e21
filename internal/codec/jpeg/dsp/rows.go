package dsp

// Filter is a way to double the width of a row.
type Filter struct {
	// reach is the distance to the neighbours that count for a quarter, or 0 where samples are repeated.
	reach int
	// biases round the left and the right half of a sample, in sixteenths. Each is stored twice, to fill a lane.
	biases [4]int16
}

// The filters. The biases alternate so that they add nothing on average.
var (
	Repeat       = &Filter{}
	SmoothAcross = &Filter{reach: 1, biases: [4]int16{4, 4, 8, 8}}
	SmoothBoth   = &Filter{reach: 1, biases: [4]int16{8, 8, 7, 7}}
)

// Double mixes two rows three to one, and writes two samples for each of theirs. Both rows have one more
// sample at each end than half of dst. Only [SmoothBoth] is meant for rows that differ.
func (k *Kernels) Double(f *Filter, dst, near, far []byte) {
	width := len(dst) / 2
	near = near[1-f.reach : width+1+f.reach]
	far = far[1-f.reach : width+1+f.reach]
	steps, covered := k.split(width)
	if steps > 0 {
		k.double(&dst[0], &near[0], &far[0], f.reach, &f.biases, steps)
	}
	doubleGo(f, dst[2*covered:], near[covered:], far[covered:])
}

func doubleGo(f *Filter, dst, near, far []byte) {
	far = far[:len(near)]
	mixed := func(x int) int16 { return 3*int16(near[x]) + int16(far[x]) }
	for x := range len(dst) / 2 {
		centre := 3 * mixed(x+f.reach)
		dst[2*x] = byte((centre + mixed(x) + f.biases[0]) >> 4)
		dst[2*x+1] = byte((centre + mixed(x+2*f.reach) + f.biases[2]) >> 4)
	}
}

// RGB converts rows of JFIF's YCbCr to interleaved red, green and blue.
func (k *Kernels) RGB(dst, luma, blue, red []byte) {
	width := len(dst) / 3
	luma, blue, red = luma[:width], blue[:width], red[:width]
	steps, covered := k.split(width)
	if steps > 0 {
		k.rgb(&dst[0], &luma[0], &blue[0], &red[0], &rgbShuffles, steps)
	}
	rgbGo(dst[3*covered:], luma[covered:], blue[covered:], red[covered:])
}

func rgbGo(dst, luma, blue, red []byte) {
	blue, red = blue[:len(luma)], red[:len(luma)]
	for x, level := range luma {
		y := int32(level)<<16 + 1<<15
		cb, cr := int32(blue[x])-midGrey, int32(red[x])-midGrey
		pixel := dst[3*x : 3*x+3]
		pixel[0] = saturate((y + 91881*cr) >> 16)
		pixel[1] = saturate((y - 22554*cb - 46802*cr) >> 16)
		pixel[2] = saturate((y + 116130*cb) >> 16)
	}
}

// rgbShuffles interleaves eight pixels. For their bytes 0 to 15 and 8 to 23, it has the indices into a register of
// eight reds and eight greens, and then those into a register of blues.
var rgbShuffles = func() (shuffles [4][16]byte) {
	const none = 0x80
	for half := range 2 {
		for i := range 16 {
			pixel, channel := byte(8*half+i)/3, byte(8*half+i)%3
			if channel == 2 {
				shuffles[2*half][i], shuffles[2*half+1][i] = none, pixel
			} else {
				shuffles[2*half][i], shuffles[2*half+1][i] = 8*channel+pixel, none
			}
		}
	}
	return shuffles
}()
