package fallback

import (
	"context"
	"reflect"
	"sync"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Conversions holds the ways to turn one kind of tensor into another, keyed by source and destination. A
// kind is a Go type, such as *[tensor.Tensor], *[RuntimeFallbackTensor], or one of the host's own. The
// zero value is empty, and it is safe for concurrent use.
type Conversions struct {
	byKinds sync.Map // from conversionKey to a Conversion
}

type conversionKey struct{ from, to reflect.Type }

// Conversion starts to convert a tensor, which stays the caller's and must last until the result is available.
type Conversion[From, To any] func(ctx context.Context, source From) async.Value[To]

// NewConversions returns the conversions between dense tensors and those of a runtime, to which a host can
// add its own. They run on the host's blocking queue, and share memory where they can.
func NewConversions(host *hostctx.Host, runtime ForeignRuntime) *Conversions {
	c := new(Conversions)
	share := func(t *tensor.Tensor) (*RuntimeFallbackTensor, error) { return ShareWithRuntime(runtime, t) }
	c.byKinds.Store(keyOf[*tensor.Tensor, *RuntimeFallbackTensor](), blockingConversion(host, share))
	c.byKinds.Store(keyOf[*RuntimeFallbackTensor, *tensor.Tensor](), blockingConversion(host, (*RuntimeFallbackTensor).Dense))
	return c
}

func keyOf[From, To any]() conversionKey {
	return conversionKey{reflect.TypeFor[From](), reflect.TypeFor[To]()}
}

func blockingConversion[From, To any](host *hostctx.Host, convert func(From) (To, error)) Conversion[From, To] {
	return func(ctx context.Context, source From) async.Value[To] {
		started := async.New[From]()
		result := async.Map(started, convert)
		err := host.EnqueueBlocking(func() {
			if err := ctx.Err(); err != nil {
				started.SetError(err)
			} else {
				started.Set(source)
			}
		})
		if err != nil {
			started.SetError(err)
		}
		return result
	}
}

// RegisterConversion adds a conversion. A second one between the same kinds is AlreadyExists.
func RegisterConversion[From, To any](c *Conversions, convert Conversion[From, To]) error {
	key := keyOf[From, To]()
	if _, isTaken := c.byKinds.LoadOrStore(key, convert); isTaken {
		return status.Errorf(status.AlreadyExists, "there is already a conversion from %v to %v", key.from, key.to)
	}
	return nil
}

// Convert converts source to the kind To. If there is no such conversion the result is NotFound.
func Convert[To, From any](ctx context.Context, c *Conversions, source From) async.Value[To] {
	key := keyOf[From, To]()
	convert, ok := c.byKinds.Load(key)
	if !ok {
		return async.Failed[To](status.Errorf(status.NotFound, "there is no conversion from %v to %v", key.from, key.to))
	}
	return convert.(Conversion[From, To])(ctx, source)
}
