package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const nodes = " base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor " +
		"nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform"
	ml.define(1, "TreeEnsembleRegressor(X) aggregate_function n_targets target_ids target_nodeids target_treeids target_weights target_weights_as_tensor"+nodes,
		treeRegressor)
	ml.defineMany(1, "TreeEnsembleClassifier(X) class_ids class_nodeids class_treeids class_weights class_weights_as_tensor classlabels_int64s "+
		"classlabels_strings"+nodes, treeClassifier)
	ml.define(5, "TreeEnsemble(X) aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs nodes_falsenodeids "+
		"nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform "+
		"tree_roots", treeEnsemble)
}

var (
	aggregates = []string{"AVERAGE", "SUM", "MIN", "MAX"}
	// comparisons are in the order in which TreeEnsemble and [onnxops.Forest] number them.
	comparisons = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"}
)

// doubles returns a list of numbers that an attribute gives, or its sibling that holds a tensor.
func (n *node) doubles(name string) []float64 {
	t := cmp.Or(n.tensorAttr(name+"_as_tensor"), n.tensorAttr(name), tensor.Vector[float64]())
	numbers := make([]float64, t.Len())
	for i := range numbers {
		switch number := t.At(i).(type) {
		case float64:
			numbers[i] = number
		case float32:
			numbers[i] = float64(number)
		case uint8:
			numbers[i] = float64(number)
		default:
			emit.Fail(status.InvalidArgument, "attribute %q cannot hold %s", name, t.DType())
		}
	}
	return numbers
}

// column returns an attribute that must have a number for each of count things.
func (n *node) column(name string, count int) []int {
	list := n.intsAttr(name)
	emit.Require(len(list) == count, "attribute %q must have %d values, not %d", name, count, len(list))
	return list
}

func (n *node) missingGoesTrue(count int) []int {
	if n.intsAttr("nodes_missing_value_tracks_true") == nil {
		return make([]int, count)
	}
	return n.column("nodes_missing_value_tracks_true", count)
}

// runForest returns the float64 scores of the node's input.
func (n *node) runForest(forest attrs, targets int, aggregate string) value {
	forest["num_targets"] = targets
	forest["aggregate"] = aggregate
	return n.OpWith(onnxops.Forest, forest, n.asRows(n.asFloat(n.in(0))))
}

// listedForest reads trees whose branches and leaves are in one list, by the ids of tree and node. The names of
// the leaves' attributes start with prefix. Each node becomes both a branch and a leaf, of which one is reached.
func (n *node) listedForest(prefix string) attrs {
	type id struct{ tree, node int }
	modes := n.textsAttr("nodes_modes")
	count := len(modes)
	trees := n.column("nodes_treeids", count)
	positions := map[id]int{}
	var roots []int
	for i, node := range n.column("nodes_nodeids", count) {
		positions[id{trees[i], node}] = i
		if i == 0 || trees[i] != trees[i-1] {
			roots = append(roots, i)
		}
	}
	emit.Require(len(positions) == count, "two nodes have the same id")
	find := func(tree, node int) int {
		position, ok := positions[id{tree, node}]
		emit.Require(ok, "tree %d has no node %d", tree, node)
		return position
	}
	link := func(position int) int {
		if modes[position] == "LEAF" {
			return ^position
		}
		return position
	}
	ifTrue := n.column("nodes_truenodeids", count)
	ifFalse := n.column("nodes_falsenodeids", count)
	features := n.column("nodes_featureids", count)
	tests := make([]int, count)
	for i, mode := range modes {
		if mode == "LEAF" {
			ifTrue[i], ifFalse[i], features[i] = ^i, ^i, 0
			continue
		}
		tests[i] = slices.Index(comparisons, mode)
		emit.Require(tests[i] >= 0, "there is no mode %q", mode)
		ifTrue[i] = link(find(trees[i], ifTrue[i]))
		ifFalse[i] = link(find(trees[i], ifFalse[i]))
	}
	weights := n.doubles(prefix + "_weights")
	leaves := n.column(prefix+"_nodeids", len(weights))
	for i, tree := range n.column(prefix+"_treeids", len(weights)) {
		leaves[i] = find(tree, leaves[i])
	}
	return attrs{
		"roots": mapped(roots, link), "features": features, "tests": tests, "thresholds": tensor.Vector(n.doubles("nodes_values")...),
		"if_true": ifTrue, "if_false": ifFalse, "missing_is_true": n.missingGoesTrue(count), "members": tensor.Vector[float64](),
		"num_leaves": count, "leaves": leaves, "targets": n.column(prefix+"_ids", len(weights)), "weights": tensor.Vector(weights...),
	}
}

func (n *node) plusBase(scores value, base []float64) value {
	if len(base) > 0 {
		scores = n.Add(scores, n.Const(tensor.Vector(base...)))
	}
	return n.Cast(scores, tensor.Float32)
}

func treeRegressor(n *node) value {
	scores := n.runForest(n.listedForest("target"), n.countAttr("n_targets", 1), n.textAttr("aggregate_function", "SUM"))
	return n.postTransformed(n.plusBase(scores, n.doubles("base_values")))
}

func treeClassifier(n *node) []value {
	labels := n.oneOf("classlabels_strings", "classlabels_int64s")
	base := n.doubles("base_values")
	scores := n.plusBase(n.runForest(n.listedForest("class"), labels.Len(), "SUM"), base)
	scored := slices.Compact(n.intsAttr("class_ids"))
	if labels.Len() != 2 || len(scored) != 1 {
		return n.classified(labels, scores)
	}
	// The leaves score only the second class, under either id: by its probability, or by its margin.
	if len(base) > 1 {
		refuse("a base value for a class that no leaf scores")
	}
	score := n.Gather(scores, n.Ints(scored[0]), 1)
	isNegative := func(weight float64) bool { return weight < 0 }
	if n.textAttr("post_transform", "NONE") != "NONE" || slices.ContainsFunc(n.doubles("class_weights"), isNegative) {
		return n.classified(labels, n.withOpposite(score))
	}
	return n.classified(labels, n.Concat(1, n.Sub(n.Number(score, 1), score), score))
}

func treeEnsemble(n *node) value {
	tests := mapped(n.doubles("nodes_modes"), func(mode float64) int { return int(mode) })
	count := len(tests)
	links := func(side string) []int {
		next := n.column("nodes_"+side+"nodeids", count)
		for i, isLeaf := range n.column("nodes_"+side+"leafs", count) {
			emit.Require(next[i] >= 0, "a node's id is negative")
			if isLeaf != 0 {
				next[i] = ^next[i]
			}
		}
		return next
	}
	named := func(attribute string, names []string, byDefault int) string {
		number := n.intAttr(attribute, byDefault)
		emit.Require(number >= 0 && number < len(names), "attribute %q cannot be %d", attribute, number)
		return names[number]
	}
	weights := n.doubles("leaf_weights")
	scores := n.runForest(attrs{
		"roots": n.intsAttr("tree_roots"), "features": n.column("nodes_featureids", count), "tests": tests,
		"thresholds": tensor.Vector(n.doubles("nodes_splits")...), "if_true": links("true"), "if_false": links("false"),
		"missing_is_true": n.missingGoesTrue(count), "members": tensor.Vector(n.doubles("membership_values")...),
		"num_leaves": len(weights), "leaves": emit.Count(0, len(weights)), "targets": n.column("leaf_targetids", len(weights)),
		"weights": tensor.Vector(weights...),
	}, n.countAttr("n_targets", 1), named("aggregate_function", aggregates, 1))
	return n.transformed(n.Cast(scores, n.in(0).DType()), named("post_transform", postTransforms, 0))
}
