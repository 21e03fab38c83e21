package translate

import (
	"math"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

// Here queries, keys and values are [batch, heads, positions, depth], unless their heads are said to be packed.

func init() {
	standard.defineMany(23, "Attention(Q K V attn_mask? past_key? past_value? nonpad_kv_seqlen?) is_causal kv_num_heads q_num_heads "+
		"qk_matmul_output_mode scale softcap softmax_precision left_window_size right_window_size", attention)
	preview.define(1, "FlexAttention(Q K V) prob_mod scale score_mod softmax_precision", flexAttention)
}

// splitHeads takes [batch, positions, heads * depth].
func (n *node) splitHeads(x value, heads int) value {
	x = n.OfRank(x, 3, "a tensor of packed heads")
	return n.Transpose(n.Reshape(x, n.Size(x, 0), n.Size(x, 1), n.Int(heads), n.Div(n.Size(x, 2), n.Int(heads))), 0, 2, 1, 3)
}

func (n *node) packHeads(x value) value {
	sizes := n.Sizes(x)
	return n.Reshape(n.Transpose(x, 0, 2, 1, 3), sizes[0], sizes[2], n.Mul(sizes[1], sizes[3]))
}

// sharedAmong repeats each head of x for its group of some more heads.
func (n *node) sharedAmong(x, heads value) value {
	if own := n.Fact(x).Dim(1); own.Is(1) || own == n.Fact(heads).Element() {
		return x
	}
	heads = n.Assert(heads, n.Op("Equal", n.Op("FloorMod", heads, n.Size(x, 1)), n.Int(0)), "the heads cannot be shared out evenly")
	return n.Gather(x, n.Div(n.Iota(heads), n.Div(heads, n.Size(x, 1))), 1)
}

// scaledByDepth multiplies by the node's scale, or else divides by the root of the depth of query.
func (n *node) scaledByDepth(x, query value) value {
	if scale := n.floatAttr("scale", 0); scale != 0 {
		return n.Scale(x, scale)
	}
	return n.Mul(x, n.Cast(n.Op("Rsqrt", n.Cast(n.Size(query, -1), tensor.Float64)), x.DType()))
}

func (n *node) scores(query, key value) value {
	return n.scaledByDepth(n.matMul(query, n.sharedAmong(key, n.Size(query, 1)), false, true), query)
}

func (n *node) capped(scores value) value {
	if limit := n.floatAttr("softcap", 0); limit > 0 {
		return n.Scale(n.Op("Tanh", n.Div(scores, n.Number(scores, limit))), limit)
	}
	return scores
}

func (n *node) weighted(weights, values value) value {
	return n.matMul(weights, n.sharedAmong(values, n.Size(weights, 1)), false, false)
}

// attend adds a bias, which may be left out, to the scores.
func (n *node) attend(query, key, values, bias value) value {
	return n.weighted(n.Op("Softmax", n.plus(n.capped(n.scores(query, key)), bias)), values)
}

// cached puts past positions, which may be left out, before those of x.
func (n *node) cached(past, x value) value {
	if !isGiven(past) {
		return x
	}
	return n.Concat(2, past, x)
}

// attentionMask gathers what is added to the scores.
type attentionMask struct {
	*node
	like value
	// bias is left out while it is empty.
	bias value
}

func (m *attentionMask) add(bias value) {
	if isGiven(bias) {
		m.bias = m.plus(bias, m.bias)
	}
}

// allow adds a penalty wherever a condition does not hold.
func (m *attentionMask) allow(condition value, penalty float64) {
	m.add(m.Select(condition, m.Number(m.like, 0), m.Number(m.like, penalty)))
}

// distances returns how far each key lies after each query, the first of which has some position.
func (n *node) distances(query, key, first value) value {
	return n.Sub(n.Iota(n.Size(key, 2)), n.Add(n.ExpandDims(n.Iota(n.Size(query, 2)), 1), first))
}

func attention(n *node) []value {
	const pastKey, pastValue = 4, 5
	query, key, values := n.in(0), n.in(1), n.in(2)
	isPacked := n.Rank(query) == 3
	if isPacked {
		query = n.splitHeads(query, n.countAttr("q_num_heads", 0))
		key = n.splitHeads(key, n.countAttr("kv_num_heads", 0))
		values = n.splitHeads(values, n.countAttr("kv_num_heads", 0))
	}
	query = n.OfRank(query, 4, "Q")
	emit.Require(n.has(pastKey) == n.has(pastValue), "past_key and past_value go together")
	key = n.cached(n.in(pastKey), n.OfRank(key, 4, "K"))
	values = n.cached(n.in(pastValue), n.OfRank(values, 4, "V"))
	bias := n.attentionBias(query, key)

	stages := []value{n.scores(query, key)}
	stages = append(stages, n.capped(stages[0]))
	stages = append(stages, n.plus(stages[1], bias))
	weights := n.Op("Softmax", stages[2])
	y := n.weighted(weights, n.Cast(values, weights.DType()))
	if isGiven(bias) { // A query that sees no key gives zeros.
		seesKey := n.Op("NotEqual", n.Reduce("Max", bias, true, -1), n.Number(bias, math.Inf(-1)))
		y = n.Select(seesKey, y, n.Number(y, 0))
		weights = n.Select(seesKey, weights, n.Number(y, 0))
	}
	stages = append(stages, weights)
	if isPacked {
		y = n.packHeads(y)
	}
	stage := n.intAttr("qk_matmul_output_mode", 0)
	emit.Require(stage >= 0 && stage < len(stages), "qk_matmul_output_mode cannot be %d", stage)
	return []value{y, key, n.exactly(values, n.givenDTypes[2]), stages[stage]}
}

func (n *node) attentionBias(query, key value) value {
	const givenMask, pastKey, lengths = 3, 4, 6
	never := math.Inf(-1)
	mask := attentionMask{node: n, like: query}
	if given := n.in(givenMask); given.DType() == tensor.Bool {
		mask.allow(given, never)
	} else if isGiven(given) {
		mask.add(n.Cast(given, query.DType()))
	}
	if isGiven(mask.bias) && n.Rank(mask.bias) > 0 && n.Fact(mask.bias).Dim(-1) != n.Fact(key).Dim(2) {
		margins := make([]margin, n.Rank(mask.bias))
		margins[len(margins)-1].after = n.Sub(n.Size(key, 2), n.Size(mask.bias, -1))
		mask.bias = n.padded(mask.bias, margins, n.Number(query, never))
	}
	first := n.Int(0)
	if n.has(lengths) {
		valid := n.alignedAt(n.in(lengths), 0, 4)
		mask.allow(n.Op("Less", n.Iota(n.Size(key, 2)), valid), never)
		first = n.Sub(valid, n.Size(query, 2))
	}
	if n.has(pastKey) {
		first = n.Size(n.in(pastKey), 2)
	}
	ahead := n.intAttr("right_window_size", -1)
	if n.flag("is_causal") {
		ahead = 0
	}
	if ahead >= 0 {
		mask.allow(n.Op("LessEqual", n.distances(query, key, first), n.Int(ahead)), never)
	}
	if behind := n.intAttr("left_window_size", -1); behind >= 0 {
		mask.allow(n.Op("GreaterEqual", n.distances(query, key, first), n.Int(-behind)), never)
	}
	return mask.bias
}

func flexAttention(n *node) value {
	query := n.OfRank(n.in(0), 4, "Q")
	modified := func(attribute string, x value) value {
		if !n.hasAttr(attribute) {
			return x
		}
		outputs := n.inlineGraph(attribute, n.Cast(x, n.dtypeAttr("softmax_precision", x.DType())))
		emit.Require(len(outputs) == 1, "%s must have one output", attribute)
		return n.Cast(outputs[0], x.DType())
	}
	weights := n.Op("Softmax", modified("score_mod", n.scores(query, n.in(1))))
	return n.weighted(modified("prob_mod", weights), n.in(2))
}
