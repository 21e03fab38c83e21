package executor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/tensor"
)

func Example() {
	b := graph.NewBuilder("negate", nil)
	b.Return("y", b.Op("Neg", b.Arg("x", tensor.Int32)))
	f, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer host.Close()

	e := executor.New(&fallback.Environment{Host: host}, executor.Options{})
	program, err := e.Compile(f)
	if err != nil {
		fmt.Println(err)
		return
	}
	results := make([]*tensor.Tensor, 1)
	err = e.NewRunner().Run(context.Background(), program, []*tensor.Tensor{tensor.Scalar(int32(7))}, results)
	fmt.Println(results[0].At(0), err)
	// Output: -7 <nil>
}
