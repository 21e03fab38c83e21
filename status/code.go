// Package status holds kfrt's errors. Each carries one of TensorFlow's status
// codes, and says where in the model it arose.
//
// A [Code] is itself an error, so that a host can test for one:
//
//	if errors.Is(err, status.InvalidArgument) { ... }
//
// Use [errors.As] with an [*Error] to reach the node, its op and the chain of calls.
package status

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
)

// Code classifies an error. The values are TensorFlow's.
type Code int

// The status codes.
const (
	OK Code = iota
	Cancelled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "Cancelled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound",
	"AlreadyExists", "PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted",
	"OutOfRange", "Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated",
}

// String returns the code's name, such as "InvalidArgument".
func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		return "Code(" + strconv.Itoa(int(c)) + ")"
	}
	return codeNames[c]
}

// Error makes a code a target for [errors.Is].
func (c Code) Error() string { return c.String() }

// CodeOf classifies any error. It knows the errors of [context] and [io/fs];
// nil is OK, and anything else without a code is Unknown.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	switch {
	case errors.Is(err, context.Canceled):
		return Cancelled
	case errors.Is(err, context.DeadlineExceeded):
		return DeadlineExceeded
	case errors.Is(err, fs.ErrNotExist):
		return NotFound
	case errors.Is(err, fs.ErrPermission):
		return PermissionDenied
	}
	return Unknown
}
