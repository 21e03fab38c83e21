package translate

import (
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	standard.defineMany(27, "LinearAttention(query key value past_state? decay? beta?) chunk_size kv_num_heads q_num_heads v_num_heads scale update_rule",
		linearAttention)
}

// linearAttention keeps a matrix for each head, which each token in turn decays, corrects and reads.
func linearAttention(n *node) []value {
	const pastState, decays, rates = 3, 4, 5
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	emit.Require(n.has(decays) == strings.Contains(rule, "gated") && n.has(rates) == strings.Contains(rule, "delta"),
		"decay and beta do not suit the rule %q", rule)
	queryHeads := n.countAttr("q_num_heads", 0)
	keyHeads := n.countAttr("kv_num_heads", 0)
	stateHeads := keyHeads
	if n.flag("v_num_heads") {
		stateHeads = n.countAttr("v_num_heads", 0)
	}
	outputHeads := n.Int(max(queryHeads, stateHeads))
	query := n.sharedAmong(n.splitHeads(n.in(0), queryHeads), outputHeads)
	key := n.sharedAmong(n.splitHeads(n.in(1), keyHeads), n.Int(stateHeads))
	values := n.splitHeads(n.in(2), stateHeads)
	perToken := []value{query, key, values, {}, {}}
	if n.has(decays) {
		perToken[3] = n.Op("Exp", n.splitHeads(n.in(decays), stateHeads))
	}
	if n.has(rates) {
		perToken[4] = n.ExpandDims(n.Transpose(n.in(rates), 0, 2, 1), 3)
	}
	for i, x := range perToken {
		if isGiven(x) { // Each token's becomes a row: [batch, heads, 1, depth].
			perToken[i] = n.ExpandDims(n.MoveAxis(x, 2, 0), 3)
		}
	}
	first := n.Fill(n.Number(query, 0), n.Size(query, 0), n.Int(stateHeads), n.Size(key, 3), n.Size(values, 3))
	stateDType := n.givenDTypes[0]
	if n.has(pastState) {
		first = n.in(pastState)
		stateDType = n.givenDTypes[pastState]
	}
	stacks := 1
	if n.wants(2) {
		stacks++
	}
	last, stacked := n.repeat(loop{limit: n.Size(query, 2), state: []value{first}, stacks: stacks, step: func(n *node, at iteration) iteration {
		token := n.slicesAt(perToken, at.index)
		query, key, update, decay, rate := token[0], token[1], token[2], token[3], token[4]
		state := at.state[0]
		if isGiven(decay) {
			state = n.Mul(state, n.Transpose(decay, 0, 1, 3, 2))
		}
		if isGiven(rate) {
			update = n.Mul(rate, n.Sub(update, n.matMul(key, state, false, false)))
		}
		state = n.Add(state, n.matMul(key, update, true, false))
		output := n.Squeeze(n.matMul(query, n.sharedAmong(state, n.scope.capture(outputHeads)), false, false), 2)
		return iteration{state: []value{state}, stacked: []value{output, state}[:stacks]}
	}})
	y := n.Reshape(n.MoveAxis(stacked[0], 0, 1), n.Size(query, 0), n.Size(query, 2), n.Mul(outputHeads, n.Size(values, 3)))
	outputs := []value{n.scaledByDepth(y, query), n.exactly(last[0], stateDType)}
	if n.wants(2) {
		outputs = append(outputs, n.exactly(n.MoveAxis(stacked[1], 0, 1), stateDType))
	}
	return outputs
}
