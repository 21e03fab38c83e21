package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/tensor"
)

// rank runs a ranker's dense tower while a slow look-up of features is still on its way.
func rank(ctx context.Context, out io.Writer, lookUp func() async.Value[*tensor.Tensor]) error {
	model, err := kfrt.LoadFS(files, "ranker.pbtxt")
	if err != nil {
		return err
	}
	defer model.Close()
	ranker, err := model.Bind("", []string{"dense", "looked_up"}, []string{"tower", "score"})
	if err != nil {
		return err
	}
	dense, err := tensor.FromSlice([]float32{1, 2}, 1, 2)
	if err != nil {
		return err
	}

	outputs, done := ranker.Start(ctx, async.Ready(dense), lookUp())
	for i, name := range []string{"tower", "score"} {
		value, err := outputs[i].Await(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, name, value.At(0))
	}
	_, err = done.Await(ctx) // From here on, the inputs may be changed.
	return err
}

// slowLookUp stands for a request to a feature store.
func slowLookUp() async.Value[*tensor.Tensor] {
	features := async.New[*tensor.Tensor]()
	time.AfterFunc(time.Second, func() { features.Set(tensor.Scalar[float32](10)) })
	return features
}
