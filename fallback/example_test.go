package fallback_test

import (
	"context"
	"fmt"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("Shout").Input("text: string").Output("loud: string"))
	fallback.RegisterKernel("Shout", fallback.FactoryOf(shout))
}

func shout(ctx *fallback.OpKernelContext) error {
	out, err := ctx.AllocateOutput(0, ctx.Input(0).Shape())
	if err != nil {
		return err
	}
	loud := tensor.Flat[string](out)
	for i, text := range tensor.Flat[string](ctx.Input(0)) {
		loud[i] = text + "!"
	}
	return nil
}

// This registers an op and runs its kernel by hand. Any model that the program loads could use it too.
func Example() {
	host, err := hostctx.New(hostctx.Options{})
	if err != nil {
		panic(err)
	}
	defer host.Close()
	env := &fallback.Environment{Host: host}
	kernel, err := env.NewKernel(fallback.Node{Name: "greeting", Op: "Shout"})
	if err != nil {
		panic(err)
	}
	outputs, _ := env.Run(context.Background(), kernel, async.Ready(tensor.Vector("hello", "world")))
	fmt.Println(outputs[0].Await(context.Background()))
	// Output: string[2]{"hello!", "world!"} <nil>
}
