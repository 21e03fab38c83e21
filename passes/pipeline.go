package passes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/status"
)

// Pipeline is a list of passes with their options. It never changes, and can be run many times.
type Pipeline struct {
	registry *Registry
	steps    []step
}

type step struct {
	pass    *Pass
	options map[string]any
	phase   Phase
}

// String returns the pipeline as text that [Registry.Parse] reads, with named pipelines spelled out.
func (p *Pipeline) String() string {
	texts := make([]string, len(p.steps))
	for i, step := range p.steps {
		var options []string
		for _, option := range step.pass.Options {
			if value := step.options[option.Name]; value != option.Default {
				options = append(options, fmt.Sprintf("%s=%v", option.Name, value))
			}
		}
		texts[i] = step.pass.Name
		if options != nil {
			texts[i] += "{" + strings.Join(options, " ") + "}"
		}
	}
	return strings.Join(texts, ",")
}

// Run verifies f and applies the passes to it in order. f moves to a snapshot of its library, which
// receives any new functions. An error, or a panic, names its pass and leaves f unfit for use.
func (p *Pipeline) Run(ctx context.Context, f *graph.Function, config Config) error {
	if err := f.Verify(); err != nil {
		return err
	}
	f.SetLibrary(f.Library().Clone())
	config.Limits = config.Limits.withDefaults()
	run := &rewrite.Run{
		Ctx: ctx, Environment: config.Environment, Frozen: config.Frozen,
		InlinedNodes: config.Limits.InlinedNodes, FoldedBytes: config.Limits.FoldedBytes,
		RunPipeline: func(inner *rewrite.Context, f *graph.Function, name string) error {
			return p.runNested(config, inner, f, name)
		},
	}
	if config.Remark != nil {
		run.Remark = func(kind string, n *graph.Node, reason string) {
			config.Remark(Remark{Kind: kind, Node: n.Name(), Op: n.Op(), Reason: reason})
		}
	}
	run.Start(f)
	state := &rewrite.Context{Run: run, Args: run.Solver.Declare(config.ArgShapes...)}
	return p.run(Context{Config: config, state: state}, f)
}

// runNested runs a pipeline of p's registry on behalf of one of p's passes.
func (p *Pipeline) runNested(config Config, state *rewrite.Context, f *graph.Function, text string) error {
	nested, err := p.registry.Parse(text)
	if err != nil {
		return err
	}
	config.ArgShapes = nil
	for _, fact := range state.Args {
		config.ArgShapes = append(config.ArgShapes, fact.Partial())
	}
	return nested.run(Context{Config: config, state: state}, f)
}

func (p *Pipeline) run(c Context, f *graph.Function) error {
	for _, step := range p.steps {
		if slices.Contains(c.Skip, step.pass.Name) {
			continue
		}
		c.step = step
		if err := runStep(c, f); err != nil {
			return status.Annotate(err, "pass %q", step.pass.Name)
		}
		if c.AfterPass != nil && c.state.Depth == 0 {
			c.AfterPass(step.pass.Name, f)
		}
	}
	return nil
}

func runStep(c Context, f *graph.Function) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = hostctx.Recovered(value)
		}
	}()
	if err := c.state.Ctx.Err(); err != nil {
		return err
	}
	if err := c.step.pass.Run(&c, f); err != nil || !c.Verify {
		return err
	}
	if err := f.Verify(); err != nil {
		return status.Errorf(status.Internal, "it left function %q malformed: %v", f.Name, err)
	}
	return nil
}
