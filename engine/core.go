package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
)

// core is what a model and a runtime have in common.
type core struct {
	config     *config
	env        *fallback.Environment
	executor   *executor.Executor
	gate       *gate
	background background
	// pipelines prepare a function to run, in order.
	pipelines []*passes.Pipeline

	mu sync.Mutex
	// programs lists all that has been compiled and that someone still holds, so that closing can empty it.
	programs []weak.Pointer[compiled]
}

// newCore starts the host, unless it is shared. The folder is the model's own, or nil.
func newCore(config *config, folder fs.FS) (*core, error) {
	if config.maxCalls < 0 {
		return nil, status.Errorf(status.InvalidArgument, "the bound on calls must not be negative, but is %d", config.maxCalls)
	}
	pipelines, err := config.pipelines()
	if err != nil {
		return nil, err
	}
	env := config.newEnvironment(folder)
	switch {
	case env.Host == nil:
		if env.Host, err = hostctx.New(config.hostOptions); err != nil {
			return nil, err
		}
	case config.hostOptions != hostctx.Options{}:
		return nil, status.Errorf(status.InvalidArgument, "a shared host has its own threads, instruction set and logger")
	}
	e := config.newExecutor(env)
	gate := newGate(e, config.maxCalls)
	return &core{
		config: config, env: env, executor: e, gate: gate, pipelines: pipelines,
		background: background{host: env.Host, closing: gate.closing},
	}, nil
}

func (c *config) passRegistry() *passes.Registry { return cmp.Or(c.passes, passes.Default()) }

func (c *config) pipelines() (pipelines []*passes.Pipeline, err error) {
	if c.pipeline != "" {
		own, err := c.passRegistry().Parse(c.pipeline)
		if err != nil {
			return nil, err
		}
		pipelines = append(pipelines, own)
	}
	if !c.isUnoptimized {
		pipelines = append(pipelines, c.passRegistry().Scheduled())
	}
	return pipelines, nil
}

func (c *config) newLibrary() *graph.Library { return graph.NewLibrary(c.ops, c.limits.forGraphs()) }

func (c *config) newEnvironment(folder fs.FS) *fallback.Environment {
	return &fallback.Environment{
		Host: c.host, Ops: c.ops, Kernels: c.kernels, Limits: c.limits.forKernels(), ExactMath: c.isExact,
		Open: func(name string) (fs.File, error) { return openFile(folder, c.files, name) },
	}
}

func (c *config) newExecutor(env *fallback.Environment) *executor.Executor {
	return executor.New(env, executor.Options{CallDepth: c.limits.CallDepth, Nodes: c.limits.Nodes, Tracer: c.tracer, FinestStreams: c.hasFinestStreams})
}

// openFile looks in the model's folder, and then among the files that the host allows. Either may be nil.
func openFile(folder, allowed fs.FS, name string) (fs.File, error) {
	clean := path.Clean(filepath.ToSlash(name))
	if folder != nil && fs.ValidPath(clean) {
		if file, err := folder.Open(clean); allowed == nil || !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	clean = strings.TrimPrefix(clean, "/")
	if allowed != nil && fs.ValidPath(clean) {
		return allowed.Open(clean)
	}
	return nil, status.Errorf(status.PermissionDenied, "the file %q is outside the model's folder, and the host does not allow it", name)
}

func (c *core) passConfig() passes.Config {
	return passes.Config{Environment: c.env, Limits: c.config.limits.forPasses(), Remark: c.config.remark}
}

// optimize runs the host's passes and the default ones.
func (c *core) optimize(ctx context.Context, f *graph.Function, config passes.Config) error {
	for _, pipeline := range c.pipelines {
		if err := pipeline.Run(calibration.WithPlan(ctx, c.config.plan), f, config); ctx.Err() != nil {
			return status.Annotate(cmp.Or(err, ctx.Err()), "compiling")
		} else if err != nil {
			// A node of an unknown op can be the cause, and is more use to know of.
			return cmp.Or(c.executor.Survey(f).Err(), err)
		}
	}
	return nil
}

func (c *core) track(program *compiled) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.programs) == cap(c.programs) {
		c.programs = slices.DeleteFunc(c.programs, func(p weak.Pointer[compiled]) bool { return p.Value() == nil })
	}
	c.programs = append(c.programs, weak.Make(program))
}

func (c *core) close() error {
	c.gate.close()
	c.background.running.Wait()
	c.release()
	if c.config.host != nil {
		return nil
	}
	return c.env.Host.Close()
}

// release lets go of the weights, which a host that still holds a model or a callable would otherwise keep.
func (c *core) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pointer := range c.programs {
		if program := pointer.Value(); program != nil {
			program.release()
		}
	}
	c.programs = nil
	c.env.Clear()
}
