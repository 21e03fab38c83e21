package main

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	passes.Register(passes.Pass{Name: "fuse-gates", Summary: "Makes a GatedDense of a dense layer and its gate.", Run: fuseGates})
}

func fuseGates(c *passes.Context, f *graph.Function) error {
	shapeOf, err := c.Shapes(f)
	if err != nil {
		return err
	}
	var x, w, b, gateW, gateB graph.Output
	dense := func(weights, bias *graph.Output) pattern.Pattern {
		product := pattern.Op("MatMul", pattern.Capture(&x), pattern.Capture(weights)).Where(isPlainProduct)
		return pattern.Op("BiasAdd", product, pattern.Capture(bias))
	}
	gated := pattern.Mul(dense(&w, &b), pattern.Op("Sigmoid", dense(&gateW, &gateB)))
	for _, n := range f.Nodes() {
		// Mul would broadcast a narrower gate, which GatedDense does not.
		if gated.Matches(n.Output(0)) && shapeOf(w).SameShape(shapeOf(gateW)) && pattern.Encloses(n, x, w, b, gateW, gateB) {
			pattern.Replace(n, "GatedDense", nil, x, w, b, gateW, gateB)
		}
	}
	return nil
}

func isPlainProduct(product graph.Output) bool {
	return product.DType() == tensor.Float32 && !product.Node.Attr("transpose_a").GetB() && !product.Node.Attr("transpose_b").GetB()
}
