package stringops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	opmeta.Register(opmeta.Op("ReadFile").Input("filename: string").Output("contents: string"))
	fallback.RegisterAsyncKernel("ReadFile", func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) { return readFile{}, nil })
}

// readFile reads only what the host lets the model read.
type readFile struct{}

func (readFile) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error {
		name, err := kernelkit.Scalar[string](ctx.Input(0), "filename")
		if err != nil {
			return err
		}
		contents, err := textkit.ReadFile(ctx, name)
		if err != nil {
			return err
		}
		return kernelkit.SetScalar(ctx, 0, contents)
	})
}
