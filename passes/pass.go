package passes

import (
	"context"
	"strconv"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/status"
)

// Pass is one named rewrite.
type Pass struct {
	// Name is made of letters, digits, '-' and '_'.
	Name string
	// Summary says in one line what the pass does.
	Summary string
	Options []Option
	// Run changes f in place. It may add functions to f's library.
	Run func(c *Context, f *graph.Function) error
}

// Option declares a setting that a pipeline can give a pass, as in name{option=value}.
type Option struct {
	Name, Summary string
	// Default is a bool, an int or a string, and so gives the option its type.
	Default any
}

func (o Option) parse(text string) (value any, err error) {
	switch o.Default.(type) {
	case bool:
		value, err = strconv.ParseBool(text)
	case int:
		value, err = strconv.Atoi(text)
	default:
		value = text
	}
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "option %q takes a value of type %T, not %q", o.Name, o.Default, text)
	}
	return value, nil
}

// Phase is a stage of the schedule. The names are TensorFlow's: kfrt has one device, so placement
// and partitioning change nothing, and phases only order the passes.
type Phase int

// The phases, in the order in which they run.
const (
	PrePlacement Phase = iota
	PostPlacement
	// PostRewrite holds the built-in optimisations, at priority 100, and fusion, at 200.
	PostRewrite
	PostPartitioning
)

// Context tells a running pass about its run.
type Context struct {
	// Config is that of the run. Within a branch or a loop body, ArgShapes describes that function.
	Config

	step  step
	state *rewrite.Context
}

// Context returns the context of the run. A long pass checks its Err now and then.
func (c *Context) Context() context.Context { return c.state.Ctx }

// Phase returns the phase in which the pass runs. Outside the schedule it is [PrePlacement].
func (c *Context) Phase() Phase { return c.step.phase }

// Shapes infers what is known of the tensors of f, the function that the pass was given. The facts stay true
// while the pass keeps each tensor's value, and cover the nodes that it adds.
func (c *Context) Shapes(f *graph.Function) (func(graph.Output) opmeta.Fact, error) {
	r, _, err := rewrite.NewRewriter(c.state, f)
	if err != nil {
		return nil, err
	}
	return r.Of, nil
}

// Bool returns the value of an option. It panics unless the pass declares a bool of that name.
func (c *Context) Bool(option string) bool { return c.step.options[option].(bool) }

// Int returns the value of an option. It panics unless the pass declares an int of that name.
func (c *Context) Int(option string) int { return c.step.options[option].(int) }

// Text returns the value of an option. It panics unless the pass declares a string of that name.
func (c *Context) Text(option string) string { return c.step.options[option].(string) }
