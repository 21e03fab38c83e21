// Package emit writes kfrt's functions, one op at a time, for the translation of a model.
//
// Unlike [graph.Builder] it knows all along what can be known of each value: it checks each node, infers its shape,
// and folds it if its inputs are small constants. ONNX graphs compute their shapes, axes and paddings with
// ordinary ops, and which op of ours a node becomes depends on those.
//
// Its methods return no errors, so that calls can nest like expressions. A failure unwinds to the nearest [Catch].
package emit

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Only shape arithmetic and the like is folded here. Weights are left to the passes.
const (
	maxFoldedElements = 1 << 10
	maxFoldedBytes    = 32 << 10
	allFoldedBytes    = 64 << 20
)

// failure carries an error to Catch.
type failure struct{ err error }

// Fail stops the translation with an error.
func Fail(code status.Code, format string, args ...any) {
	panic(failure{status.Errorf(code, format, args...)})
}

// Require fails with InvalidArgument unless a condition holds.
func Require(condition bool, format string, args ...any) {
	if !condition {
		Fail(status.InvalidArgument, format, args...)
	}
}

// Check fails with err, unless that is nil.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Must returns a result, or fails with its error.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}

// Catch runs work, and returns the error that it failed with. Any other panic is Internal.
func Catch(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			err = status.Errorf(status.Internal, "panic while translating: %v\n%s", cause, debug.Stack())
		}
	}()
	work()
	return nil
}

// Session is what the functions of one model share. It serves one goroutine.
type Session struct {
	*infer.Solver
	Library *graph.Library
	ctx     context.Context
	// folding runs the kernels that fold constants.
	folding *fallback.Environment
	// spareNodes and spareBytes are what is left of the limits.
	spareNodes, spareBytes int
}

// NewSession starts a session that adds its functions to library. kernels may be nil.
func NewSession(ctx context.Context, library *graph.Library, kernels *fallback.Registry) (*Session, error) {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	folding := &fallback.Environment{
		Host: host, Ops: library.Ops(), Kernels: cmp.Or(kernels, fallback.Default()),
		Limits: fallback.Limits{TensorBytes: int(min(maxFoldedBytes, library.Limits().MaxTensorBytes))},
	}
	s := &Session{
		Library: library, ctx: ctx, folding: folding,
		spareNodes: library.Limits().MaxNodes, spareBytes: allFoldedBytes,
	}
	s.Solver = infer.NewSolver(program{s})
	return s, nil
}

// program shows the solver the functions that have been written.
type program struct{ *Session }

func (p program) Function(ref opmeta.Func) *graph.Function {
	f, _ := p.Library.Instantiate(ref) // Nothing is known of the results of one that is malformed.
	return f
}

func (p program) Size() int { return p.Library.Limits().MaxNodes - p.spareNodes }

// Close ends the session. Its functions stay valid.
func (s *Session) Close() error { return s.folding.Host.Close() }

// CountNode fails if the session's context has ended, or if it has seen too many nodes.
func (s *Session) CountNode() {
	if err := s.ctx.Err(); err != nil {
		Check(status.From(err))
	}
	s.spareNodes--
	if s.spareNodes < 0 {
		Fail(status.ResourceExhausted, "the model's nodes exceed the limit of %d", s.Library.Limits().MaxNodes)
	}
}

// fold returns the outputs of a node whose inputs are small constants, or nil. A node that fails is left to fail
// when, and if, it runs.
func (s *Session) fold(n *graph.Node) []*tensor.Tensor {
	if n.IsStateful() || n.Functions() != nil || n.NumInputs() == 0 || s.spareBytes <= 0 || s.folding.Kernels.IsReplaced(n.Op(), n.Attrs()) {
		return nil
	}
	var inputs []async.Value[*tensor.Tensor]
	for _, input := range n.Inputs() {
		constant := input.Constant()
		if constant == nil || constant.Len() > maxFoldedElements {
			return nil
		}
		inputs = append(inputs, async.Ready(constant))
	}
	kernel, err := s.folding.NewKernel(fallback.Node{Name: n.Name(), Op: n.Op(), Attrs: n.Attrs()})
	if err != nil || kernel.IsAsync() {
		return nil
	}
	results, _ := s.folding.Run(s.ctx, kernel, inputs...)
	var outputs []*tensor.Tensor
	for _, result := range results {
		output, err := result.Get()
		if err != nil || !output.DType().IsPlain() {
			return nil
		}
		s.spareBytes -= len(output.Bytes())
		outputs = append(outputs, output.Clone())
	}
	return outputs
}
