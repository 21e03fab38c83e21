package parseops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const order = "little_endian: bool = true"
	kernelkit.Define(opmeta.Op("DecodeRaw").Input("bytes: string").Output("output: out_type").
		Attr("out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, complex64, complex128, bool, bfloat16}", order), newRawDecoder)
	kernelkit.Define(opmeta.Op("DecodePaddedRaw").Input("input_bytes: string", "fixed_length: int32").Output("output: out_type").
		Attr("out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, bfloat16}", order), newRawDecoder)
}

// rawDecoder reads each string as a vector of numbers.
type rawDecoder struct{ isLittleEndian bool }

func newRawDecoder(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(rawDecoder)
	return k, c.GetAttr("little_endian", &k.isLittleEndian)
}

func (k *rawDecoder) Compute(ctx *fallback.OpKernelContext) error {
	texts := tensor.Flat[string](ctx.Input(0))
	dtype := ctx.ExpectedOutputDType(0)
	size, err := rowSize(ctx, texts)
	if err != nil {
		return err
	}
	if size%dtype.Size() != 0 {
		return status.Errorf(status.InvalidArgument, "%d bytes are not a whole number of %s elements", size, dtype)
	}
	out, err := ctx.AllocateOutput(0, append(kernelkit.CopyShape(ctx.Input(0).Shape()...), size/dtype.Size()))
	if err != nil {
		return err
	}
	raw := out.Bytes()
	for i, text := range texts {
		row := raw[i*size:][:size]
		clear(row[copy(row, text):])
	}
	if dtype == tensor.Bool {
		rawdata.NormalizeBools(raw)
	}
	rawdata.Reorder(raw, dtype.Size(), dtype.IsComplex(), !k.isLittleEndian)
	return nil
}

// rowSize returns the fixed length if the op has one, and otherwise the length that all strings must share.
func rowSize(ctx *fallback.OpKernelContext, texts []string) (size int, err error) {
	if ctx.NumInputs() > 1 {
		size, err = kernelkit.Int(ctx.Input(1), "fixed_length")
		if err == nil && size <= 0 {
			err = status.Errorf(status.InvalidArgument, "fixed_length must be positive, got %d", size)
		}
		return size, err
	}
	for i, text := range texts {
		size = len(texts[0])
		if len(text) != size {
			return 0, status.Errorf(status.InvalidArgument, "the strings must be equally long, but element 0 has %d bytes and element %d has %d", size, i, len(text))
		}
	}
	return size, nil
}
