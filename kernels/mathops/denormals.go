package mathops

import (
	"math"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/tensor"
)

// TensorFlow has the CPU read every denormal number as zero, and so do the vector routines. Go code cannot ask for
// that. It matters only where a function jumps or has a pole at zero, so the plain loops of those ops look for
// denormals first.
var jumpsAtZero = strings.Fields(`
	Equal NotEqual Less LessEqual Greater GreaterEqual Sign Floor Ceil
	Div RealDiv DivNoNan Xdivy FloorDiv TruncateDiv Reciprocal Inv MulNoNan
	Sqrt Rsqrt Log Xlogy Xlog1py ReluGrad Relu6Grad LeakyReluGrad`)

// unaryReadingZero returns an op's plain loop, made to read denormals as zero if that changes its answers.
func unaryReadingZero[T, R any](op string, loop func(dst []R, x []T)) func(dst []R, x []T) {
	if !slices.Contains(jumpsAtZero, op) {
		return loop
	}
	return flushingOperand(loop)
}

// binaryReadingZero is [unaryReadingZero] for two operands.
func binaryReadingZero[T, R any](op string, loop func(dst []R, x, y []T)) func(dst []R, x, y []T) {
	denormals := denormalsOf[T]()
	if denormals == nil || !slices.Contains(jumpsAtZero, op) {
		return loop
	}
	return func(dst []R, x, y []T) {
		if !denormals.contains(x[:len(dst)]) && !denormals.contains(y[:len(dst)]) {
			loop(dst, x, y)
			return
		}
		spare := new([2][flushedBlock]T)
		for i := 0; i < len(dst); i += flushedBlock {
			end := min(i+flushedBlock, len(dst))
			loop(dst[i:end], denormals.appendFlushed(spare[0][:0], x[i:end]), denormals.appendFlushed(spare[1][:0], y[i:end]))
		}
	}
}

// flushingOperand makes a loop read denormals as zero.
func flushingOperand[T, R any](loop func(dst []R, x []T)) func(dst []R, x []T) {
	denormals := denormalsOf[T]()
	if denormals == nil {
		return loop
	}
	return func(dst []R, x []T) {
		if !denormals.contains(x) {
			loop(dst, x)
			return
		}
		spare := new([flushedBlock]T)
		for i := 0; i < len(x); i += flushedBlock {
			end := min(i+flushedBlock, len(x))
			loop(dst[i:end], denormals.appendFlushed(spare[:0], x[i:end]))
		}
	}
}

// flushedBlock is how many elements of an operand that has denormals are copied at a time.
const flushedBlock = 64

// denormalLoops deals with the denormals of one float type.
type denormalLoops[T any] struct {
	contains func(x []T) bool
	// appendFlushed appends x, with a zero of the same sign for each denormal.
	appendFlushed func(dst, x []T) []T
}

// denormalsOf returns nil unless T is a float.
func denormalsOf[T any]() *denormalLoops[T] {
	if loops, ok := any(&denormalLoops[float32]{hasDenormal32, appendFlushed[float32](0x1p-126)}).(*denormalLoops[T]); ok {
		return loops
	}
	loops, _ := any(&denormalLoops[float64]{hasDenormal64, appendFlushed[float64](0x1p-1022)}).(*denormalLoops[T])
	return loops
}

func appendFlushed[T tensor.Float](smallestNormal T) func(dst, x []T) []T {
	return func(dst, x []T) []T {
		for _, v := range x {
			if -smallestNormal < v && v < smallestNormal {
				v *= 0
			}
			dst = append(dst, v)
		}
		return dst
	}
}

// hasDenormal32 shifts the sign out, and subtracts 1 so that zero becomes the largest of all.
func hasDenormal32(x []float32) bool {
	for _, v := range x {
		if math.Float32bits(v)<<1-1 < 1<<24-1 {
			return true
		}
	}
	return false
}

func hasDenormal64(x []float64) bool {
	for _, v := range x {
		if math.Float64bits(v)<<1-1 < 1<<53-1 {
			return true
		}
	}
	return false
}
