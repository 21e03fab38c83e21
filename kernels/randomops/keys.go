package randomops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("StatelessRandomGetKeyCounter").Input("seed: Tseed").Output(keyedInputs[:2]...).Attr(seedTypeAttr), keyAndCounter)
	kernelkit.DefineFunc(opmeta.Op("StatelessRandomGetKeyCounterAlg").Input("seed: Tseed").Output(keyedInputs...).Attr(seedTypeAttr),
		func(ctx *fallback.OpKernelContext) error {
			return cmp.Or(keyAndCounter(ctx), kernelkit.SetScalar[int32](ctx, 2, philoxAlgorithm))
		})
	kernelkit.DefineFunc(opmeta.Op("StatelessRandomGetAlg").Output("alg: int32").Stateful(),
		func(ctx *fallback.OpKernelContext) error { return kernelkit.SetScalar[int32](ctx, 0, philoxAlgorithm) })
	kernelkit.DefineFunc(opmeta.Op("RngReadAndSkip").Input("resource: resource", "alg: int32", "delta: uint64").Output("value: int64").Stateful(), readAndSkip)
}

func keyAndCounter(ctx *fallback.OpKernelContext) error {
	start, seedErr := readSeed(ctx.Input(0))
	key, keyErr := kernelkit.Output[uint64](ctx, 0, 1)
	counter, counterErr := kernelkit.Output[uint64](ctx, 1, 2)
	if err := cmp.Or(seedErr, keyErr, counterErr); err != nil {
		return err
	}
	key[0], counter[0], counter[1] = start.key, start.low, start.high
	return nil
}

// readAndSkip serves tf.random.Generator, whose variable holds the two halves of the counter and then the key.
func readAndSkip(ctx *fallback.OpKernelContext) error {
	const stateLen = 3
	variable, variableErr := fallback.HandleValue[*fallback.Variable](ctx.Input(0))
	values, deltaErr := kernelkit.Scalar[uint64](ctx.Input(2), "delta")
	before, outputErr := kernelkit.Output[uint64](ctx, 0, stateLen)
	if err := cmp.Or(variableErr, checkAlgorithm(ctx.Input(1)), deltaErr, outputErr); err != nil {
		return err
	}
	return variable.Update(func(value *tensor.Tensor) error {
		if value.DType() != tensor.Int64 || value.Rank() != 1 || value.Len() < stateLen {
			return status.Errorf(status.InvalidArgument, "a generator's state must be a vector of at least %d int64, got %s %s",
				stateLen, value.DType(), value.Shape())
		}
		state := tensor.Flat[uint64](value)
		copy(before, state)
		after := philox{low: state[0], high: state[1]}.skip(values * blocksPerValue)
		state[0], state[1] = after.low, after.high
		return nil
	})
}
