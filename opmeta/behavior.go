package opmeta

import "strings"

// Behavior is what an op declares beyond its signature. All of it is optional.
type Behavior struct {
	// Shapes describes the first output tensors of a node, or is nil. See [ShapeFunc].
	Shapes func(c *ShapeContext) []Fact
	// Cost is nil if the op declares none. See [Meta.EstimateCost].
	Cost   CostFunc
	Traits Traits
	// Body, unless nil, defines the op by other ops.
	Body Body
	// ShapeSummary and CostSummary describe Shapes and Cost to people.
	ShapeSummary, CostSummary string
}

// Traits is a set of promises about an op, on which passes and the executor rely.
type Traits uint32

const (
	// Elementwise means that each element of the output depends only on the elements in the same place of the inputs,
	// which broadcast together.
	Elementwise Traits = 1 << iota
	// Infallible means that the op refuses no values, only inputs whose shapes do not broadcast. It may then run before
	// it is known to be needed.
	Infallible
	// View means that the output holds the elements of input 0, in their order, under another shape.
	View
	// PassThrough means that each output is the input in the same position, and the op does nothing else.
	PassThrough
	// ReadsShapeOnly means that the outputs depend on the shapes of the inputs, and not on their elements.
	ReadsShapeOnly
	// ReadsStateOnly means that a stateful op changes nothing. It runs only if a result needs it, and may overlap others
	// of its kind.
	ReadsStateOnly
)

var traitNames = []string{"elementwise", "infallible", "view", "pass-through", "reads-shape-only", "reads-state-only"}

// Has reports whether t includes all of traits.
func (t Traits) Has(traits Traits) bool { return t&traits == traits }

// String lists the names of the traits.
func (t Traits) String() string {
	var names []string
	for i, name := range traitNames {
		if t.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Traits declares traits. Unless the op declares another shape function, an [Elementwise] one broadcasts its
// inputs, and a [PassThrough] one has their facts.
func (b *Builder) Traits(traits Traits) *Builder {
	b.behavior.Traits |= traits
	switch {
	case b.behavior.Shapes != nil:
	case traits.Has(Elementwise):
		b.Broadcasts()
	case traits.Has(PassThrough):
		b.Shapes(func(c *ShapeContext) []Fact { return c.Inputs })
		b.behavior.ShapeSummary = "same as the inputs"
	}
	return b
}

// Elementwise is short for Traits([Elementwise]), and so declares the op's shape too.
func (b *Builder) Elementwise() *Builder { return b.Traits(Elementwise) }

// Body is the definition of an op by other ops. The type Body of package graph implements it.
type Body interface {
	// DefinesOp only marks the type.
	DefinesOp()
}

// Body defines the op by other ops, in place of a kernel. Its nodes are inlined, and then need no shape
// function or cost.
func (b *Builder) Body(body Body) *Builder {
	b.behavior.Body = body
	return b
}
