package graph_test

import (
	"fmt"
	"log"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

func ExampleBuilder() {
	b := graph.NewBuilder("Affine", nil)
	x := b.Arg("x", tensor.Float32)
	scaled := b.Op("Mul", x, b.Const(tensor.Scalar[float32](2)))
	b.Return("y", b.Named("shifted").Op("AddV2", scaled, x))
	f, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(f)
	// Output:
	// func Affine(x float32) (float32) {
	//   Const = Const(float32[] 2)
	//   Mul = Mul(x, Const) {T=float32}
	//   shifted = AddV2(Mul, x) {T=float32}
	//   return shifted
	// }
}

// A rewrite that cancels double negations.
func ExampleOutput_ReplaceUses() {
	b := graph.NewBuilder("Twice", nil)
	b.Return("y", b.Op("Neg", b.Op("Neg", b.Arg("x", tensor.Float32))))
	f, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range f.Nodes() {
		if inner := n.Input(0); n.Is("Neg") && inner.Is("Neg") {
			n.Output(0).ReplaceUses(inner.Node.Input(0))
		}
	}
	f.RemoveDead()
	fmt.Print(f)
	// Output:
	// func Twice(x float32) (float32) {
	//   return x
	// }
}
