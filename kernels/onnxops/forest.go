package onnxops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Forest scores each row of features by decision trees, and aggregates the weights of the leaves that it reaches.
//
// Each branch has a feature, a test, a threshold and two links. A link, like a root, is the number of a branch or
// the complement of the number of a leaf. The tests are ≤, <, ≥, >, =, ≠ and membership, numbered from 0. The sets
// of the last are in members, in order, and NaN ends each. Each weight belongs to a leaf and to a target.
const Forest = "_KfrtForest"

func init() {
	op := opmeta.Op(Forest).Input("features: T").Output("scores: double").
		Attr("T: {float, double}", "num_targets: int >= 1", "aggregate: {'SUM', 'AVERAGE', 'MIN', 'MAX'}", "roots: list(int)").
		Attr("features: list(int)", "tests: list(int)", "thresholds: tensor", "members: tensor").
		Attr("if_true: list(int)", "if_false: list(int)", "missing_is_true: list(int)").
		Attr("num_leaves: int >= 0", "leaves: list(int)", "targets: list(int)", "weights: tensor").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact {
			return opmeta.Shaped(c.Input(0).Dim(0), opmeta.Known(c.IntAttr("num_targets")))
		}).
		Cost(func(c *opmeta.CostContext) opmeta.Cost {
			const perTree = 8 * kernelkit.LoopOperations
			return opmeta.Cost{Operations: perTree * float64(len(c.Attrs["roots"].GetList().GetI())) * c.Inputs[0].Dim(0), Bytes: c.Traffic()}
		})
	kernelkit.Define(op, newForest[float32], kernelkit.For[float32]())
	fallback.RegisterKernel(Forest, newForest[float64], kernelkit.For[float64]())
}

const (
	isAtMost = iota
	isLess
	isAtLeast
	isGreater
	isEqual
	isUnequal
	isMember
)

type branch struct {
	threshold     float64
	links         [2]int32 // For false, and for true.
	feature       int32
	test          uint8
	missingIsTrue bool
}

type leafWeight struct {
	target int
	weight float64
}

type forest[T float32 | float64] struct {
	roots    []int
	branches []branch
	sets     map[int][]float64
	leaves   [][]leafWeight
	// width is how many features the branches need.
	width, targets int
	aggregate      string
}

func newForest[T float32 | float64](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	f := &forest[T]{sets: map[int][]float64{}}
	err := readAttrs(c, map[string]any{"roots": &f.roots, "num_targets": &f.targets, "aggregate": &f.aggregate})
	if err = cmp.Or(err, f.readBranches(c)); err != nil {
		return nil, err
	}
	if err := f.readLeaves(c); err != nil {
		return nil, err
	}
	return f, f.checkLinks()
}

func readDoubles(c *fallback.OpKernelConstruction, name string) ([]float64, error) {
	var t *tensor.Tensor
	if err := c.GetAttr(name, &t); err != nil {
		return nil, err
	}
	return tensor.Data[float64](t)
}

func (f *forest[T]) readBranches(c *fallback.OpKernelConstruction) error {
	var features, tests, ifTrue, ifFalse, missing []int
	thresholds, thresholdsErr := readDoubles(c, "thresholds")
	members, membersErr := readDoubles(c, "members")
	lists := map[string]any{"features": &features, "tests": &tests, "if_true": &ifTrue, "if_false": &ifFalse, "missing_is_true": &missing}
	if err := cmp.Or(thresholdsErr, membersErr, readAttrs(c, lists)); err != nil {
		return err
	}
	if slices.ContainsFunc([][]int{features, tests, ifTrue, ifFalse, missing}, func(list []int) bool { return len(list) != len(thresholds) }) {
		return invalid("the lists that describe the branches differ in length")
	}
	narrow := func(number int) int32 { return int32(max(math.MinInt32, min(number, math.MaxInt32))) }
	for i, threshold := range thresholds {
		if features[i] < 0 || features[i] >= math.MaxInt32 || tests[i] < 0 || tests[i] > isMember {
			return invalid("branch %d cannot have feature %d and test %d", i, features[i], tests[i])
		}
		if tests[i] == isMember {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				return invalid("branch %d has no set of members", i)
			}
			f.sets[i] = members[:end]
			members = members[end+1:]
		}
		f.width = max(f.width, features[i]+1)
		f.branches = append(f.branches, branch{threshold, [2]int32{narrow(ifFalse[i]), narrow(ifTrue[i])}, int32(features[i]), uint8(tests[i]), missing[i] != 0})
	}
	return nil
}

func (f *forest[T]) readLeaves(c *fallback.OpKernelConstruction) error {
	var count int
	var leaves, targets []int
	weights, err := readDoubles(c, "weights")
	if err = cmp.Or(err, readAttrs(c, map[string]any{"num_leaves": &count, "leaves": &leaves, "targets": &targets})); err != nil {
		return err
	}
	if len(leaves) != len(weights) || len(targets) != len(weights) || count > len(weights)+len(f.branches) {
		return invalid("the lists that describe the leaves differ in length")
	}
	if err := cmp.Or(kernelkit.CheckIndices(leaves, "leaves", count), kernelkit.CheckIndices(targets, "targets", f.targets)); err != nil {
		return err
	}
	f.leaves = make([][]leafWeight, count)
	for i, leaf := range leaves {
		f.leaves[leaf] = append(f.leaves[leaf], leafWeight{targets[i], weights[i]})
	}
	return nil
}

// checkLinks makes sure that every walk ends at a leaf, by removing branches to which nothing links.
func (f *forest[T]) checkLinks() error {
	links := slices.Clone(f.roots)
	for _, b := range f.branches {
		links = append(links, int(b.links[0]), int(b.links[1]))
	}
	parents := make([]int, len(f.branches))
	for i, link := range links {
		if link >= len(f.branches) || ^link >= len(f.leaves) {
			return invalid("a tree links to a node that is not there")
		}
		if link >= 0 && i >= len(f.roots) {
			parents[link]++
		}
	}
	var removed []int32
	for i, count := range parents {
		if count == 0 {
			removed = append(removed, int32(i))
		}
	}
	for i := 0; i < len(removed); i++ {
		for _, link := range f.branches[removed[i]].links {
			if link < 0 {
				continue
			}
			parents[link]--
			if parents[link] == 0 {
				removed = append(removed, link)
			}
		}
	}
	if len(removed) < len(f.branches) {
		return invalid("a tree has a cycle")
	}
	return nil
}

func (f *forest[T]) Compute(ctx *fallback.OpKernelContext) error {
	const nanosecondsPerTree = 30
	x := ctx.Input(0)
	if x.Rank() != 2 || x.Dim(1) < f.width {
		return invalid("the input has shape %s, but the trees need rows of %d features", x.Shape(), f.width)
	}
	scores, err := kernelkit.Output[float64](ctx, 0, x.Dim(0), f.targets)
	if err != nil {
		return err
	}
	return ctx.ParallelFor(x.Dim(0), nanosecondsPerTree*float64(len(f.roots)), func(lo, hi int) {
		f.score(scores[lo*f.targets:hi*f.targets], tensor.Flat[T](x)[lo*x.Dim(1):], x.Dim(1))
	})
}

// score takes all the rows through one tree after another, so that the tree stays in the cache.
func (f *forest[T]) score(scores []float64, features []T, width int) {
	sums := f.aggregate == "SUM" || f.aggregate == "AVERAGE"
	clear(scores)
	if !sums { // NaN marks a target that has no weight yet.
		kernelkit.Fill(scores, math.NaN())
	}
	for _, root := range f.roots {
		for row := range len(scores) / f.targets {
			for _, w := range f.leaves[f.walk(root, features[row*width:])] {
				switch score := &scores[row*f.targets+w.target]; {
				case sums:
					*score += w.weight
				case math.IsNaN(*score) || (w.weight < *score) == (f.aggregate == "MIN"):
					*score = w.weight
				}
			}
		}
	}
	for i, score := range scores {
		if f.aggregate == "AVERAGE" {
			scores[i] /= float64(max(len(f.roots), 1))
		} else if !sums && math.IsNaN(score) {
			scores[i] = 0
		}
	}
}

// walk returns the leaf that a row reaches.
func (f *forest[T]) walk(link int, features []T) int {
	for link >= 0 {
		b := &f.branches[link]
		x := float64(features[b.feature])
		var holds bool
		switch b.test {
		case isAtMost:
			holds = x <= b.threshold
		case isLess:
			holds = x < b.threshold
		case isAtLeast:
			holds = x >= b.threshold
		case isGreater:
			holds = x > b.threshold
		case isEqual:
			holds = x == b.threshold
		case isUnequal:
			holds = x != b.threshold
		default:
			holds = slices.Contains(f.sets[link], x)
		}
		side := 0
		if holds {
			side = 1
		}
		if math.IsNaN(x) && b.missingIsTrue {
			side = 1
		}
		link = int(b.links[side])
	}
	return ^link
}
