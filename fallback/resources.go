package fallback

import (
	"cmp"
	"sync"

	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// ResourceName identifies a shared resource.
type ResourceName struct{ Container, Name string }

// ResourceNameOf returns the name under which a node's resource is shared: its attributes "container" and
// "shared_name", with the node's name standing in for an empty shared name.
func ResourceNameOf(node string, attrs opmeta.Attrs) ResourceName {
	return ResourceName{Container: string(attrs["container"].GetS()), Name: cmp.Or(string(attrs["shared_name"].GetS()), node)}
}

// Resources holds the state that outlives calls, such as variables and tables. It is safe for concurrent
// use, and the zero value is empty.
type Resources struct {
	mu     sync.Mutex
	byName map[ResourceName]any
}

// LookupOrCreate returns the named resource, which create makes if there is none yet. It fails if the
// name belongs to a resource of another type.
func LookupOrCreate[T any](r *Resources, name ResourceName, create func() T) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	existing, ok := r.byName[name]
	if !ok {
		if r.byName == nil {
			r.byName = map[ResourceName]any{}
		}
		existing = create()
		r.byName[name] = existing
	}
	resource, ok := existing.(T)
	if !ok {
		return resource, status.Errorf(status.InvalidArgument, "resource %q is a %T, not a %T", name.Name, existing, resource)
	}
	return resource, nil
}

// Variable returns the named variable, which starts uninitialised.
func (r *Resources) Variable(name ResourceName) (*Variable, error) {
	return LookupOrCreate(r, name, func() *Variable { return NewVariable(name.Name) })
}

// forgetAll lets go of every resource.
func (r *Resources) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range r.byName {
		if heap, ok := resource.(*pages.Heap); ok {
			heap.Discard()
		}
	}
	r.byName = nil
}

// HandleValue returns what a scalar resource or variant tensor holds, or InvalidArgument if that is no T.
func HandleValue[T any](handle *tensor.Tensor) (T, error) {
	var value T
	if dtype := handle.DType(); dtype != tensor.Resource && dtype != tensor.Variant || handle.Len() != 1 {
		return value, status.Errorf(status.InvalidArgument, "expected one handle, got a %s tensor of shape %s", dtype, handle.Shape())
	}
	held := tensor.Flat[any](handle)[0]
	value, ok := held.(T)
	if !ok {
		return value, status.Errorf(status.InvalidArgument, "the handle holds a %T, not a %T", held, value)
	}
	return value, nil
}
