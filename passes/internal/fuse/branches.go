package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// LikeBranches runs as one the neighbouring parts of a concatenation that end with the same elementwise op. It joins the op's
// inputs instead, and goes on from there.
var LikeBranches = atEach(mergeLikeBranches, "ConcatV2")

const (
	minLikeBranches = 4
	// maxBranchWidth leaves alone the parts that are work enough for an op of their own.
	maxBranchWidth = 64
	// maxMergedSteps bounds how far up the branches are merged.
	maxMergedSteps = 16
)

// branchEnd describes a part's last op. That has one varying input, and perhaps a constant row on one side.
type branchEnd struct {
	op, attrs string
	varying   int
}

func mergeLikeBranches(r *rewrite.Rewriter, n *graph.Node) { mergeBranches(r, n, maxMergedSteps) }

func mergeBranches(r *rewrite.Rewriter, n *graph.Node, steps int) {
	if steps == 0 || n.NumInputs() <= minLikeBranches || !joinsRows(r, n) || r.Of(n.Output(0)).Rank() != 2 {
		return
	}
	parts, axis := n.Inputs()[:n.NumInputs()-1], n.Input(n.NumInputs()-1)
	var merged []graph.Output
	var inner []*graph.Node
	for len(parts) > 0 {
		end, ok := branchEndOf(r, parts[0])
		count := 1
		for ok && count < len(parts) {
			if other, isLike := branchEndOf(r, parts[count]); !isLike || other != end {
				break
			}
			count++
		}
		if count < minLikeBranches {
			merged = append(merged, parts[:count]...)
		} else {
			joined := joinBranches(r, n, parts[:count], end, axis)
			merged = append(merged, joined)
			inner = append(inner, joined.Node.Input(end.varying).Node)
		}
		parts = parts[count:]
	}
	switch {
	case len(inner) == 0:
	case len(merged) == 1:
		r.Bypass(n, merged[0])
	default:
		rewrite.Replace(n, "ConcatV2", nil, append(merged, axis)...)
	}
	for _, concat := range inner {
		mergeBranches(r, concat, steps-1)
	}
}

func branchEndOf(r *rewrite.Rewriter, part graph.Output) (end branchEnd, ok bool) {
	n := part.Node
	width, isKnown := r.Of(part).Dim(1).Value()
	if !isKnown || width == 0 || width > maxBranchWidth || !n.Has(opmeta.Elementwise) || n.IsStateful() || n.IsOpaque() || n.Is("BiasAdd") ||
		n.NumInputs() > 2 || !rewrite.IsPrivate(part) || rewrite.HasControlEdges(n) {
		return end, false
	}
	end = branchEnd{op: n.Op(), attrs: withoutHints(n).String()}
	if n.NumInputs() == 2 {
		if rewrite.IsConstant(n.Input(0)) {
			end.varying = 1
		}
		if perChannel(n.Input(1-end.varying), tensor.Shape{width}, 2) == nil {
			return end, false
		}
	}
	return end, r.Of(n.Input(end.varying)).SameShape(r.Of(part))
}

func joinBranches(r *rewrite.Rewriter, user *graph.Node, parts []graph.Output, end branchEnd, axis graph.Output) graph.Output {
	var sources []graph.Output
	var constants []float64
	for _, part := range parts {
		sources = append(sources, part.Node.Input(end.varying))
		if width, _ := r.Of(part).Dim(1).Value(); part.Node.NumInputs() == 2 {
			constants = append(constants, perChannel(part.Node.Input(1-end.varying), tensor.Shape{width}, 2)...)
		}
	}
	inputs := []graph.Output{r.Add(user, "branches", "ConcatV2", nil, append(sources, axis)...)}
	if constants != nil {
		inputs = slices.Insert(inputs, 1-end.varying, vector(r, user, "constants", constants))
	}
	return r.Add(user, end.op, end.op, withoutHints(parts[0].Node), inputs...)
}
