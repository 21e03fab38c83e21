// Package executor compiles a function of the graph IR to a flat program, and runs it. It knows no op but
// control flow. Hosts reach it through the engine.
//
// # Programs
//
// All scheduling happens at compile time. A function becomes a list of steps over a file of registers, in
// an order that keeps few tensors alive. A step borrows its inputs, except that the last reader of a
// register takes the reference out of it, which is what lets a kernel work in place. So a run is one loop
// on the caller's goroutine, with no counting of ready inputs, no lock and no allocation.
//
// Two kinds of step leave that goroutine: an asynchronous kernel, and a long loop that is independent of
// another. Each is cut into a launch, placed as early as possible, and a join, placed as late as possible.
// Other work is spread over the cores inside the kernels.
//
// # Control flow
//
// If, Case, While and calls run other functions in windows of one register stack. A loop's variables stay
// in its body's window, where those that the body passes through are never touched.
//
// Switch/Merge graphs are scheduled in the same way. A dead value is an empty register, and only the steps
// downstream of a Switch test for one. The steps of a frame are nested in one step of its parent, which
// repeats them until no NextIteration is alive. Iterations run one at a time, which every value of
// parallel_iterations allows, so memory does not depend on their number.
//
// # Failure
//
// The first error, or the end of the context, ends the run. The remaining steps are skipped, and launched
// ones are cancelled and waited for.
//
// # Concurrency
//
// An [Executor] and a [Program] are safe for concurrent use. A [Runner] serves one call at a time.
package executor
