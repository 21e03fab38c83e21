package quantops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/qgemm"
	"github.com/kfrt/kfrt/tensor"
)

// integerKernels returns the 8-bit kernels of the host's instruction set.
func integerKernels(host *hostctx.Host) *qmatrix.Kernels { return qmatrix.For(host.ISA()) }

// source gives a kernel's inputs: the constant ones at construction, or else those of a call.
type source struct {
	input func(i int) *tensor.Tensor
	// construction is nil in a call.
	construction *fallback.OpKernelConstruction
	kernels      *qmatrix.Kernels
}

// memory returns where packed weights go.
func (s source) memory() *pages.Lease {
	if s.construction == nil {
		return nil
	}
	return kernelkit.WeightHeap(s.construction).NewLease()
}

// shared returns what build makes of some inputs. Nodes with the same constants and key share it.
func shared[T any](s source, key any, inputs []int, build func() T) T {
	if s.construction == nil {
		return build()
	}
	constants := make([]*tensor.Tensor, len(inputs))
	for i, input := range inputs {
		constants[i] = s.input(input)
	}
	return fallback.Prepare(s.construction, key, constants, build)
}

type packedKey struct{ qmatrix.Layout }

// pack packs the weights, which are int8 or uint8. Unsigned ones become 128 lower.
func (s source) pack(layout qmatrix.Layout) *qgemm.Weights {
	return shared(s, packedKey{layout}, []int{fused.WeightsInput}, func() *qgemm.Weights {
		return qgemm.Pack(s.kernels, s.memory(), signedLevels(s.input(fused.WeightsInput)), layout)
	})
}

// signedLevels returns the elements of an int8 tensor, or those of a uint8 one less 128.
func signedLevels(t *tensor.Tensor) []int8 {
	if t.DType() == tensor.Int8 {
		return tensor.Flat[int8](t)
	}
	levels := make([]int8, t.Len())
	for i, level := range tensor.Flat[uint8](t) {
		levels[i] = int8(level ^ 0x80)
	}
	return levels
}

// prepared is what a kernel makes of its weights: once if they are constant, and otherwise in each call.
type prepared[T any] struct {
	constant *T
	build    func(source) (*T, error)
}

// prepare builds at once, and drops the weights, if the inputs that build reads are constant and well formed.
func prepare[T any](c *fallback.OpKernelConstruction, build func(source) (*T, error), inputs ...int) prepared[T] {
	p := prepared[T]{build: build}
	if slices.ContainsFunc(inputs, func(i int) bool { return c.ConstantInput(i) == nil }) {
		return p
	}
	if built, err := build(source{c.ConstantInput, c, integerKernels(c.Host())}); err == nil {
		p.constant = built
		c.DropInput(fused.WeightsInput)
	}
	return p
}

func (p *prepared[T]) get(ctx *fallback.OpKernelContext) (*T, error) {
	if p.constant != nil {
		return p.constant, nil
	}
	return p.build(source{input: ctx.Input, kernels: integerKernels(ctx.Host())})
}
