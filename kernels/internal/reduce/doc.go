// Package reduce folds tensors along any set of axes.
//
// Neighbouring axes that are both folded or both kept are merged, and each folded run, longest first, then
// takes one pass that sees its input as [outer, length, inner]. A long run is folded in segments whose results
// are folded in turn. That makes work for every thread and keeps rounding errors small, and since segments have
// a fixed length, the answer does not depend on the number of threads.
package reduce
