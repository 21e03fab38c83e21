package emit

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Exporters ask each layer's result for its shape. Were that kept, every such tensor would have a second reader,
// which stops fusions, and each call would run hundreds of tiny ops. So a size is read from the first tensor that
// is known to have it, which is mostly one of the model's inputs.

// origin is where a symbol can be read: as a size of a tensor, or as an element of a short one.
type origin struct {
	tensor    Value
	index     int
	isElement bool
	// operands, unless nil, are the sizes that broadcast to the symbol, which is then computed from those.
	operands []opmeta.Dim
	// scalar holds the symbol, once it has been asked for.
	scalar Value
}

func (b *Builder) noteSymbols(n *graph.Node) {
	isNew := func(d opmeta.Dim) bool { return d.IsSize() && !b.canRead(d) }
	for _, output := range n.Outputs() {
		fact := b.Fact(output)
		for axis, d := range fact.Dims {
			if isNew(d) {
				b.origins[d] = &origin{tensor: output, index: axis, operands: b.broadcastTo(d, n, axis-fact.Rank())}
			} else if o := b.origins[d]; o != nil && n.Is("BiasAdd") && o.tensor == n.Input(0) {
				o.tensor = output // A second reader of a convolution would keep it from taking in its bias.
			}
		}
		for i, d := range fact.Values {
			if isNew(d) {
				b.origins[d] = &origin{tensor: output, index: i, isElement: true}
			}
		}
	}
}

// broadcastTo returns the sizes of a node's inputs, along an axis from the end, if they broadcast to d.
func (b *Builder) broadcastTo(d opmeta.Dim, n *graph.Node, axis int) (operands []opmeta.Dim) {
	common := opmeta.Known(1)
	for _, input := range n.Inputs() {
		if fact := b.Fact(input); fact.Rank() >= -axis {
			operands = append(operands, fact.Dim(axis))
			common = b.BroadcastDims(common, fact.Dim(axis))
		}
	}
	if common != d || slices.ContainsFunc(operands, func(operand opmeta.Dim) bool { return operand == d || !b.canRead(operand) }) {
		return nil
	}
	return operands
}

// canRead reports whether [Builder.read] takes d.
func (b *Builder) canRead(d opmeta.Dim) bool {
	_, isNumber := d.Value()
	return isNumber || b.origins[d] != nil
}

// read returns a number or a symbol as an int64 scalar.
func (b *Builder) read(d opmeta.Dim) Value {
	if number, ok := d.Value(); ok {
		return b.Int(number)
	}
	o := b.origins[d]
	switch {
	case o.scalar.Node != nil:
	case o.operands != nil:
		common := b.Vector(b.read(o.operands[0]))
		for _, operand := range o.operands[1:] {
			common = b.Op("BroadcastArgs", common, b.Vector(b.read(operand)))
		}
		o.scalar = b.Element(common, 0)
	case !o.isElement:
		o.scalar = b.Element(b.measure(o.tensor), o.index)
	case b.Fact(o.tensor).Rank() == 0:
		o.scalar = b.Cast(o.tensor, tensor.Int64)
	default:
		o.scalar = b.Cast(b.Element(o.tensor, o.index), tensor.Int64)
	}
	return o.scalar
}

func (b *Builder) measure(x Value) Value {
	return b.OpWith("Shape", Attrs{"out_type": tensor.Int64}, x)
}

// FromOrigins returns x, or if it holds only sizes the same sizes read from their origins.
func (b *Builder) FromOrigins(x Value) Value {
	fact := b.Fact(x)
	if x.DType() != tensor.Int64 || x.Is("Const") || fact.Values == nil || slices.ContainsFunc(fact.Values, func(d opmeta.Dim) bool { return !b.canRead(d) }) {
		return x
	}
	var scalars []Value
	for _, d := range fact.Values {
		scalars = append(scalars, b.read(d))
	}
	if fact.Rank() == 0 {
		return scalars[0]
	}
	return b.Vector(scalars...)
}

// Shape returns the sizes of x as an int64 vector.
func (b *Builder) Shape(x Value) Value { return b.FromOrigins(b.measure(x)) }

// Size returns one size of x as an int64 scalar. The axis may count from the end.
func (b *Builder) Size(x Value, axis int) Value {
	if fact := b.Fact(x); fact.Ranked {
		return b.read(fact.Dims[b.Axis(x, axis)])
	}
	return b.Element(b.measure(x), axis)
}

// Sizes returns each size of x, whose rank must be known.
func (b *Builder) Sizes(x Value) []Value {
	sizes := make([]Value, b.Rank(x))
	for axis := range sizes {
		sizes[axis] = b.Size(x, axis)
	}
	return sizes
}

// KnownSize returns a size of x that must be known before a call. what names x in the error.
func (b *Builder) KnownSize(x Value, axis int, what string) int {
	size, ok := b.Fact(x).Dim(AxisOf(axis, b.Rank(x))).Value()
	if !ok {
		Fail(status.Unimplemented, "size %d of %s must be known before a call, but its shape is %s", axis, what, b.Fact(x).Partial())
	}
	return size
}

// Rank returns the rank of x, which must be known before a call.
func (b *Builder) Rank(x Value) int {
	Require(x.Node != nil, "an input is missing")
	if !b.Fact(x).Ranked {
		Fail(status.Unimplemented, "the rank of %q must be known before a call; declare the shapes of the model's inputs", x.Node.Name())
	}
	return b.Fact(x).Rank()
}

// RankValue returns the rank of x, known or not, as an int64 scalar.
func (b *Builder) RankValue(x Value) Value { return b.Cast(b.Op("Rank", x), tensor.Int64) }

// OfRank returns x, which is from here on known to have a rank. If it turns out to have another, the call fails.
func (b *Builder) OfRank(x Value, rank int, what string) Value {
	if fact := b.Fact(x); fact.Ranked {
		Require(fact.Rank() == rank, "%s must have rank %d, but has shape %s", what, rank, fact.Partial())
		return x
	}
	Require(rank >= 0 && rank <= tensor.MaxRank, "%s cannot have rank %d", what, rank)
	return b.OpWith("EnsureShape", Attrs{"shape": opmeta.OfRank(rank).Partial()}, x)
}

// Axis resolves an axis of x that may count from the end. Only then must the rank be known.
func (b *Builder) Axis(x Value, axis int) int {
	if !b.Fact(x).Ranked && axis >= 0 {
		return AxisOf(axis, tensor.MaxRank)
	}
	return AxisOf(axis, b.Rank(x))
}

// AxisOf resolves an axis that may count from the end.
func AxisOf(axis, rank int) int {
	resolved, ok := opmeta.Axis(axis, rank)
	Require(ok, "axis %d is outside a tensor of rank %d", axis, rank)
	return resolved
}

// Product multiplies int64 scalars.
func (b *Builder) Product(factors ...Value) Value {
	if len(factors) == 0 {
		return b.Int(1)
	}
	product := factors[0]
	for _, factor := range factors[1:] {
		product = b.Mul(product, factor)
	}
	return product
}

// SizeOr returns a size as an int64 scalar, or another number if no value of this function has that size.
func (b *Builder) SizeOr(d opmeta.Dim, otherwise int) Value {
	if !b.canRead(d) {
		return b.Int(otherwise)
	}
	return b.read(d)
}
