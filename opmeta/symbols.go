package opmeta

import (
	"fmt"
	"math"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// maxFactors bounds the symbols in one product.
const maxFactors = 16

// Symbols names the sizes that are not known before a call, and does arithmetic on them. Dims of different
// Symbols must not meet. It serves one goroutine.
type Symbols struct {
	// products lists the symbols of each product. A symbol is the index of the product of itself alone.
	products     [][]int
	productIndex map[string]int
	derived      map[derivation]Dim
}

// derivation is a function of two sizes that Dims cannot express.
type derivation struct {
	function string
	a, b     Dim
}

// NewSymbols returns a set with no symbols.
func NewSymbols() *Symbols {
	return &Symbols{products: [][]int{nil}, productIndex: map[string]int{}, derived: map[derivation]Dim{}}
}

// fresh returns a size that is known to equal no other.
func (s *Symbols) fresh() Dim {
	symbol := len(s.products)
	s.products = append(s.products, []int{symbol})
	return Dim{1, symbol}
}

// Size returns d if it can be a tensor's size, and otherwise a new symbol.
func (s *Symbols) Size(d Dim) Dim {
	if d.IsSize() {
		return d
	}
	return s.fresh()
}

// Settle gives a symbol to each size of a fact that is not known.
func (s *Symbols) Settle(fact Fact) Fact {
	if len(fact.Dims) > tensor.MaxRank {
		return Fact{}
	}
	if slices.ContainsFunc(fact.Dims, func(d Dim) bool { return !d.IsSize() }) {
		fact.Dims = each(fact.Dims, s.Size)
	}
	return fact
}

// Derive returns the symbol of a size that is some function of two others, such as the positions of a window
// over an image. The same name and arguments give the same symbol, so the name must cover all else that the
// size depends on.
func (s *Symbols) Derive(function string, a, b Dim) Dim {
	if a.product < 0 || b.product < 0 {
		return Unknown
	}
	key := derivation{function, a, b}
	if _, ok := s.derived[key]; !ok {
		s.derived[key] = s.fresh()
	}
	return s.derived[key]
}

func (s *Symbols) intern(number int64, symbols []int) Dim {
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
		s.productIndex[key] = len(s.products)
		s.products = append(s.products, symbols)
	}
	return Dim{number, s.productIndex[key]}
}

// Product multiplies dims. The result may be [Unknown].
func (s *Symbols) Product(dims ...Dim) Dim {
	number := int64(1)
	var symbols []int
	for _, d := range dims {
		if d.product < 0 || math.Abs(float64(number)*float64(d.number)) > maxNumber {
			return Unknown
		}
		number *= d.number
		symbols = append(symbols, s.products[d.product]...)
	}
	return s.intern(number, symbols)
}

// Quotient divides one size by another, if that is known to leave no remainder. Otherwise it is [Unknown].
func (s *Symbols) Quotient(a, b Dim) Dim {
	if !a.IsSize() || !b.IsSize() || b.number == 0 || a.number%b.number != 0 {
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

// Sum adds two dims. The result may be [Unknown].
func (s *Symbols) Sum(a, b Dim) Dim {
	switch {
	case a.Is(0):
		return b
	case b.Is(0):
		return a
	case a.product < 0 || b.product < 0 || math.Abs(float64(a.number)+float64(b.number)) > maxNumber:
		return Unknown
	case a.product == b.product:
		return Dim{a.number + b.number, a.product}
	case !a.IsSize() || !b.IsSize():
		return Unknown
	case a.product > b.product:
		return s.Derive("+", b, a)
	}
	return s.Derive("+", a, b)
}

// Difference subtracts b from a. The result may be [Unknown].
func (s *Symbols) Difference(a, b Dim) Dim {
	if a.product > 0 && a.product == b.product {
		return s.intern(a.number-b.number, slices.Clone(s.products[a.product]))
	}
	return s.Sum(a, s.Product(b, Known(-1)))
}

// Len returns the number of a tensor's elements, which may be [Unknown].
func (s *Symbols) Len(f Fact) Dim {
	if !f.Ranked {
		return Unknown
	}
	return s.Product(f.Dims...)
}

// BroadcastDims returns the size that two sizes broadcast to.
func (s *Symbols) BroadcastDims(a, b Dim) Dim {
	const function = "broadcast"
	switch {
	case a == b || b.Is(1):
		return a
	case a.Is(1):
		return b
	case a.product == 0 || b.product == 0:
		return a.Or(b)
	}
	if known, ok := s.derived[derivation{function, a, b}]; ok {
		return known
	}
	result := s.Derive(function, a, b)
	if result == Unknown {
		return Unknown
	}
	// Broadcasting again with either size changes nothing.
	for _, pair := range [][2]Dim{{b, a}, {a, result}, {result, a}, {b, result}, {result, b}} {
		s.derived[derivation{function, pair[0], pair[1]}] = result
	}
	return result
}

// Broadcast returns the shape that two tensors broadcast to.
func (s *Symbols) Broadcast(a, b Fact) Fact {
	if !a.Ranked || !b.Ranked {
		return Fact{}
	}
	if a.Rank() < b.Rank() {
		a, b = b, a
	}
	dims := slices.Clone(a.Dims)
	for i := 1; i <= b.Rank(); i++ {
		dims[len(dims)-i] = s.BroadcastDims(s.Size(a.Dim(-i)), s.Size(b.Dim(-i)))
	}
	return Shaped(dims...)
}

// maxRounds bounds the search for what a loop keeps. Each round gives up at least one size.
const maxRounds = 8

// LoopVariables returns what holds of a loop's variables before every iteration and after the last, given
// their first values and a description of the body. It assumes that the body keeps all, and gives up what
// it does not.
func (s *Symbols) LoopVariables(first []Fact, body func(args []Fact) []Fact) []Fact {
	kept := slices.Clone(first)
	for range maxRounds {
		args := each(kept, s.Settle)
		results := body(args)
		if len(results) != len(kept) {
			break
		}
		isStable := true
		for i, fact := range kept {
			kept[i] = fact.Join(results[i])
			isStable = isStable && kept[i].equal(fact)
		}
		if isStable {
			return args
		}
	}
	return make([]Fact, len(first))
}
