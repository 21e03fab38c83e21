// Package async provides the futures that kfrt computes with.
//
// # States
//
// A [Value] starts unavailable and becomes available exactly once, holding either a result or an
// error. Its producer decides which, with one call of [Value.Set], [Value.SetError] or
// [Value.ForwardTo]; a second call is a bug and panics. An available value never changes.
//
// # Consumers
//
// Consumers attach continuations with [Value.AndThen], [RunWhenReady] or [Map], and do not wait.
// [Value.Await] blocks, and is for hosts: never call it from a kernel or a continuation.
//
// # Concurrency
//
// Every method is safe for concurrent use and takes no lock. A continuation of an available value
// runs at once, on the goroutine that attaches it. Otherwise it runs on the goroutine that makes the
// value available, in the order of attachment, so it should be short and must not block. When
// continuations that set further values nest deeply, the rest of the chain moves to a fresh
// goroutine, so a chain of any length runs in bounded stack space.
package async
