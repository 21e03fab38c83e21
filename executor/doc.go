// Package executor compiles a function of the graph IR to a flat program, and runs it. It knows no op but
// control flow. Hosts reach it through the engine.
//
// # Programs
//
// A function becomes a list of steps over a file of registers, in an order that keeps few tensors alive. A step
// borrows its inputs, except that the last reader of a register takes the reference out of it, which is what
// lets a kernel work in place. So a list runs as one loop, with no counting of inputs, no lock and no allocation.
//
// # Streams
//
// The entry function is also cut into streams, by its ops' declared costs. Each stream is such a list, and has an
// [async.Latch] for the values that it waits for. Whoever delivers the last of them runs it, and offers any
// others that are ready to idle workers. [Runner.Run] uses streams if they are expected to be faster than
// splitting each op, and a core is spare; otherwise the serial order costs nothing extra. [Runner.Start]
// always does, and also cuts at each argument, result and asynchronous kernel. Nodes that touch state
// keep their serial order, so the bits do not depend on the schedule.
//
// In a serial list an asynchronous kernel is a launch, placed as early as possible, and a join, placed as late as
// possible, which blocks.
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
// ones are cancelled and waited for. After [Runner.Start], an error skips only the steps that depend on it.
//
// # Concurrency
//
// An [Executor] and a [Program] are safe for concurrent use. A [Runner] serves one call at a time.
package executor
