package engine

import (
	"cmp"
	"maps"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/status"
)

var variableOps = []string{"VarHandleOp", "VariableV2", "Variable"}

func resourceName(n *graph.Node) fallback.ResourceName {
	return fallback.ResourceNameOf(n.Name(), n.Attrs())
}

// initialize restores the state that the signatures reach, and then runs the init op.
func (c *core) initialize(s *source, cuts []*cut) error {
	var functions []*graph.Function
	for _, cut := range cuts {
		if cut.function != nil {
			functions = append(functions, cut.function)
		}
	}
	var setup *graph.Function
	if s.files.InitOp != "" {
		var err error
		if setup, err = s.graph.Prune("init", nil, nil, []string{s.files.InitOp}); err != nil {
			return status.Annotate(err, "the init op")
		}
		if survey := c.executor.Survey(setup); len(survey.Missing) > 0 {
			for _, f := range functions {
				maps.Copy(survey.Missing, c.executor.Survey(f).Missing)
			}
			return survey.Err()
		}
		functions = append(functions, setup)
	}
	if err := c.restore(s, functions); err != nil || setup == nil {
		return err
	}
	return status.Annotate(c.runOnce(setup), "the init op")
}

func (c *core) restore(s *source, users []*graph.Function) error {
	isUsed := map[fallback.ResourceName]bool{}
	for _, f := range users {
		for _, n := range f.Nodes() {
			isUsed[resourceName(n)] = true
		}
	}
	// A function can reach a resource by its name, as well as through an argument.
	for _, function := range s.files.Graph.GetLibrary().GetFunction() {
		for _, n := range function.GetNodeDef() {
			if n.GetAttr()["shared_name"] != nil {
				isUsed[fallback.ResourceNameOf(n.GetName(), n.GetAttr())] = true
			}
		}
	}
	restored, err := s.files.Restore(c.config.loadContext, func(node string) bool { return isUsed[resourceName(s.graph.Node(node))] })
	if err != nil {
		return err
	}
	for _, r := range restored {
		if holder := s.graph.Node(r.Node); holder.Is(variableOps...) {
			err = c.restoreVariable(holder, r)
		} else {
			err = c.restoreByOp(s.graph, r)
		}
		if err != nil {
			return status.Annotate(err, "restoring %q", r.Node)
		}
	}
	return nil
}

// restoreVariable does without the saver's op, which would copy the value.
func (c *core) restoreVariable(holder *graph.Node, r savedmodel.Restored) error {
	value := r.Values[0]
	var declared TensorInfo
	if err := cmp.Or(holder.Attrs().Get("dtype", &declared.DType), holder.Attrs().Get("shape", &declared.Shape)); err != nil {
		return err
	}
	// Old graphs write an unknown shape as that of a scalar.
	if value.DType() != declared.DType || len(declared.Shape.Dims) > 0 && !declared.Shape.Accepts(value.Shape()) {
		return status.Errorf(status.InvalidArgument, "the checkpoint holds %s%s, but the graph declares %s%s",
			value.DType(), value.Shape(), declared.DType, declared.Shape)
	}
	variable, err := c.env.Resources.Variable(resourceName(holder))
	if err == nil {
		variable.Assign(value)
	}
	return err
}

func (c *core) restoreByOp(g *graph.Graph, r savedmodel.Restored) error {
	f, err := g.Prune("restore", nil, nil, []string{r.Node})
	if err != nil {
		return err
	}
	inputs := []graph.Output{f.Node(r.Node).Output(0)}
	for _, value := range r.Values {
		inputs = append(inputs, f.AddConst("restored", value).Output(0))
	}
	f.AddControlRet("restore", f.Add("restore", r.Op, nil, inputs...))
	return c.runOnce(f)
}

// runOnce runs a function of no arguments and no results as it is, and out of the tracer's sight.
func (c *core) runOnce(f *graph.Function) error {
	e := executor.New(c.env, executor.Options{CallDepth: c.config.limits.CallDepth, Nodes: c.config.limits.Nodes})
	program, err := e.Compile(f)
	if err != nil {
		return err
	}
	return e.NewRunner().Run(c.config.loadContext, program, nil, nil)
}
