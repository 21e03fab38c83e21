package opmeta

import (
	"math"
	"strconv"

	"github.com/kfrt/kfrt/tensor"
)

// ShapeFunc works out what is known of one output of a node.
//
// A fact need hold only when the node succeeds: where its inputs contradict each other any fact will do,
// and refusing them is the kernel's job. So a ShapeFunc has no errors, but must not panic on any input.
type ShapeFunc func(c *ShapeContext) Fact

// ShapeContext tells a [ShapeFunc] about its node.
type ShapeContext struct {
	*Symbols
	// Attrs has been checked against the signature, and includes the defaults.
	Attrs Attrs
	// Inputs describes the input tensors. Lists are flattened.
	Inputs []Fact
	// Constants holds, by position, the inputs that are constant, and nil for the others. It may be short.
	Constants []*tensor.Tensor
	// NumOutputs counts the output tensors.
	NumOutputs int
	// Results, unless nil, describes the results of a function that an attribute names. It returns nil if it
	// cannot.
	Results func(f Func, args []Fact) []Fact
}

// Input describes input i, counting from the end if i is negative. Nothing is known of one that is missing.
func (c *ShapeContext) Input(i int) Fact {
	if i, ok := Axis(i, len(c.Inputs)); ok {
		return c.Inputs[i]
	}
	return Fact{}
}

// Constant returns input i if it is constant, and otherwise nil.
func (c *ShapeContext) Constant(i int) *tensor.Tensor {
	if i < 0 || i >= len(c.Constants) {
		return nil
	}
	return c.Constants[i]
}

// IntAttr returns an attribute, limited to the range of an int32, or 0 if the node lacks it.
func (c *ShapeContext) IntAttr(name string) int {
	return int(max(math.MinInt32, min(c.Attrs[name].GetI(), math.MaxInt32)))
}

// IntsAttr returns a list attribute, or nil if the node lacks it.
func (c *ShapeContext) IntsAttr(name string) []int {
	var ints []int
	if c.Attrs.Get(name, &ints) != nil {
		return nil
	}
	return ints
}

// BoolAttr returns an attribute, or false if the node lacks it.
func (c *ShapeContext) BoolAttr(name string) bool { return c.Attrs[name].GetB() }

// ShapeAttr describes a tensor of the shape in an attribute.
func (c *ShapeContext) ShapeAttr(name string) Fact {
	var shape tensor.PartialShape
	if c.Attrs.Get(name, &shape) != nil {
		return Fact{}
	}
	return FactOfShape(shape)
}

// BroadcastInputs returns the shape to which all the inputs broadcast.
func (c *ShapeContext) BroadcastInputs() Fact {
	fact := c.Input(0).Shape()
	for _, other := range c.Inputs {
		fact = c.Broadcast(fact, other)
	}
	return fact
}

// Shape declares a shape function for each of the op's first outputs. Nothing is known of the others.
func (b *Builder) Shape(outputs ...ShapeFunc) *Builder {
	return b.Shapes(func(c *ShapeContext) []Fact {
		return each(outputs, func(infer ShapeFunc) Fact { return infer(c) })
	})
}

// Shapes is [Builder.Shape] with one function for all the output tensors, as a list of outputs needs.
func (b *Builder) Shapes(outputs func(c *ShapeContext) []Fact) *Builder {
	b.behavior.Shapes = outputs
	b.behavior.ShapeSummary = "a function"
	return b
}

// SameShapeAs declares that the first output has the shape of an input.
func (b *Builder) SameShapeAs(input int) *Builder {
	b.Shape(func(c *ShapeContext) Fact { return c.Input(input).Shape() })
	b.behavior.ShapeSummary = "same as input " + strconv.Itoa(input)
	return b
}

// Broadcasts declares that the first output has the shape to which all the inputs broadcast.
func (b *Builder) Broadcasts() *Builder {
	b.Shape((*ShapeContext).BroadcastInputs)
	b.behavior.ShapeSummary = "broadcast of the inputs"
	return b
}
