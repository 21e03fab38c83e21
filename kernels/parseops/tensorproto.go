package parseops

import (
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("ParseTensor").Input("serialized: string").Output("output: out_type").Attr("out_type: type"),
		parseTensor, fallback.TypeConstraint("out_type", kernelkit.Values...))
	kernelkit.DefineFunc(opmeta.Op("SerializeTensor").Input("tensor: T").Output("serialized: string").Attr("T: type"),
		serializeTensor, fallback.TypeConstraint("T", kernelkit.Values...))
}

func parseTensor(ctx *fallback.OpKernelContext) error {
	serialized, err := kernelkit.Scalar[string](ctx.Input(0), "serialized")
	if err != nil {
		return err
	}
	var message tfpb.TensorProto
	if err := proto.Unmarshal([]byte(serialized), &message); err != nil {
		return status.Errorf(status.InvalidArgument, "serialized is not a TensorProto: %w", err)
	}
	if got, want := tensor.DType(message.GetDtype()), ctx.ExpectedOutputDType(0); got != want {
		return status.Errorf(status.InvalidArgument, "the TensorProto holds %s, not %s", got, want)
	}
	parsed, err := tensor.Decoder{MaxBytes: int64(ctx.Limits().TensorBytes)}.FromProto(&message)
	if err == nil {
		ctx.SetOutput(0, parsed)
	}
	return err
}

func serializeTensor(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if input.DType() == tensor.String {
		if err := textkit.CheckSize(ctx, textkit.Size(tensor.Flat[string](input))); err != nil {
			return err
		}
	}
	serialized, err := proto.Marshal(input.Proto())
	if err != nil {
		return err
	}
	return kernelkit.SetScalar(ctx, 0, string(serialized))
}
