package imageops

import (
	"context"
	"math"
)

// box is y1, x1, y2, x2: any two opposite corners.
type box = [4]float32

func intersectionOverUnion(a, b *box) float32 {
	height := min(max(a[0], a[2]), max(b[0], b[2])) - max(min(a[0], a[2]), min(b[0], b[2]))
	if height <= 0 {
		return 0
	}
	width := min(max(a[1], a[3]), max(b[1], b[3])) - max(min(a[1], a[3]), min(b[1], b[3]))
	if width <= 0 {
		return 0
	}
	// The conversions forbid fused multiply-adds, which could move a ratio across its threshold.
	shared := float32(height * width)
	return shared / (float32(abs(a[2]-a[0])*abs(a[3]-a[1])) + float32(abs(b[2]-b[0])*abs(b[3]-b[1])) - shared)
}

// detections is a list of scored boxes, which may be interleaved with others.
type detections struct {
	count                  int
	scores, boxes          []float32
	scoreStride, boxStride int
	// overlaps, if not nil, replaces boxes with a square matrix of their overlaps.
	overlaps []float32
}

func (d *detections) box(i int) *box { return (*box)(d.boxes[i*d.boxStride:]) }

func (d *detections) overlap(i, j int) float32 {
	if d.overlaps != nil {
		return d.overlaps[i*d.count+j]
	}
	return intersectionOverUnion(d.box(i), d.box(j))
}

// selectionRule says which detections survive.
type selectionRule struct {
	most                 int
	maxOverlap, minScore float32
	// sigma, if positive, makes an overlap lower a score instead of ruling the box out.
	sigma float32
}

type candidate struct {
	index int
	score float32
	// compared counts the selected boxes whose effect is in the score already.
	compared int
}

func (c candidate) precedes(other candidate) bool {
	return c.score > other.score || c.score == other.score && c.index < other.index
}

// selector does greedy non-maximum suppression, in memory that it reuses.
type selector struct {
	// queue is a binary heap, because usually only a few of the best candidates are ever looked at.
	queue    []candidate
	selected []candidate
}

// run fills s.selected, best first. It fails only if the call ends.
func (s *selector) run(call context.Context, d *detections, rule selectionRule) error {
	const stepsPerCheck = 256
	s.queue, s.selected = s.queue[:0], s.selected[:0]
	for i := range d.count {
		if score := d.scores[i*d.scoreStride]; score > rule.minScore {
			s.queue = append(s.queue, candidate{index: i, score: score})
		}
	}
	for i := len(s.queue)/2 - 1; i >= 0; i-- {
		s.sink(i)
	}
	for step := 1; len(s.selected) < rule.most && len(s.queue) > 0; step++ {
		if step%stepsPerCheck == 0 && call.Err() != nil {
			return call.Err()
		}
		best := &s.queue[0]
		score, survives := s.rescore(d, rule, *best)
		if survives && score != best.score {
			best.score, best.compared = score, len(s.selected)
		} else {
			if survives {
				s.selected = append(s.selected, *best)
			}
			last := len(s.queue) - 1
			*best, s.queue = s.queue[last], s.queue[:last]
		}
		s.sink(0)
	}
	return nil
}

// rescore applies the boxes selected since c was last seen. The latest are the likeliest to overlap it.
func (s *selector) rescore(d *detections, rule selectionRule, c candidate) (score float32, survives bool) {
	score = c.score
	for i := len(s.selected) - 1; i >= c.compared && score > rule.minScore; i-- {
		overlap := d.overlap(c.index, s.selected[i].index)
		if rule.sigma > 0 {
			score *= float32(math.Exp(float64(-0.5 / rule.sigma * overlap * overlap)))
		} else if overlap > rule.maxOverlap {
			return 0, false
		}
	}
	return score, score > rule.minScore
}

func (s *selector) sink(i int) {
	for q := s.queue; 2*i+1 < len(q); {
		child := 2*i + 1
		if child+1 < len(q) && q[child+1].precedes(q[child]) {
			child++
		}
		if !q[child].precedes(q[i]) {
			return
		}
		q[i], q[child], i = q[child], q[i], child
	}
}
