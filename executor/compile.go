package executor

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// routineKey identifies a compiled function.
type routineKey struct {
	instance string
	role     role
}

// compiler makes one program.
type compiler struct {
	*Executor
	program *Program
	// previous is the program whose kernels and routines may be reused. It is empty if there is none.
	previous *Program
	// pending lists the functions to compile. It grows as their callees are found.
	pending []*analysis
	nodes   int
}

// Compile compiles a function and all that it can call, and constructs their kernels in parallel. If ops
// are missing, the error is NotFound and lists them all.
//
// It changes f: nodes that do not run are removed, and each large constant that kernels have packed becomes
// a node that holds no value, so that the memory is freed. Such a function is fit only for
// [Executor.Recompile].
func (e *Executor) Compile(f *graph.Function) (*Program, error) { return e.Recompile(new(Program), f) }

// Recompile compiles a simplified form of the function from which previous was compiled. Nodes whose name,
// op and attributes are unchanged keep their kernels, and the functions that they call their code.
func (e *Executor) Recompile(previous *Program, f *graph.Function) (*Program, error) {
	c := &compiler{Executor: e, previous: previous, program: &Program{
		entry: new(routine), routines: map[routineKey]*routine{},
		programTraits: programTraits{
			isStateful:    previous.isStateful,
			leaksVariants: previous.leaksVariants || slices.Contains(f.RetTypes(), tensor.Variant),
			cores:         e.env.Host.Cores(),
			isFinest:      e.options.FinestStreams,
		},
	}}
	if err := c.add(f, asEntry, c.program.entry); err != nil {
		return nil, c.preferMissingOps(f, err)
	}
	for i := 0; i < len(c.pending); i++ { //nolint:intrange // The list grows on the way.
		if err := c.findCallees(c.pending[i]); err != nil {
			return nil, c.preferMissingOps(f, c.pending[i].locate(err))
		}
	}
	if err := c.checkOps(); err != nil {
		return nil, err
	}
	if err := c.constructKernels(); err != nil {
		return nil, err
	}
	c.findConduct()
	for _, a := range c.pending[1:] {
		if err := a.emit(e); err != nil {
			return nil, a.locate(err)
		}
	}
	blueprint, err := newEmitter(c.pending[0]).draft(e)
	if err != nil {
		return nil, err
	}
	c.program.plan(blueprint)
	return c.program, nil
}

// preferMissingOps looks behind an error that a node of an unknown op may have caused.
func (c *compiler) preferMissingOps(f *graph.Function, err error) error {
	return cmp.Or(c.Survey(f).Err(), err)
}

func (c *compiler) checkOps() error {
	s := newSurvey()
	for _, a := range c.pending {
		for _, n := range a.nodes {
			s.add(c.env, n.Node)
		}
	}
	return s.Err()
}

// locate says in which function an error arose.
func (a *analysis) locate(err error) error {
	if a.role == asEntry {
		return err
	}
	return status.WithCall(err, a.function.Name)
}

func (c *compiler) add(f *graph.Function, role role, r *routine) error {
	if f.IsGeneric() {
		return status.Errorf(status.InvalidArgument, "function %q is generic, and needs values for its attributes", f.Name)
	}
	f.RemoveDead()
	c.nodes += f.Len()
	if c.nodes > c.options.Nodes {
		return status.Errorf(status.ResourceExhausted, "the functions of the program exceed the limit of %d nodes", c.options.Nodes)
	}
	if err := f.Verify(); err != nil {
		return err
	}
	r.name = f.Name
	r.argumentTypes = f.ArgTypes()
	r.resultTypes = f.RetTypes()
	a, err := analyse(c.env, f, role, r)
	if err == nil {
		c.pending = append(c.pending, a)
	}
	return err
}

func (c *compiler) findCallees(a *analysis) error {
	for _, n := range a.nodes {
		functions, err := n.calledFunctions()
		if err != nil {
			return status.WithNode(err, n.Name(), n.Op())
		}
		for i, function := range functions {
			calledAs := asCallee
			if n.kind == kindWhile {
				calledAs = []role{asCondition, asBody}[i]
			}
			callee, err := c.routine(a.function.Library(), function, calledAs)
			if err != nil {
				return status.WithNode(err, n.Name(), n.Op())
			}
			n.callees = append(n.callees, callee)
		}
	}
	return nil
}

func (n *node) calledFunctions() ([]opmeta.Func, error) {
	attrs, functions := n.Attrs(), make([]opmeta.Func, 2)
	var err error
	switch n.kind {
	case kindCall:
		callee, _ := n.Callee()
		functions = []opmeta.Func{callee}
	case kindIf:
		err = cmp.Or(attrs.Get("then_branch", &functions[0]), attrs.Get("else_branch", &functions[1]))
	case kindWhile:
		err = cmp.Or(attrs.Get("cond", &functions[0]), attrs.Get("body", &functions[1]))
	case kindCase:
		err = attrs.Get("branches", &functions)
	default:
		functions = nil
	}
	return functions, err
}

// routine returns a function's routine, which may be filled in later. That is what lets functions recurse.
func (c *compiler) routine(library *graph.Library, function opmeta.Func, role role) (*routine, error) {
	key := routineKey{library.InstanceKey(function), role}
	if r := cmp.Or(c.program.routines[key], c.previous.routines[key]); r != nil {
		return r, nil
	}
	f, err := library.Instantiate(function)
	if err != nil {
		return nil, err
	}
	r := new(routine)
	c.program.routines[key] = r
	return r, status.WithCall(c.add(f, role, r), function.Name)
}
