package fallback

import (
	"runtime"
	"sync"
	"weak"

	"github.com/kfrt/kfrt/tensor"
)

// Prepare returns what build makes of some constant inputs, such as packed weights. Nodes that ask with
// the same tensors and an equal, comparable key share one result, so the key must cover everything else
// that build reads. Give it a type of your own.
func Prepare[T any](c *OpKernelConstruction, key any, constants []*tensor.Tensor, build func() T) T {
	for _, constant := range constants {
		key = preparedKey{key, weak.Make(constant)}
	}
	entries := c.env.prepared.entries()
	entry, loaded := entries.LoadOrStore(key, sync.OnceValue(func() any { return build() }))
	if !loaded && len(constants) > 0 {
		// Once a constant is gone nobody can ask again, and only the kernels need to hold the result.
		runtime.AddCleanup(constants[0], forgetPrepared, preparedPlace{weak.Make(entries), key})
	}
	return entry.(func() any)().(T)
}

type preparedKey struct {
	rest     any
	constant weak.Pointer[tensor.Tensor]
}

// preparedPlace is weak, because a result may hold its constant, which would then never be collected.
type preparedPlace struct {
	entries weak.Pointer[sync.Map]
	key     any
}

func forgetPrepared(place preparedPlace) {
	if entries := place.entries.Value(); entries != nil {
		entries.Delete(place.key)
	}
}

type preparedCache struct {
	once  sync.Once
	cache *sync.Map
}

func (p *preparedCache) entries() *sync.Map {
	p.once.Do(func() { p.cache = new(sync.Map) })
	return p.cache
}
