package matrixops

import (
	"slices"
	"sort"
)

// A decoder with static shapes keeps its keys in a cache of the final length, which starts as zeros, and masks the part that it has
// yet to fill. Reading the keys and values is all the cost of a few queries, so that part is skipped. A few keys show where it starts,
// and the mask must then confirm that it does not count.
const (
	// minUnfilled is the count of keys that repays the search.
	minUnfilled = 16
	// minMasking is how far a masked score lies below the best. Models subtract 10⁴ or more.
	minMasking = 5000
)

// findFilled returns how many keys come before the zeros at the end, or all of them if none are to be skipped.
func (j *attentionJob) findFilled() int {
	rows := j.key.rows
	if j.isExact || j.query.rows > fewQueries || len(j.steps) == 0 || rows < minUnfilled {
		return rows
	}
	isUnfilled := func(row int) bool {
		for batch := range j.key.batch {
			if !j.key.isZero(batch, row) || !j.value.isZero(batch, row) {
				return false
			}
		}
		return true
	}
	if !isUnfilled(rows-1) || !isUnfilled(rows-minUnfilled) {
		return rows
	}
	return sort.Search(rows-minUnfilled, isUnfilled)
}

// isZero looks at a row of the first head.
func (h *heads) isZero(batch, row int) bool {
	return !slices.ContainsFunc(h.matrix(batch, 0, row).Data[:h.cols], func(x float32) bool { return x != 0 })
}

// masksUnfilled reports whether the steps have left the skipped keys no weight.
func (j *attentionJob) masksUnfilled(scores *scoreBlock) bool {
	largest := j.kernels.Vector.ReduceMax.All
	for i := range scores.rows {
		if row := scores.row(i); !(largest(row)-largest(row[j.filled:j.key.rows]) > minMasking) {
			return false
		}
	}
	return true
}
