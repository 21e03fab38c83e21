package mathops

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpTinyLoop, newTinyLoop) }

// tinyLoop interprets a loop from unboxed registers. Each value has an integer register and a float one, of which its dtype
// uses one. A float register is as wide as the loop's tensors, and a scalar fills it.
type tinyLoop struct {
	dtypes          []tensor.DType
	condition, body []step
	verdict         int
}

// The opcodes that only loops have.
const (
	addIntegers opcode = reluOpcode + 1 + iota
	subIntegers
	mulIntegers
	maxIntegers
	minIntegers
	lessIntegers
	lessEqualIntegers
	equalIntegers
	notEqualIntegers
	notInteger
	copyInteger
	lessFloats
	lessEqualFloats
	equalFloats
	notEqualFloats
	toFloat
	copyFloats
)

// scalarOpcodes holds booleans as 0 and 1.
var scalarOpcodes = map[tensor.DType]map[string]opcode{
	tensor.Int32: {
		"Add": addIntegers, "Sub": subIntegers, "Mul": mulIntegers, "Maximum": maxIntegers, "Minimum": minIntegers, "Cast": toFloat,
		"Less": lessIntegers, "LessEqual": lessEqualIntegers, "Equal": equalIntegers, "NotEqual": notEqualIntegers,
	},
	tensor.Bool:    {"LogicalAnd": minIntegers, "LogicalOr": maxIntegers, "LogicalNot": notInteger},
	tensor.Float32: {"Less": lessFloats, "LessEqual": lessEqualFloats, "Equal": equalFloats, "NotEqual": notEqualFloats},
}

func newTinyLoop(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.TinyLoop](c.Attrs())
	if err != nil {
		return nil, err
	}
	values := c.NumInputs() + len(op.Steps)
	isOutside := func(value int) bool { return value < 0 || value >= values }
	if len(op.Operands) != 2*len(op.Steps) || len(op.Alphas) != len(op.Steps) || op.ConditionSteps > len(op.Steps) ||
		op.Condition >= c.NumInputs()+op.ConditionSteps || len(op.Next) != c.NumOutputs() || slices.ContainsFunc(op.Next, isOutside) {
		return nil, status.Errorf(status.InvalidArgument, "the attributes of the loop do not agree")
	}
	k := &tinyLoop{verdict: op.Condition}
	for i := range c.NumInputs() {
		k.dtypes = append(k.dtypes, c.InputDType(i))
	}
	p := &program{inputs: c.NumInputs()}
	for i, name := range op.Steps {
		if err := k.addStep(p, kernelkit.Table(c), name, op.Operands[2*i], op.Operands[2*i+1], op.Alphas[i]); err != nil {
			return nil, status.Annotate(err, "step %d", i)
		}
	}
	k.condition, k.body = p.steps[:op.ConditionSteps], p.steps[op.ConditionSteps:]
	return k, k.addAssignments(op.Next)
}

func (k *tinyLoop) addStep(p *program, table *simd.Table, name string, x, y int, alpha float32) error {
	if mirrored, isGreater := strings.CutPrefix(name, "Greater"); isGreater {
		name, x, y = "Less"+mirrored, y, x
	}
	dst := len(k.dtypes)
	if x < 0 || x >= dst || y >= dst || y >= 0 && k.dtypes[y] != k.dtypes[x] {
		return status.Errorf(status.InvalidArgument, "operands %d and %d are not earlier values of one dtype", x, y)
	}
	dtype := k.dtypes[x]
	code := scalarOpcodes[dtype][name]
	switch {
	case code == toFloat:
		dtype = tensor.Float32
	case code >= lessIntegers:
		dtype = tensor.Bool
	case code == noOpcode && dtype != tensor.Float32:
		return status.Errorf(status.InvalidArgument, "unknown function %q of %s", name, dtype)
	}
	if code != noOpcode {
		p.steps = append(p.steps, step{opcode: code, x: x, y: max(y, 0)})
	} else if err := p.addStep(table, name, x, y, alpha); err != nil {
		return err
	}
	p.steps[len(p.steps)-1].dst = dst
	k.dtypes = append(k.dtypes, dtype)
	return nil
}

// addAssignments ends the body by copying the next values to the variables. One that is another variable goes by way of a spare
// register, because that may be assigned first.
func (k *tinyLoop) addAssignments(next []int) error {
	assign := func(dst, x int) step {
		if k.dtypes[x] == tensor.Float32 {
			return step{opcode: copyFloats, dst: dst, x: x}
		}
		return step{opcode: copyInteger, dst: dst, x: x}
	}
	var last []step
	for variable, value := range next {
		switch {
		case k.dtypes[value] != k.dtypes[variable]:
			return status.Errorf(status.InvalidArgument, "variable %d changes its dtype", variable)
		case value == variable:
		case value < len(next):
			k.dtypes = append(k.dtypes, k.dtypes[value])
			k.body = append(k.body, assign(len(k.dtypes)-1, value))
			last = append(last, assign(variable, len(k.dtypes)-1))
		default:
			last = append(last, assign(variable, value))
		}
	}
	k.body = append(k.body, last...)
	return nil
}

// loopRegisters holds each float register as width/4 quads.
type loopRegisters struct {
	integers []int32
	quads    []quad
	floats   []float32
	width    int
}

func (r *loopRegisters) of(register int) []float32 { return r.floats[register*r.width:][:r.width] }

func (k *tinyLoop) Compute(ctx *fallback.OpKernelContext) error {
	r, err := k.load(ctx)
	if err != nil {
		return err
	}
	tripsPerCheck := max(1, 1<<14/r.width/(len(k.body)+1))
	for untilCheck := tripsPerCheck; ; untilCheck-- {
		r.run(k.condition)
		if r.integers[k.verdict] == 0 {
			return k.store(ctx, &r)
		}
		r.run(k.body)
		if untilCheck == 0 {
			if err := ctx.Context().Err(); err != nil {
				return err
			}
			untilCheck = tripsPerCheck
		}
	}
}

func (k *tinyLoop) load(ctx *fallback.OpKernelContext) (r loopRegisters, err error) {
	var shape tensor.Shape
	for i, input := range ctx.Inputs() {
		if input.Rank() == 0 {
			continue
		}
		if input.DType() != tensor.Float32 || shape != nil && !shape.Equal(input.Shape()) {
			return r, status.Errorf(status.InvalidArgument, "input %d must be a scalar, or floats of the others' shape; got %s", i, input.Shape())
		}
		shape = input.Shape()
	}
	r.width = (max(shape.Len(), 1) + 3) &^ 3
	if r.integers, err = fallback.Scratch[int32](ctx, len(k.dtypes)); err != nil {
		return r, err
	}
	if r.floats, err = fallback.Scratch[float32](ctx, kernelkit.MultiplySizes(len(k.dtypes), r.width)); err != nil {
		return r, err
	}
	clear(r.integers)
	r.quads = unsafe.Slice((*quad)(unsafe.Pointer(&r.floats[0])), len(r.floats)/4)
	for i, input := range ctx.Inputs() {
		switch {
		case input.DType() == tensor.Int32:
			r.integers[i] = tensor.Flat[int32](input)[0]
		case input.DType() == tensor.Bool:
			r.integers[i] = asInteger(tensor.Flat[bool](input)[0])
		case input.Len() == 0:
			clear(r.of(i))
		default:
			kernelkit.Repeat(r.of(i), copy(r.of(i), tensor.Flat[float32](input)))
		}
	}
	return r, nil
}

func (k *tinyLoop) store(ctx *fallback.OpKernelContext, r *loopRegisters) error {
	for i := range ctx.NumOutputs() {
		out, err := ctx.AllocateOutput(i, ctx.Input(i).Shape())
		switch {
		case err != nil:
			return err
		case out.DType() == tensor.Int32:
			tensor.Flat[int32](out)[0] = r.integers[i]
		case out.DType() == tensor.Bool:
			tensor.Flat[bool](out)[0] = r.integers[i] != 0
		default:
			copy(tensor.Flat[float32](out), r.of(i))
		}
	}
	return nil
}
