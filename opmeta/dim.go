package opmeta

import (
	"math"
	"strconv"
)

// Dim is an integer that may be known only at run time: a number, times a product of symbols. Two Dims
// other than [Unknown] that compare equal have the same value.
type Dim struct {
	number int64
	// product indexes Symbols.products. It is 0 for a plain number, and otherwise number is positive.
	product int
}

var (
	// Unknown is an integer of which nothing is known, not even its sign. A shape function gives it for a
	// size that it cannot work out, which then gets a symbol of its own.
	Unknown = Dim{product: -1}
	// Unset is a size of the items of a list that has no items yet. The first item settles it.
	Unset = Dim{product: -2}
)

// maxNumber keeps sums and products of Dims from overflowing.
const maxNumber = 1 << 62

// Known returns the Dim of a number.
func Known(number int) Dim { return Dim{number: int64(number)} }

// Value returns the number, if the Dim is one.
func (d Dim) Value() (int, bool) {
	return int(d.number), d.product == 0 && d.number >= math.MinInt && d.number <= math.MaxInt
}

// Is reports whether the Dim is known to be this number.
func (d Dim) Is(number int) bool { return d == Known(number) }

// IsSize reports whether the Dim is known not to be negative.
func (d Dim) IsSize() bool { return d.product >= 0 && d.number >= 0 }

// Or returns the more telling of two Dims that must be equal.
func (d Dim) Or(other Dim) Dim {
	if d == Unknown || d.product != 0 && other.product == 0 {
		return other
	}
	return d
}

// String reads like "12", "s3", "4*s3" or "?".
func (d Dim) String() string {
	number := strconv.FormatInt(d.number, 10)
	symbol := "s" + strconv.Itoa(d.product)
	switch {
	case d.product < 0:
		return "?"
	case d.product == 0:
		return number
	case d.number == 1:
		return symbol
	}
	return number + "*" + symbol
}

func knownDims(numbers []int) []Dim { return each(numbers, Known) }
