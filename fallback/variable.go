package fallback

import (
	"sync"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Variable is a tensor that changes between and during calls. It travels in a scalar resource tensor, both
// as TensorFlow 2's handle and as TensorFlow 1's Ref(T). A reader keeps the value it read, whatever is
// assigned later. It is safe for concurrent use.
type Variable struct {
	name  string
	mu    sync.RWMutex
	value *tensor.Tensor
}

// NewVariable returns an uninitialised variable. The name is for errors.
func NewVariable(name string) *Variable { return &Variable{name: name} }

// Name returns the variable's name.
func (v *Variable) Name() string { return v.name }

// IsInitialized reports whether the variable has a value.
func (v *Variable) IsInitialized() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.value != nil
}

// Read returns a new reference to the value, or FailedPrecondition if there is none. A kernel passes the
// result to [OpKernelContext.Adopt].
func (v *Variable) Read() (*tensor.Tensor, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.value == nil {
		return nil, v.uninitialized()
	}
	return v.value.Retain(), nil
}

// Assign takes over a reference to value, which a kernel gets from [OpKernelContext.Keep]. A nil value
// makes the variable uninitialised.
func (v *Variable) Assign(value *tensor.Tensor) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value.Release()
	v.value = value
}

// Update lets change write to the value, while no other goroutine reads or writes the variable. The value
// is copied first if a reader still holds it.
func (v *Variable) Update(change func(value *tensor.Tensor) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.value == nil {
		return v.uninitialized()
	}
	if !v.value.IsExclusive() {
		private, err := new(tensor.Pool).Export(nil, v.value.Retain())
		if err != nil {
			return err
		}
		v.value.Release()
		v.value = private
	}
	return change(v.value)
}

func (v *Variable) uninitialized() error {
	return status.Errorf(status.FailedPrecondition, "variable %q is not initialised", v.name)
}

// standIn is a value that travels in a handle in place of a dense tensor.
type standIn interface {
	// dense returns a new reference to the tensor.
	dense() (*tensor.Tensor, error)
}

func isStandIn(t *tensor.Tensor) bool {
	_, err := HandleValue[standIn](t)
	return err == nil
}

func (v *Variable) dense() (*tensor.Tensor, error) { return v.Read() }

// Dense returns a new reference to the tensor of the given dtype that t stands for: t itself, or the value
// of the variable that it refers to.
func Dense(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if t.DType() == dtype {
		return t.Retain(), nil
	}
	got := t.DType()
	if source, err := HandleValue[standIn](t); err == nil {
		value, err := source.dense()
		if err != nil || value.DType() == dtype {
			return value, err
		}
		got = value.DType()
		value.Release()
	}
	return nil, status.Errorf(status.InvalidArgument, "expected a %s tensor, got %s", dtype, got)
}
