package gemm

import "github.com/kfrt/kfrt/internal/matrix"

// A short product has a few tiles of rows, so a shallow panel would not repay a call of the assembly. Each tile sweeps a group of
// panels instead.
const (
	shortRows = 2*minSharedRows - 1
	// groupFloats is the size of a group, which the later tiles find in the cache.
	groupFloats = 16 << 10
	// minGroup leaves deeper panels alone: they gain nothing, and threads would prefetch more of each other's.
	minGroup = 4
)

// shortGroup returns how many panels make a group, or 0 unless the product is short.
func (p *Product) shortGroup() int {
	b := &p.B
	if p.Rows <= thinRows || p.Rows > shortRows || b.rowStride != 0 || b.packedDepth != b.Depth || b.Depth == 0 || b.Depth > MaxDepth(b.Kernels) {
		return 0
	}
	return groupFloats / (b.Depth * b.narrow * b.Kernels.Lanes)
}

// sweepInTiles makes a sweep with each tile of rows. Between them they prefetch the next group.
func (p *Product) sweepInTiles(tile *matrix.Tile) {
	k := p.B.Kernels
	a, c, residual := tile.A, tile.C, tile.Residual
	most := k.TileHeight(tile.Cols)
	tiles := Split{Rows: p.Rows, Blocks: (p.Rows + most - 1) / most}
	PrefetchNext(k, tile, p.Rows)
	tile.Prefetch *= tile.Count
	for i := range tiles.Blocks {
		first, end := tiles.Block(i)
		tile.A, tile.C = a[first*p.AStride:], c[first*p.CStride:]
		if len(residual) > 0 {
			tile.Residual = residual[first*p.CStride:]
		}
		k.Tiles(tile, end-first)
	}
	tile.A = a
}
