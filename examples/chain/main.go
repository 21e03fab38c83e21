// Chain joins two models through async values, so that no goroutine waits between them.
// One decodes and scales a PNG file, and the other reads the digit in it.
//
//	go run ./examples/chain examples/digits/model examples/digits/seven.png
//
// Given "rank", it shows instead one model that starts before all its inputs have come.
//
//	go run ./examples/chain rank
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"os"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/tensor"
)

//go:embed prepare.pbtxt ranker.pbtxt
var files embed.FS

func main() {
	if len(os.Args) == 2 && os.Args[1] == "rank" {
		if err := rank(context.Background(), os.Stdout, slowLookUp); err != nil {
			log.Fatal(err)
		}
		return
	}
	if len(os.Args) != 3 {
		log.Fatal("usage: chain DIGITS_MODEL PICTURE.png, or chain rank")
	}
	digit, err := classify(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digit)
}

func classify(ctx context.Context, modelPath, picturePath string) (int64, error) {
	host, err := hostctx.New(hostctx.Options{}) // one set of workers for both models
	if err != nil {
		return 0, err
	}
	defer host.Close()
	preparer, err := kfrt.LoadFS(files, "prepare.pbtxt", kfrt.WithHost(host))
	if err != nil {
		return 0, err
	}
	defer preparer.Close()
	classifier, err := kfrt.Load(modelPath, kfrt.WithHost(host))
	if err != nil {
		return 0, err
	}
	defer classifier.Close()

	prepare, err := preparer.Bind("", []string{"png"}, []string{"image"})
	if err != nil {
		return 0, err
	}
	read, err := classifier.Bind("", []string{"image"}, []string{"digit"})
	if err != nil {
		return 0, err
	}

	// Both calls return at once, before there is anything to compute.
	file := async.New[*tensor.Tensor]()
	image := prepare.CallAsync(ctx, file)[0]
	digits := read.CallAsync(ctx, image)[0]

	// A value sets both models going. An error flows through them to the end.
	if data, err := os.ReadFile(picturePath); err != nil {
		file.SetError(err)
	} else {
		file.Set(tensor.Scalar(string(data)))
	}
	result, err := digits.Await(ctx)
	if err != nil {
		return 0, err
	}
	values, err := tensor.Data[int64](result)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}
