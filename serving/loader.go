package serving

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kfrt/kfrt/status"
)

const (
	// endedStatuses is how many of a model's past versions keep their status.
	endedStatuses = 16
	// settleTime is how long the files of a version that a poll has found must stay as they are.
	settleTime = 500 * time.Millisecond
	// clockTick is above the step of a file's modification time on the usual file systems.
	clockTick = 20 * time.Millisecond
)

// loaderState is the part of a servedModel that only the loader's goroutine touches.
type loaderState struct {
	// candidates is what the last look at the base path found, and scanErr why it found nothing.
	candidates []candidate
	scanErr    error
	failures   map[candidate]*failure
	// lastComplaint keeps a lasting problem from being logged at every poll.
	lastComplaint string
}

// failure is a version's last failed load.
type failure struct {
	err     error
	when    time.Time
	files   stamp
	retries int
}

// occasion is why the loader has woken.
type occasion int

const (
	// requested is a call of Configure or Sync, whose caller vouches that the files are whole.
	requested occasion = iota
	polling
	// retrying is a tick with polling turned off.
	retrying
)

// runLoader makes all the changes to the versions that are available.
func (m *Manager) runLoader() {
	onTick := polling
	interval := m.options.PollInterval
	if interval < 0 {
		onTick = retrying
		interval = time.Second
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = m.reconcileAll(onTick) // It has logged its errors.
		case <-m.reconfigured:
			_ = m.reconcileAll(requested)
		case result := <-m.syncs:
			result <- m.reconcileAll(requested)
		case <-m.ctx.Done():
			for _, served := range m.listModels() {
				m.unloadAllBut(served, nil)
			}
			return
		}
	}
}

func (m *Manager) listModels() []*servedModel {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.models), func(a, b *servedModel) int { return cmp.Compare(a.name, b.name) })
}

func (m *Manager) reconcileAll(why occasion) error {
	var errs []error
	for _, served := range m.listModels() {
		errs = append(errs, status.Annotate(m.reconcile(served, why), "serving %q", served.name))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	isReady := m.isConfigured
	for _, served := range m.models {
		isReady = isReady && (served.config == nil || len(served.available) > 0)
	}
	m.hasBeenReady = m.hasBeenReady || isReady
	return cmp.Or(errs...)
}

// reconcile loads the versions that a model's policy wants, highest first, and then unloads the others. If none that
// it wants can be had, it leaves what is being served, and returns the reason.
func (m *Manager) reconcile(served *servedModel, why occasion) error {
	m.mu.RLock()
	config := served.config
	m.mu.RUnlock()
	if config == nil {
		m.unloadAllBut(served, nil)
		return nil
	}
	if why != retrying {
		served.candidates, served.scanErr = scan(config.BasePath)
		maps.DeleteFunc(served.failures, func(c candidate, _ *failure) bool { return !slices.Contains(served.candidates, c) })
	}
	var wanted []*Version
	var loadErr error
	for _, c := range served.candidates {
		if len(wanted) == config.Policy.limit() || !config.Policy.allows(c.number) {
			continue
		}
		version, err := m.ensureLoaded(served, c, why)
		if err == nil {
			wanted = append(wanted, version)
		}
		loadErr = cmp.Or(loadErr, err)
	}
	if len(wanted) > 0 {
		served.lastComplaint = ""
		m.unloadAllBut(served, wanted)
		return nil
	}
	if loadErr != nil {
		return loadErr
	}
	err := cmp.Or(served.scanErr, status.Errorf(status.NotFound, "%q has none of the versions %v", config.BasePath, config.Policy.only))
	if served.lastComplaint != err.Error() {
		served.lastComplaint = err.Error()
		m.options.Logger.Warn("no version to load", "model", served.name, "error", err)
	}
	return err
}

// ensureLoaded returns the candidate as an available version, or why it is not one.
func (m *Manager) ensureLoaded(served *servedModel, c candidate, why occasion) (*Version, error) {
	namesake := served.find(c.number)
	if namesake != nil && namesake.candidate == c && (why != requested || !namesake.isStale()) {
		return namesake, nil
	}
	if err := m.ctx.Err(); err != nil {
		return nil, status.From(err)
	}
	files := c.stamp()
	attempt := &failure{files: files}
	if last := served.failures[c]; last != nil && last.files == files {
		if last.retries >= m.options.MaxLoadRetries || time.Since(last.when) < m.options.RetryInterval {
			return nil, last.err
		}
		attempt.retries = last.retries + 1
	}
	logger := m.options.Logger.With("model", served.name, "version", c.number)
	logger.Info("loading", "path", c.path)
	m.setStatus(served, c.number, Loading, nil)
	start := time.Now()
	// A write within the same tick as the last would not change the stamp.
	time.Sleep(min(clockTick, time.Until(time.Unix(0, files.lastWrite).Add(clockTick))))
	version, err := m.load(served.name, c, logger)
	if err == nil {
		version.files = files
		err = m.checkSettled(version, why, start)
	}
	if err != nil {
		attempt.err = err
		attempt.when = time.Now()
		served.failures[c] = attempt
		m.setStatus(served, c.number, Ended, err)
		m.metrics.loads.WithLabelValues(served.name, "failed").Inc()
		logger.Error("loading failed", "error", err)
		return nil, err
	}
	delete(served.failures, c)
	m.publish(served, version)
	m.metrics.loads.WithLabelValues(served.name, "loaded").Inc()
	logger.Info("available", "took", time.Since(start).Round(time.Millisecond))
	return version, nil
}

// checkSettled closes a version whose files are still being written. No checksum covers assets, so half a
// vocabulary would load.
func (m *Manager) checkSettled(version *Version, why occasion, start time.Time) error {
	if !version.isNumbered {
		return nil // Its folder may hold other things too, such as a log.
	}
	if why == polling {
		select {
		case <-time.After(min(settleTime, m.options.PollInterval) - time.Since(start)):
		case <-m.ctx.Done():
		}
	}
	if version.stamp() == version.files {
		return nil
	}
	_ = version.model.Close()
	return status.Errorf(status.Unavailable, "the files in %q changed while they were read", version.path)
}

// publish gives a version traffic, in place of any with the same number from another base path.
func (m *Manager) publish(served *servedModel, version *Version) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if namesake := served.find(version.number); namesake != nil {
		m.unload(served, namesake)
	}
	served.available = append(served.available, version)
	slices.SortFunc(served.available, func(a, b *Version) int { return cmp.Compare(b.number, a.number) })
	served.statuses[version.number] = VersionStatus{Version: version.number, State: Available}
	m.metrics.available.WithLabelValues(served.name, version.label).Set(1)
}

func (m *Manager) unloadAllBut(served *servedModel, wanted []*Version) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, version := range slices.Clone(served.available) {
		if !slices.Contains(wanted, version) {
			m.unload(served, version)
		}
	}
}

// unload takes a version's traffic away, and closes it once it has been released. The caller holds the lock.
func (m *Manager) unload(served *servedModel, version *Version) {
	served.available = slices.DeleteFunc(served.available, func(v *Version) bool { return v == version })
	served.statuses[version.number] = VersionStatus{Version: version.number, State: Unloading}
	m.background.Go(func() {
		version.users.Wait()
		if err := version.model.Close(); err != nil {
			version.logger.Error("unloading failed", "error", err)
		}
		version.logger.Info("unloaded")
		m.mu.Lock()
		defer m.mu.Unlock()
		if served.statuses[version.number].State == Unloading { // Otherwise the number is in use again.
			served.setStatus(VersionStatus{Version: version.number, State: Ended})
			m.metrics.forget(served.name, version.label)
		}
	})
}

// setStatus leaves the status of an available version with that number, which goes on serving.
func (m *Manager) setStatus(served *servedModel, number int64, state State, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if served.find(number) == nil {
		served.setStatus(VersionStatus{Version: number, State: state, Err: err})
	}
}

// setStatus also forgets the lowest versions that have ended.
func (s *servedModel) setStatus(described VersionStatus) {
	s.statuses[described.Version] = described
	ended := slices.DeleteFunc(s.sortedStatuses(), func(other VersionStatus) bool {
		return other.State != Ended || other.Version == described.Version
	})
	for _, old := range ended[min(len(ended), endedStatuses-1):] {
		delete(s.statuses, old.Version)
	}
}
