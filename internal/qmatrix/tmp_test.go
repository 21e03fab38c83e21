package qmatrix

import (
	"testing"
	"time"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
)

func TestCmp(t *testing.T) {
	k := matrix.For(simd.Best())
	ft := matrix.Tile{A: make([]float32, 48*256), B: aligned.Floats(256 * 16), C: make([]float32, 48*16), Bias: make([]float32, 64), Taps: []int{0}, Cols: 16, AStride: 256, CStride: 16, Depth: 256, BStride: 16}
	fs := []func(){func() { x := ft; k.Panel(&x, 48) }}
	macs := []int{48 * 256 * 16}
	for _, form := range avx2.forms {
		for _, cols := range []int{16, 128} {
			l := Layout{1, 512, cols}
			rows := 16
			tl := Tile{A: make([]byte, 2*rows*l.Run), Taps: []int{0}, Steps: l.Steps(), Columns: make([]Columns, l.Panels()),
				B: aligned.Bytes(l.Panels() * l.PanelBytes()), Destination: Destination{Floats: make([]float32, rows*l.Cols), Stride: l.Cols}}
			for i := range rows {
				tl.Rows = append(tl.Rows, Row{Offset: i * l.Run})
			}
			fs = append(fs, func() { avx2.Multiply(form, &tl, cols) })
			macs = append(macs, rows*512*cols)
		}
	}
	best := make([]float64, len(fs))
	for range 2000 {
		for i, f := range fs {
			f()
			s := time.Now()
			f()
			best[i] = max(best[i], float64(macs[i])/float64(time.Since(s)))
		}
	}
	t.Log(best)
}
