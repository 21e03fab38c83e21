package qgemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// NarrowProduct is C = epilogue(A·B) for dense float32 rows, and weights that stay narrow in memory.
type NarrowProduct struct {
	Integers *qmatrix.Kernels
	Floats   *matrix.Kernels
	A, C     []float32
	Rows     int
	B        *qmatrix.Narrow
	gemm.Epilogue
}

const (
	// thinRows is the most rows for which weights are converted in registers, again for each tile. More rows share
	// weights that have been expanded into the cache.
	thinRows = 2 * qmatrix.TileRows
	// expandedPanels is how many panels are expanded at once.
	expandedPanels = 2
	// convertCost is roughly the nanoseconds of turning a weight into a float.
	convertCost = 0.05
)

// Run computes a product that is not empty on the host's threads.
func (p *NarrowProduct) Run(ctx *fallback.OpKernelContext) error {
	ctx.CountFlops(2 * int64(p.Rows) * int64(p.B.Depth) * int64(p.B.Cols))
	panelCost := float64(p.B.Depth*qmatrix.PanelCols) * (convertCost + 2*float64(p.Rows)/p.Floats.FlopsPerNanosecond)
	if p.Rows <= thinRows {
		return p.runThin(ctx, panelCost)
	}
	memory, err := gemm.NewWorkerMemory(ctx, p.B.EvenDepth()*expandedPanels*qmatrix.PanelCols)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, ceilDiv(p.B.Panels(), expandedPanels), expandedPanels*panelCost, expandJob{*p, memory})
}

type expandJob struct {
	NarrowProduct
	memory gemm.WorkerMemory
}

func (j expandJob) Run(worker, lo, hi int) {
	const width = expandedPanels * qmatrix.PanelCols
	expanded := j.memory.Of(worker)
	for first := lo * width; first < hi*width; first += width {
		cols := min(width, j.B.Cols-first)
		for col := 0; col < cols; col += qmatrix.PanelCols {
			j.Integers.Expand(expanded[col:], width, j.B, (first+col)/qmatrix.PanelCols)
		}
		weights := gemm.Matrix{Data: expanded, Rows: j.B.Depth, Cols: cols, RowStride: width, ColStride: 1}
		part := gemm.Product{
			A: j.A, Rows: j.Rows, AStride: j.B.Depth, B: gemm.Borrow(j.Floats, nil, weights),
			C: j.C[first:], CStride: j.B.Cols, Epilogue: j.Epilogue,
		}
		part.Residual = j.ResidualFrom(first)
		if len(j.Bias) > 0 {
			part.Bias = j.Bias[first:]
		}
		part.RunSerial()
	}
}

func (p *NarrowProduct) runThin(ctx *fallback.OpKernelContext, panelCost float64) (err error) {
	job := thinJob{NarrowProduct: *p, stride: p.B.Panels() * qmatrix.PanelCols}
	job.sums, err = fallback.Scratch[float32](ctx, p.Rows*job.stride)
	if err != nil {
		return err
	}
	if depth := p.B.EvenDepth(); depth != p.B.Depth {
		job.A, err = fallback.Scratch[float32](ctx, p.Rows*depth)
		if err != nil {
			return err
		}
		clear(job.A)
		gemm.RowMajor(p.A, p.Rows, p.B.Depth).CopyTo(p.Floats, job.A, depth)
	}
	return fallback.Parallel(ctx, p.B.Panels(), panelCost, job)
}

type thinJob struct {
	NarrowProduct
	// sums has whole panels, and so its own stride.
	sums   []float32
	stride int
}

func (j thinJob) Run(_, lo, hi int) {
	for panel := lo; panel < hi; panel++ {
		for row := 0; row < j.Rows; row += qmatrix.TileRows {
			sums := j.sums[row*j.stride+panel*qmatrix.PanelCols:]
			j.Integers.MultiplyNarrow(sums, j.stride, j.A[row*j.B.EvenDepth():], min(qmatrix.TileRows, j.Rows-row), j.B, panel)
		}
	}
	vectors := j.Floats.Vector
	first := lo * qmatrix.PanelCols
	cols := min(hi*qmatrix.PanelCols, j.B.Cols) - first
	for row := range j.Rows {
		sums := j.sums[row*j.stride+first:][:cols]
		if len(j.Bias) > 0 {
			vectors.Add.Vectors(sums, sums, j.Bias[first:][:cols])
		}
		if len(j.Residual) > 0 {
			vectors.Add.Vectors(sums, sums, j.Residual[row*j.B.Cols+first:][:cols])
		}
		copy(j.C[row*j.B.Cols+first:], sums)
	}
	vectors.Activate(j.Activation, j.Alpha, j.C[first:], j.Rows, cols, j.B.Cols)
}
