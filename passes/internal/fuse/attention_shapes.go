package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// splitHeads moves products of rank 3 to rank 4, if their first dimension is a batch and heads merged. The
// transposes around them can then be taken in. It reports false if a step needs that, and it cannot be done.
func (a *attention) splitHeads(output *labelled) bool {
	if a.rank == 4 {
		return true
	}
	isNeeded := a.split != nil
	if source, ok := mergingViewSource(a.Rewriter, a.value.value); ok && !isNeeded {
		a.split = a.Of(source).Dims[:2]
	}
	operands := []*labelled{&a.query, &a.key, &a.value}
	canSplit := a.split != nil && !a.hasMergedOperand && output.labels[0] == 'h' &&
		!slices.ContainsFunc(operands, func(operand *labelled) bool { return !a.canSplit(*operand) })
	if !canSplit {
		return !isNeeded
	}
	result := output.value
	for _, use := range result.Uses() { // An assertion may read the shape of what is about to be merged away.
		if use.Node.Is("Shape") {
			a.readShapeFromOperands(use.Node)
		}
	}
	if user := result.Node.SoleUser(); user != nil && a.isSplitView(user.Output(0), result) {
		result = user.Output(0)
	} else if _, ok := rewrite.ConstantShape(a.Of(result)); !ok || output.labels != "htd" {
		return !isNeeded
	}
	for _, operand := range operands {
		*operand = labelled{a.withHeads(operand.value), "b" + operand.labels}
	}
	*output = labelled{result, "b" + output.labels}
	a.rank = 4
	return true
}

// splitFact returns the shape of a tensor of rank 3 once its heads are split.
func (a *attention) splitFact(merged graph.Output) opmeta.Fact {
	return a.Of(merged).Splice(0, 1, a.split...)
}

// isSplitView reports whether view is a reshape of merged that splits its heads.
func (a *attention) isSplitView(view, merged graph.Output) bool {
	source, ok := a.ViewSource(view)
	return ok && source == merged && a.Of(view).SameShape(a.splitFact(merged))
}

// unmerged returns the tensor of rank 4 of which merged is a view, if there is one.
func (a *attention) unmerged(merged graph.Output) (graph.Output, bool) {
	source, ok := mergingViewSource(a.Rewriter, merged)
	return source, ok && a.Of(source).SameShape(a.splitFact(merged))
}

func (a *attention) canSplit(operand labelled) bool {
	if operand.labels[0] != 'h' || a.Of(operand.value).Dim(0) != a.Product(a.split...) {
		return false
	}
	_, isView := a.unmerged(operand.value)
	_, hasShape := rewrite.ConstantShape(a.splitFact(operand.value))
	return isView || hasShape
}

func (a *attention) withHeads(merged graph.Output) graph.Output {
	if source, ok := a.unmerged(merged); ok {
		return source
	}
	shape, _ := rewrite.ConstantShape(a.splitFact(merged))
	return a.Add(merged.Node, "heads", "Reshape", nil, merged, a.Constant(merged.Node, "shape", shape))
}

// readShapesFromOperands makes whatever reads the shape of the scores, as a causal mask does, read those of query
// and key instead, since the scores will not exist. It reports false if those do not tell.
func (a *attention) readShapesFromOperands() bool {
	for _, inner := range a.inner {
		for _, use := range inner.Uses() {
			if use.Node.Is("Shape") && !a.readShapeFromOperands(use.Node) {
				return false
			}
		}
	}
	return true
}

func (a *attention) readShapeFromOperands(n *graph.Node) bool {
	sources := []graph.Output{a.query.value, a.key.value}
	sizes := slices.Concat(a.Of(a.query.value).Dims, a.Of(a.key.value).Dims)
	// Each size of the scores is one of those, or the product of two.
	var factors [][]int
	for _, size := range a.Of(n.Input(0)).Dims {
		places := a.factorsAmong(size, sizes)
		if places == nil {
			return false
		}
		factors = append(factors, places)
	}
	if len(factors) == 0 || !a.CanRun("GatherV2") || !a.CanRun("ConcatV2") || !a.CanRun("Mul") {
		return false
	}
	axis := a.Constant(n, "axis", tensor.Scalar[int32](0))
	var parts []graph.Output
	for _, source := range sources {
		parts = append(parts, a.Add(n, "operand", "Shape", n.Attrs(), source))
	}
	one := tensor.Vector[int32](1)
	if n.Output(0).DType() == tensor.Int64 {
		one = tensor.Vector[int64](1)
	}
	all := a.Add(n, "sizes", "ConcatV2", nil, append(parts, a.Constant(n, "one", one), axis)...)
	gather := func(factor int) graph.Output {
		var places []int
		for _, pair := range factors {
			places = append(places, pair[factor])
		}
		return a.Add(n, "factors", "GatherV2", nil, all, a.Constant(n, "places", rewrite.Int32Vector(places...)), axis)
	}
	rewrite.Replace(n, "Mul", nil, gather(0), gather(1))
	return true
}

// factorsAmong returns the places of two sizes whose product is want, or nil. The place after the last stands for 1.
func (a *attention) factorsAmong(want opmeta.Dim, sizes []opmeta.Dim) []int {
	sizes = append(slices.Clip(sizes), opmeta.Known(1))
	for second := len(sizes) - 1; second >= 0; second-- {
		for first := range sizes {
			if a.Product(sizes[first], sizes[second]) == want {
				return []int{first, second}
			}
		}
	}
	return nil
}
