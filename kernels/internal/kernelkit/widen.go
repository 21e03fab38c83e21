package kernelkit

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// ViaFloat32 is the factory of any op's kernel for float16 and bfloat16. It widens the inputs, runs the
// op's float32 kernel, and rounds the outputs.
func ViaFloat32(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	attrs := opmeta.Attrs{}
	for name, value := range c.Attrs() {
		attrs[name] = value
		if slices.Contains(Halves, tensor.DType(value.GetType())) {
			attrs.Set(name, tensor.Float32)
		}
	}
	k := &widened{table: Table(c)}
	node := fallback.Node{Name: c.Name(), Op: c.Op(), Attrs: attrs, Constants: make([]*tensor.Tensor, c.NumInputs())}
	for i := range node.Constants {
		constant := c.ConstantInput(i)
		if constant != nil && slices.Contains(Halves, constant.DType()) {
			wide, err := tensor.New(tensor.Float32, constant.Shape()...)
			if err != nil {
				return nil, err
			}
			k.widen(wide, constant)
			constant = wide
		}
		node.Constants[i] = constant
	}
	var err error
	if k.inner, err = c.NewKernel(node); err != nil {
		return nil, err
	}
	k.constants = node.Constants
	for i := range k.constants {
		c.DropInput(i)
		if !k.inner.NeedsInput(i) {
			k.constants[i] = nil
		}
	}
	return k, nil
}

type widened struct {
	inner     *fallback.Kernel
	table     *simd.Table
	constants []*tensor.Tensor
}

func (k *widened) Compute(ctx *fallback.OpKernelContext) error {
	inputs := slices.Clone(k.constants)
	for i, input := range ctx.Inputs() {
		if inputs[i] != nil || !k.inner.NeedsInput(i) {
			continue
		}
		inputs[i] = input
		if slices.Contains(Halves, input.DType()) {
			var err error
			if inputs[i], err = ctx.AllocateTemp(tensor.Float32, input.Shape()); err != nil {
				return err
			}
			k.widen(inputs[i], input)
		}
	}
	outputs, err := ctx.Call(k.inner, inputs...)
	if err != nil {
		return err
	}
	for i, wide := range outputs {
		if wide.DType() == ctx.ExpectedOutputDType(i) {
			ctx.SetOutput(i, wide)
			continue
		}
		narrow, err := ctx.AllocateOutput(i, wide.Shape())
		if err != nil {
			return err
		}
		round := k.table.FloatToHalf
		if narrow.DType() == tensor.BFloat16 {
			round = k.table.FloatToBFloat16
		}
		round(tensor.Flat[uint16](narrow), tensor.Flat[float32](wide))
	}
	return nil
}

func (k *widened) widen(wide, narrow *tensor.Tensor) {
	convert := k.table.HalfToFloat
	if narrow.DType() == tensor.BFloat16 {
		convert = k.table.BFloat16ToFloat
	}
	convert(tensor.Flat[float32](wide), tensor.Flat[uint16](narrow))
}
