package kernelkit

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
)

// Define registers an op together with its first kernel, and returns its name. It is meant for init
// functions, and panics on a mistake.
func Define(op *opmeta.Builder, factory fallback.Factory, options ...fallback.Option) string {
	meta, err := op.Build()
	if err == nil {
		err = opmeta.Default().Add(meta)
	}
	if err != nil {
		panic(err)
	}
	fallback.RegisterKernel(meta.Name, factory, options...)
	return meta.Name
}

// DefineFunc is [Define] for a kernel that needs nothing from construction.
func DefineFunc(op *opmeta.Builder, compute fallback.ComputeFunc, options ...fallback.Option) {
	Define(op, fallback.FactoryOf(compute), options...)
}
