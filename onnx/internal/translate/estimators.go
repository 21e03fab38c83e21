package translate

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

func init() {
	ml.define(1, "LinearRegressor(X) coefficients intercepts post_transform targets", func(n *node) value {
		return n.postTransformed(n.linearScores(n.countAttr("targets", 1)))
	})
	ml.defineMany(1, "LinearClassifier(X) classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform", linearClassifier)
	const kernel = " coefficients kernel_params kernel_type post_transform rho support_vectors"
	ml.define(1, "SVMRegressor(X) n_supports one_class"+kernel, supportVectorRegressor)
	ml.defineMany(1, "SVMClassifier(X) classlabels_ints classlabels_strings prob_a prob_b vectors_per_class"+kernel, supportVectorClassifier).
		except("Probabilities; no support vectors")
}

var postTransforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func (n *node) postTransformed(scores value) value {
	return n.transformed(scores, n.choice("post_transform", postTransforms...))
}

func (n *node) transformed(scores value, transform string) value {
	switch transform {
	case "SOFTMAX":
		return n.Op("Softmax", scores)
	case "LOGISTIC":
		return n.Op("Sigmoid", scores)
	case "PROBIT":
		return n.Op("Ndtri", scores)
	case "SOFTMAX_ZERO": // Scores of 0 stay out of it.
		isZero := n.Op("LessEqual", n.Op("Abs", scores), n.Number(scores, 1e-7))
		return n.Select(isZero, n.Number(scores, 0), n.Op("Softmax", n.Select(isZero, n.Number(scores, math.Inf(-1)), scores)))
	}
	return scores
}

// features returns the input as a float32 matrix.
func (n *node) features() value {
	return n.OfRank(n.asRows(n.Cast(n.in(0), tensor.Float32)), 2, "the input")
}

func (n *node) linearScores(targets int) value {
	scores := n.matMul(n.features(), n.ReshapeTo(n.floats("coefficients"), targets, -1), false, true)
	if n.floatsAttr("intercepts") == nil {
		return scores
	}
	return n.Add(scores, n.floats("intercepts"))
}

// classified returns the label of each row's best score, and the transformed scores.
func (n *node) classified(labels *tensor.Tensor, scores value) []value {
	return []value{n.Gather(n.Const(labels), n.Op("ArgMax", scores, n.Int(1)), 0), n.postTransformed(scores)}
}

// withOpposite adds a first column to the margins of the second of two classes.
func (n *node) withOpposite(scores value) value { return n.Concat(1, n.Op("Neg", scores), scores) }

func linearClassifier(n *node) []value {
	labels := n.oneOf("classlabels_strings", "classlabels_ints")
	if labels.Len() != 2 || len(n.floatsAttr("intercepts")) != 1 {
		return n.classified(labels, n.linearScores(labels.Len()))
	}
	if n.textAttr("post_transform", "NONE") != "LOGISTIC" {
		refuse("one row of coefficients for two classes, without LOGISTIC,")
	}
	return n.classified(labels, n.withOpposite(n.linearScores(1)))
}

// similarities returns the node's kernel function of each row of the input and each of some vectors.
func (n *node) similarities(vectors value) value {
	x := n.features()
	parameters := append(slices.Clone(n.floatsAttr("kernel_params")), 0, 0, 0)
	gamma, offset, degree := float64(parameters[0]), float64(parameters[1]), float64(parameters[2])
	products := n.matMul(x, vectors, false, true)
	switch n.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID") {
	case "POLY":
		return n.Op("Pow", affine(n.Builder, products, gamma, offset), n.Number(x, degree))
	case "SIGMOID":
		return n.Op("Tanh", affine(n.Builder, products, gamma, offset))
	case "RBF": // Expanding the square cancels digits, so it is done in float64.
		x, vectors = n.Cast(x, tensor.Float64), n.Cast(vectors, tensor.Float64)
		lengths := n.Add(n.Reduce("Sum", n.Op("Square", x), true, 1), n.Reduce("Sum", n.Op("Square", vectors), false, 1))
		distances := n.Sub(lengths, n.Scale(n.matMul(x, vectors, false, true), 2))
		return n.Op("Exp", n.Cast(n.Scale(distances, -gamma), tensor.Float32))
	}
	return products
}

func supportVectorRegressor(n *node) value {
	x := n.features()
	if count := n.intAttr("n_supports", 0); count > 0 {
		x = n.similarities(n.ReshapeTo(n.floats("support_vectors"), count, -1))
	}
	y := n.Add(n.matMul(x, n.ReshapeTo(n.floats("coefficients"), -1, 1), false, false), n.floats("rho"))
	if n.flag("one_class") {
		return n.Select(n.Op("Greater", y, n.Number(y, 0)), n.Number(y, 1), n.Number(y, -1))
	}
	return n.postTransformed(y)
}

// supportVectorClassifier lets each pair of classes vote.
func supportVectorClassifier(n *node) []value {
	const maxClasses = 256
	labels := n.oneOf("classlabels_strings", "classlabels_ints")
	classes := labels.Len()
	if n.floatsAttr("prob_a") != nil || n.intsAttr("vectors_per_class") == nil || classes < 2 || classes > maxClasses {
		refuse("a classifier with probabilities, without support vectors, or of %d classes,", classes)
	}
	counts := mapped(n.perAxis("vectors_per_class", classes, 0), n.Int)
	total := n.Reduce("Sum", n.Vector(counts...), false, 0)
	similarities := n.SplitInto(n.similarities(n.Reshape(n.floats("support_vectors"), total, n.Int(-1))), 1, counts...)
	coefficients := n.SplitInto(n.Reshape(n.floats("coefficients"), n.Int(classes-1), total), 1, counts...)
	// Column i*(classes-1) + k is what the vectors of class i say against the kth of the other classes.
	var parts []value
	var firsts, seconds, forFirst, forSecond []int
	for i := range classes {
		parts = append(parts, n.matMul(similarities[i], coefficients[i], false, true))
		for j := i + 1; j < classes; j++ {
			firsts = append(firsts, i)
			seconds = append(seconds, j)
			forFirst = append(forFirst, i*(classes-1)+j-1)
			forSecond = append(forSecond, j*(classes-1)+i)
		}
	}
	sums := n.Concat(1, parts...)
	scores := n.Add(n.Add(n.Gather(sums, n.Ints(forFirst...), 1), n.Gather(sums, n.Ints(forSecond...), 1)), n.floats("rho"))
	winners := n.Select(n.Op("Greater", scores, n.Number(scores, 0)), n.Ints(firsts...), n.Ints(seconds...))
	votes := n.Reduce("Sum", n.Op("OneHot", winners, n.Int32(classes), n.Int32(1), n.Int32(0)), false, 1)
	if classes == 2 {
		scores = n.withOpposite(scores)
	}
	return []value{n.Gather(n.Const(labels), n.Op("ArgMax", votes, n.Int(1)), 0), n.postTransformed(scores)}
}
