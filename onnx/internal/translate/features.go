package translate

import (
	"math"
	"strings"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	ml.define(1, "ArrayFeatureExtractor(X Y)", func(n *node) value { return n.Gather(n.asRows(n.in(0)), n.ReshapeTo(n.in(1), -1), -1) })
	ml.define(1, "Binarizer(X) threshold", func(n *node) value {
		x := n.asFloat(n.in(0))
		return n.Cast(n.Op("Greater", x, n.Number(x, n.floatAttr("threshold", 0))), n.in(0).DType())
	})
	ml.define(1, "Scaler(X) offset scale", scaler)
	ml.define(1, "Normalizer(X) norm", normalizer)
	ml.define(1, "Imputer(X) imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64", imputer)
	ml.define(1, "FeatureVectorizer(X...) inputdimensions", featureVectorizer)
	ml.define(1, "OneHotEncoder(X) cats_int64s cats_strings zeros", oneHotEncoder)
	ml.define(1, "CategoryMapper(X) cats_int64s cats_strings default_int64 default_string", func(n *node) value {
		return n.categoryMapper(n.oneOf("cats_strings"), n.oneOf("cats_int64s"))
	})
	ml.define(1, "LabelEncoder(X) classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s keys_strings "+
		"keys_tensor values_floats values_int64s values_strings values_tensor", labelEncoder)
	ml.define(1, "ZipMap(X) classlabels_int64s classlabels_strings", func(n *node) value { return n.asRows(n.in(0)) }).
		except("Gives its matrix, with a column for each class, and no maps")
}

// oneOf returns the first of some attributes that has elements.
func (n *node) oneOf(names ...string) *tensor.Tensor {
	for _, name := range names {
		if t := n.tensorAttr(name); t != nil && t.Len() > 0 {
			return t
		}
	}
	emit.Fail(status.InvalidArgument, "attribute %s is missing", strings.Join(names, " or "))
	return nil
}

// floats returns a list of floats that the node must have.
func (n *node) floats(name string) value { return n.Cast(n.Const(n.oneOf(name)), tensor.Float32) }

// asRows makes a vector a matrix of one row.
func (n *node) asRows(x value) value {
	if n.Fact(x).Rank() == 1 {
		return n.ExpandDims(x, 0)
	}
	return x
}

// positionsIn returns where each element of x is among keys, or their count if it is not.
func (n *node) positionsIn(keys *tensor.Tensor, x value) value {
	emit.Require((x.DType() == tensor.String) == (keys.DType() == tensor.String), "the input is %s, but the keys are %s", x.DType(), keys.DType())
	return n.OpWith(onnxops.Positions, attrs{"keys": keys}, n.Cast(x, keys.DType()))
}

func scaler(n *node) value {
	x := n.in(0)
	if x.DType() != tensor.Float64 {
		x = n.Cast(x, tensor.Float32)
	}
	return n.Cast(n.Mul(n.Sub(x, n.Cast(n.floats("offset"), x.DType())), n.Cast(n.floats("scale"), x.DType())), tensor.Float32)
}

func normalizer(n *node) value {
	x := n.Cast(n.in(0), tensor.Float32)
	var norm value
	switch n.choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.Reduce("Max", x, true, -1)
	case "L1":
		norm = n.Reduce("Sum", n.Op("Abs", x), true, -1)
	default:
		norm = n.Op("Sqrt", n.Reduce("Sum", n.Op("Square", x), true, -1))
	}
	return n.Select(n.Op("Equal", norm, n.Number(x, 0)), x, n.Div(x, norm))
}

func imputer(n *node) value {
	x := n.in(0)
	replaced := n.floatAttr("replaced_value_float", 0)
	var isMissing value
	switch {
	case x.DType().IsInteger():
		isMissing = n.Op("Equal", n.indices(x), n.Int(n.intAttr("replaced_value_int64", 0)))
	case math.IsNaN(replaced):
		isMissing = n.Op("IsNan", x)
	default:
		isMissing = n.Op("Equal", x, n.Number(x, replaced))
	}
	return n.Select(isMissing, n.Cast(n.Const(n.oneOf("imputed_value_floats", "imputed_value_int64s")), x.DType()), x)
}

func featureVectorizer(n *node) value {
	parts := make([]value, len(n.inputs))
	for i, width := range n.perAxis("inputdimensions", len(parts), 0) {
		parts[i] = n.fitted(n.flattened(n.asRows(n.Cast(n.in(i), tensor.Float32)), min(1, n.Rank(n.in(i)))), n.Int(width))
	}
	return n.Concat(1, parts...)
}

func oneHotEncoder(n *node) value {
	categories := n.oneOf("cats_strings", "cats_int64s")
	positions := n.positionsIn(categories, n.in(0))
	if n.intAttr("zeros", 1) == 0 {
		positions = n.Assert(positions, n.Op("Less", positions, n.Int(categories.Len())), "a category is unknown")
	}
	return n.Op("OneHot", positions, n.Int32(categories.Len()), n.Const(tensor.Scalar[float32](1)), n.Zero(tensor.Float32))
}

// encoded maps the input through a table, and what is not in it to the node's default.
func (n *node) encoded(keys, values *tensor.Tensor) value {
	emit.Require(keys.Len() == values.Len(), "there are %d keys, but %d values", keys.Len(), values.Len())
	var otherwise value
	switch dtype := values.DType(); {
	case n.hasAttr("default_tensor"):
		otherwise = n.Const(n.tensorAttr("default_tensor"))
	case dtype == tensor.String:
		otherwise = n.Const(tensor.Scalar(n.textAttr("default_string", "_Unused")))
	case dtype.IsInteger():
		otherwise = n.Cast(n.Int(n.intAttr("default_int64", -1)), dtype)
	default:
		otherwise = n.Cast(n.Const(tensor.Scalar(n.floatAttr("default_float", math.Copysign(0, -1)))), dtype)
	}
	return n.Gather(n.Concat(0, n.Const(values), n.ReshapeTo(otherwise, 1)), n.positionsIn(keys, n.in(0)), 0)
}

func (n *node) categoryMapper(texts, numbers *tensor.Tensor) value {
	if n.in(0).DType() == tensor.String {
		return n.encoded(texts, numbers)
	}
	return n.encoded(numbers, texts)
}

func labelEncoder(n *node) value {
	if n.version == 1 {
		classes := n.oneOf("classes_strings")
		return n.categoryMapper(classes, emit.IntVector(emit.Count(0, classes.Len())))
	}
	return n.encoded(n.oneOf("keys_tensor", "keys_strings", "keys_int64s", "keys_floats"),
		n.oneOf("values_tensor", "values_strings", "values_int64s", "values_floats"))
}
