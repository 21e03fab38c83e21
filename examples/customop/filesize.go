package main

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("FileSize").Input("name: string").Output("size: int64").Stateful())
	fallback.RegisterAsyncKernel("FileSize", func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) {
		return fileSize{}, nil
	})
}

// fileSize waits for a disk, so it must not hold a compute worker.
type fileSize struct{}

func (fileSize) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error {
		name := ctx.Input(0)
		if name.Rank() != 0 {
			return status.Errorf(status.InvalidArgument, "name must be a scalar, got shape %s", name.Shape())
		}
		file, err := ctx.Open(tensor.Flat[string](name)[0])
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			ctx.SetOutput(0, tensor.Scalar(info.Size()))
		}
		return err
	})
}
