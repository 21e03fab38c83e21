//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"math"
	"regexp"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// exception describes calls that the differential test does not send to TensorFlow, and why.
type exception struct {
	ops     string // a regular expression
	reason  string
	applies func(trial) bool
}

var exceptions = []exception{
	{".*", "libraries disagree on complex numbers with a part that is not finite", func(tr trial) bool {
		return slices.ContainsFunc(tr.inputs, func(t *tensor.Tensor) bool { return t.DType().IsComplex() && !isFinite(t) })
	}},
	{"Encode(Jpeg.*|Png)", "one image has many encodings", always},
	{"Cast", "C leaves a float outside the integer's range undefined", func(tr trial) bool {
		return tr.dtype("DstT").IsInteger() && !tr.dtype("SrcT").IsInteger() &&
			(tr.dtype("DstT").IsUnsigned() || largest(tr.inputs[0]) > 127 || !isFinite(tr.inputs[0]))
	}},
	{"CombinedNonMaxSuppression", "equal scores come in the order of a heap", func(tr trial) bool { return hasTies(tr.inputs[1]) }},
	{"CTCBeamSearchDecoder", "equal scores come in the order of a heap", func(tr trial) bool { return hasTies(tr.inputs[0]) }},
	{"TopK(V2)?", "unsorted results may come in any order", func(tr trial) bool { return !tr.attrs["sorted"].GetB() }},
	{"BlockLSTM(V2)?|TruncateDiv|FloorDiv|Range", "it rounds each step to 16 bits, and we round once", isHalf},
	{"SparseSlice", "an index may lie outside the shape", func(tr trial) bool { return !indicesFit(tr.inputs[0], tr.inputs[2]) }},
	{"MatrixSolveLs", "the matrix may have no full rank", func(tr trial) bool { return hasTies(tr.inputs[0]) || isEmpty(tr.inputs[0]) }},
	{"ParseExampleV2", "a key that is repeated fills only one of its outputs", func(tr trial) bool {
		keys := slices.Concat(tensor.Flat[string](tr.inputs[2]), tensor.Flat[string](tr.inputs[3]), tensor.Flat[string](tr.inputs[4]))
		return len(slices.Compact(slices.Sorted(slices.Values(keys)))) < len(keys)
	}},
	{".*SetOperation|SetSize", "unchecked indices may be out of order", func(tr trial) bool {
		return !tr.attrs["validate_indices"].GetB()
	}},
	{"SparseReduce.*", "an index may lie outside the shape, and TensorFlow then hangs", func(tr trial) bool {
		return !indicesFit(tr.inputs[0], tr.inputs[2])
	}},

	// The rest are TensorFlow's own faults.
	{"Round", "it gives 0 for every integer", func(tr trial) bool { return tr.dtype("T").IsInteger() }},
	{"BlockLSTM(V2)?", "it leaves the steps past seq_len_max unwritten", func(tr trial) bool {
		return tr.inputs[1].Rank() == 0 || tr.inputs[0].Len() != 1 || tr.inputs[0].At(0) != int64(tr.inputs[1].Dim(0))
	}},
	{"I?RFFT.*", "it leaves the output unwritten for an empty input", func(tr trial) bool { return isEmpty(tr.inputs[0]) }},
	{"DepthwiseConv2dNative.*", "it ignores dilations", func(tr trial) bool {
		return slices.ContainsFunc(tr.attrs["dilations"].GetList().GetI(), func(n int64) bool { return n != 1 })
	}},
	{"Fused(ResizeAnd)?PadConv2D", "it can reuse cached rows of one image for the next", func(tr trial) bool {
		return tr.inputs[0].Rank() > 0 && tr.inputs[0].Dim(0) > 1
	}},
	{"(Tanh|Sigmoid|Inv|Reciprocal|Sqrt|Rsqrt)Grad", "it compares only the numbers of elements", func(tr trial) bool {
		return !tr.inputs[0].Shape().Equal(tr.inputs[1].Shape())
	}},
	{"Stateless.*(V2|Shuffle)", "it reads past a short counter", func(tr trial) bool { return len(tr.inputs) > 2 && tr.inputs[2].Len() < 2 }},
	{"StringNGrams", "it returns empty strings if there are no splits", func(tr trial) bool { return isEmpty(tr.inputs[1]) }},
	{"FusedBatchNorm.*", "it ignores the given statistics for an empty batch", func(tr trial) bool { return isEmpty(tr.inputs[0]) }},
	{"ParseExampleV2", "it leaves the ragged splits of a scalar empty", func(tr trial) bool {
		return tr.inputs[0].Rank() == 0 && len(tr.attrs["ragged_split_types"].GetList().GetType()) > 0
	}},
	{"Unique.*", "it tells -0 from 0 in 16-bit floats only", isHalf},
	{"Decode(Png|Image)", "it can give an alpha of 15 to a 4-bit image", func(tr trial) bool { return tr.attrs["channels"].GetI() == 4 }},
	{"Conv3D.*", "its SAME padding is negative where a stride skips inputs", func(tr trial) bool {
		filter, strides := tr.inputs[1].Shape(), tr.attrs["strides"].GetList().GetI()
		return string(tr.attrs["padding"].GetS()) == "SAME" && len(filter) == 5 && slices.Max(strides) > int64(slices.Min(filter[:3]))+1
	}},
	{"Cast", "it truncates too many bits of a complex number", func(tr trial) bool {
		return tr.attrs["Truncate"].GetB() && tr.dtype("DstT").IsComplex()
	}},
	{"StatelessMultinomial", "its samples depend on how its threads share the rows", func(tr trial) bool {
		return tr.inputs[0].Rank() > 0 && tr.inputs[0].Dim(0) > 1
	}},
	{"ExtractVolumePatches", "its SAME padding is negative where a stride skips inputs", func(tr trial) bool {
		return string(tr.attrs["padding"].GetS()) == "SAME" && slices.Max(tr.attrs["strides"].GetList().GetI()) > 2
	}},
	{"Mean", "it gives 0, not NaN, for no complex numbers", func(tr trial) bool { return tr.dtype("T").IsComplex() && isEmpty(tr.inputs[0]) }},
	{"AsString", "it ignores number formats that it should refuse", func(tr trial) bool { return tr.dtype("T") == tensor.String }},
	{"UnicodeEncode", "it writes an invalid code point that it should ignore", func(tr trial) bool {
		return string(tr.attrs["errors"].GetS()) == "ignore"
	}},
	{"StringFormat", "it prints nothing at all for an empty tensor of booleans", func(tr trial) bool {
		return slices.ContainsFunc(tr.inputs, func(t *tensor.Tensor) bool { return t.DType() == tensor.Bool && isEmpty(t) })
	}},
	{"Fingerprint", "it leaves the output unwritten for empty rows", func(tr trial) bool { return isEmpty(tr.inputs[0]) }},
	{"MaxPool", "it ignores paddings that it should refuse", func(tr trial) bool {
		return string(tr.attrs["padding"].GetS()) != "EXPLICIT" && len(tr.attrs["explicit_paddings"].GetList().GetI()) > 0
	}},
	{"Reverse(V2)?", "it does not check the axes of a scalar", func(tr trial) bool { return tr.inputs[0].Rank() == 0 }},
}

// mayBeUnchecked reports whether a call could be invalid although TensorFlow answers it. With nothing to
// compute, many of its kernels return before their checks.
func mayBeUnchecked(op string, tr trial, outputs []*tensor.Tensor) bool {
	return slices.ContainsFunc(slices.Concat(tr.inputs, outputs), isEmpty) || trustsItsIndices.MatchString(op)
}

// trustsItsIndices matches the ops for which TensorFlow answers even if indices and shapes contradict each other.
var trustsItsIndices = regexp.MustCompile("^(Sparse|Ragged|.*SetOperation|SetSize|DataFormatDimMap|UnravelIndex|ScatterNdNonAliasingAdd|TensorStridedSliceUpdate)")

// isDefined reports whether an output has just one right value.
func isDefined(op string, tr trial, index int, got, want *tensor.Tensor) bool {
	switch op {
	case "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3": // The rest are scratch space.
		return index < 3
	case "SelfAdjointEigV2", "Svd": // Vectors are unique only up to sign.
		return index == 0
	case "SparseReorder", "SparseConcat": // Values at equal indices may come in any order.
		return index == 0
	case "Qr":
		return false
	case "Cholesky": // A matrix that is not positive definite has no factor.
		return isFinite(got)
	case "MatrixTriangularSolve", "MatrixSolveLs": // A singular system has no solution.
		return isFinite(got) && isFinite(want)
	}
	switch dtype := want.DType(); {
	case dtype.IsComplex(): // Libraries disagree on which parts of an infinite number are NaN.
		return isFinite(want)
	case dtype == tensor.Float16: // TensorFlow's intermediate values overflow sooner than ours.
		return isFinite(want) || slices.ContainsFunc(tr.inputs, func(t *tensor.Tensor) bool { return !isFinite(t) })
	}
	return true
}

// adoptUndefinedLevels copies, in an output of QuantizeV2 that reaches the top of 32 bits, the levels that TensorFlow leaves to its
// compiler. They are floats first: the top one is 2³¹, which C does not define as an int32, and in MIN_COMBINED a fused multiply-add
// moves the others by up to the last bit of that.
func adoptUndefinedLevels(op string, tr trial, got, want *tensor.Tensor) {
	const lastBit = 1 << 8
	if op != "QuantizeV2" || got.DType() != tensor.QInt32 || want.DType() != tensor.QInt32 || got.Len() != want.Len() ||
		!slices.Contains(tensor.Flat[int32](got), math.MaxInt32) {
		return
	}
	levels, mayBeFused := tensor.Flat[int32](want), string(tr.attrs["mode"].GetS()) == "MIN_COMBINED"
	for i, level := range tensor.Flat[int32](got) {
		hasOverflowed := level == math.MaxInt32 && levels[i] < 0
		if hasOverflowed || mayBeFused && math.Abs(float64(level)-float64(levels[i])) <= lastBit {
			levels[i] = level
		}
	}
}

func exceptionsOf(op string) []exception {
	return slices.DeleteFunc(slices.Clone(exceptions), func(e exception) bool {
		return !regexp.MustCompile("^(" + e.ops + ")$").MatchString(op)
	})
}

func always(trial) bool { return true }

func isHalf(tr trial) bool {
	return slices.ContainsFunc(tr.inputs, func(t *tensor.Tensor) bool { return t.DType().IsFloat() && t.DType().Size() == 2 })
}

func isEmpty(t *tensor.Tensor) bool { return t.Len() == 0 }

func indicesFit(indices, shape *tensor.Tensor) bool {
	sizes := tensor.Flat[int64](shape)
	for i, index := range tensor.Flat[int64](indices) {
		if len(sizes) == 0 || index < 0 || index >= sizes[i%len(sizes)] {
			return false
		}
	}
	return true
}

func hasTies(t *tensor.Tensor) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(magnitudes(t))))) < t.Len()
}

func (tr trial) dtype(attr string) tensor.DType { return tensor.DType(tr.attrs[attr].GetType()) }
