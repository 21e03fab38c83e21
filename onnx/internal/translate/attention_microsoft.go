package translate

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	const shared = " num_heads scale mask_filter_value unidirectional"
	microsoft.defineMany(1, "Attention(input weights bias? mask_index? past? attention_bias?) qkv_hidden_sizes do_rotary past_present_share_buffer"+shared,
		projectedAttention).except("do_rotary; past_present_share_buffer; masks of starts and ends")
	microsoft.defineMany(1, "QAttention(input weights bias input_scale weight_scale mask_index? input_zero_point? weight_zero_point? past?)"+shared,
		quantizedAttention).except("Masks of starts and ends")
	microsoft.defineMany(1, "MultiHeadAttention(query key value bias? key_padding_mask? attention_bias? past_key? past_value?)"+shared,
		multiHeadAttention).except("Packed inputs; cache_indirection; masks of starts and ends")
	microsoft.defineMany(1, "GroupQueryAttention(query key? value? past_key? past_value? seqlens_k total_sequence_length cos_cache? sin_cache? "+
		"position_ids? attention_bias?) num_heads kv_num_heads scale softcap local_window_size do_rotary rotary_interleaved smooth_softmax",
		groupQueryAttention).except("smooth_softmax; head_sink; quantised caches")
}

func (n *node) refuseFlags(names ...string) {
	for _, name := range names {
		if n.intAttr(name, 0) > 0 {
			refuse("%s", name)
		}
	}
}

// paddingBias turns a mask, which holds lengths or a number for each key, into what is added to the scores.
func (n *node) paddingBias(query, key, given, bias value) value {
	penalty := n.floatAttr("mask_filter_value", -10000)
	mask := attentionMask{node: n, like: query, bias: bias}
	switch {
	case !isGiven(given):
	case n.Rank(given) == 1:
		lengths := n.Assert(given, n.Op("Equal", n.Size(given, 0), n.Size(query, 0)), "a mask of starts and ends is not supported")
		mask.allow(n.Op("Less", n.Iota(n.Size(key, 2)), n.alignedAt(n.indices(lengths), 0, 4)), penalty)
	case n.Rank(given) <= 3:
		mask.allow(n.Op("Greater", n.ExpandDims(given, emit.Count(1, 5-n.Rank(given))...), n.Number(given, 0)), penalty)
	default:
		refuse("a mask of rank %d", n.Rank(given))
	}
	if n.flag("unidirectional") {
		first := n.Sub(n.Size(key, 2), n.Size(query, 2))
		mask.allow(n.Op("LessEqual", n.distances(query, key, first), n.Int(0)), math.Inf(-1))
	}
	return mask.bias
}

func projectedAttention(n *node) []value {
	n.refuseFlags("do_rotary", "past_present_share_buffer")
	weights := n.splitProjections(n.in(1))
	biases := n.splitProjections(n.in(2))
	projections := make([]value, len(weights))
	for i := range projections {
		projections[i] = n.plus(n.matMul(n.in(0), weights[i], false, false), biases[i])
	}
	return n.selfAttention(projections, n.in(3), n.in(4), n.in(5))
}

func quantizedAttention(n *node) []value {
	projected := n.Add(n.scaledSums(n.integerMatMul(n.in(0), n.in(1), n.in(6), n.in(7)), n.in(3), n.in(4)), n.in(2))
	return n.selfAttention(n.splitProjections(projected), n.in(5), n.in(8), value{})
}

// splitProjections cuts the last axis of x into the parts for queries, keys and values.
func (n *node) splitProjections(x value) []value {
	switch {
	case !isGiven(x):
		return make([]value, 3)
	case n.hasAttr("qkv_hidden_sizes"):
		return n.SplitInto(x, -1, mapped(n.perAxis("qkv_hidden_sizes", 3, 1), n.Int)...)
	}
	return n.Split(x, -1, 3)
}

// selfAttention takes projections with packed heads, and a past that stacks keys and values.
func (n *node) selfAttention(projections []value, mask, past, bias value) []value {
	heads := mapped(projections, func(x value) value { return n.splitHeads(x, n.countAttr("num_heads", 0)) })
	query, key, values := heads[0], heads[1], heads[2]
	if isGiven(past) {
		key = n.cached(n.Element(past, 0), key)
		values = n.cached(n.Element(past, 1), values)
	}
	return []value{n.packHeads(n.attend(query, key, values, n.paddingBias(query, key, mask, bias))), n.Op("Pack", key, values)}
}

func multiHeadAttention(n *node) []value {
	heads := slices.Clone(n.inputs[:3])
	start := n.Int(0)
	for i, x := range heads {
		if i > 0 && n.Rank(x) == 4 { // Projected already, as those of an encoder are.
			continue
		}
		if n.has(3) {
			end := n.Add(start, n.Size(x, -1))
			x = n.Add(x, n.Slice(n.in(3), 0, start, end))
			start = end
		}
		heads[i] = n.splitHeads(x, n.countAttr("num_heads", 0))
	}
	query := heads[0]
	key := n.cached(n.in(6), heads[1])
	values := n.cached(n.in(7), heads[2])
	return []value{n.packHeads(n.attend(query, key, values, n.paddingBias(query, key, n.in(4), n.in(5)))), key, values}
}

func groupQueryAttention(n *node) []value {
	const pastKey, pastValue, lastPositions, totalLength, cosines, sines, positionIDs, bias = 3, 4, 5, 6, 7, 8, 9, 10
	n.refuseFlags("smooth_softmax")
	query, key, values := n.groupedHeads()
	length := n.Size(query, 2)
	total := n.Scalar(n.indices(n.in(totalLength)))
	// Each member of the batch has a past of its own length, unless this is the first prompt.
	valid := n.Add(n.ReshapeTo(n.indices(n.in(lastPositions)), -1, 1), n.Int(1))
	first := n.Select(n.Op("Equal", length, total), n.Int(0), n.Sub(valid, length))
	first = n.Assert(first, n.Op("LogicalAnd", n.Op("GreaterEqual", first, n.Int(0)), n.Op("LessEqual", valid, total)), "seqlens_k is out of range")
	if n.flag("do_rotary") {
		emit.Require(n.has(cosines) && n.has(sines), "do_rotary needs cos_cache and sin_cache")
		positions := cmp.Or(n.in(positionIDs), n.Add(first, n.Iota(length)))
		turn := rotation{n.Gather(n.in(cosines), positions, 0), n.Gather(n.in(sines), positions, 0), n.flag("rotary_interleaved")}
		query = n.rotated(query, turn)
		key = n.rotated(key, turn)
	}
	key = n.writtenAt(n.in(pastKey), key, first, total)
	values = n.writtenAt(n.in(pastValue), values, first, total)

	never := math.Inf(-1)
	mask := attentionMask{node: n, like: query}
	if n.has(bias) {
		mask.add(n.paddedAlong(n.in(bias), -1, margin{after: n.Sub(n.Size(key, 2), n.Size(n.in(bias), -1))}))
	}
	distances := n.distances(query, key, n.ExpandDims(first, 2, 3))
	mask.allow(n.Op("LessEqual", distances, n.Int(0)), never)
	mask.allow(n.Op("Less", n.Iota(n.Size(key, 2)), n.ExpandDims(valid, 2, 3)), never)
	if window := n.intAttr("local_window_size", -1); window >= 0 {
		mask.allow(n.Op("Greater", distances, n.Int(-window)), never)
	}
	return []value{n.packHeads(n.attend(query, key, values, mask.bias)), key, values}
}

func (n *node) groupedHeads() (query, key, values value) {
	heads := n.countAttr("num_heads", 0)
	groups := n.countAttr("kv_num_heads", 0)
	emit.Require(n.has(1) == n.has(2), "key and value go together")
	if n.has(1) {
		return n.splitHeads(n.in(0), heads), n.splitHeads(n.in(1), groups), n.splitHeads(n.in(2), groups)
	}
	parts := n.SplitInto(n.splitHeads(n.in(0), heads+2*groups), 1, n.Int(heads), n.Int(groups), n.Int(groups))
	return parts[0], parts[1], parts[2]
}

// writtenAt returns a cache of at least total positions: those of past before first, which is [batch, 1], then
// those of x, and then zeros.
func (n *node) writtenAt(past, x, first, total value) value {
	held := n.Int(0)
	if isGiven(past) {
		held = n.Size(past, 2)
	}
	first = n.Assert(first, n.Op("LessEqual", first, held), "seqlens_k reaches beyond the past")
	sources := n.paddedAlong(n.cached(past, x), 2, margin{after: n.Int(1)})
	positions := n.Iota(n.Op("Maximum", held, total))
	fresh := n.Add(held, n.Op("Minimum", n.Sub(positions, first), n.Size(x, 2)))
	return n.OpWith("GatherV2", attrs{"batch_dims": 1}, sources, n.Select(n.Op("Less", positions, first), positions, fresh), n.Int(2))
}
