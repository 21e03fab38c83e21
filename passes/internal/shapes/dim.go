package shapes

import (
	"fmt"
	"math"
	"slices"
)

// maxFactors bounds the symbols in one product.
const maxFactors = 16

// Dim is an integer that may be known only at run time: a number, times a product of sizes.
// Two Dims other than [Unknown] that compare equal have the same value.
type Dim struct {
	number int64
	// product indexes Solver.products. It is 0 for a plain number, and otherwise number is positive.
	product int
}

// Unknown is an element of which nothing is known, not even its sign. It is never a tensor's size.
var Unknown = Dim{product: -1}

// Known returns the Dim of a number.
func Known(number int) Dim { return Dim{number: int64(number)} }

// Value returns the number, if the Dim is one.
func (d Dim) Value() (int, bool) {
	return int(d.number), d.product == 0 && d.number >= math.MinInt && d.number <= math.MaxInt
}

// Is reports whether the Dim is known to be this number.
func (d Dim) Is(number int) bool { return d == Known(number) }

func (d Dim) isSize() bool { return d != Unknown && d.number >= 0 }

// fresh returns a size that is known to equal no other.
func (s *Solver) fresh() Dim {
	s.products = append(s.products, []int{len(s.products)})
	return Dim{1, len(s.products) - 1}
}

// size returns d if it can be a tensor's size, and otherwise a fresh one.
func (s *Solver) size(d Dim) Dim {
	if d.isSize() {
		return d
	}
	return s.fresh()
}

func (s *Solver) intern(number int64, symbols []int) Dim {
	switch {
	case len(symbols) == 0 || number == 0:
		return Dim{number: number}
	case number < 0 || len(symbols) > maxFactors:
		return Unknown
	case len(symbols) == 1:
		return Dim{number, symbols[0]}
	}
	slices.Sort(symbols)
	key := fmt.Sprint(symbols)
	if s.productIndex[key] == 0 {
		s.productIndex[key], s.products = len(s.products), append(s.products, symbols)
	}
	return Dim{number, s.productIndex[key]}
}

// Product multiplies dims. The result may be [Unknown].
func (s *Solver) Product(dims ...Dim) Dim {
	number, symbols := int64(1), []int(nil)
	for _, d := range dims {
		if d == Unknown || math.Abs(float64(number)*float64(d.number)) > 1<<62 {
			return Unknown
		}
		number, symbols = number*d.number, append(symbols, s.products[d.product]...)
	}
	return s.intern(number, symbols)
}

// quotient divides one size by another, if that is known to leave no remainder.
func (s *Solver) quotient(a, b Dim) Dim {
	if !a.isSize() || !b.isSize() || b.number == 0 || a.number%b.number != 0 {
		return Unknown
	}
	symbols := slices.Clone(s.products[a.product])
	for _, symbol := range s.products[b.product] {
		i := slices.Index(symbols, symbol)
		if i < 0 {
			return Unknown
		}
		symbols = slices.Delete(symbols, i, i+1)
	}
	return s.intern(a.number/b.number, symbols)
}

func sum(a, b Dim) Dim {
	switch {
	case a.Is(0):
		return b
	case b.Is(0):
		return a
	case a == Unknown || a.product != b.product || math.Abs(float64(a.number)+float64(b.number)) > 1<<62:
		return Unknown
	}
	return Dim{a.number + b.number, a.product}
}

// either returns the more telling of two sizes that must be equal.
func either(a, b Dim) Dim {
	if a == Unknown || a.product != 0 && b.product == 0 {
		return b
	}
	return a
}

// broadcast returns the size that two sizes broadcast to.
func (s *Solver) broadcast(a, b Dim) Dim {
	switch {
	case a == b || b.Is(1):
		return a
	case a.Is(1):
		return b
	case a.product == 0 || b.product == 0:
		return either(a, b)
	}
	result, ok := s.broadcasts[[2]Dim{a, b}]
	if !ok {
		result = s.fresh()
		for _, pair := range [][2]Dim{{a, b}, {b, a}, {a, result}, {result, a}, {b, result}, {result, b}} {
			s.broadcasts[pair] = result
		}
	}
	return result
}
