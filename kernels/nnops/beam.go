package nnops

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// beamDecoder is a prefix beam search. The last class is the blank.
type beamDecoder[T tensor.Float] struct {
	loops         *floatLoops[T]
	width, paths  int
	mergeRepeated bool
}

func newBeamDecoder[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &beamDecoder[T]{loops: newFloatLoops[T](kernelkit.Table(c))}
	return k, cmp.Or(c.GetAttr("beam_width", &k.width), c.GetAttr("top_paths", &k.paths), c.GetAttr("merge_repeated", &k.mergeRepeated))
}

func (k *beamDecoder[T]) Compute(ctx *fallback.OpKernelContext) error {
	s, err := readSequences[T](ctx)
	if err != nil {
		return err
	}
	scores, err := kernelkit.Output[T](ctx, 3*k.paths, len(s.lengths), k.paths)
	if err != nil {
		return err
	}
	labels := make([][]int, k.paths)
	lengths := make([][]int, k.paths)
	for entry := range s.lengths {
		best, err := k.search(ctx, &s, entry)
		if err != nil {
			return err
		}
		if len(best) < k.paths {
			return status.Errorf(status.InvalidArgument, "top_paths is %d, but the beam of entry %d holds only %d", k.paths, entry, len(best))
		}
		for path, p := range best[:k.paths] {
			decoded := p.labels(k.mergeRepeated)
			labels[path] = append(labels[path], decoded...)
			lengths[path] = append(lengths[path], len(decoded))
			scores[entry*k.paths+path] = T(p.now.total)
		}
	}
	for path := range k.paths {
		if err := setDecoded(ctx, path, k.paths, labels[path], lengths[path]); err != nil {
			return err
		}
	}
	return nil
}

// search returns the final beam of one batch entry, likeliest first.
func (k *beamDecoder[T]) search(ctx *fallback.OpKernelContext, s *sequences[T], entry int) ([]*prefix, error) {
	const prefixBytes = 128
	mostPrefixes := ctx.Limits().TensorBytes / prefixBytes
	root := &prefix{label: -1, now: likelihood{total: 0, blank: 0, label: math.Inf(-1)}}
	b := &beam{width: k.width, members: []*prefix{root}, childOf: make([]*prefix, s.classes)}
	normalized := make([]T, s.classes)
	logProbabilities := make([]float64, s.classes)
	for time := range int(s.lengths[entry]) {
		if err := ctx.Context().Err(); err != nil {
			return nil, err
		}
		if growth := min(k.width, kernelkit.MultiplySizes(b.Len(), s.classes)); growth > mostPrefixes-b.created {
			return nil, status.Errorf(status.ResourceExhausted, "a beam of width %d needs more than the limit of %d bytes", k.width, ctx.Limits().TensorBytes)
		}
		k.loops.logSoftmax(normalized, s.step(entry, time))
		for class, x := range normalized {
			logProbabilities[class] = float64(x)
		}
		b.step(logProbabilities)
	}
	return b.ranked(), nil
}

// likelihood holds the log-probability of a prefix's alignments: all, those that end in a blank, and
// those that end in its last label.
type likelihood struct{ total, blank, label float64 }

var impossible = likelihood{math.Inf(-1), math.Inf(-1), math.Inf(-1)}

func logAdd(a, b float64) float64 {
	high, low := max(a, b), min(a, b)
	if math.IsInf(low, -1) {
		return high
	}
	return high + math.Log1p(math.Exp(low-high))
}

// prefix is a node in the tree of label sequences.
type prefix struct {
	parent      *prefix
	children    []*prefix
	label       int
	before, now likelihood
}

func (p *prefix) inBeam() bool { return p != nil && !math.IsInf(p.now.total, -1) }

// leadingTo returns the log-probability of the alignments that label would lengthen. To repeat the last
// label takes a blank in between.
func (p *prefix) leadingTo(label int) float64 {
	if label == p.label {
		return p.before.blank
	}
	return p.before.total
}

func (p *prefix) labels(mergeRepeated bool) []int {
	var labels []int
	for ; p.parent != nil; p = p.parent {
		labels = append(labels, p.label)
	}
	slices.Reverse(labels)
	if mergeRepeated {
		return slices.Compact(labels)
	}
	return labels
}

// beam is a heap of prefixes with the least likely on top.
type beam struct {
	width, created int
	members        []*prefix
	childOf        []*prefix // by label, for the prefix being extended
}

func (b *beam) Len() int           { return len(b.members) }
func (b *beam) Less(i, j int) bool { return b.members[i].now.total < b.members[j].now.total }
func (b *beam) Swap(i, j int)      { b.members[i], b.members[j] = b.members[j], b.members[i] }
func (b *beam) Push(p any)         { b.members = append(b.members, p.(*prefix)) }

func (b *beam) Pop() any {
	last := b.members[b.Len()-1]
	b.members = b.members[:b.Len()-1]
	return last
}

func (b *beam) ranked() []*prefix {
	return slices.SortedStableFunc(slices.Values(b.members), func(p, q *prefix) int { return cmp.Compare(q.now.total, p.now.total) })
}

func (b *beam) admits(total float64) bool {
	return total > math.Inf(-1) && (b.Len() < b.width || total > b.members[0].now.total)
}

// step moves the members on by one time step, and then lets their extensions compete with them.
func (b *beam) step(logProbabilities []float64) {
	blank, previous := len(logProbabilities)-1, b.ranked()
	for _, p := range previous {
		p.before = p.now
	}
	for _, p := range previous {
		if p.parent.inBeam() {
			p.now.label = logAdd(p.now.label, p.parent.leadingTo(p.label))
		}
		if p.parent != nil {
			p.now.label += logProbabilities[p.label]
		}
		p.now.blank = p.before.total + logProbabilities[blank]
		p.now.total = logAdd(p.now.blank, p.now.label)
	}
	heap.Init(b)
	for _, p := range previous {
		if b.admits(p.before.total) {
			b.extend(p, logProbabilities[:blank])
		}
	}
}

func (b *beam) extend(p *prefix, logProbabilities []float64) {
	clear(b.childOf)
	for _, child := range p.children {
		b.childOf[child.label] = child
	}
	for label, logProbability := range logProbabilities {
		child := b.childOf[label]
		total := p.leadingTo(label) + logProbability
		switch {
		case child.inBeam():
			continue
		case !b.admits(total):
			if child != nil {
				child.before = impossible // as in TensorFlow, one that has just been dropped is not extended
			}
			continue
		case child == nil:
			child = &prefix{parent: p, label: label}
			p.children = append(p.children, child)
			b.created++
		}
		if b.Len() == b.width {
			heap.Pop(b).(*prefix).now = impossible
		}
		child.now = likelihood{total: total, blank: math.Inf(-1), label: total}
		heap.Push(b, child)
	}
}
