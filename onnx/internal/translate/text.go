package translate

import (
	"strings"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(20, "StringConcat(X Y)", as("Add"))
	standard.define(20, "RegexFullMatch(X) pattern", func(n *node) value {
		return n.OpWith("StaticRegexFullMatch", attrs{"pattern": n.textAttr("pattern", "")}, n.in(0))
	})
	standard.defineMany(20, "StringSplit(X) delimiter maxsplit", splitStrings)
	standard.define(10, "StringNormalizer(X) case_change_action is_case_sensitive locale stopwords", normalizeStrings).except("The locale is ignored")
	standard.define(9, "TfIdfVectorizer(X) max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings weights",
		termFrequencies)
}

func splitStrings(n *node) []value {
	x := n.in(0)
	texts := n.ReshapeTo(x, -1)
	sparse := n.Node("StringSplitV2", attrs{"maxsplit": n.intAttr("maxsplit", -1)}, texts, n.Const(tensor.Scalar(n.textAttr("delimiter", ""))))
	coordinates, pieces, shape := sparse[0], sparse[1], sparse[2]
	dense := n.Op("SparseToDense", coordinates, shape, pieces, n.Zero(tensor.String))
	rows := n.Gather(coordinates, n.Int(0), 1)
	isPiece := n.Op("OnesLike", rows)
	if n.textAttr("delimiter", "") == "" { // TensorFlow's op adds an empty piece if the words run out at the last split.
		isPiece = n.Cast(n.Op("NotEqual", pieces, n.Zero(tensor.String)), tensor.Int64)
	}
	counts := n.Op("UnsortedSegmentSum", isPiece, rows, n.Size(texts, 0))
	width := n.Op("Maximum", n.Reduce("Max", counts, false, 0), n.Int(0))
	return []value{n.Reshape(n.Slice(dense, 1, n.Int(0), width), append(n.Sizes(x), width)...), n.Op("Reshape", counts, n.Shape(x))}
}

func normalizeStrings(n *node) value {
	words := n.ReshapeTo(n.in(0), -1)
	inUnicode := attrs{"encoding": "utf-8"}
	if stopWords := n.textsAttr("stopwords"); stopWords != nil {
		compared := words
		if !n.flag("is_case_sensitive") {
			compared = n.OpWith("StringLower", inUnicode, words)
			stopWords = mapped(stopWords, strings.ToLower)
		}
		isKept := n.Op("Equal", n.positionsIn(tensor.Vector(stopWords...), compared), n.Int(len(stopWords)))
		words = n.Gather(words, n.Squeeze(n.Op("Where", isKept), 1), 0)
	}
	switch n.choice("case_change_action", "NONE", "LOWER", "UPPER") {
	case "LOWER":
		words = n.OpWith("StringLower", inUnicode, words)
	case "UPPER":
		words = n.OpWith("StringUpper", inUnicode, words)
	}
	// If no word is left there is one empty string.
	words = n.Slice(n.Concat(0, words, n.Const(tensor.Vector(""))), 0, n.Int(0), n.Op("Maximum", n.Size(words, 0), n.Int(1)))
	if n.Rank(n.in(0)) == 2 {
		return n.Assert(n.ExpandDims(words, 0), n.Op("Equal", n.Size(n.in(0), 0), n.Int(1)), "a matrix of words must have one row")
	}
	return words
}

func termFrequencies(n *node) value {
	x := n.in(0)
	if x.DType() != tensor.String {
		x = n.indices(x)
	}
	isVector := n.Rank(x) == 1
	if isVector {
		x = n.ExpandDims(x, 0)
	}
	columns := n.intsAttr("ngram_indexes")
	counts := n.OpWith(onnxops.CountNGrams, attrs{
		"pool": n.oneOf("pool_strings", "pool_int64s"), "starts": n.intsAttr("ngram_counts"), "columns": columns,
		"shortest": n.countAttr("min_gram_length", 0), "longest": n.countAttr("max_gram_length", 0), "skips": n.intAttr("max_skip_count", 0),
	}, x)
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		counts = n.Op("Minimum", counts, n.Number(counts, 1))
	}
	if mode != "TF" && n.floatsAttr("weights") != nil {
		counts = n.Mul(counts, n.floats("weights"))
	}
	if isVector {
		return n.Squeeze(counts, 0)
	}
	return counts
}
