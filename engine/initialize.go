package engine

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
)

// initialize stores the weights that the entries reach, and then runs the model's initialisers.
func (c *core) initialize(source frontend.Model, entries []*frontend.Entry) error {
	initializers, err := source.Initializers()
	if err != nil {
		return status.Annotate(err, "the init op")
	}
	users := slices.Clone(initializers)
	for _, entry := range entries {
		if entry.Function != nil {
			users = append(users, entry.Function)
		}
	}
	// One error lists all that is missing, before the weights are read.
	if c.surveyAll(initializers).Err() != nil {
		return c.surveyAll(users).Err()
	}
	weights, err := source.Weights(c.config.loadContext, users)
	if err != nil {
		return err
	}
	for _, weight := range weights {
		if err := c.store(weight); err != nil {
			return status.Annotate(err, "restoring %q", weight.Name)
		}
	}
	for _, f := range initializers {
		if err := c.runOnce(f); err != nil {
			return status.Annotate(err, "the init op")
		}
	}
	return nil
}

// surveyAll returns the ops that any of the functions lacks.
func (c *core) surveyAll(functions []*graph.Function) executor.Survey {
	all := executor.Survey{Missing: map[string]error{}}
	for _, f := range functions {
		maps.Copy(all.Missing, c.executor.Survey(f).Missing)
	}
	return all
}

func (c *core) store(weight frontend.Weight) error {
	if weight.Value == nil {
		return c.runOnce(weight.Store)
	}
	variable, err := c.env.Resources.Variable(weight.Variable)
	if err == nil {
		variable.Assign(weight.Value)
	}
	return err
}

// runOnce runs a function of no arguments and no results as it is, and out of the tracer's sight.
func (c *core) runOnce(f *graph.Function) error {
	e := executor.New(c.env, executor.Options{CallDepth: c.config.limits.CallDepth, Nodes: c.config.limits.Nodes})
	program, err := e.Compile(f)
	if err != nil {
		return err
	}
	runner := e.NewRunner()
	defer runner.Close()
	return runner.Run(c.config.loadContext, program, nil, nil)
}
