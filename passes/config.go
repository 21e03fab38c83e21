package passes

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/portable"
	"github.com/kfrt/kfrt/tensor"
)

// Config is what the passes of one run may use and assume. Every field is optional.
type Config struct {
	// Environment supplies the kernels that fold constants, and tells which fused ops can run.
	// Without it nothing is folded or fused. Its resources are not touched.
	Environment *fallback.Environment
	// Frozen returns the value of a variable that will never change, and nil for any other. The
	// function keeps the tensor. See [WrittenVariables].
	Frozen func(variable fallback.ResourceName) *tensor.Tensor
	// ArgShapes is, by position, what the caller guarantees of every call's arguments. Shapes that
	// a file merely declares are not trusted.
	ArgShapes []tensor.PartialShape
	Limits    Limits

	// Skip names passes that are left out, inside named pipelines too.
	Skip []string
	// Verify checks the function after each pass, and blames the pass that broke it.
	Verify bool
	// AfterPass is called after each pass on the function that was given to [Pipeline.Run].
	AfterPass func(pass string, f *graph.Function)
	// Remark is told of what the built-in passes leave slower than it might be.
	Remark func(Remark)
}

// Remark says why a node is slower than it might be.
type Remark struct {
	// Kind is "unknown shape" for a node at which shapes are lost, "unfused" for one that could have been part of
	// a fused op, or "scalar" for one that runs without vector instructions.
	Kind     string
	Node, Op string
	Reason   string
}

// Limits bounds how much passes can make a function grow. A zero field takes its default.
type Limits struct {
	// InlinedNodes bounds the nodes that inlining adds to one function; more is ResourceExhausted.
	// It also bounds the nodes of all specialised branches and loop bodies together, past which
	// they stay as they are. Default: 262,144.
	InlinedNodes int
	// FoldedBytes bounds the memory that folding adds to a function's constants. An op whose
	// result does not fit is left to each call. Default: 256 MiB.
	FoldedBytes int
}

func (l Limits) withDefaults() Limits {
	return Limits{InlinedNodes: cmp.Or(l.InlinedNodes, 1<<18), FoldedBytes: cmp.Or(l.FoldedBytes, 256<<20)}
}

// WrittenVariables returns the variables that a call of f may change, following their handles through
// calls, branches and loops. One whose handle goes where it cannot be followed counts as written.
// A variable that no function of a model writes can be given to [Config.Frozen].
func WrittenVariables(f *graph.Function) map[fallback.ResourceName]bool {
	return portable.WrittenVariables(f)
}
