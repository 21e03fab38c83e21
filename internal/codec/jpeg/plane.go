package jpeg

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// plane holds the samples of one component, for the last two bands and the columns up to the window's right edge.
type plane struct {
	component *component
	// blockSize is the side of the square of samples that a block gives.
	blockSize int
	accurate  bool
	// transform is made at the first band, when the component's quantizers are known.
	transform *dsp.Transform

	width, height int
	// across and down are how many pixels a sample covers.
	across, down int
	interpolates bool

	// samples is a ring of rows. Each has a spare sample at both ends, which repeats the edge.
	samples          []byte
	stride, ringRows int
	enlarged         []byte
}

func (p *plane) init(r *renderer, c *component, o Options) error {
	d := r.decoder
	// In a reduced picture, a subsampled component is reduced less, rather than enlarged afterwards.
	size := 8 / o.Ratio
	mcuWidth, mcuHeight := d.maxAcross*size, d.maxDown*size
	for size < 8 && mcuWidth%(2*size*c.across) == 0 && mcuHeight%(2*size*c.down) == 0 {
		size *= 2
	}
	if mcuWidth%(size*c.across) != 0 || mcuHeight%(size*c.down) != 0 {
		return fmt.Errorf("the sampling factors %d×%d do not divide the largest, %d×%d", c.across, c.down, d.maxAcross, d.maxDown)
	}
	*p = plane{component: c, blockSize: size, accurate: o.AccurateDCT, across: mcuWidth / (size * c.across), down: mcuHeight / (size * c.down)}
	p.width = divideUp(r.window.Max.X-r.left, p.across)
	p.height = divideUp(r.height, p.down)
	p.stride = divideUp(p.width, size)*size + 2
	p.ringRows = 2 * c.down * size
	memory, err := d.call.Scratch(p.ringRows*p.stride + p.width*p.across)
	if err != nil {
		return err
	}
	p.samples = memory[:p.ringRows*p.stride]
	p.enlarged = memory[p.ringRows*p.stride:]
	return nil
}

func (p *plane) transformBand(r *renderer, band int) {
	c := p.component
	if p.transform == nil {
		quantizers := c.quantizers
		if quantizers == nil { // no scan had the component
			quantizers = new([64]uint16)
		}
		p.transform = new(dsp.NewTransform(quantizers, p.blockSize, p.accurate))
	}
	left := r.left / (p.across * p.blockSize)
	for y := band * c.down; y < min((band+1)*c.down, c.blocksDown); y++ {
		blocks := c.blockRow(y)[left:][:divideUp(p.width, p.blockSize)]
		if r.smoothed != nil {
			blocks = r.smoothed[:len(blocks)]
			r.decoder.smooth(blocks, c, y, left)
		}
		r.kernels.Inverse(p.transform, p.samples[y*p.blockSize%p.ringRows*p.stride+1:], p.stride, blocks)
	}
}

// row returns a row of samples with its spare ones. Rows outside the plane repeat its edge.
func (p *plane) row(y int) []byte {
	y = min(max(y, 0), p.height-1)
	row := p.samples[y%p.ringRows*p.stride:][:p.width+2]
	row[0] = row[1]
	row[p.width+1] = row[p.width]
	return row
}

// enlargedRow returns the plane's levels for a row of pixels.
func (p *plane) enlargedRow(k *dsp.Kernels, y int) []byte {
	near := p.row(y / p.down)
	switch {
	case p.interpolates && p.down == 2:
		isLower := y % 2
		far := p.row(y/2 - 1 + 2*isLower)
		if p.across == 2 {
			k.Double(dsp.SmoothBoth, p.enlarged, near, far)
			break
		}
		for x := range p.enlarged {
			p.enlarged[x] = byte((3*int(near[1+x]) + int(far[1+x]) + 1 + isLower) >> 2)
		}
	case p.interpolates:
		k.Double(dsp.SmoothAcross, p.enlarged, near, near)
	case p.across == 1:
		return near[1:]
	case p.across == 2:
		k.Double(dsp.Repeat, p.enlarged, near, near)
	default:
		for x, level := range near[1:][:p.width] {
			for i := range p.across {
				p.enlarged[x*p.across+i] = level
			}
		}
	}
	return p.enlarged
}
