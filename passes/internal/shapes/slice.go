package shapes

import (
	"math/bits"
	"slices"
)

// maxParts bounds the outputs of a Split or an Unpack that get facts.
const maxParts = 1 << 12

func init() {
	register(stridedSlice, "StridedSlice")
	register(slice, "Slice")
	register(gather, "GatherV2", "Gather")
	listRules["Unpack"] = unpack
	listRules["Split"] = split
	listRules["SplitV"] = splitV
}

// run is what a StridedSlice takes from one dimension.
type run struct {
	start, step int
	// count is Unknown if the run is, and start then means nothing.
	count Dim
}

// span resolves one slice of a dimension. An absent bound is masked.
func span(size, begin, end Dim, step int, fromStart, toEnd bool) run {
	if step == 1 && (fromStart || begin.Is(0)) && toEnd {
		return run{0, 1, size}
	}
	length, known := size.Value()
	lowest, highest := 0, length
	if step < 0 {
		lowest, highest = -1, length-1
	}
	bound := func(d Dim, masked, low bool) int {
		index, ok := d.Value()
		switch {
		case masked && low:
			return lowest
		case masked:
			return highest
		case index < 0:
			index += length
		}
		known = known && ok
		return max(lowest, min(index, highest))
	}
	first, last := bound(begin, fromStart, step > 0), bound(end, toEnd, step < 0)
	if !known || step == 0 {
		return run{count: Unknown}
	}
	if distance := last - first; distance != 0 && (distance > 0) == (step > 0) {
		return run{first, step, Known((distance-max(-1, min(step, 1)))/step + 1)}
	}
	return run{first, step, Known(0)}
}

func stridedSlice(s site) Fact {
	x, begin, end := s.in(0), s.in(1).elements(), s.in(2).elements()
	steps, ok := s.in(3).Ints()
	ellipsis := uint32(s.intAttr("ellipsis_mask"))
	if !ok || !x.Ranked || len(begin) != len(steps) || len(end) != len(steps) || bits.OnesCount32(ellipsis) > 1 {
		return Fact{}
	}
	has := func(mask string, i int) bool { return s.node.Attr(mask).GetI()>>i&1 == 1 }
	consumed := 0
	for i := range steps {
		if !has("ellipsis_mask", i) && !has("new_axis_mask", i) {
			consumed++
		}
	}
	if consumed > x.Rank() {
		return Fact{}
	}
	var dims []Dim
	rest, values := x.Dims, x.Values
	for i, step := range steps {
		switch {
		case has("ellipsis_mask", i):
			skipped := x.Rank() - consumed
			dims, rest = append(dims, rest[:skipped]...), rest[skipped:]
		case has("new_axis_mask", i):
			dims = append(dims, Known(1))
		case has("shrink_axis_mask", i):
			values, rest = pick(values, begin[i], step > 0 && !has("begin_mask", i)), rest[1:]
		default:
			taken := span(rest[0], begin[i], end[i], step, has("begin_mask", i), has("end_mask", i))
			dims, rest, values = append(dims, taken.count), rest[1:], taken.of(values)
		}
	}
	return viewOf(Fact{Values: values}, append(dims, rest...))
}

// pick returns the element at an index that may count from the end, as a list of one, or nil.
func pick(values []Dim, index Dim, allowed bool) []Dim {
	i, known := index.Value()
	if i, ok := Axis(i, len(values)); known && ok && allowed {
		return values[i : i+1]
	}
	return nil
}

func (s run) of(values []Dim) []Dim {
	count, ok := s.count.Value()
	if !ok || values == nil {
		return nil
	}
	taken := make([]Dim, count)
	for i := range taken {
		taken[i] = values[s.start+i*s.step]
	}
	return taken
}

func slice(s site) Fact {
	x, begin, dims := s.in(0), s.in(1).elements(), slices.Clone(s.in(2).elements())
	if dims == nil || len(begin) != len(dims) {
		return Fact{}
	}
	for i, size := range dims {
		if size.Is(-1) {
			dims[i] = sum(x.Dim(i), s.Product(begin[i], Known(-1)))
		}
	}
	if len(dims) == 1 && x.Rank() == 1 {
		start, startKnown := begin[0].Value()
		count, countKnown := dims[0].Value()
		if x.Values != nil && startKnown && countKnown && start >= 0 && count >= 0 && count <= len(x.Values)-start {
			return vectorOf(x.Values[start : start+count])
		}
	}
	return shaped(dims...)
}

func gather(s site) Fact {
	x, indices, batch := s.in(0), s.in(1), s.intAttr("batch_dims")
	axis, known := s.in(2).Int()
	axis, ok := Axis(axis, x.Rank())
	if !known && s.node.Is("GatherV2") || !ok || batch < 0 || batch > min(axis, indices.Rank()) {
		return Fact{}
	}
	fact := shaped(slices.Concat(x.Dims[:axis], indices.Dims[batch:], x.Dims[axis+1:])...)
	if x.Values != nil && indices.Values != nil {
		fact.Values = slices.Repeat([]Dim{Unknown}, len(indices.Values))
		for i, index := range indices.Values {
			copy(fact.Values[i:], pick(x.Values, index, index.isSize()))
		}
	}
	return fact
}

func unpack(s site) []Fact {
	x, count := s.in(0), s.intAttr("num")
	axis, ok := Axis(s.intAttr("axis"), x.Rank())
	if !ok || count < 0 || count > maxParts {
		return nil
	}
	parts := slices.Repeat([]Fact{shaped(slices.Concat(x.Dims[:axis], x.Dims[axis+1:])...)}, count)
	if len(x.Values) == count {
		for i := range parts {
			parts[i] = scalarOf(x.Values[i])
		}
	}
	return parts
}

func split(s site) []Fact {
	x, count := s.in(1), s.intAttr("num_split")
	axis, known := s.in(0).Int()
	axis, ok := Axis(axis, x.Rank())
	if !known || !ok || count < 1 || count > maxParts {
		return nil
	}
	return slices.Repeat([]Fact{resized(x, axis, s.size(s.quotient(x.Dims[axis], Known(count))))}, count)
}

func splitV(s site) []Fact {
	x, sizes := s.in(0), s.in(1).elements()
	axis, known := s.in(2).Int()
	axis, ok := Axis(axis, x.Rank())
	if !known || !ok {
		return nil
	}
	rest := x.Dims[axis]
	for _, size := range sizes {
		if !size.Is(-1) {
			rest = sum(rest, s.Product(size, Known(-1)))
		}
	}
	parts := make([]Fact, len(sizes))
	for i, size := range sizes {
		if size.Is(-1) {
			size = rest
		}
		parts[i] = resized(x, axis, size)
	}
	return parts
}
