package translate

import (
	"math"
	"math/bits"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(29, "Pack(X) axis bits group_size output_type radix", pack)
	standard.define(29, "Unpack(X count) axis bits group_size radix", unpack)
}

// packing tells how codes are stored: a group of them makes the digits of a number, which takes some bits.
type packing struct{ radix, group, bits int }

func (n *node) packing() packing {
	emit.Require(n.hasAttr("bits") != n.hasAttr("radix"), "either bits or radix is needed")
	if n.hasAttr("bits") {
		width := n.countAttr("bits", 0)
		emit.Require(width <= 8, "bits cannot be %d", width)
		return packing{1 << width, 1, width}
	}
	p := packing{radix: n.countAttr("radix", 0), group: n.countAttr("group_size", 0)}
	emit.Require(p.radix >= 2 && p.radix <= 256, "the radix cannot be %d", p.radix)
	combinations := uint64(1)
	for range p.group {
		emit.Require(combinations <= math.MaxInt64/uint64(p.radix), "a group does not fit in 63 bits")
		combinations *= uint64(p.radix)
	}
	p.bits = bits.Len64(combinations - 1)
	return p
}

func (n *node) powers(radix, count int) value { return n.Op("Pow", n.Int(radix), n.Iota(n.Int(count))) }

// withLast gives x other sizes in place of its last few.
func (n *node) withLast(x value, replaced int, sizes ...value) value {
	return n.Reshape(x, append(n.Sizes(x)[:n.Rank(x)-replaced], sizes...)...)
}

// digitsOf spells out each number along the last axis, least digit first.
func (n *node) digitsOf(x value, radix, count int) value {
	digits := n.Op("FloorMod", n.Div(n.ExpandDims(x, -1), n.powers(radix, count)), n.Int(radix))
	return n.withLast(digits, 2, n.Mul(n.Size(x, -1), n.Int(count)))
}

// numbersOf undoes digitsOf. Zeros complete the last number.
func (n *node) numbersOf(digits value, radix, count int) value {
	numbers := n.roundedUp(n.Size(digits, -1), count)
	digits = n.withLast(n.fitted(digits, n.Mul(numbers, n.Int(count))), 1, numbers, n.Int(count))
	return n.Reduce("Sum", n.Mul(digits, n.powers(radix, count)), false, -1)
}

func (n *node) roundedUp(dividend value, divisor int) value {
	return n.Div(n.Add(dividend, n.Int(divisor-1)), n.Int(divisor))
}

func wordBits(dtype tensor.DType) int {
	emit.Require(dtype == tensor.Uint8 || dtype == tensor.Uint32, "words cannot be %s", dtype)
	return 8 * dtype.Size()
}

func pack(n *node) value {
	p := n.packing()
	axis := n.Axis(n.in(0), n.intAttr("axis", -1))
	word := n.dtypeAttr("output_type", tensor.Uint8)
	codes := n.MoveAxis(n.indices(n.in(0)), axis, -1)
	codes = n.Assert(codes, n.Op("Less", codes, n.Int(p.radix)), "a code is too large")
	stream := n.digitsOf(n.numbersOf(codes, p.radix, p.group), 2, p.bits)
	return n.Cast(n.MoveAxis(n.numbersOf(stream, 2, wordBits(word)), -1, axis), word)
}

func unpack(n *node) value {
	p := n.packing()
	axis := n.Axis(n.in(0), n.intAttr("axis", -1))
	width := wordBits(n.in(0).DType())
	words := n.MoveAxis(n.indices(n.in(0)), axis, -1)
	count := n.position(1)
	isRight := n.Op("Equal", n.roundedUp(n.Mul(n.roundedUp(count, p.group), n.Int(p.bits)), width), n.Size(words, -1))
	count = n.Assert(count, n.Op("LogicalAnd", isRight, n.Op("GreaterEqual", count, n.Int(0))), "the count does not suit the number of words")
	codes := n.digitsOf(n.numbersOf(n.digitsOf(words, 2, width), 2, p.bits), p.radix, p.group)
	return n.Cast(n.MoveAxis(n.Slice(codes, -1, n.Int(0), count), -1, axis), tensor.Uint8)
}
