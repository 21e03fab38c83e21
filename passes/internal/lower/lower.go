// Package lower turns functional control flow into Switch and Merge graphs.
package lower

import (
	"regexp"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/status"
)

// The attributes with which a node asks to be lowered, or to be left to a compiler.
const (
	markSwitchMerge = "_lower_using_switch_merge"
	markInlineCall  = "_lower_as_multi_device_function"
	markTPU         = "_tpu_replicate"
	markXLA         = "_xla_compile_id"
)

// lowering is one run of lower-functional-ops.
type lowering struct {
	*rewrite.Context
	inlinesCalls, lowersControlFlow bool
	// spareNodes is how many more nodes the run may add.
	spareNodes int
}

// Options are those of the pass lower-functional-ops.
type Options struct {
	InlineCalls, ControlFlow bool
	Executor                 string
}

// FunctionalOps lowers the nodes of f that ask for it, and those of the functions that it can reach.
func FunctionalOps(c *rewrite.Context, f *graph.Function, options Options) error {
	if f.Library() == nil {
		return status.Errorf(status.Internal, "functional ops cannot be lowered without a function library")
	}
	executor := options.Executor
	if !slices.Contains([]string{"dataflow", "tfrt", "single-threaded"}, executor) {
		return status.Errorf(status.InvalidArgument, "option executor is %q, but must be dataflow, tfrt or single-threaded", executor)
	}
	l := lowering{
		Context: c, inlinesCalls: options.InlineCalls, lowersControlFlow: options.ControlFlow && executor == "dataflow",
		spareNodes: c.InlinedNodes,
	}
	if _, err := l.lowerFunction(f); err != nil || !l.lowersControlFlow {
		return err
	}
	return l.lowerCallees(f)
}

// lowerCallees lowers, in the library, the functions that f can still reach.
func (l *lowering) lowerCallees(f *graph.Function) error {
	seen := map[string]bool{}
	var changed []*graph.Function
	for pending := f.Nodes(); len(pending) > 0; pending = pending[1:] {
		for _, ref := range pending[0].Functions() {
			if seen[ref.Name] {
				continue
			}
			seen[ref.Name] = true
			callee, err := f.Library().Function(ref.Name)
			if err != nil || callee.Verify() != nil {
				continue // It may never run. If it does, the executor reports it.
			}
			isChanged, err := l.lowerFunction(callee)
			if err != nil {
				return status.Annotate(err, "function %q", ref.Name)
			}
			if isChanged {
				changed = append(changed, callee)
			}
			pending = append(pending, callee.Nodes()...)
		}
	}
	for _, callee := range changed {
		if err := f.Library().Add(callee); err != nil {
			return err
		}
	}
	l.Calls = rewrite.NewCallGraph(f.Library())
	return nil
}

// candidate is a node that may need lowering.
type candidate struct {
	node *graph.Node
	// isOwnCall marks a call of a branch, a condition or a loop body, made by this pass.
	isOwnCall bool
	// tpu is the TPU device of the node that this one came out of, if it had one.
	tpu string
}

func (l *lowering) lowerFunction(f *graph.Function) (isChanged bool, err error) {
	if !rewrite.IsConcrete(f) {
		return false, nil
	}
	var pending []candidate
	for _, n := range f.Nodes() {
		pending = append(pending, candidate{node: n})
	}
	effects := unconditionalEffects(f)
	for ; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if isTPU(next.node.Device) {
			next.tpu = next.node.Device
		}
		if len(effects) > 0 && l.lowersToSwitches(next.node) {
			// Among Switch nodes a caller cannot tell which effects it is safe to wait for.
			f.AddControlRet("effects", effects[0]).AddControlInputs(effects...)
			effects = nil
		}
		added, err := l.lowerNode(next)
		if err != nil {
			return false, err
		}
		if added == nil {
			continue
		}
		l.spareNodes -= len(added)
		if l.spareNodes < 0 {
			return false, status.Errorf(status.ResourceExhausted, "lowering would add more than %d nodes", l.InlinedNodes)
		}
		if err := l.Ctx.Err(); err != nil {
			return false, err
		}
		pending, isChanged = append(pending, added...), true
	}
	return isChanged, nil
}

// unconditionalEffects returns the stateful nodes of a function in which every node runs exactly once.
func unconditionalEffects(f *graph.Function) []*graph.Node {
	if len(f.Args)+len(f.Rets)+len(f.ControlRets) == 0 {
		return nil // A bare graph runs only what is asked of it.
	}
	var effects []*graph.Node
	for _, n := range f.Nodes() {
		if n.Is("Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter") {
			return nil
		}
		if n.IsStateful() && !n.Is(graph.OpArg, graph.OpRetval, graph.OpControlRet) {
			effects = append(effects, n)
		}
	}
	return effects
}

// lowerNode returns the nodes that it added, or nil if it left the node alone.
func (l *lowering) lowerNode(c candidate) ([]candidate, error) {
	var nodes, calls []*graph.Node
	switch n, body := c.node, l.bodyToInline(c); {
	case body != nil:
		inlined, err := graph.Inline(n, body)
		if err != nil {
			return nil, err
		}
		nodes = inlined.Nodes
	case l.lowersToSwitches(n):
		nodes, calls = lowerControlFlow(n)
	default:
		return nil, nil
	}
	added := make([]candidate, len(nodes))
	for i, n := range nodes {
		if n.Device == "" && n.Is("Identity", "IdentityN", "Enter", "Exit", "Switch", "_SwitchN", "Merge", "NextIteration") {
			n.Device = c.tpu
		}
		added[i] = candidate{node: n, isOwnCall: slices.Contains(calls, n), tpu: c.tpu}
	}
	return added, nil
}

// bodyToInline returns nil unless the node is a call to inline. A recursive call never is.
func (l *lowering) bodyToInline(c candidate) *graph.Function {
	if !c.isOwnCall && (isForCompiler(c.node) || !l.inlinesCalls && !c.node.Attr(markInlineCall).GetB()) {
		return nil
	}
	ref, isCall := c.node.Callee()
	if !isCall {
		return nil
	}
	target := l.Calls.Find(ref)
	if !target.CanExpand() || !c.isOwnCall && target.Function.Attrs["_noinline"].GetB() {
		return nil
	}
	return target.Function
}

func (l *lowering) lowersToSwitches(n *graph.Node) bool {
	if !l.lowersControlFlow || !n.Attr(markSwitchMerge).GetB() || isForCompiler(n) || !rewrite.IsConditional(n) && !rewrite.IsLoop(n) {
		return false
	}
	// A function with the name of an op cannot be called directly.
	return !slices.ContainsFunc(n.Functions(), func(f opmeta.Func) bool {
		_, isOp := n.Graph().Library().Ops().Lookup(f.Name)
		return isOp
	})
}

func isForCompiler(n *graph.Node) bool { return n.Attr(markTPU) != nil || n.Attr(markXLA) != nil }

var tpuDevice = regexp.MustCompile(`(^|/)(device:)?(TPU|tpu)(:|/|$)`)

func isTPU(device string) bool { return device != "" && tpuDevice.MatchString(device) }
