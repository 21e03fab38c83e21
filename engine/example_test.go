package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kfrt/kfrt/engine"
	_ "github.com/kfrt/kfrt/kernels/mathops"
	"github.com/kfrt/kfrt/tensor"
)

// The engine links no kernels. The host imports the families that it needs.
func ExampleRuntime_Execute() {
	runtime, err := engine.NewRuntime(engine.WithThreads(1))
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	sum, err := runtime.Execute(context.Background(), "AddV2", nil, tensor.Vector[int32](1, 2), tensor.Scalar(int32(10)))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tensor.Data[int32](sum[0]))
	// Output: [11 12] <nil>
}
