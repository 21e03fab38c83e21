package sparseops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// A tensor holds sets along its last axis. The other coordinates name a set, and the values are its members.

func init() {
	const validate, types = "validate_indices: bool = true", "T: {int8, int16, int32, int64, uint8, uint16, string}"
	for name, inputs := range map[string][]string{
		"DenseToDenseSetOperation":   {"set1: T", "set2: T"},
		"DenseToSparseSetOperation":  slices.Concat([]string{"set1: T"}, sparseSpecs("set2_")),
		"SparseToSparseSetOperation": slices.Concat(sparseSpecs("set1_"), sparseSpecs("set2_")),
	} {
		kernelkit.Define(opmeta.Op(name).Input(inputs...).Output(sparseSpecs("result_")...).
			Attr("set_operation: string", validate, types), newSetOperation)
	}
	kernelkit.Define(opmeta.Op("SetSize").Input(sparseSpecs("set_")...).Output("size: int32").Attr(validate, types), newSetSize)
}

type setReader struct{ validatesOrder bool }

// read reads the sets in one dense input, or in three sparse ones.
func (r setReader) read(ctx *fallback.OpKernelContext, first int, isDense bool) (s sparse, err error) {
	if isDense {
		s, err = denseEntries(ctx, ctx.Input(first))
	} else if s, err = sparseInput(ctx, first); err == nil && r.validatesOrder {
		err = s.checkOrder()
	}
	if err == nil && s.rank < 2 {
		err = status.Errorf(status.InvalidArgument, "sets must have rank 2 or more, got shape %s", tensor.Shape(s.shape))
	}
	return s, err
}

// denseEntries makes an entry of every element. The values keep their shape.
func denseEntries(ctx *fallback.OpKernelContext, t *tensor.Tensor) (sparse, error) {
	p, err := newPoints(ctx, t.Len(), t.Rank())
	if err == nil && p.count > 0 {
		countThrough(p.coordinates, 0, t.Shape())
	}
	return sparse{p, t, slices.Clone(t.Shape())}, err
}

// members returns a point for each distinct member of each set, in order, and each entry's place among them.
// It overwrites the entries' last coordinates.
func (s sparse) members(ctx *fallback.OpKernelContext) (points, []int, error) {
	var keys []int
	if s.values.DType() == tensor.String {
		texts := tensor.Flat[string](s.values)
		sorted := slices.Sorted(slices.Values(texts))
		keys = make([]int, len(texts))
		for i, text := range texts {
			keys[i], _ = slices.BinarySearch(sorted, text)
		}
	} else {
		keys = kernelkit.AppendInts(nil, s.values)
	}
	for entry, key := range keys {
		s.at(entry)[s.rank-1] = key
	}
	return s.distinct(ctx)
}

// membership has a bit for each operand that holds a member.
type membership = int

const (
	onlyFirst membership = 1 + iota
	onlySecond
	both
)

type setOperation struct {
	setReader
	keeps [both + 1]bool
}

func newSetOperation(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(setOperation)
	switch name := string(c.Attrs()["set_operation"].GetS()); strings.ToLower(name) {
	case "a-b":
		k.keeps[onlyFirst] = true
	case "b-a":
		k.keeps[onlySecond] = true
	case "intersection":
		k.keeps[both] = true
	case "union":
		k.keeps[onlyFirst], k.keeps[onlySecond], k.keeps[both] = true, true, true
	default:
		return nil, status.Errorf(status.InvalidArgument, "set_operation must be a-b, b-a, intersection or union, got %q", name)
	}
	return k, c.GetAttr("validate_indices", &k.validatesOrder)
}

func (k *setOperation) Compute(ctx *fallback.OpKernelContext) error {
	count := ctx.NumInputs()
	a, firstErr := k.read(ctx, 0, count < 6)
	b, err := k.read(ctx, max(1, count-3), count == 2)
	if err = cmp.Or(firstErr, err); err != nil {
		return err
	}
	if !slices.Equal(a.shape[:a.rank-1], b.shape[:b.rank-1]) {
		return status.Errorf(status.InvalidArgument, "the shapes %s and %s may differ only in their last size",
			tensor.Shape(a.shape), tensor.Shape(b.shape))
	}
	joined, err := joinEntries(ctx, a, b)
	if err != nil {
		return err
	}
	members, places, err := joined.members(ctx)
	if err != nil {
		return err
	}
	holders := make([]membership, members.count)
	examples := make([]int, members.count)
	for entry, place := range places {
		examples[place] = entry
		if entry < a.count {
			holders[place] |= onlyFirst
		} else {
			holders[place] |= onlySecond
		}
	}
	kept := examples[:0]
	for place, entry := range examples {
		if k.keeps[holders[place]] {
			kept = append(kept, entry)
		}
	}
	joined.renumberSets(kept)
	return cmp.Or(joined.outputEntries(ctx, 0, 1, kept), outputVector(ctx, 2, joined.shape))
}

// renumberSets counts the listed entries, which are in order, along the last axis, and fits the shape to them.
func (s sparse) renumberSets(entries []int) {
	last, size := s.rank-1, 0
	s.shape[last] = 0
	for i, entry := range entries {
		if i > 0 && !slices.Equal(s.at(entry)[:last], s.at(entries[i-1])[:last]) {
			size = 0
		}
		s.at(entry)[last] = size
		size++
		s.shape[last] = max(s.shape[last], size)
	}
}

type setSize struct{ setReader }

func newSetSize(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(setSize)
	return k, c.GetAttr("validate_indices", &k.validatesOrder)
}

func (k *setSize) Compute(ctx *fallback.OpKernelContext) error {
	s, err := k.read(ctx, 0, false)
	if err != nil {
		return err
	}
	members, _, membersErr := s.members(ctx)
	out, err := strided.Zeros(ctx, 0, s.shape[:s.rank-1])
	if err = cmp.Or(membersErr, err); err != nil {
		return err
	}
	sizes := tensor.Flat[int32](out)
	for i := range members.count {
		sizes[kernelkit.Position(members.at(i), out.Shape())]++
	}
	return nil
}
