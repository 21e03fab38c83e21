package matrix

// These space the numbers of the tile variants.
const heightsPerWidth, variantsPerFormat = 16, 128

// Tile is the arguments of a product whose sums fit in registers:
//
//	C[i,j] = clamp(Bias[j] + Residual[i,j] + Σ A[i, Taps[t]+d] * B[t*Depth+d, j])
//
// A plain product has one tap, 0; a convolution has one for each run of inputs that its window covers.
// The rows of B, and Bias, are read to the end of their last vector.
type Tile struct {
	A, B, Bias, C []float32
	// Residual is empty, or laid out like C, which it may be.
	Residual                  []float32
	Taps                      []int
	Depth, Cols               int
	AStride, BStride, CStride int
	Clamp                     Clamp
	// Format is that of B. Its strides count floats all the same, each of which may hold two elements.
	Format Format

	// Count tiles are computed, moving each operand on by its step from one to the next.
	Count, AStep, BStep, BiasStep, CStep int

	// Prefetch is an offset in bytes from B, valid or not, of memory that will be needed next. It is brought
	// to the second-level cache, PrefetchStep bytes for each row of B that a tile uses.
	Prefetch, PrefetchStep int
}

// PanelVectors returns the width of the widest tile, in vectors.
func (k *Kernels) PanelVectors() int { return len(k.tileHeights) }

// TileHeight returns the most rows of a tile with that many columns.
func (k *Kernels) TileHeight(cols int) int { return k.tileHeights[k.Vectors(cols)-1] }

// Tiles computes t.Count tiles of that many rows.
func (k *Kernels) Tiles(t *Tile, rows int) {
	width, last := k.Vectors(t.Cols), t.Count-1
	lastTap := 0
	for _, tap := range t.Taps {
		require(tap >= 0)
		lastTap = max(lastTap, tap)
	}
	endOfC := last*t.CStep + (rows-1)*t.CStride + t.Cols
	require(min(rows, t.Cols, t.Count, len(t.Taps)) > 0 && rows <= k.tileHeights[width-1] &&
		t.Depth|t.AStride|t.BStride|t.CStride|t.AStep|t.BStep|t.BiasStep|t.CStep >= 0 &&
		last*t.BiasStep+width*k.Lanes <= len(t.Bias) &&
		endOfC <= len(t.C) && (len(t.Residual) == 0 || endOfC <= len(t.Residual)))
	require(t.Depth == 0 || last*t.AStep+(rows-1)*t.AStride+lastTap+t.Depth <= len(t.A) &&
		last*t.BStep+(len(t.Taps)*t.Depth-1)*t.BStride+t.Format.Floats(width*k.Lanes) <= len(t.B))
	require(t.Format == Float32 || rows <= NarrowRows && k.isa == k.narrowISA())
	if k.isa == scalar {
		t.compute(rows)
	} else {
		vectorTile(k.isa, int(t.Format)*variantsPerFormat+width*heightsPerWidth+rows, t)
	}
	t.Prefetch += t.Count * len(t.Taps) * t.Depth * t.PrefetchStep
}

// Panel computes any number of rows, in tiles whose heights differ by one at most, so that none is too
// small to be efficient. It sets t's count and steps, and leaves its slices as they were.
func (k *Kernels) Panel(t *Tile, rows int) {
	most := k.TileHeight(t.Cols)
	tiles := (rows + most - 1) / most
	height, taller := rows/tiles, rows%tiles
	t.BStep, t.BiasStep = 0, 0
	a, c, residual := t.A, t.C, t.Residual
	if taller > 0 {
		t.Count = taller
		t.AStep = (height + 1) * t.AStride
		t.CStep = (height + 1) * t.CStride
		k.Tiles(t, height+1)
		t.A = a[min(taller*t.AStep, len(a)):]
		t.C = c[taller*t.CStep:]
		if len(residual) > 0 {
			t.Residual = residual[taller*t.CStep:]
		}
	}
	t.Count = tiles - taller
	t.AStep = height * t.AStride
	t.CStep = height * t.CStride
	k.Tiles(t, height)
	t.A, t.C, t.Residual = a, c, residual
}

// compute is the Go twin of the tiles.
func (t *Tile) compute(rows int) {
	for n := range t.Count {
		for i := range rows {
			for j := 0; j < t.Cols; j += 4 {
				sums := t.fourSums(n*t.AStep+i*t.AStride, n*t.BStep+t.Format.Floats(j), [4]float32(t.Bias[n*t.BiasStep+j:]))
				at := n*t.CStep + i*t.CStride + j
				for lane, sum := range sums[:min(4, t.Cols-j)] {
					if len(t.Residual) > 0 {
						sum += t.Residual[at+lane]
					}
					t.C[at+lane] = t.Clamp.apply(sum)
				}
			}
		}
	}
}

func (t *Tile) fourSums(aAt, bAt int, bias [4]float32) [4]float32 {
	if t.Depth == 0 {
		return bias
	}
	s0 := bias[0]
	s1 := bias[1]
	s2 := bias[2]
	s3 := bias[3]
	b, stride := t.B, t.BStride
	var widened [4]float32
	for _, tap := range t.Taps {
		for _, a := range t.A[aAt+tap:][:t.Depth] {
			row := &widened
			if t.Format == Float32 {
				row = (*[4]float32)(b[bAt:])
			} else {
				widened = t.Format.widen(b[bAt:][:2])
			}
			s0 += a * row[0]
			s1 += a * row[1]
			s2 += a * row[2]
			s3 += a * row[3]
			bAt += stride
		}
	}
	return [4]float32{s0, s1, s2, s3}
}
