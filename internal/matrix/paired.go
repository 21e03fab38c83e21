package matrix

// Paired products use Winograd's inner product of 1968, which trades a multiplication for two additions:
//
//	a₀b₀ + a₁b₁ = (a₀+b₁)(a₁+b₀) - a₀a₁ - b₀b₁
//
// The last two terms are the surplus, which is summed once for a row of A and once for a column of B. From Zen 3 on, a core
// has two adders beside its two multiply-add units, and a plain product leaves them idle. Of each eight steps along the
// depth, an octet, steps 0 and 1 are such a pair, and so are 4 and 5, with subtractions, so that the surplus of values of one
// sign cancels. Eight steps then take six multiply-adds.
//
// The sums round no worse than a plain product's only where a and b are of one size. [Kernels.Balance] sees to that.
const (
	// Octet is the count of steps in which the pattern repeats.
	Octet = 8
	// PairedCols is the width of a panel.
	PairedCols = 16
	// PairedHeight is the most rows of a tile.
	PairedHeight = 4

	// passOctets keeps the part of a panel that one pass uses in the first-level cache. The second is too slow for these tiles.
	passOctets = 48
)

// surplusSigns weighs the product of each element of an octet with its neighbour.
var surplusSigns = [Octet]float32{0: 1, 4: -1}

// Paired is the arguments of a product of rows that [Kernels.Balance] has written with a panel of more than half of [PairedCols] columns:
//
//	C[At+j] = clamp(Bias[j] + Residual[At+j] + Unscale * Σ A[i,d] * B[d,j])
//
// A row's sums are the same wherever it lies among the others.
type Paired struct {
	A          Balanced
	B, Bias, C []float32
	// Residual is empty, or laid out like C, which it may be.
	Residual []float32
	// Deficit is the negative of the columns' surplus.
	Deficit []float32
	Cols    int
	Clamp   Clamp
}

// pairedPass is the arguments of Count tiles, for a part of the depth.
type pairedPass struct {
	A, B, Bias, C, Residual []float32
	Rows                    []balancedRow
	// Deficit is empty, unless this pass cancels the surplus.
	Deficit                            []float32
	PairedOctets, PlainOctets, Singles int
	Cols, Count, AStep                 int
	Clamp                              Clamp
	// Prefetch is as in a [Tile], but moves on once for each octet.
	Prefetch, PrefetchStep int
}

var noBias [PairedCols]float32

// PairedPanel computes all the rows, and prefetches the memory that follows the panel.
func (k *Kernels) PairedPanel(p *Paired) {
	const rowBytes, prefetchBytes = 4 * PairedCols, 3 * 64
	require(k.CanPair() && p.isInBounds())
	rows := len(p.A.rows)
	tiles := (rows + PairedHeight - 1) / PairedHeight
	pass := pairedPass{
		Bias: p.Bias, C: p.C, Residual: p.Residual, Cols: p.Cols, AStep: valuesLen(PairedHeight, p.A.depth),
		PrefetchStep: min((Octet*rowBytes+tiles-1)/tiles, prefetchBytes),
	}
	deficit, octetsLeft := p.Deficit, p.A.depth/Octet
	for done, passes := 0, (octetsLeft+passOctets-1)/passOctets; passes > 0; passes-- {
		octets := octetsLeft / passes
		if passes == 1 {
			pass.Singles, pass.Clamp = p.A.depth%Octet, p.Clamp
		}
		pass.B, pass.Prefetch = p.B[done*PairedCols:], octets*Octet*rowBytes
		pass.PairedOctets, pass.PlainOctets, pass.Deficit = octets, 0, deficit
		k.pairedRows(p, &pass, done, 0, p.A.summary.paired)
		pass.PairedOctets, pass.PlainOctets, pass.Deficit = 0, octets, nil
		k.pairedRows(p, &pass, done, p.A.summary.paired, rows)
		pass.Bias, pass.Residual, deficit = noBias[:], p.C, nil
		done += octets * Octet
		octetsLeft -= octets
	}
}

func (p *Paired) isInBounds() bool {
	end := p.A.summary.lastAt + p.Cols
	return p.Cols > PairedCols/2 && p.Cols <= PairedCols && end <= len(p.C) && (len(p.Residual) == 0 || end <= len(p.Residual)) &&
		p.A.depth*PairedCols <= len(p.B) && PairedCols <= min(len(p.Bias), len(p.Deficit))
}

// pairedRows makes a pass over the rows from lo up to hi, from a step of the depth on.
func (k *Kernels) pairedRows(p *Paired, pass *pairedPass, step, lo, hi int) {
	for lo < hi {
		height := min(PairedHeight-lo%PairedHeight, hi-lo)
		pass.A, pass.Rows, pass.Count = p.A.values[balancedAt(lo, step, p.A.depth):], p.A.rows[lo:], 1
		if height == PairedHeight {
			pass.Count = (hi - lo) / PairedHeight
		}
		if k.isa == scalar {
			pass.compute(height)
		} else {
			vectorPairedTile(height, pass)
		}
		pass.Prefetch += pass.Count * (pass.PairedOctets + pass.PlainOctets) * pass.PrefetchStep
		lo += pass.Count * height
	}
}

// compute is the Go twin of the paired tiles.
func (t *pairedPass) compute(height int) {
	for i, row := range t.Rows[:t.Count*height] {
		for j := range t.Cols {
			var sum float32
			if len(t.Deficit) > 0 {
				sum = t.Deficit[j] - row.Surplus
			}
			sum = t.accumulate(sum, t.A[i/height*t.AStep+i%height*Octet:], t.B[j:])
			sum = sum*row.Unscale + t.Bias[j]
			if len(t.Residual) > 0 {
				sum += t.Residual[row.At+j]
			}
			t.C[row.At+j] = t.Clamp.apply(sum)
		}
	}
}

func (t *pairedPass) accumulate(sum float32, row, column []float32) float32 {
	for d := 0; d < (t.PairedOctets+t.PlainOctets)*Octet+t.Singles; d++ {
		a, b := row[balancedAt(0, d, 0):], column[d*PairedCols:]
		if sign := surplusSigns[d%Octet]; sign != 0 && d < t.PairedOctets*Octet {
			sum += sign * (a[0] + sign*b[PairedCols]) * (a[1] + sign*b[0])
			d++
		} else {
			sum += a[0] * b[0]
		}
	}
	return sum
}
