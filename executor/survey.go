package executor

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// Survey tells what a function needs in order to run.
type Survey struct {
	// Ops counts the nodes of each op, in the function and in those that it can call.
	Ops map[string]int
	// Missing holds, for each op that cannot run, the reason.
	Missing map[string]error
	// Foreign names, for each op, the nodes that would run in another runtime.
	Foreign map[string][]string
}

func newSurvey() Survey {
	return Survey{Ops: map[string]int{}, Missing: map[string]error{}, Foreign: map[string][]string{}}
}

// Survey looks at the nodes of f, and at those that run in the functions it can call. It constructs no
// kernel, and passes over functions that are malformed, which is for [Executor.Compile] to report.
func (e *Executor) Survey(f *graph.Function) Survey {
	s := newSurvey()
	seen := map[string]bool{}
	nodes := 0
	for pending := []*graph.Function{f}; len(pending) > 0; pending = pending[1:] {
		for _, n := range pending[0].Nodes() {
			s.add(e.env, n)
			for _, function := range n.Functions() {
				key := f.Library().InstanceKey(function)
				if seen[key] || nodes > e.options.Nodes {
					continue
				}
				seen[key] = true
				if callee, err := f.Library().Instantiate(function); err == nil {
					callee.RemoveDead()
					pending = append(pending, callee)
					nodes += callee.Len()
				}
			}
		}
	}
	return s
}

func (s Survey) add(env *fallback.Environment, n *graph.Node) {
	op := n.Op()
	if n.Is(graph.OpArg, graph.OpRetval, graph.OpControlRet) {
		return
	}
	s.Ops[op]++
	if kindOf(env, n) != kindKernel || s.Missing[op] != nil {
		return
	}
	kernels := cmp.Or(env.Kernels, fallback.Default())
	if n.Meta() != nil && kernels.IsForeign(op, n.Attrs()) {
		s.Foreign[op] = append(s.Foreign[op], n.Name())
	}
	err := kernels.Check(op, n.Attrs())
	if n.Meta() == nil || err != nil && len(kernels.Kernels(op)) == 0 {
		s.Missing[op] = errNoKernel
	} else if err != nil && declaresTypes(n) {
		s.Missing[op] = cmp.Or(n.Meta().Validate(n.Attrs()), err)
	}
}

// declaresTypes reports whether a node has all the attributes by which its kernel is chosen.
func declaresTypes(n *graph.Node) bool {
	return !slices.ContainsFunc(n.Meta().Attrs, func(attr opmeta.AttrDef) bool {
		return attr.Kind == opmeta.KindType && !attr.IsList && n.Attr(attr.Name).GetType() == 0
	})
}

var errNoKernel = status.Errorf(status.NotFound, "the op has no kernel")

// Err returns a NotFound error that lists all the missing ops, or nil if there are none.
func (s Survey) Err() error {
	var names []string
	var details string
	for _, op := range slices.Sorted(maps.Keys(s.Missing)) {
		if status.CodeOf(s.Missing[op]) == status.InvalidArgument {
			continue // The node is wrong, which is for its kernel's construction to report.
		}
		names = append(names, strconv.Quote(op))
		if reason := s.Missing[op]; reason != errNoKernel { //nolint:errorlint // Only this very error adds nothing.
			details += "; " + status.From(reason).Message
		}
	}
	if len(names) == 0 {
		return nil
	}
	return status.Errorf(status.NotFound, "missing ops: %s; import their families or register kernels for them%s", strings.Join(names, ", "), details)
}
