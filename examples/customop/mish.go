package main

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

// Mish is x * tanh(softplus(x)). It has a body, and so needs no kernel and no shape function.
func init() {
	opmeta.Register(opmeta.Op("Mish").Input("x: T").Output("y: T").Attr("T: {float, double}").Body(graph.Body(mish)))
}

func mish(b graph.Builder, _ opmeta.Attrs, inputs []graph.Output) ([]graph.Output, error) {
	x := inputs[0]
	return []graph.Output{b.Op("Mul", x, b.Op("Tanh", b.Op("Softplus", x)))}, nil
}
