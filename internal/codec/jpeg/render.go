package jpeg

import (
	"image"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// renderer turns bands of coefficients into the rows of the window.
type renderer struct {
	decoder *decoder
	kernels *dsp.Kernels
	planes  []plane
	convert converter
	// smoothed has room for a row of blocks if they need smoothing.
	smoothed []dsp.Block

	// width, height and bandHeight are in pixels of the output.
	width, height, bandHeight int
	window                    image.Rectangle
	// left is the window's edge, moved to that of an MCU. The planes start there, as if the picture did.
	left int
	// lag is how many rows of a band wait for the next one, because they are interpolated towards it.
	lag int

	// dst holds the rows from nextRow on.
	dst               []byte
	nextRow, rowBytes int
}

func newRenderer(d *decoder, dst []byte, o Options) (*renderer, error) {
	blockSize := 8 / o.Ratio
	r := &renderer{
		decoder: d, kernels: dsp.For(o.ISA),
		width: divideUp(d.width, o.Ratio), height: divideUp(d.height, o.Ratio), bandHeight: d.maxDown * blockSize,
		window: o.Window, dst: dst, nextRow: o.Window.Min.Y, rowBytes: o.Window.Dx() * o.Channels,
	}
	mcuWidth := d.maxAcross * blockSize
	if len(d.components) == 1 {
		mcuWidth = blockSize
	}
	r.left = o.Window.Min.X / mcuWidth * mcuWidth

	var needed int
	r.convert, needed = d.converter(o.Channels)
	r.planes = make([]plane, needed)
	for i := range r.planes {
		if err := r.planes[i].init(r, &d.components[i], o); err != nil {
			return nil, err
		}
	}
	r.chooseInterpolation(o.SmoothChroma && blockSize > 1)
	return r, nil
}

// chooseInterpolation follows libjpeg, which repeats the samples of a plane that is at most two wide. It judges
// that by the whole picture, unless the window leaves some plane a single sample.
func (r *renderer) chooseInterpolation(isWanted bool) {
	width := r.width
	for i := range r.planes {
		if p := &r.planes[i]; p.width < 2 && divideUp(r.width, p.across) >= 2 {
			width = r.window.Max.X - r.left
		}
	}
	for i := range r.planes {
		p := &r.planes[i]
		isDoubledAcross := p.across == 2 && p.down <= 2 && divideUp(width, 2) > 2
		isDoubledDown := p.across == 1 && p.down == 2
		p.interpolates = isWanted && (isDoubledAcross || isDoubledDown)
		if p.interpolates && p.down == 2 {
			r.lag = r.decoder.maxDown
		}
	}
}

func (r *renderer) isDone() bool { return r.nextRow == r.window.Max.Y }

func (r *renderer) fractionDone() float32 {
	return float32(r.nextRow-r.window.Min.Y) / float32(r.window.Dy())
}

// render takes the bands in order, and writes the rows that each completes.
func (r *renderer) render(band int) {
	end := (band + 1) * r.bandHeight
	if end+r.lag <= r.window.Min.Y {
		return
	}
	for i := range r.planes {
		r.planes[i].transformBand(r, band)
	}
	if end < r.height {
		end -= r.lag
	}
	var rows [4][]byte
	for ; r.nextRow < min(end, r.window.Max.Y); r.nextRow++ {
		for i := range r.planes {
			rows[i] = r.planes[i].enlargedRow(r.kernels, r.nextRow)[r.window.Min.X-r.left:][:r.window.Dx()]
		}
		r.convert(r.kernels, r.dst[:r.rowBytes], rows)
		r.dst = r.dst[r.rowBytes:]
	}
}
