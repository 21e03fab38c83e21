package main

import (
	"sync"

	"github.com/kfrt/kfrt"
)

// swapper holds the current version of a model.
type swapper struct {
	path      string
	reloading sync.Mutex // keeps a slow reload from overwriting a later one

	mu      sync.RWMutex
	current *version
}

type version struct {
	model *kfrt.Model
	// users counts the requests that hold the model. Close waits for calls
	// that are running, but not for one that is about to start.
	users sync.WaitGroup
}

// acquire returns the current model, which stays open until release is called.
func (s *swapper) acquire() (model *kfrt.Model, release func()) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.current.users.Add(1)
	return s.current.model, s.current.users.Done
}

// reload loads the model again while the old one serves. If that fails, the old one stays.
func (s *swapper) reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	model, err := kfrt.Load(s.path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := s.current
	s.current = &version{model: model}
	s.mu.Unlock()
	if old == nil {
		return nil
	}
	old.users.Wait()
	return old.model.Close()
}
