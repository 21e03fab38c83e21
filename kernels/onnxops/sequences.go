package onnxops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The ops on sequences. A sequence is a scalar variant that holds a []*tensor.Tensor, and never changes. Like a
// tensor it is limited in size. Positions may count from the end.
const (
	SequenceOf     = "_KfrtSequenceOf"
	SequenceLength = "_KfrtSequenceLength"
	SequenceAt     = "_KfrtSequenceAt"
	SequenceInsert = "_KfrtSequenceInsert"
	SequenceErase  = "_KfrtSequenceErase"
	// SequenceSplit cuts a tensor into parts of the sizes in a vector, or of the size in a scalar.
	SequenceSplit = "_KfrtSequenceSplit"
	// SequenceConcat joins the items along an axis, which is a new one if it stacks them.
	SequenceConcat = "_KfrtSequenceConcat"
)

func init() {
	knows := fallback.KnowsVariants()
	onSequence := func(name string) *opmeta.Builder { return opmeta.Op(name).Input("sequence: variant") }
	kernelkit.DefineFunc(opmeta.Op(SequenceOf).Input("items: N * T").Output("output: variant").Attr("N: int >= 0", "T: type").
		Shape(constructedShape), func(ctx *fallback.OpKernelContext) error { return setSequence(ctx, nil, ctx.Inputs(), nil) }, knows)
	kernelkit.DefineFunc(onSequence(SequenceLength).Output("length: int64").Shape(kernelkit.ScalarShape), sequenceLength, knows)
	kernelkit.DefineFunc(onSequence(SequenceAt).Input("position: int64").Output("item: T").Attr("T: type").Shape(itemShape), sequenceAt, knows)
	kernelkit.DefineFunc(onSequence(SequenceInsert).Input("position: int64", "item: T").Output("output: variant").Attr("T: type").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return sequenceShape(itemShape(c).Join(c.Input(2).Shape())) }), sequenceInsert, knows)
	kernelkit.DefineFunc(onSequence(SequenceErase).Input("position: int64").Output("output: variant").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return sequenceShape(itemShape(c)) }), sequenceErase, knows)
	kernelkit.Define(opmeta.Op(SequenceSplit).Input("x: T", "sizes: int64").Output("output: variant").Attr("T: type", "axis: int", "squeezes: bool").
		Shape(splitShape), alongAxis("squeezes", sequenceSplit), knows, fallback.TypeConstraint("T", kernelkit.Values...))
	kernelkit.Define(onSequence(SequenceConcat).Output("joined: T").Attr("T: type", "axis: int", "stacks: bool").
		Shape(joinedShape), alongAxis("stacks", sequenceConcat), knows, fallback.TypeConstraint("T", kernelkit.Values...))
}

func sequenceShape(item opmeta.Fact) opmeta.Fact { return opmeta.Fact{Ranked: true, Item: &item} }

func itemShape(c *opmeta.ShapeContext) opmeta.Fact {
	if item := c.Input(0).Item; item != nil {
		return item.Shape()
	}
	return opmeta.Fact{}
}

func constructedShape(c *opmeta.ShapeContext) opmeta.Fact {
	if len(c.Inputs) == 0 {
		return opmeta.Shaped()
	}
	item := c.Input(0).Shape()
	for _, other := range c.Inputs {
		item = item.Join(other)
	}
	return sequenceShape(item)
}

func splitShape(c *opmeta.ShapeContext) opmeta.Fact {
	axis, ok := opmeta.Axis(c.IntAttr("axis"), c.Input(0).Rank())
	switch {
	case !ok:
		return opmeta.Shaped()
	case c.BoolAttr("squeezes"):
		return sequenceShape(c.Input(0).Splice(axis, 1))
	}
	return sequenceShape(c.Input(0).Splice(axis, 1, opmeta.Unknown))
}

func joinedShape(c *opmeta.ShapeContext) opmeta.Fact {
	item := itemShape(c)
	replaced := 1
	if c.BoolAttr("stacks") {
		replaced = 0
	}
	axis, ok := opmeta.Axis(c.IntAttr("axis"), item.Rank()+1-replaced)
	if !ok || !item.Ranked {
		return opmeta.Fact{}
	}
	return item.Splice(axis, replaced, opmeta.Unknown)
}

// alongAxis makes the factory of a kernel that has an axis and one flag.
func alongAxis(flag string, compute func(ctx *fallback.OpKernelContext, axis int, isSet bool) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var axis int
		var isSet bool
		err := readAttrs(c, map[string]any{"axis": &axis, flag: &isSet})
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, axis, isSet) }), err
	}
}

func itemsOf(ctx *fallback.OpKernelContext) ([]*tensor.Tensor, error) {
	items, err := fallback.HandleValue[[]*tensor.Tensor](ctx.Input(0))
	if err == nil && slices.Contains(items, nil) {
		return nil, invalid("an item of the sequence is nil")
	}
	return items, err
}

// itemOverhead is roughly the memory that an empty item takes.
const itemOverhead = 128

func checkSequenceSize(ctx *fallback.OpKernelContext, items, bytes int) error {
	if limit := ctx.Limits().TensorBytes; kernelkit.AddSizes(kernelkit.MultiplySizes(items, itemOverhead), bytes) > limit {
		return status.Errorf(status.ResourceExhausted, "a sequence of %d items exceeds the limit of %d bytes", items, limit)
	}
	return nil
}

// setSequence outputs a sequence with copies of the added tensors between items of another.
func setSequence(ctx *fallback.OpKernelContext, before, added, after []*tensor.Tensor) error {
	items := slices.Concat(before, added, after)
	bytes := 0
	for _, item := range items {
		bytes = kernelkit.AddSizes(bytes, item.Len()*item.DType().Size())
	}
	if err := checkSequenceSize(ctx, len(items), bytes); err != nil {
		return err
	}
	for i, item := range added {
		items[len(before)+i] = item.Clone()
	}
	ctx.SetOutput(0, tensor.NewHandle(tensor.Variant, items))
	return nil
}

// itemsAndPosition reads the first two inputs. The position may be up to slack places beyond the last item.
func itemsAndPosition(ctx *fallback.OpKernelContext, slack int) ([]*tensor.Tensor, int, error) {
	items, itemsErr := itemsOf(ctx)
	position, err := kernelkit.Int(ctx.Input(1), "position")
	switch err = cmp.Or(itemsErr, err); {
	case err != nil:
		return nil, 0, err
	case position < -len(items) || position >= len(items)+slack:
		return nil, 0, invalid("position %d is outside a sequence of %d items", position, len(items))
	case position < 0:
		position += len(items)
	}
	return items, position, nil
}

func sequenceLength(ctx *fallback.OpKernelContext) error {
	items, err := itemsOf(ctx)
	if err != nil {
		return err
	}
	return kernelkit.SetScalar(ctx, 0, int64(len(items)))
}

func checkItem(ctx *fallback.OpKernelContext, item *tensor.Tensor) error {
	if item.DType() != ctx.ExpectedOutputDType(0) {
		return invalid("an item of the sequence is %s, but must be %s", item.DType(), ctx.ExpectedOutputDType(0))
	}
	return nil
}

func sequenceAt(ctx *fallback.OpKernelContext) error {
	items, position, err := itemsAndPosition(ctx, 0)
	if err != nil {
		return err
	}
	if err := checkItem(ctx, items[position]); err != nil {
		return err
	}
	ctx.SetOutput(0, items[position])
	return nil
}

func sequenceInsert(ctx *fallback.OpKernelContext) error {
	items, position, err := itemsAndPosition(ctx, 1)
	if err != nil {
		return err
	}
	return setSequence(ctx, items[:position], ctx.Inputs()[2:], items[position:])
}

func sequenceErase(ctx *fallback.OpKernelContext) error {
	items, position, err := itemsAndPosition(ctx, 0)
	if err != nil {
		return err
	}
	return setSequence(ctx, items[:position], nil, items[position+1:])
}

// partSizes returns the sizes into which the second input cuts an axis.
func partSizes(ctx *fallback.OpKernelContext, length int) ([]int, error) {
	sizes := kernelkit.AppendInts(nil, ctx.Input(1))
	if ctx.Input(1).Rank() == 0 && sizes[0] > 0 {
		size := sizes[0]
		if err := checkSequenceSize(ctx, length/size, 0); err != nil {
			return nil, err
		}
		sizes = slices.Repeat(sizes, length/size)
		if length%size > 0 {
			sizes = append(sizes, length%size)
		}
	}
	total := 0
	for _, size := range sizes {
		if size < 0 {
			return nil, invalid("a part cannot have size %d", size)
		}
		total = kernelkit.AddSizes(total, size)
	}
	if total != length {
		return nil, invalid("the parts have size %d in all, but the axis has %d", total, length)
	}
	return sizes, checkSequenceSize(ctx, len(sizes), 0)
}

// eachRun calls move for each run of elements that a part shares with the whole, in which it starts at offset.
func eachRun(whole, part *tensor.Tensor, axis, offset int, move func(inWhole, inPart, length int)) {
	if part.Len() == 0 {
		return
	}
	runs := whole.Shape()[:axis].Len()
	for run := range runs {
		move(run*(whole.Len()/runs)+offset/runs, run*(part.Len()/runs), part.Len()/runs)
	}
}

func sequenceSplit(ctx *fallback.OpKernelContext, axis int, squeezes bool) error {
	x := ctx.Input(0)
	axis, err := kernelkit.Axis(axis, x.Rank())
	if err != nil {
		return err
	}
	sizes, err := partSizes(ctx, x.Dim(axis))
	if err != nil {
		return err
	}
	items := make([]*tensor.Tensor, len(sizes))
	done := 0
	for i, size := range sizes {
		shape := slices.Clone(x.Shape())
		shape[axis] = size
		if squeezes && size == 1 {
			shape = slices.Delete(shape, axis, axis+1)
		}
		if items[i], err = tensor.New(x.DType(), shape...); err != nil {
			return err
		}
		eachRun(x, items[i], axis, done, func(inWhole, inPart, length int) { tensor.Copy(items[i], inPart, x, inWhole, length) })
		done += items[i].Len()
	}
	return setSequence(ctx, items, nil, nil)
}

func sequenceConcat(ctx *fallback.OpKernelContext, axis int, stacks bool) error {
	items, err := itemsOf(ctx)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return invalid("the sequence is empty")
	}
	rank := items[0].Rank()
	if stacks {
		rank++
	}
	if axis, err = kernelkit.Axis(axis, rank); err != nil {
		return err
	}
	var shape tensor.Shape
	for _, item := range items {
		own := slices.Clone(item.Shape())
		if stacks {
			own = slices.Insert(own, min(axis, len(own)), 1)
		}
		if shape == nil {
			shape = slices.Clone(own)
			shape[axis] = 0
		}
		if len(own) != rank || !slices.Equal(own[:axis], shape[:axis]) || !slices.Equal(own[axis+1:], shape[axis+1:]) {
			return invalid("items of shapes %s and %s cannot be joined along axis %d", items[0].Shape(), item.Shape(), axis)
		}
		if err := checkItem(ctx, item); err != nil {
			return err
		}
		shape[axis] = kernelkit.AddSizes(shape[axis], own[axis])
	}
	joined, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	done := 0
	for _, item := range items {
		eachRun(joined, item, axis, done, func(inWhole, inPart, length int) { tensor.Copy(joined, inWhole, item, inPart, length) })
		done += item.Len()
	}
	return nil
}
