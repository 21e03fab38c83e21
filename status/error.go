package status

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// Error is a failure with its code and its place. Treat it as read-only: one
// error can reach many goroutines, so the functions here annotate a copy.
type Error struct {
	Code    Code
	Message string
	// Node and Op name the node that failed, if one did.
	Node, Op string
	// Calls names the functions that were being called, innermost first.
	Calls []string
	// File and Line are the Go source that raised the error.
	File string
	Line int

	cause error
}

// Errorf makes an error with a code, and records its caller's file and line.
// The format is that of [fmt.Errorf], %w included.
func Errorf(code Code, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	e := &Error{Code: code, Message: cause.Error(), cause: cause}
	if inner, ok := errors.AsType[*Error](cause); ok {
		e.Message = strings.Replace(e.Message, inner.Code.String()+": ", "", 1)
	}
	_, e.File, e.Line, _ = runtime.Caller(1)
	return e
}

// Annotate puts context before an error's message and keeps its code and place.
// It returns nil for nil.
func Annotate(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	e := clone(err)
	e.Message = fmt.Sprintf(format, args...) + ": " + e.Message
	return e
}

// WithNode names the node at which err arose, unless it already has one.
// It returns nil for nil.
func WithNode(err error, node, op string) error {
	if err == nil {
		return nil
	}
	e := clone(err)
	if e.Node == "" && e.Op == "" {
		e.Node, e.Op = node, op
	}
	return e
}

// WithCall records that err left the named function. It returns nil for nil.
func WithCall(err error, function string) error {
	if err == nil {
		return nil
	}
	e := clone(err)
	e.Calls = append(slices.Clip(e.Calls), function)
	return e
}

// From returns err as an [*Error]: itself, or one that wraps it under [CodeOf].
// It returns nil for nil.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	if e, ok := err.(*Error); ok { //nolint:errorlint // A wrapper's own text must be kept.
		return e
	}
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Code: CodeOf(err), Message: err.Error(), cause: err}
	}
	e := *inner
	e.Message = strings.Replace(err.Error(), inner.Error(), inner.Message, 1)
	e.cause = err
	return &e
}

func clone(err error) *Error {
	e := *From(err)
	return &e
}

// shownCalls keeps the message of a runaway recursion short.
const shownCalls = 8

// Error starts with the code's name. Names from the model are quoted, so that
// they stay text on a terminal.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.Code.String() + ": " + e.Message)
	var place []string
	switch {
	case e.Node != "":
		place = append(place, fmt.Sprintf("node %q, op %q", e.Node, e.Op))
	case e.Op != "":
		place = append(place, fmt.Sprintf("op %q", e.Op))
	}
	for i, function := range e.Calls {
		if i == shownCalls {
			place = append(place, fmt.Sprintf("and %d more calls", len(e.Calls)-i))
			break
		}
		place = append(place, fmt.Sprintf("in function %q", function))
	}
	if len(place) > 0 {
		b.WriteString(" (" + strings.Join(place, ", ") + ")")
	}
	return b.String()
}

// Is reports whether target is e's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

// Unwrap returns the error that e was made from, if any.
func (e *Error) Unwrap() error { return e.cause }
