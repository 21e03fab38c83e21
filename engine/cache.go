package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kfrt/kfrt/status"
)

// compileFunc compiles something, unless ctx ends first.
type compileFunc func(ctx context.Context) (*compiled, error)

// compileOnce shares one compilation among concurrent requests. Each waits only as long as its own context
// lasts, and if that of the one who compiles ends, the next takes over.
type compileOnce struct {
	result atomic.Pointer[compiled]
	// turn holds a token while someone compiles, and guards err.
	turn     chan struct{}
	makeTurn sync.Once
	err      error
}

func (o *compileOnce) get(ctx context.Context, compile compileFunc) (*compiled, error) {
	if result := o.result.Load(); result != nil {
		return result, nil
	}
	o.makeTurn.Do(func() { o.turn = make(chan struct{}, 1) })
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return nil, status.From(ctx.Err())
	}
	if result := o.result.Load(); result != nil || o.err != nil {
		return result, o.err
	}
	result, err := compile(ctx)
	if ctx.Err() == nil {
		o.err = err
	}
	o.result.Store(result)
	return result, err
}

// maxCached is far more than a host asks for, unless it makes its requests up as it goes.
const maxCached = 256

// compileCache holds what has been compiled, by key. A compilation that fails is forgotten. When the cache is
// full an arbitrary entry makes room.
type compileCache struct {
	mu      sync.RWMutex
	entries map[string]*compileOnce
}

func (c *compileCache) get(ctx context.Context, key string, compile compileFunc) (*compiled, error) {
	c.mu.RLock()
	entry := c.entries[key]
	c.mu.RUnlock()
	if entry == nil {
		entry = c.add(key)
	}
	result, err := entry.get(ctx, compile)
	if err != nil && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.entries, key)
	}
	return result, err
}

func (c *compileCache) add(key string) *compileOnce {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[key]; entry != nil {
		return entry
	}
	if c.entries == nil {
		c.entries = map[string]*compileOnce{}
	}
	for other := range c.entries {
		if len(c.entries) < maxCached {
			break
		}
		delete(c.entries, other)
	}
	c.entries[key] = new(compileOnce)
	return c.entries[key]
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
		total += entry.constantBytes()
	}
	return total
}

func (o *compileOnce) constantBytes() int64 {
	if result := o.result.Load(); result != nil {
		return result.constantBytes
	}
	return 0
}
