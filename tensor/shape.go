package tensor

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// MaxRank is the most dimensions that a tensor can have, as in TensorFlow.
const MaxRank = 254

// Shape is the size of each dimension, outermost first. A scalar has none.
type Shape []int

// Len returns the number of elements. Use [Shape.CheckedLen] on sizes that came from outside.
func (s Shape) Len() int {
	n := 1
	for _, d := range s {
		n *= d
	}
	return n
}

// CheckedLen returns the number of elements, or InvalidArgument for a negative size, too many
// dimensions, or sizes whose product overflows before a zero is reached.
func (s Shape) CheckedLen() (int, error) {
	if len(s) > MaxRank {
		return 0, status.Errorf(status.InvalidArgument, "a shape of rank %d has more than %d dimensions", len(s), MaxRank)
	}
	n := uint(1)
	for _, d := range s {
		if d < 0 {
			return 0, status.Errorf(status.InvalidArgument, "shape %s has a negative dimension", s.String())
		}
		var overflow uint
		overflow, n = bits.Mul(n, uint(d))
		if overflow != 0 || n > math.MaxInt {
			return 0, status.Errorf(status.InvalidArgument, "shape %s has too many elements", s.String())
		}
	}
	return int(n), nil
}

// Equal reports whether s and other have the same dimensions.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// String returns the shape as "[2,3]". Passing this, rather than s, to a formatting function
// lets s stay on the stack.
func (s Shape) String() string { return formatDims(s, false) }

// PartialShape is what is known of a shape before a tensor exists. The zero value knows nothing.
type PartialShape struct {
	// Dims holds -1 for each size that is unknown.
	Dims []int
	// KnownRank is false when not even the number of dimensions is known.
	KnownRank bool
}

// Partial returns a shape of known rank, in which -1 stands for an unknown size.
func Partial(dims ...int) PartialShape { return PartialShape{Dims: dims, KnownRank: true} }

// IsFullyKnown reports whether p allows exactly one shape.
func (p PartialShape) IsFullyKnown() bool {
	return p.KnownRank && !slices.ContainsFunc(p.Dims, func(d int) bool { return d < 0 })
}

// Accepts reports whether s agrees with all that p knows.
func (p PartialShape) Accepts(s Shape) bool {
	return !p.KnownRank || slices.EqualFunc(p.Dims, s, func(want, got int) bool { return want < 0 || want == got })
}

// Merge combines what two partial shapes know. It reports false if they contradict each other.
// The result may share the Dims of either.
func (p PartialShape) Merge(other PartialShape) (PartialShape, bool) {
	if !p.KnownRank {
		return other, true
	}
	if !other.KnownRank {
		return p, true
	}
	if len(p.Dims) != len(other.Dims) {
		return PartialShape{}, false
	}
	adds, lacks := false, false
	for i, d := range p.Dims {
		if d >= 0 && other.Dims[i] >= 0 && d != other.Dims[i] {
			return PartialShape{}, false
		}
		adds, lacks = adds || other.Dims[i] > d, lacks || other.Dims[i] < d
	}
	switch {
	case !adds:
		return p, true
	case !lacks:
		return other, true
	}
	dims := make([]int, len(p.Dims))
	for i, d := range p.Dims {
		dims[i] = max(d, other.Dims[i])
	}
	return Partial(dims...), true
}

// String returns the shape as "[?,3]", or "<unknown>" without a rank.
func (p PartialShape) String() string {
	if !p.KnownRank {
		return "<unknown>"
	}
	return formatDims(p.Dims, true)
}

func formatDims(dims []int, partial bool) string {
	sizes := make([]string, len(dims))
	for i, d := range dims {
		sizes[i] = strconv.Itoa(d)
		if partial && d < 0 {
			sizes[i] = "?"
		}
	}
	return "[" + strings.Join(sizes, ",") + "]"
}
