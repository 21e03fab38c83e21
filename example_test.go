package kfrt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func ExampleLoad() {
	model, err := kfrt.Load("examples/digits/model", kfrt.WithThreads(2))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	signature, _ := model.Signature("")
	fmt.Println(signature.Name, signature.Inputs, signature.Outputs)
	// Output: serving_default ["image" float32[?,8,8,1]] ["digit" int64[?] "probabilities" float32[?,10]]
}

// loadSquare loads a GraphDef that squares a vector. A host would use an embed.FS.
func loadSquare() *kfrt.Model {
	files := fstest.MapFS{"square.pbtxt": {Data: []byte(`
		node {
			name: "x" op: "Placeholder"
			attr { key: "dtype" value { type: DT_FLOAT } }
			attr { key: "shape" value { shape { dim { size: -1 } } } }
		}
		node { name: "y" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } }`)}}
	model, err := kfrt.LoadFS(files, "square.pbtxt")
	if err != nil {
		log.Fatal(err)
	}
	return model
}

func ExampleModel() {
	model := loadSquare()
	defer model.Close()

	out, err := model.Run(context.Background(), kfrt.Inputs{"x": tensor.Vector[float32](1, 2, 3)}, "y")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tensor.Data[float32](out["y"]))

	_, err = model.Run(context.Background(), kfrt.Inputs{"x": tensor.Vector(1.0)}, "y")
	fmt.Println(errors.Is(err, status.InvalidArgument), err)
	// Output:
	// [1 4 9] <nil>
	// true InvalidArgument: input "x" is float64[1], but the model expects "x" float32[?]
}

// A hot path binds names once, and calls by position.
func ExampleCallable() {
	model := loadSquare()
	defer model.Close()
	square, err := model.Bind("", []string{"x"}, []string{"y"})
	if err != nil {
		fmt.Println(err)
		return
	}

	out, err := square.Call(context.Background(), tensor.Vector[float32](5))
	fmt.Println(out[0].At(0), err)
	out[0].Release()
	// Output: 25 <nil>
}

// Calls can be chained before their first input exists.
func ExampleCallable_async() {
	ctx, model := context.Background(), loadSquare()
	defer model.Close()
	square, err := model.Bind("", nil, nil)
	if err != nil {
		fmt.Println(err)
		return
	}

	x := async.New[*tensor.Tensor]()
	fourthPower := square.CallAsync(ctx, square.CallAsync(ctx, x)...)[0]
	x.Set(tensor.Vector[float32](3))

	y, err := fourthPower.Await(ctx)
	fmt.Println(y.At(0), err)
	// Output: 81 <nil>
}

func ExampleRuntime() {
	b := graph.NewBuilder("hypot", nil)
	x, y := b.Arg("x", tensor.Float64), b.Arg("y", tensor.Float64)
	b.Return("z", b.Op("Sqrt", b.Op("AddV2", b.Op("Square", x), b.Op("Square", y))))
	hypot, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	runtime, err := kfrt.NewRuntime()
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	fmt.Println(runtime.CreateFunctionFromIR(hypot))
	z, err := runtime.CallFunction(context.Background(), "hypot", tensor.Scalar(3.0), tensor.Scalar(4.0))
	fmt.Println(z[0].At(0), err)
	// Output:
	// <nil>
	// 5 <nil>
}
