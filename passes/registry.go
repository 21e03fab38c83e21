package passes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kfrt/kfrt/status"
)

// Registry holds passes and named pipelines, which share one set of names, and the schedule.
type Registry struct {
	parent *Registry

	mu       sync.RWMutex
	entries  map[string]*entry
	schedule []scheduled
}

// entry is a pass, or a named pipeline with its steps.
type entry struct {
	Description
	pass  *Pass
	steps []step
}

type scheduled struct {
	phase    Phase
	priority int
	steps    []step
}

// Description tells a user about a pass or a named pipeline.
type Description struct {
	Name, Summary string
	Options       []Option
	// Pipeline is the text that the name stands for. It is empty for a pass.
	Pipeline string
}

var defaultRegistry = NewRegistry(nil)

// Default returns the process-wide registry, which holds the built-in passes.
func Default() *Registry { return defaultRegistry }

// NewRegistry makes a private registry. It sees the names and the schedule of parent, which may be
// nil, and its own names hide the parent's in the text that it parses.
func NewRegistry(parent *Registry) *Registry {
	return &Registry{parent: parent, entries: map[string]*entry{}}
}

// Register adds a pass to the default registry. It is meant for init functions: it panics where
// [Registry.Register] fails.
func Register(pass Pass) { must(defaultRegistry.Register(pass)) }

// Schedule adds a pipeline to the default registry's schedule. It is meant for init functions: it
// panics where [Registry.Schedule] fails.
func Schedule(phase Phase, priority int, pipeline string) {
	must(defaultRegistry.Schedule(phase, priority, pipeline))
}

func must(err error) {
	if err != nil {
		panic("passes: " + err.Error())
	}
}

// Register adds a pass. A name that this registry has already is AlreadyExists.
func (r *Registry) Register(pass Pass) error {
	if pass.Run == nil {
		return status.Errorf(status.InvalidArgument, "pass %q has no Run function", pass.Name)
	}
	for _, option := range pass.Options {
		switch option.Default.(type) {
		case bool, int, string:
		default:
			return status.Errorf(status.InvalidArgument, "pass %q: the default of option %q is no bool, int or string", pass.Name, option.Name)
		}
	}
	return r.add(&entry{Description: Description{Name: pass.Name, Summary: pass.Summary, Options: pass.Options}, pass: &pass})
}

// RegisterPipeline gives a name to a pipeline of passes that are registered already.
func (r *Registry) RegisterPipeline(name, summary, pipeline string) error {
	parsed, err := r.Parse(pipeline)
	if err != nil {
		return status.Annotate(err, "pipeline %q", name)
	}
	return r.add(&entry{Description: Description{Name: name, Summary: summary, Pipeline: pipeline}, steps: parsed.steps})
}

func (r *Registry) add(e *entry) error {
	if e.Name == "" || strings.TrimFunc(e.Name, isNameRune) != "" {
		return status.Errorf(status.InvalidArgument, "%q is no name for a pass: use letters, digits, '-' and '_'", e.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries[e.Name] != nil {
		return status.Errorf(status.AlreadyExists, "there is already a pass or pipeline %q", e.Name)
	}
	r.entries[e.Name] = e
	return nil
}

// Schedule makes a pipeline part of [Registry.Scheduled]. Within a phase, lower priorities run
// first, and equal ones in the order in which they were scheduled.
func (r *Registry) Schedule(phase Phase, priority int, pipeline string) error {
	parsed, err := r.Parse(pipeline)
	if err != nil {
		return err
	}
	for i := range parsed.steps {
		parsed.steps[i].phase = phase
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schedule = append(r.schedule, scheduled{phase, priority, parsed.steps})
	return nil
}

// Scheduled returns the pipeline that prepares every model to run.
func (r *Registry) Scheduled() *Pipeline {
	_, schedule := r.contents()
	slices.SortStableFunc(schedule, func(a, b scheduled) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.priority, b.priority))
	})
	pipeline := &Pipeline{registry: r}
	for _, item := range schedule {
		pipeline.steps = append(pipeline.steps, item.steps...)
	}
	return pipeline
}

// List describes the passes and named pipelines, sorted by name.
func (r *Registry) List() []Description {
	entries, _ := r.contents()
	var list []Description
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, entries[name].Description)
	}
	return list
}

// contents returns a copy of all that r and its ancestors hold.
func (r *Registry) contents() (map[string]*entry, []scheduled) {
	if r == nil {
		return map[string]*entry{}, nil
	}
	entries, schedule := r.parent.contents()
	r.mu.RLock()
	defer r.mu.RUnlock()
	maps.Copy(entries, r.entries)
	return entries, append(schedule, r.schedule...)
}

func (r *Registry) find(name string) *entry {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if e := r.entries[name]; e != nil {
		return e
	}
	return r.parent.find(name)
}
