// Package hostctx holds what kernels share with the program that hosts them: compute workers, a queue
// for blocking work, an allocator and a logger. Several models can share one [Host].
//
// # Threads
//
// A host of N threads starts N-1 workers, because the goroutine that calls a model computes too, or fewer if the
// process has fewer cores. Work goes straight to one idle worker, which passes part of it on. Workers spin
// for a moment after their last work, which keeps a hand-off under a microsecond, and then park, so an idle
// host uses no CPU. They stand back as concurrent calls fill the cores.
//
// # Determinism
//
// How [Host.ParallelFor] cuts a range depends on its arguments and on [Host.Cores], never on load or
// timing, so a computation gives the same bits every time.
//
// # Concurrency
//
// A Host and its [Allocator] are safe for concurrent use. A [Loop] or an [Arena] serves one call at a time.
package hostctx
