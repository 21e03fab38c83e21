package fuse

import (
	"math"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxExpansionDepth bounds how many ops deep an expression is read as a polynomial.
const maxExpansionDepth = 6

var arithmeticOps = []string{"Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "Neg", "Square", "Pow"}

// polynomial holds the coefficient of gⁱxʲ at [i][j], for two tensors x and g. It is the normal form
// in which formulas are compared, however their sums and products were ordered.
type polynomial [2][4]float64

// expand writes value in terms of x, g and scalar constants, if it can.
func expand(value, x, g graph.Output, depth int) (polynomial, bool) {
	if constant, ok := rewrite.ScalarOf(value); ok {
		return polynomial{{constant}}, true
	}
	switch {
	case value == x:
		return polynomial{{0, 1}}, true
	case value == g:
		return polynomial{1: {1}}, true
	case depth == maxExpansionDepth || !value.Is(arithmeticOps...):
		return polynomial{}, false
	}
	n := value.Node
	a, ok := expand(n.Input(0), x, g, depth+1)
	right, isScalar := rewrite.ScalarOf(n.Input(1))
	switch {
	case !ok:
		return a, false
	case n.Is("Neg"):
		return polynomial{}.plus(a, -1), true
	case n.Is("Square"), n.Is("Pow") && right == 2:
		return a.times(a)
	case n.Is("Pow"):
		square, ok := a.times(a)
		cube, fits := square.times(a)
		return cube, right == 3 && ok && fits
	case n.Is("RealDiv", "Div"):
		return polynomial{}.plus(a, 1/right), isScalar && right != 0
	}
	b, ok := expand(n.Input(1), x, g, depth+1)
	switch {
	case !ok:
		return b, false
	case n.Is("Mul"):
		return a.times(b)
	case n.Is("Sub"):
		return a.plus(b, -1), true
	}
	return a.plus(b, 1), true
}

// plus returns p + weight*q.
func (p polynomial) plus(q polynomial, weight float64) polynomial {
	for i := range p {
		for j := range p[i] {
			p[i][j] += weight * q[i][j]
		}
	}
	return p
}

// times reports false if the product's degree is too high.
func (p polynomial) times(q polynomial) (polynomial, bool) {
	var product polynomial
	for i, row := range p {
		for j, a := range row {
			for k, row := range q {
				for l, b := range row {
					if a == 0 || b == 0 {
						continue
					}
					if i+k >= len(p) || j+l >= len(row) {
						return product, false
					}
					product[i+k][j+l] += a * b
				}
			}
		}
	}
	return product, true
}

// near reports whether two polynomials differ only as float32 constants round.
func (p polynomial) near(q polynomial) bool {
	const tolerance = 1e-6
	for i := range p {
		for j := range p[i] {
			if !(math.Abs(p[i][j]-q[i][j]) <= tolerance*math.Abs(q[i][j])) {
				return false
			}
		}
	}
	return true
}
