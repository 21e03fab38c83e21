package serving

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/status"
)

// Manager holds the models that are served. Make one with [NewManager].
type Manager struct {
	options  Options
	ownsHost bool
	metrics  *metrics

	// The loader's goroutine runs until ctx ends. It wakes for reconfigured, and answers each request in syncs.
	ctx          context.Context
	stop         context.CancelFunc
	reconfigured chan struct{}
	syncs        chan chan error
	background   sync.WaitGroup

	mu     sync.RWMutex
	models map[string]*servedModel
	// hasBeenReady is set once there is a configuration, and each of its models has a version available.
	isConfigured, hasBeenReady bool
}

// servedModel is what is known of one name. The Manager's lock guards it, but for the loader's own part.
type servedModel struct {
	name string
	// config is nil once the model has left the configuration. It is replaced, never changed.
	config *Model
	// available is in order, highest first. Only the loader changes it.
	available []*Version
	statuses  map[int64]VersionStatus

	loaderState
}

func newServedModel(name string) *servedModel {
	served := &servedModel{name: name, statuses: map[int64]VersionStatus{}}
	served.failures = map[candidate]*failure{}
	return served
}

// NewManager starts a manager with no models.
func NewManager(options Options) (*Manager, error) {
	if err := options.Batching.Validate(); err != nil {
		return nil, err
	}
	m := &Manager{
		options:      options.withDefaults(),
		ownsHost:     options.Host == nil,
		reconfigured: make(chan struct{}, 1),
		syncs:        make(chan chan error),
		models:       map[string]*servedModel{},
	}
	var err error
	m.metrics, err = newMetrics(options.Metrics)
	if err == nil && m.ownsHost {
		m.options.Host, err = hostctx.New(hostctx.Options{Logger: m.options.Logger})
	}
	if err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.background.Go(m.runLoader)
	return m, nil
}

// Configure replaces the list of models. Labels change at once, and versions in the background: see [Manager.Sync].
// After an error nothing has changed.
//
// As in TensorFlow Serving, a label can be given only to a version that is available, or the error is
// FailedPrecondition. [Options.AllowUnavailableLabels] lifts that for new labels.
func (m *Manager) Configure(models []Model) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	configs := map[string]*Model{}
	for _, model := range models {
		if configs[model.Name] != nil {
			return status.Errorf(status.InvalidArgument, "Illegal to list model %s multiple times in config list", model.Name)
		}
		if err := cmp.Or(model.validate(), m.checkLabels(model)); err != nil {
			return err
		}
		model.Labels = maps.Clone(model.Labels)
		configs[model.Name] = &model
	}
	// A model that has left keeps its statuses until the configuration after that one.
	maps.DeleteFunc(m.models, func(_ string, served *servedModel) bool { return served.config == nil && served.hasEnded() })
	for name := range configs {
		if m.models[name] == nil {
			m.models[name] = newServedModel(name)
		}
	}
	for name, served := range m.models {
		served.config = configs[name]
	}
	m.isConfigured = true
	select {
	case m.reconfigured <- struct{}{}:
	default:
	}
	return nil
}

func (m *Manager) checkLabels(model Model) error {
	served := cmp.Or(m.models[model.Name], new(servedModel))
	for label, number := range model.Labels {
		current, exists := served.labelled(label)
		isAllowed := served.find(number) != nil || exists && current == number || !exists && m.options.AllowUnavailableLabels
		if !isAllowed {
			return status.Errorf(status.FailedPrecondition, "Request to assign label to version %d of model %s, which is not currently "+
				"available for inference. Load the version first, or allow version labels for unavailable models", number, model.Name)
		}
	}
	return nil
}

// Sync looks for versions now, and returns when those that are due have been loaded or have failed. Its error
// tells why, if a model is then left with no version of its own policy. The Manager goes on trying in any case.
//
// A base path that is itself a model is loaded again if its files have changed. Polling never does that.
func (m *Manager) Sync(ctx context.Context) error {
	result := make(chan error, 1)
	select {
	case m.syncs <- result:
	case <-m.ctx.Done():
		return status.Errorf(status.FailedPrecondition, "the manager is closed")
	case <-ctx.Done():
		return status.From(ctx.Err())
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return status.From(ctx.Err())
	}
}

// Ready reports whether every model of a configuration has had a version available. It then stays true until
// Close, so that one broken model, added to many servers at once, does not take them all out of service.
func (m *Manager) Ready() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.hasBeenReady && m.ctx.Err() == nil
}

// Names lists the configured models, sorted.
func (m *Manager) Names() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	names := slices.Sorted(maps.Keys(m.models))
	return slices.DeleteFunc(names, func(name string) bool { return m.models[name].config == nil })
}

// Status describes the version that spec picks, or with no number and no label all that are known, highest first.
func (m *Manager) Status(spec Spec) ([]VersionStatus, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	served, number, err := m.resolve(spec)
	if err != nil {
		return nil, err
	}
	if number != nil {
		described, ok := served.statuses[*number]
		if !ok {
			return nil, status.Errorf(status.NotFound, "Could not find version %d of model %s", *number, spec.Name)
		}
		return []VersionStatus{described}, nil
	}
	if len(served.statuses) == 0 {
		return nil, status.Errorf(status.NotFound, "Could not find any versions of model %s", spec.Name)
	}
	return served.sortedStatuses(), nil
}

// Acquire returns an available version, which stays loaded until [Version.Release]. If there is none, the error
// is NotFound.
func (m *Manager) Acquire(spec Spec) (*Version, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	served, number, err := m.resolve(spec)
	if err != nil {
		return nil, err
	}
	var version *Version
	if number != nil {
		version = served.find(*number)
		if version == nil {
			return nil, status.Errorf(status.NotFound, "Servable not found for request: Specific(%s, %d)", spec.Name, *number)
		}
	} else {
		if len(served.available) == 0 {
			return nil, status.Errorf(status.NotFound, "Servable not found for request: Latest(%s)", spec.Name)
		}
		version = served.available[0]
	}
	version.users.Add(1)
	return version, nil
}

// resolve returns an empty model for an unknown name, and a nil number if spec picks none.
func (m *Manager) resolve(spec Spec) (*servedModel, *int64, error) {
	served := m.models[spec.Name]
	if served == nil {
		served = new(servedModel)
	}
	if spec.Label == "" {
		return served, spec.Version, nil
	}
	if spec.Version != nil {
		return nil, nil, status.Errorf(status.InvalidArgument, "a request may give a version or a label, but not both")
	}
	number, ok := served.labelled(spec.Label)
	if !ok {
		return nil, nil, status.Errorf(status.InvalidArgument, "Unrecognized servable version label: %s", spec.Label)
	}
	return served, &number, nil
}

// Close stops loading, waits until every version has been released, and unloads it. It is safe to call twice.
func (m *Manager) Close() error {
	m.stop()
	m.background.Wait()
	if m.ownsHost {
		return m.options.Host.Close()
	}
	return nil
}

func (s *servedModel) labelled(label string) (number int64, ok bool) {
	if s.config == nil {
		return 0, false
	}
	number, ok = s.config.Labels[label]
	return number, ok
}

func (s *servedModel) find(number int64) *Version {
	for _, version := range s.available {
		if version.number == number {
			return version
		}
	}
	return nil
}

func (s *servedModel) sortedStatuses() []VersionStatus {
	return slices.SortedFunc(maps.Values(s.statuses), func(a, b VersionStatus) int { return cmp.Compare(b.Version, a.Version) })
}

func (s *servedModel) hasEnded() bool {
	return !slices.ContainsFunc(s.sortedStatuses(), func(described VersionStatus) bool { return described.State != Ended })
}
