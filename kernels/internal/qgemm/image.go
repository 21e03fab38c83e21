package qgemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/status"
)

// paddedImages is a batch of images as levels, with the padding written out.
type paddedImages struct {
	buffers
	window.Geometry
	in            Input
	height, width int
	// steps holds the scale and the zero point of each image.
	steps []qmatrix.Row
}

// paddedLength returns how many positions a window reads along an axis, or the input's if that has them all.
func paddedLength(a *window.Axis) int64 {
	return max(int64(a.Out-1)*int64(a.Stride)+int64(a.Size-1)*int64(a.Dilation)+1, int64(a.Before)+int64(a.In))
}

// newPaddedImages allocates the buffers and finds the scales. overreads is set if a tap is read past its end.
func newPaddedImages(ctx *fallback.OpKernelContext, k *qmatrix.Kernels, form qmatrix.Form, in Input, g *window.Geometry, overreads bool) (p paddedImages, err error) {
	height := paddedLength(&g.Height)
	width := paddedLength(&g.Width)
	if float64(g.Batch)*float64(height)*float64(width)*float64(g.Channels) > float64(ctx.Limits().TensorBytes) {
		return p, status.Errorf(status.ResourceExhausted, "%d images padded to %d×%d×%d exceed the limit of %d bytes",
			g.Batch, height, width, g.Channels, ctx.Limits().TensorBytes)
	}
	p = paddedImages{Geometry: *g, in: in, height: int(height), width: int(width)}
	isAsRead := !overreads && p.height == g.Height.In && p.width == g.Width.In
	p.buffers, err = newBuffers(ctx, k, form, &in, g.Batch*p.height*p.lineLen(), isAsRead)
	if err == nil {
		err = p.findSteps(ctx)
	}
	return p, err
}

func (p *paddedImages) lineLen() int { return p.width * p.Channels }

func (p *paddedImages) findSteps(ctx *fallback.OpKernelContext) (err error) {
	p.steps, err = scratchRows(ctx, p.Batch)
	if err != nil {
		return err
	}
	for i := range p.steps {
		p.steps[i] = qmatrix.Row{Zero: int32(p.in.Zero), Scale: p.in.Scale}
	}
	if len(p.in.Floats) == 0 {
		return nil
	}
	lines, err := scratchRows(ctx, p.Batch*p.Height.In)
	if err != nil {
		return err
	}
	job := measureJob{p.kernels, lines, p.in.Floats, p.Width.In * p.Channels}
	if err := fallback.Parallel(ctx, len(lines), p.in.cost(job.cols)/2, job); err != nil {
		return err
	}
	for i := range p.steps {
		var whole qmatrix.Range
		for _, line := range lines[i*p.Height.In:][:p.Height.In] {
			whole = whole.Union(line.Range())
		}
		p.steps[i].Spread(whole)
	}
	return nil
}

type measureJob struct {
	kernels *qmatrix.Kernels
	lines   []qmatrix.Row
	floats  []float32
	cols    int
}

func (j measureJob) Run(_, lo, hi int) {
	for line := lo; line < hi; line++ {
		j.kernels.Measure(j.lines[line:line+1], j.floats[line*j.cols:], j.cols)
	}
}

// fillLine writes one line, counted through all the images.
func (p *paddedImages) fillLine(line int) {
	image := line / p.height
	y := line%p.height - p.Height.Before
	step := p.steps[image]
	start := line * p.lineLen()
	levels := p.levels[start:][:p.lineLen()]
	before := p.Width.Before * p.Channels
	n := p.Width.In * p.Channels
	from := (image*p.Height.In + y) * n
	switch {
	case y < 0 || y >= p.Height.In || n == 0:
		n = 0
	case p.in.Floats != nil:
		step.Offset = before
		p.kernels.Quantize(levels, []qmatrix.Row{step}, p.in.Floats[from:], n)
	default:
		p.copyLevels(start+before, &p.in, from, n)
	}
	fill(levels[:before], uint8(step.Zero))
	fill(levels[before+n:], uint8(step.Zero))
	p.widen(start, start+len(levels))
}

func fill(levels []uint8, value uint8) {
	if value == 0 || len(levels) == 0 {
		clear(levels)
		return
	}
	levels[0] = value
	for done := 1; done < len(levels); done *= 2 {
		copy(levels[done:], levels[:done])
	}
}

// taps lists where a window's taps lie from its first, taking across of them along each line. It has room for one more.
func (p *paddedImages) taps(ctx *fallback.OpKernelContext, across int) ([]int, error) {
	taps, err := fallback.Scratch[int](ctx, p.Height.Size*across+1)
	if err != nil {
		return nil, err
	}
	taps = taps[:len(taps)-1]
	for i := range taps {
		taps[i] = i/across*p.Height.Dilation*p.lineLen() + i%across*p.Width.Dilation*p.Channels
	}
	return taps, nil
}

// fill writes the images, and a row for each output pixel unless rows is empty.
func (p *paddedImages) fill(ctx *fallback.OpKernelContext, rows []qmatrix.Row) error {
	return fallback.Parallel(ctx, p.Batch*p.height, p.in.cost(p.lineLen())+rowCost*float64(p.Width.Out), imageJob{*p, rows})
}

type imageJob struct {
	paddedImages
	rows []qmatrix.Row
}

func (j imageJob) Run(_, lo, hi int) {
	for line := lo; line < hi; line++ {
		j.fillLine(line)
		image, y := line/j.height, line%j.height
		if len(j.rows) == 0 || y%j.Height.Stride != 0 || y/j.Height.Stride >= j.Height.Out {
			continue
		}
		row := j.steps[image]
		row.Offset = line * j.lineLen()
		rows := j.rows[(image*j.Height.Out+y/j.Height.Stride)*j.Width.Out:][:j.Width.Out]
		for x := range rows {
			rows[x] = row
			row.Offset += j.Width.Stride * j.Channels
		}
	}
}

// Images prepares the input of a convolution that has outputs, and whose filter has a [qmatrix.FilterLayout].
func (w *Weights) Images(ctx *fallback.OpKernelContext, in Input, g *window.Geometry) (Operand, error) {
	if g.Taps() == 1 && g.Height.Stride == 1 && g.Width.Stride == 1 && g.InPixels() == g.OutPixels() {
		return w.Matrix(ctx, in, g.Batch*g.InPixels())
	}
	images, err := newPaddedImages(ctx, w.Kernels, w.Form, in, g, w.Run%qmatrix.StepDepth != 0)
	if err != nil {
		return Operand{}, err
	}
	taps, err := images.taps(ctx, w.Taps/g.Height.Size)
	if err != nil {
		return Operand{}, err
	}
	rows, err := scratchRows(ctx, g.Batch*g.OutPixels())
	if err != nil {
		return Operand{}, err
	}
	return Operand{images.data(), rows, taps}, images.fill(ctx, rows)
}
