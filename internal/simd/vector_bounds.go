//go:build !noasm && (amd64 || arm64)

package simd

import "math/bits"

// callElements bounds the elements of one assembly call. Assembly cannot be preempted, so a long call
// would stall the host's garbage collector. It is a multiple of every vector length.
const callElements = 1 << 15

// preemptible gives the scheduler its chance between assembly calls: the check for preemption is
// part of the prologue of any Go function that makes a call.
//
//go:noinline
func preemptible(call func(first, count int), first, count int) { call(first, count) }

// inPieces covers [0, total) with calls of at most size.
func inPieces(total, size int, call func(first, count int)) {
	for first := 0; first < total; first += size {
		preemptible(call, first, min(size, total-first))
	}
}

// rowsPerCall returns how many rows of cols elements one call may take, which is at least one.
func rowsPerCall(cols int) int {
	const rowOverhead = 16 // a short row costs a whole vector
	return max(1, callElements>>bits.Len(uint(cols-1)|(rowOverhead-1)))
}

// inBlocks covers a matrix with blocks that one call may take.
func inBlocks(rows, cols int, call func(row, col, rows, cols int)) {
	if cols <= 0 {
		return
	}
	inPieces(rows, rowsPerCall(cols), func(row, height int) {
		inPieces(cols, callElements, func(col, width int) { call(row, col, height, width) })
	})
}

// span returns the address of s[first], having checked that count elements from there exist.
func span[T any](s []T, first, count int) *T { return &s[:len(s):len(s)][first : first+count][0] }

// block is like span, for rows that start stride elements apart.
func block(s []float32, first, rows, cols, stride int) *float32 {
	overflow, last := bits.Mul64(uint64(rows-1), uint64(stride))
	if overflow != 0 || last > uint64(len(s)) {
		panic("simd: the rows reach outside the slice")
	}
	return span(s, first, int(last)+cols)
}

// wholeRows returns the number of rows of cols elements in s.
func wholeRows(s []float32, cols int) int {
	if len(s) == 0 {
		return 0
	}
	if len(s)%cols != 0 {
		panic("simd: the slice ends inside a row")
	}
	return len(s) / cols
}
