package shapes

import "slices"

func init() {
	register(shapeOf, "Shape")
	register(rankOf, "Rank")
	register(sizeOf, "Size")
	register(func(s site) Fact { return refine(s.in(0).shape(), s.shapeAttr("shape")) }, "EnsureShape")
	register(func(s site) Fact { return sizesOf(s.in(0)) }, "Fill", "RandomUniform", "RandomStandardNormal")
	register(func(s site) Fact { return sizesOf(s.in(1)) }, "BroadcastTo")
	register(func(site) Fact { return shaped(Unknown) }, "Range")
	register(reshape, "Reshape")
	register(expandDims, "ExpandDims")
	register(squeeze, "Squeeze")
	register(transpose, "Transpose")
	register(pack, "Pack")
	register(concat, "ConcatV2")
	register(pad, "Pad", "PadV2", "MirrorPad")
	register(tile, "Tile")
	register(oneHot, "OneHot")
}

func shapeOf(s site) Fact {
	if !s.in(0).Ranked {
		return shaped(Unknown)
	}
	return vectorOf(s.in(0).Dims)
}

func rankOf(s site) Fact {
	if !s.in(0).Ranked {
		return shaped()
	}
	return scalarOf(Known(s.in(0).Rank()))
}

func sizeOf(s site) Fact { return scalarOf(s.Len(s.in(0))) }

// Len returns the number of elements, which may be [Unknown].
func (s *Solver) Len(f Fact) Dim {
	if !f.Ranked {
		return Unknown
	}
	return s.Product(f.Dims...)
}

// viewOf returns the fact of x under other dimensions.
func viewOf(x Fact, dims []Dim) Fact {
	view := shaped(dims...)
	if len(dims) == 0 && len(x.Values) == 1 || len(dims) == 1 && dims[0].Is(len(x.Values)) {
		view.Values = x.Values
	}
	return view
}

func reshape(s site) Fact {
	dims := slices.Clone(s.in(1).elements())
	if s.in(1).Rank() != 1 || dims == nil {
		return Fact{}
	}
	if open := slices.Index(dims, Known(-1)); open >= 0 {
		dims[open] = s.quotient(s.Len(s.in(0)), s.Product(slices.Concat(dims[:open], dims[open+1:])...))
	}
	return viewOf(s.in(0), dims)
}

// inserted returns x's sizes with one more, at an axis that may count from the end.
func inserted(x Fact, axis int, size Dim) ([]Dim, bool) {
	axis, ok := Axis(axis, x.Rank()+1)
	if !ok || !x.Ranked {
		return nil, false
	}
	return slices.Insert(slices.Clone(x.Dims), axis, size), true
}

func expandDims(s site) Fact {
	axis, known := s.in(1).Int()
	if dims, ok := inserted(s.in(0), axis, Known(1)); known && ok {
		return viewOf(s.in(0), dims)
	}
	return Fact{}
}

func squeeze(s site) Fact {
	x, axes := s.in(0), s.intsAttr("squeeze_dims")
	squeezed, ok := Axes(axes, x.Rank())
	if !ok {
		return Fact{}
	}
	var dims []Dim
	for i, d := range x.Dims {
		if _, known := d.Value(); len(axes) == 0 && !known {
			return Fact{}
		}
		if !squeezed[i] && (len(axes) > 0 || !d.Is(1)) {
			dims = append(dims, d)
		}
	}
	return viewOf(x, dims)
}

func transpose(s site) Fact {
	order, ok := s.in(1).Ints()
	if !ok {
		return Fact{}
	}
	dims := make([]Dim, len(order))
	for i, axis := range order {
		dims[i] = s.in(0).Dim(axis)
	}
	return shaped(dims...)
}

func pack(s site) Fact {
	var item Fact
	var values []Dim
	for _, input := range s.inputs() {
		item = refine(item, input.shape())
		if input.Rank() == 0 {
			values = append(values, input.elements()...)
		} else {
			values = append(values, Unknown)
		}
	}
	dims, ok := inserted(item, s.intAttr("axis"), Known(len(values)))
	if !ok {
		return Fact{}
	} else if item.Rank() == 0 {
		return vectorOf(values)
	}
	return shaped(dims...)
}

func concat(s site) Fact {
	parts := s.inputs()
	if len(parts) < 2 {
		return Fact{}
	}
	axis, known := parts[len(parts)-1].Int()
	var whole Fact
	var values []Dim
	length := Known(0)
	for _, part := range parts[:len(parts)-1] {
		whole, length = refine(whole, part.shape()), sum(length, part.Dim(axis))
		values = append(values, part.elements()...)
	}
	axis, ok := Axis(axis, whole.Rank())
	if !known || !ok {
		return Fact{}
	} else if whole.Rank() == 1 && length.Is(len(values)) {
		return vectorOf(values)
	}
	return resized(whole, axis, length)
}

// fusedJoin is the fused concatenation, whose parts may be rows looked up in tables.
func fusedJoin(s site) Fact {
	parts, tables := s.intAttr("N"), s.intsAttr("tables")
	if parts < 1 || s.node.NumInputs() < parts+max(len(tables), 1) {
		return Fact{}
	}
	width := Known(0)
	for i := range parts {
		width = sum(width, s.in(i).Dim(-1))
	}
	var leading []Dim
	switch first := s.in(0); {
	case slices.Contains(tables, 0) && s.in(parts).Ranked:
		leading = s.in(parts).Dims
	case !slices.Contains(tables, 0) && first.Rank() > 0:
		leading = first.Dims[:first.Rank()-1]
	default:
		return Fact{}
	}
	if s.node.Attr("stacks").GetB() {
		return shaped(append(slices.Clip(leading), Known(parts), s.in(0).Dim(-1))...)
	}
	return shaped(append(slices.Clip(leading), width)...)
}

// resized returns x's shape with another size along one axis.
func resized(x Fact, axis int, size Dim) Fact {
	dims := slices.Clone(x.Dims)
	dims[axis] = size
	return shaped(dims...)
}

// margins adds up each row of an input that is a matrix of so many pairs.
func (s site) margins(input, rows int) []Dim {
	totals := slices.Repeat([]Dim{Unknown}, rows)
	if pairs, ok := Ints(s.node.Input(input).Constant()); ok && len(pairs) == 2*rows {
		for i := range totals {
			totals[i] = sum(Known(pairs[2*i]), Known(pairs[2*i+1]))
		}
	}
	return totals
}

func pad(s site) Fact {
	x := s.in(0)
	dims := s.margins(1, len(x.Dims))
	for i := range dims {
		dims[i] = sum(x.Dims[i], dims[i])
	}
	return Fact{Dims: dims, Ranked: x.Ranked}
}

func tile(s site) Fact {
	multiples := sizesOf(s.in(1))
	for i, multiple := range multiples.Dims {
		multiples.Dims[i] = s.Product(s.in(0).Dim(i), multiple)
	}
	return multiples
}

func oneHot(s site) Fact {
	depth := Unknown
	if values := s.in(1).Values; len(values) == 1 {
		depth = values[0]
	}
	dims, ok := inserted(s.in(0), s.intAttr("axis"), depth)
	return Fact{Dims: dims, Ranked: ok}
}
