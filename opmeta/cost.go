package opmeta

import (
	"fmt"

	"github.com/kfrt/kfrt/tensor"
)

// Cost is the work of one run of a node. The executor decides by it what is worth another core.
type Cost struct {
	// Operations counts arithmetic at the speed of a matrix product, where a multiply-add is two. An operator
	// in a plain Go loop is worth about 50, and a call into package math about 1000.
	Operations float64
	// Bytes counts the memory that is read and written.
	Bytes float64
}

// CostFunc estimates a node's cost from its shapes. It must not panic on shapes that the kernel would refuse.
type CostFunc func(c *CostContext) Cost

// CostContext tells a [CostFunc] about its node.
type CostContext struct {
	// Attrs has been checked against the signature, and includes the defaults.
	Attrs Attrs
	// Inputs and Outputs describe the tensors. Lists are flattened.
	Inputs, Outputs []Operand
}

// Operand is the type of a tensor. Sizes that are not known before a call are guesses.
type Operand struct {
	DType tensor.DType
	Shape tensor.Shape
}

// Len returns the number of elements, which need not fit in an int.
func (o Operand) Len() float64 {
	length := 1.0
	for _, size := range o.Shape {
		length *= float64(size)
	}
	return length
}

// Dim returns a size, counting from the end if i is negative, or 1 if there is no such one.
func (o Operand) Dim(i int) float64 {
	if axis, ok := Axis(i, len(o.Shape)); ok {
		return float64(o.Shape[axis])
	}
	return 1
}

// Bytes returns the size of the elements.
func (o Operand) Bytes() float64 { return o.Len() * float64(o.DType.Size()) }

// Traffic returns the bytes of all the inputs and outputs together.
func (c *CostContext) Traffic() (bytes float64) {
	for _, operands := range [][]Operand{c.Inputs, c.Outputs} {
		for _, operand := range operands {
			bytes += operand.Bytes()
		}
	}
	return bytes
}

// Cost declares how to estimate a node's cost. Without it, a node costs reading its inputs and writing its
// outputs once.
func (b *Builder) Cost(estimate CostFunc) *Builder {
	b.behavior.Cost = estimate
	b.behavior.CostSummary = "a function"
	return b
}

// CostPerElement declares that a node makes that many operations for each element of its largest tensor.
func (b *Builder) CostPerElement(operations float64) *Builder {
	b.Cost(func(c *CostContext) Cost {
		var elements float64
		for _, operands := range [][]Operand{c.Inputs, c.Outputs} {
			for _, operand := range operands {
				elements = max(elements, operand.Len())
			}
		}
		return Cost{Operations: operations * elements, Bytes: c.Traffic()}
	})
	b.behavior.CostSummary = fmt.Sprintf("%g operations an element", operations)
	return b
}

// EstimateCost returns the declared cost of a node, or else the one that follows from the op's traits.
func (m *Meta) EstimateCost(c *CostContext) Cost {
	switch {
	case m.Cost != nil:
		return m.Cost(c)
	case m.Traits&(View|PassThrough|ReadsShapeOnly) != 0:
		return Cost{}
	}
	return Cost{Bytes: c.Traffic()}
}
