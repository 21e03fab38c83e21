// Package fallback is the interface between kernels and the engine. Built-in, fused and users' kernels all
// come through it.
//
// # Writing a kernel
//
// [RegisterKernel] ties an op to a [Factory]. The factory runs once per node, reads attributes and constant
// inputs from an [OpKernelConstruction], and returns an [OpKernel]. Compute then runs once per execution of
// the node, from many goroutines at once, so a kernel keeps no per-call state. It reads inputs from, and
// gives outputs to, an [OpKernelContext]. An error made with status.Errorf records the kernel's file and
// line, and a panic becomes the node's error.
//
// # Ownership
//
// A kernel never releases anything. Inputs, outputs and temporaries are valid until Compute returns, and
// must not be stored: [OpKernelContext.Keep] gives a tensor that may be. Inputs are read-only, unless
// [OpKernelContext.ForwardInputToOutput] has handed one over. Fresh outputs and temporaries of numbers hold
// unspecified values, so a kernel writes every element.
//
// # Running a kernel
//
// Models run their own kernels. To run one by itself, use [Environment.NewKernel] and [Environment.Run].
package fallback
