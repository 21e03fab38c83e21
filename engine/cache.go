package engine

import (
	"sync"
	"sync/atomic"
)

// maxCached is far more than a host asks for, unless it makes its requests up as it goes.
const maxCached = 256

// compileCache holds what has been compiled, by key. Concurrent requests share one compilation, and one
// that fails is forgotten. When the cache is full an arbitrary entry makes room.
type compileCache struct {
	mu      sync.RWMutex
	entries map[string]*cacheEntry
}

type cacheEntry struct {
	compile func() (*compiled, error)
	// result lets the cache be read without waiting for a compilation.
	result atomic.Pointer[compiled]
}

func (c *compileCache) get(key string, compile func() (*compiled, error)) (*compiled, error) {
	c.mu.RLock()
	entry := c.entries[key]
	c.mu.RUnlock()
	if entry == nil {
		entry = c.add(key, compile)
	}
	return entry.compile()
}

func (c *compileCache) add(key string, compile func() (*compiled, error)) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[key]; entry != nil {
		return entry
	}
	if c.entries == nil {
		c.entries = map[string]*cacheEntry{}
	}
	for other := range c.entries {
		if len(c.entries) < maxCached {
			break
		}
		delete(c.entries, other)
	}
	entry := new(cacheEntry)
	entry.compile = sync.OnceValues(func() (*compiled, error) {
		result, err := compile()
		if entry.result.Store(result); err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.entries, key)
		}
		return result, err
	})
	c.entries[key] = entry
	return entry
}

func (c *compileCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}

func (c *compileCache) constantBytes() (total int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, entry := range c.entries {
		if result := entry.result.Load(); result != nil {
			total += result.general.ConstantBytes()
		}
	}
	return total
}
