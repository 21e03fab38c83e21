package randomops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	signature := func(op string) *opmeta.Builder {
		return opmeta.Op(op).Input("value: T").Output("output: T").Attr("T: type")
	}
	kernelkit.Define(signature("RandomShuffle").Attr(seedAttrs...).Stateful(), newShuffle(fromAttrs))
	kernelkit.Define(signature("StatelessShuffle").Input(keyedInputs...), newShuffle(fromKey))
}

func newShuffle(newSource sourceFactory) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		source, err := newSource(c)
		return &shuffle{source}, err
	}
}

// shuffle permutes the first axis by the method of Fisher and Yates.
type shuffle struct{ source source }

func (k *shuffle) Compute(ctx *fallback.OpKernelContext) error {
	value, rows := ctx.Input(0), 1
	if value.Len() > 1 {
		rows = value.Dim(0)
	}
	start, err := k.source(ctx, uint64(rows-1+3)/4)
	if err != nil {
		return err
	}
	if rows == 1 {
		ctx.SetOutput(0, value)
		return nil
	}
	order, err := fallback.Scratch[int](ctx, rows)
	if err != nil {
		return err
	}
	for i := range order {
		order[i] = i
	}
	stream := words{position: start}
	for i := range rows - 1 {
		other := i + int(uint(stream.next())%uint(rows-i))
		order[i], order[other] = order[other], order[i]
	}
	out, err := ctx.AllocateOutput(0, value.Shape())
	if err != nil {
		return err
	}
	rowLen := value.Len() / rows
	for to, from := range order {
		tensor.Copy(out, to*rowLen, value, from*rowLen, rowLen)
	}
	return nil
}
