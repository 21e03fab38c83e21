package matrix

import "math"

// Winograd is the method F(side×side, 3×3), which makes a square of outputs of a 3×3 convolution from a
// patch of (side+2)² inputs with one multiplication per input:
//
//	outputs = Aᵀ·((G·filter·Gᵀ) ⊙ (Bᵀ·patch·B))·A
//
// The matrices come from interpolating polynomials at side+1 points and at infinity.
type Winograd struct {
	// Side is the side of a square of outputs.
	Side            int
	bT, aT          [maxPatch][maxPatch]float32
	filterTransform []float32
}

const maxPatch = 6

// The two methods. The assembly knows their points, which for Winograd4 round several times less than the
// usual 0, ±1, ±2.
var (
	Winograd2 = newWinograd(0, 1, -1)
	Winograd4 = newWinograd(0, 0.625, -0.625, 1.5, -1.5)
)

func newWinograd(points ...float64) *Winograd {
	w := &Winograd{Side: len(points) - 1}
	infinity := len(points)
	g := make([][3]float64, infinity+1)
	g[infinity][2], w.aT[w.Side-1][infinity] = 1, 1
	for i := range g {
		// Row i of Bᵀ is the polynomial that is zero at all the other points.
		polynomial, valueAtPoint := [maxPatch]float64{1}, 1.0
		for j, root := range points {
			if j == i {
				continue
			}
			for power := maxPatch - 1; power > 0; power-- {
				polynomial[power] = polynomial[power-1] - root*polynomial[power]
			}
			polynomial[0] *= -root
			if i != infinity {
				valueAtPoint *= points[i] - root
			}
		}
		for power, coefficient := range polynomial {
			w.bT[i][power] = float32(coefficient)
		}
		if i != infinity {
			g[i] = [3]float64{1 / valueAtPoint, points[i] / valueAtPoint, points[i] * points[i] / valueAtPoint}
			for power := range w.Side {
				w.aT[power][i] = float32(math.Pow(points[i], float64(power)))
			}
		}
	}
	for _, vertical := range g {
		for _, horizontal := range g {
			for tap := range 9 {
				w.filterTransform = append(w.filterTransform, float32(vertical[tap/3]*horizontal[tap%3]))
			}
		}
	}
	return w
}

// Positions returns the count of values in a transformed patch.
func (w *Winograd) Positions() int { return (w.Side + 2) * (w.Side + 2) }

// FilterTransform returns the matrix, Positions by 9, that turns a filter's taps into G·filter·Gᵀ.
func (w *Winograd) FilterTransform() []float32 { return w.filterTransform }

// InputPatch is the arguments of Bᵀ·patch·B, for every channel.
type InputPatch struct {
	// Rows holds each row of the patch from column First on. Columns outside [First, End) are zero.
	Rows       [maxPatch][]float32
	First, End int
	Channels   int
	// Out gets the channels of each position, and is written to the end of their last vector.
	Out                 []float32
	InStride, OutStride int
}

// TransformInput transforms one patch.
func (k *Kernels) TransformInput(w *Winograd, p *InputPatch) {
	require(p.Channels > 0 && p.First|p.InStride|p.OutStride >= 0 && (w.Positions()-1)*p.OutStride+k.Padded(p.Channels) <= len(p.Out))
	for _, row := range p.Rows[:w.Side+2] {
		require(p.End <= p.First || (p.End-p.First-1)*p.InStride+p.Channels <= len(row))
	}
	if k.isa == scalar {
		p.compute(w)
	} else {
		vectorWinogradInput(k.isa, w.Side, p)
	}
}

// compute is the Go twin of the input transforms.
func (p *InputPatch) compute(w *Winograd) {
	n := w.Side + 2
	for c := range p.Channels {
		var patch [maxPatch][maxPatch]float32
		for y, row := range p.Rows[:n] {
			for x := p.First; x < min(p.End, n); x++ {
				patch[y][x] = row[(x-p.First)*p.InStride+c]
			}
		}
		sandwich(&patch, &w.bT, n, n)
		for position := range n * n {
			p.Out[position*p.OutStride+c] = patch[position/n][position%n]
		}
	}
}

// OutputPatch is the arguments of clamp(Aᵀ·products·A + Bias + Residual), for every channel.
type OutputPatch struct {
	// In holds the channels of each position. It and Bias are read to the end of their last vector.
	In, Bias, Out []float32
	// Residual is empty, or laid out like Out, which it may be.
	Residual []float32
	// Height and Width are those of the part of the square that is stored.
	Height, Width, Channels          int
	InStride, RowStride, PixelStride int
	Clamp                            Clamp
}

// TransformOutput finishes one square of outputs.
func (k *Kernels) TransformOutput(w *Winograd, p *OutputPatch) {
	padded := k.Padded(p.Channels)
	endOfOut := (p.Height-1)*p.RowStride + (p.Width-1)*p.PixelStride + p.Channels
	require(min(p.Height, p.Width, p.Channels) > 0 && max(p.Height, p.Width) <= w.Side && p.InStride|p.RowStride|p.PixelStride >= 0 &&
		(w.Positions()-1)*p.InStride+padded <= len(p.In) && padded <= len(p.Bias) &&
		endOfOut <= len(p.Out) && (len(p.Residual) == 0 || endOfOut <= len(p.Residual)))
	if k.isa == scalar {
		p.compute(w)
	} else {
		vectorWinogradOutput(k.isa, w.Side, p)
	}
}

// compute is the Go twin of the output transforms.
func (p *OutputPatch) compute(w *Winograd) {
	n := w.Side + 2
	for c := range p.Channels {
		var patch [maxPatch][maxPatch]float32
		for position := range n * n {
			patch[position/n][position%n] = p.In[position*p.InStride+c]
		}
		sandwich(&patch, &w.aT, w.Side, n)
		for y := range p.Height {
			for x := range p.Width {
				at, sum := y*p.RowStride+x*p.PixelStride+c, patch[y][x]+p.Bias[c]
				if len(p.Residual) > 0 {
					sum += p.Residual[at]
				}
				p.Out[at] = p.Clamp.apply(sum)
			}
		}
	}
}

// sandwich replaces x, which is n by n, with m·x·mᵀ, where m is rows by n.
func sandwich(x, m *[maxPatch][maxPatch]float32, rows, n int) {
	for range 2 {
		var transposed [maxPatch][maxPatch]float32
		for i := range rows {
			for k, factor := range m[i][:n] {
				for j := 0; j < n && factor != 0; j++ {
					transposed[j][i] += factor * x[k][j]
				}
			}
		}
		*x = transposed
	}
}
