package quantops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpObserve, newObserve) }

func newObserve(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Observe](c.Attrs())
	if err != nil {
		return nil, err
	}
	recorder, err := calibration.RecorderIn(c.Resources(), new(calibration.Recorder))
	k := integerKernels(c.Host())
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		x := ctx.Input(fused.DataInput)
		whole := k.RangeOf(tensor.Flat[float32](x))
		recorder.Observe(op.Layer, whole.Low, whole.High)
		ctx.SetOutput(0, x)
		return nil
	}), err
}
