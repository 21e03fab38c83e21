package graph

import "github.com/kfrt/kfrt/opmeta"

// The ops that give a function its interface.
const (
	// OpArg is an argument. Its attributes are T and index.
	OpArg = "_Arg"
	// OpRetval is a result. Its attributes are T and index.
	OpRetval = "_Retval"
	// OpControlRet does nothing, but a call is not over until its control inputs have run.
	OpControlRet = "_KfrtControlRet"
)

// The signatures here are those of the ops that this package and its rewrites create or interpret.
func init() {
	registerValueOps()
	registerDataflowOps()
	registerFunctionalOps()
}

func registerValueOps() {
	for _, op := range []*opmeta.Builder{
		opmeta.Op(OpArg).Output("output: T").Attr("T: type", "index: int >= 0").Stateful(),
		opmeta.Op(OpRetval).Input("input: T").Attr("T: type", "index: int >= 0").Stateful(),
		opmeta.Op(OpControlRet).Stateful(),
		opmeta.Op("NoOp"),
		opmeta.Op("Const").Output("output: dtype").Attr("value: tensor", "dtype: type"),
		opmeta.Op("Identity").Input("input: T").Output("output: T").Attr("T: type").Traits(opmeta.PassThrough),
		opmeta.Op("IdentityN").Input("input: T").Output("output: T").Attr("T: list(type) >= 1").Traits(opmeta.PassThrough),
		opmeta.Op("Placeholder").Output("output: dtype").Attr("dtype: type", "shape: shape = { unknown_rank: true }"),
		opmeta.Op("PlaceholderV2").Output("output: dtype").Attr("dtype: type", "shape: shape"),
		opmeta.Op("PlaceholderWithDefault").Input("input: dtype").Output("output: dtype").Attr("dtype: type", "shape: shape").
			Traits(opmeta.PassThrough),
		opmeta.Op("ToBool").Input("input: T").Output("output: bool").Attr("T: type").Shape(scalarShape),
	} {
		opmeta.Register(op)
	}
}

func registerDataflowOps() {
	for prefix, data := range map[string]string{"": "T", "Ref": "Ref(T)"} {
		for _, op := range []*opmeta.Builder{
			opmeta.Op(prefix+"Enter").Input("data: "+data).Output("output: "+data).
				Attr("T: type", "frame_name: string", "is_constant: bool = false", "parallel_iterations: int = 10"),
			opmeta.Op(prefix + "Exit").Input("data: " + data).Output("output: " + data).Attr("T: type"),
			opmeta.Op(prefix + "NextIteration").Input("data: " + data).Output("output: " + data).Attr("T: type"),
		} {
			opmeta.Register(op)
		}
	}
	for _, op := range []*opmeta.Builder{
		opmeta.Op("Switch").Input("data: T", "pred: bool").Output("output_false: T", "output_true: T").Attr("T: type").
			Shape(switchShape, switchShape),
		opmeta.Op("RefSwitch").Input("data: Ref(T)", "pred: bool").Output("output_false: Ref(T)", "output_true: Ref(T)").Attr("T: type"),
		opmeta.Op("Merge").Input("inputs: N * T").Output("output: T", "value_index: int32").Attr("T: type", "N: int >= 1").
			Shape(mergeShape, scalarShape),
		opmeta.Op("RefMerge").Input("inputs: Ref(N * T)").Output("output: Ref(T)", "value_index: int32").
			Attr("T: type", "N: int >= 1"),
		opmeta.Op("_SwitchN").Input("data: T", "output_index: int32").Output("outputs: num_outs * T").
			Attr("num_outs: int >= 1", "T: type"),
		opmeta.Op("LoopCond").Input("input: bool").Output("output: bool"),
		opmeta.Op("ControlTrigger"),
	} {
		opmeta.Register(op)
	}
}

func registerFunctionalOps() {
	const tin, tout, shapes = "Tin: list(type) >= 0", "Tout: list(type) >= 0", "output_shapes: list(shape) = []"
	for _, op := range []*opmeta.Builder{opmeta.Op("If").Stateful(), opmeta.Op("StatelessIf")} {
		opmeta.Register(op.Input("cond: Tcond", "input: Tin").Output("output: Tout").
			Attr("Tcond: type", tin, tout, "then_branch: func", "else_branch: func", shapes).Shapes(conditionalShapes))
	}
	for _, op := range []*opmeta.Builder{opmeta.Op("Case").Stateful(), opmeta.Op("StatelessCase")} {
		opmeta.Register(op.Input("branch_index: int32", "input: Tin").Output("output: Tout").
			Attr(tin, tout, "branches: list(func) >= 1", shapes).Shapes(conditionalShapes))
	}
	for _, op := range []*opmeta.Builder{opmeta.Op("While").Stateful(), opmeta.Op("StatelessWhile")} {
		opmeta.Register(op.Input("input: T").Output("output: T").
			Attr("T: list(type) >= 0", "cond: func", "body: func", shapes, "parallel_iterations: int = 10").Shapes(loopShapes))
	}
	for _, op := range []*opmeta.Builder{opmeta.Op("StatefulPartitionedCall").Stateful(), opmeta.Op("PartitionedCall")} {
		opmeta.Register(op.Input("args: Tin").Output("output: Tout").
			Attr(tin, tout, "f: func", "config: string = ''", "config_proto: string = ''", "executor_type: string = ''"))
	}
	// It is a plain call: batching is the server's business, and the other attributes only tune that.
	opmeta.Register(opmeta.Op("BatchFunction").Input("in_tensors: Tin", "captured_tensors: Tcaptured").Output("out_tensors: Tout").
		Attr("Tin: list(type) >= 1", "Tcaptured: list(type) >= 0", "Tout: list(type) >= 1", "f: func").Stateful())
}

func scalarShape(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped() }

func switchShape(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(0) }

// mergeShape tells nothing in a loop, because NextIteration declares no shape.
func mergeShape(c *opmeta.ShapeContext) opmeta.Fact {
	fact := c.Input(0)
	for _, other := range c.Inputs {
		fact = fact.Join(other)
	}
	return fact.Shape()
}

// conditionalShapes tells nothing of values: to fold one would drop a branch that may fail.
func conditionalShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	if c.Results == nil {
		return nil
	}
	var facts []opmeta.Fact
	for _, branch := range functionsIn(c.Attrs) {
		results := c.Results(branch, c.Inputs[1:])
		if len(results) != c.NumOutputs {
			return nil
		}
		if facts == nil {
			facts = results
		}
		for i := range facts {
			facts[i] = facts[i].Join(results[i])
			facts[i].Values = nil
		}
	}
	return facts
}

func loopShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	var body opmeta.Func
	if c.Results == nil || c.Attrs.Get("body", &body) != nil {
		return nil
	}
	return c.LoopVariables(c.Inputs, func(args []opmeta.Fact) []opmeta.Fact { return c.Results(body, args) })
}
