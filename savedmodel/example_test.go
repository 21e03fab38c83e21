package savedmodel_test

import (
	"fmt"
	"log"

	"github.com/kfrt/kfrt/savedmodel"
)

func ExampleOpen() {
	model, err := savedmodel.Open("../examples/digits/model")
	if err != nil {
		log.Fatal(err)
	}
	image := model.Signatures["serving_default"].Inputs["image"]
	fmt.Println(model.Tags, image.DType, image.Shape)
	// Output: [serve] float32 [?,8,8,1]
}
