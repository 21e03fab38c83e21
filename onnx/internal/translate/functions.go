package translate

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// nested returns the node as it is seen from inside a new branch or body. Values from outside must be captured.
func (n *node) nested(role string) *node {
	inner := *n
	inner.Builder = n.Nested(role)
	inner.scope = n.scope.inner(inner.Builder)
	return &inner
}

// arg adds an argument that stands for a value of the enclosing function.
func (n *node) arg(outer value, fact opmeta.Fact) value {
	x := n.Arg("arg", outer.DType(), fact)
	n.scope.types[x] = n.scope.types[outer]
	return x
}

func functionalOp(op string, isStateful bool) string {
	if isStateful {
		return op
	}
	return "Stateless" + op
}

// branch returns the results of one of two functions, by a boolean scalar.
func (n *node) branch(condition value, then, otherwise func(inner *node) []value) []value {
	first := n.nested("then")
	firstResults := then(first)
	// Both take the same arguments, in the same order.
	second := n.nested("else")
	for _, x := range first.Captured {
		second.scope.capture(x)
	}
	secondResults := otherwise(second)
	for _, x := range second.Captured {
		first.scope.capture(x)
	}
	dtypes := emit.DTypes(firstResults)
	emit.Require(slices.Equal(dtypes, emit.DTypes(secondResults)), "one branch gives %v, and the other %v", dtypes, emit.DTypes(secondResults))
	functions := attrs{
		"then_branch": first.Define(firstResults...), "else_branch": second.Define(secondResults...),
		"Tin": emit.DTypes(first.Captured), "Tout": dtypes,
	}
	results := n.Node(functionalOp("If", first.IsStateful() || second.IsStateful()), functions, append([]value{condition}, first.Captured...)...)
	for i, result := range results {
		n.scope.types[result] = n.scope.types[firstResults[i]]
	}
	return results
}

// loop describes a loop that counts its steps.
type loop struct {
	// limit is an int64 scalar, and goesOn a boolean one. Either may be left out.
	limit, goesOn value
	state         []value
	// stacks is how many values each step gives beside the next state.
	stacks int
	// step may be called several times, each with a new function.
	step func(inner *node, at iteration) iteration
}

// iteration is what a step takes, and what it gives.
type iteration struct {
	index, goesOn  value
	state, stacked []value
}

// The first variables of a loop. The state, the lists and the captured values follow.
const (
	indexVariable = iota
	limitVariable
	goesOnVariable
	stateVariables
)

// repeat returns the last state of a loop, and the other values of its steps, stacked.
func (n *node) repeat(l loop) (state, stacked []value) {
	variables := append([]value{n.Int(0), cmp.Or(l.limit, n.Int(math.MaxInt)), cmp.Or(l.goesOn, n.Const(tensor.Scalar(true)))}, l.state...)
	body, results, items := n.settledBody(l, variables)
	for _, item := range items {
		list := n.OpWith("EmptyTensorList", attrs{"element_dtype": item.DType()}, n.itemShape(body.Fact(item), -1), n.Int32(-1))
		variables = append(variables, list)
	}
	results = append(results, body.Args()[len(variables):]...)
	variables = append(variables, body.Captured...)

	condition := n.nested("condition")
	args := mapped(variables, func(x value) value { return condition.arg(x, opmeta.Fact{}) })
	goesOn := condition.Op("Less", args[indexVariable], args[limitVariable])
	if isGiven(l.goesOn) {
		goesOn = condition.Op("LogicalAnd", goesOn, args[goesOnVariable])
	}
	functions := attrs{"cond": condition.Define(goesOn), "body": body.Define(results...), "T": emit.DTypes(variables)}
	last := n.Node(functionalOp("While", body.IsStateful()), functions, variables...)

	state = last[stateVariables:][:len(l.state)]
	for i, x := range state {
		n.scope.types[x] = n.scope.types[results[stateVariables+i]]
	}
	neverRan := n.Op("Equal", last[indexVariable], n.Int(0))
	for i, item := range items {
		shape := n.itemShape(body.Fact(item), -1)
		if body.Fact(item).Ranked {
			shape = n.Select(neverRan, n.itemShape(body.Fact(item), 0), shape)
		}
		stacked = append(stacked, n.OpWith("TensorListStack", attrs{"element_dtype": item.DType()}, last[stateVariables+len(state)+i], shape))
	}
	return state, stacked
}

// itemShape returns the shape of the items of a list, with a number for the sizes that only the loop's body knows.
func (n *node) itemShape(item opmeta.Fact, otherwise int) value {
	if !item.Ranked {
		return n.Int32(-1)
	}
	return n.Cast(n.Vector(mapped(item.Dims, func(d opmeta.Dim) value { return n.SizeOr(d, otherwise) })...), tensor.Int32)
}

// settledBody writes a loop's body until what it assumes of the variables' shapes is also true of its results.
func (n *node) settledBody(l loop, variables []value) (body *node, results, items []value) {
	facts := mapped(variables, n.Fact)
	for i := range facts {
		facts[i].Values = nil
	}
	for isSettled := false; !isSettled; {
		body = n.nested("body")
		results, items = body.writeStep(l, variables, facts)
		isSettled = true
		for i, fact := range facts {
			emit.Require(results[i].DType() == variables[i].DType(), "a step turns a %s into a %s", variables[i].DType(), results[i].DType())
			facts[i] = fact.Join(body.Fact(results[i]))
			isSettled = isSettled && reflect.DeepEqual(facts[i], fact.Join(fact))
		}
	}
	return body, results, items
}

func (n *node) writeStep(l loop, variables []value, facts []opmeta.Fact) (results, items []value) {
	for i, x := range variables {
		n.arg(x, facts[i])
	}
	for range l.stacks {
		n.Arg("list", tensor.Variant, opmeta.Fact{})
	}
	args := n.Args()
	next := l.step(n, iteration{index: args[indexVariable], goesOn: args[goesOnVariable], state: args[stateVariables:len(variables)]})
	results = []value{n.Add(args[indexVariable], n.Int(1)), args[limitVariable], cmp.Or(next.goesOn, args[goesOnVariable])}
	results = append(results, next.state...)
	for i, item := range next.stacked {
		emit.Require(item.DType() != tensor.Variant, "only tensors can be stacked")
		results = append(results, n.Op("TensorListPushBack", args[len(variables)+i], item))
	}
	return results, next.stacked
}
