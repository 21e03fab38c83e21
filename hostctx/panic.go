package hostctx

import (
	"fmt"
	"runtime/debug"

	"github.com/kfrt/kfrt/status"
)

// PanicError is the cause of the Internal error that a panic in a kernel becomes.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the trace of the goroutine that panicked.
	Stack string
}

// Error describes the value, without the stack.
func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Recovered turns the result of recover into an error. Call it from the deferred function, where the
// stack still shows the panic.
func Recovered(value any) error {
	return status.Errorf(status.Internal, "%w", &PanicError{Value: value, Stack: string(debug.Stack())})
}
