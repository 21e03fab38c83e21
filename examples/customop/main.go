// Customop runs a GraphDef that uses an op of its own. docs/kernels.md explains it.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/tensor"
)

//go:embed denoise.pbtxt
var files embed.FS

func main() {
	denoised, err := denoise(tensor.Vector[float32](-2, -0.25, 0.5, 3))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(denoised)
}

func denoise(signal *tensor.Tensor, options ...kfrt.Option) (*tensor.Tensor, error) {
	model, err := kfrt.LoadFS(files, "denoise.pbtxt", options...)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	out, err := model.Run(context.Background(), kfrt.Inputs{"signal": signal}, "denoised")
	return out["denoised"], err
}
