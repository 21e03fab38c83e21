package hostctx_test

import (
	"context"
	"fmt"

	"github.com/kfrt/kfrt/hostctx"
)

func ExampleHost_ParallelFor() {
	host, err := hostctx.New(hostctx.Options{Threads: 2})
	if err != nil {
		panic(err)
	}
	defer host.Close()

	squares := make([]int, 10_000)
	const nanosecondsPerItem = 1
	err = host.ParallelFor(context.Background(), len(squares), nanosecondsPerItem, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			squares[i] = i * i
		}
	})
	fmt.Println(squares[9999], err)
	// Output: 99980001 <nil>
}
