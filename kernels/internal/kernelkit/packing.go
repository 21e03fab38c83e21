package kernelkit

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/pages"
)

// WeightHeap returns the memory for the packed weights of the kernel's model, which is given back when that
// is closed.
func WeightHeap(c *fallback.OpKernelConstruction) *pages.Heap {
	name := fallback.ResourceName{Container: "_kfrt", Name: "packed weights"}
	heap, err := fallback.LookupOrCreate(c.Resources(), name, func() *pages.Heap { return new(pages.Heap) })
	if err != nil { // The model has taken the name.
		return new(pages.Heap)
	}
	return heap
}

// PackingKernels returns the kernels with which to pack constant weights.
func PackingKernels(c *fallback.OpKernelConstruction) *matrix.Kernels {
	k := matrix.For(Table(c)).Packing(WeightHeap(c))
	k.Pairs = k.GainsByPairing() && !c.ExactMath()
	return k
}
