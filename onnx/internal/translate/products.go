package translate

import (
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	standard.define(1, "MatMul(A B)", func(n *node) value { return n.matMul(n.in(0), n.in(1), false, false) })
	standard.define(7, "Gemm(A B C?) alpha beta transA transB", gemm)
	standard.define(12, "Einsum(inputs...) equation", einsum)
	standard.define(11, "Det(X)", as("MatrixDeterminant"))
	standard.define(29, "GroupedMatMul(input weights group_indices bias?) transB", groupedMatMul)
	microsoft.define(1, "FusedMatMul(A B) alpha transA transB transBatchA transBatchB", fusedMatMul).except("transBatchA and transBatchB")
}

// asMatrices lets a product of matrices take vectors, as NumPy's does.
func (n *node) asMatrices(a, b value, multiply func(a, b value) value) value {
	isRow := n.Fact(a).Rank() == 1
	isColumn := n.Fact(b).Rank() == 1
	var added []int
	if isRow {
		a = n.ExpandDims(a, 0)
		added = append(added, -2)
	}
	if isColumn {
		b = n.ExpandDims(b, 1)
		added = append(added, -1)
	}
	return n.Squeeze(multiply(a, b), added...)
}

// matMul transposes no vector.
func (n *node) matMul(a, b value, transposesA, transposesB bool) value {
	if dtype := a.DType(); dtype.IsUnsigned() { // They wrap as signed ones do.
		return n.Cast(n.matMul(n.indices(a), n.indices(b), transposesA, transposesB), dtype)
	}
	transposesA = transposesA && n.Fact(a).Rank() != 1
	transposesB = transposesB && n.Fact(b).Rank() != 1
	return n.asMatrices(a, b, func(a, b value) value {
		if n.Fact(a).Rank() == 2 && n.Fact(b).Rank() == 2 {
			return n.OpWith("MatMul", attrs{"transpose_a": transposesA, "transpose_b": transposesB}, a, b)
		}
		return n.OpWith("BatchMatMulV2", attrs{"adj_x": transposesA, "adj_y": transposesB}, a, b)
	})
}

// scaledBy multiplies by a float attribute. Integers are multiplied as floats.
func (n *node) scaledBy(x value, attribute string) value {
	factor := n.floatAttr(attribute, 1)
	if factor == 1 {
		return x
	}
	return n.Cast(n.Scale(n.asFloat(x), factor), x.DType())
}

func (n *node) scaledProduct(a, b value) value {
	return n.scaledBy(n.matMul(a, b, n.flag("transA"), n.flag("transB")), "alpha")
}

func gemm(n *node) value {
	product := n.scaledProduct(n.in(0), n.in(1))
	if !n.has(2) || n.floatAttr("beta", 1) == 0 {
		return product
	}
	return n.Add(product, n.scaledBy(n.in(2), "beta"))
}

func fusedMatMul(n *node) value {
	if n.flag("transBatchA") || n.flag("transBatchB") {
		refuse("transposing the batch")
	}
	return n.scaledProduct(n.in(0), n.in(1))
}

func groupedMatMul(n *node) value {
	groups := n.indices(n.in(2))
	rows := n.ExpandDims(n.OfRank(n.in(0), 2, "the input"), 1, 2)
	product := n.Squeeze(n.matMul(rows, n.Gather(n.in(1), groups, 0), false, n.flag("transB")), 2)
	if n.has(3) {
		return n.Add(product, n.Gather(n.in(3), groups, 0))
	}
	return product
}

// einsum contracts the operands two at a time, and keeps the labels that later ones or the result need.
func einsum(n *node) value {
	n.needAttr("equation")
	left, output, isExplicit := strings.Cut(strings.ReplaceAll(n.textAttr("equation", ""), " ", ""), "->")
	terms := strings.Split(left, ",")
	emit.Require(len(terms) == len(n.inputs), "the equation has %d operands, but there are %d", len(terms), len(n.inputs))
	if !isExplicit {
		output = labelsOf(left, func(label string) bool { return strings.Count(left, label) == 1 })
	}
	x, labels := n.in(0), terms[0]
	if len(terms) == 1 {
		return n.OpWith("Einsum", attrs{"equation": labels + "->" + output}, x)
	}
	for i := 1; i < len(terms); i++ {
		operands := labels + "," + terms[i]
		labels = output
		if later := strings.Join(terms[i+1:], ","); i < len(terms)-1 {
			labels = labelsOf(operands, func(label string) bool { return strings.Contains(later+output, label) })
		}
		x = n.OpWith("Einsum", attrs{"equation": operands + "->" + labels}, x, n.in(i))
	}
	return x
}

// labelsOf returns the ellipsis of some terms, if they have one, and then the letters that pass a test, in order.
func labelsOf(terms string, keeps func(label string) bool) (labels string) {
	if strings.Contains(terms, "...") {
		labels = "..."
	}
	for letter := 'A'; letter <= 'z'; letter++ {
		if strings.ContainsRune(terms, letter) && keeps(string(letter)) {
			labels += string(letter)
		}
	}
	return labels
}
