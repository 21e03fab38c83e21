// Package passes rewrites functions: it inlines, freezes, folds, fuses and lowers.
//
// # Passes and pipelines
//
// A [Pass] is one named rewrite. A [Pipeline] is a list of them, written as text:
//
//	inline,fold-constants,lower-functional-ops{inline-calls=true}
//
// A [Registry] holds the passes, the pipelines that have names of their own, and the schedule:
// what runs on every model, in order of [Phase] and priority. Hosts add to it with [Register] and
// [Schedule], as the built-in passes do.
//
// # What a built-in pass preserves
//
// Results, side effects and their order stay as they were. An op that would fail is never run
// ahead of time, or moved to where it would run when it did not before. Fusion may round
// differently. A generic function is left alone until it is instantiated.
//
// # Ownership and concurrency
//
// A pipeline changes the function that it is given, and nothing else: functions that it makes go
// into a snapshot of the library, which the function has from then on. Constants are shared, not
// copied. Registries and pipelines are safe for concurrent use.
package passes
