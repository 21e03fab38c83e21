// Digits reads a handwritten digit with a model that is compiled into the program.
//
//	go run ./examples/digits examples/digits/seven.png
package main

import (
	"context"
	"embed"
	"fmt"
	"image/png"
	"log"
	"os"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/tensor"
)

//go:embed model
var files embed.FS

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: digits PICTURE.png (8×8 pixels, light on dark)")
	}
	digit, err := classify(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digit)
}

func classify(ctx context.Context, path string) (int64, error) {
	model, err := kfrt.LoadFS(files, "model")
	if err != nil {
		return 0, err
	}
	defer model.Close()

	image, err := readImage(path)
	if err != nil {
		return 0, err
	}
	outputs, err := model.Run(ctx, kfrt.Inputs{"image": image})
	if err != nil {
		return 0, err
	}
	digits, err := tensor.Data[int64](outputs["digit"])
	if err != nil {
		return 0, err
	}
	return digits[0], nil
}

// readImage returns a PNG file as a batch of one grey picture.
func readImage(path string) (*tensor.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		return nil, err
	}
	grey, err := interop.FromImage(picture, 1)
	if err != nil {
		return nil, err
	}
	floats, err := interop.Convert(grey, tensor.Float32)
	if err != nil {
		return nil, err
	}
	return floats.Reshape(1, grey.Dim(0), grey.Dim(1), 1)
}
