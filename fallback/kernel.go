package fallback

// OpKernel computes one node.
type OpKernel interface {
	// Compute sets every output, or returns an error. The outputs become visible once it has returned.
	// It must not block.
	Compute(ctx *OpKernelContext) error
}

// AsyncOpKernel computes one node that has to wait for something.
type AsyncOpKernel interface {
	// ComputeAsync starts the work, usually with the host's EnqueueBlocking, and returns. done must be
	// called once, from any goroutine, and ctx is valid until then.
	ComputeAsync(ctx *OpKernelContext, done func(error))
}

// Factory makes the kernel of one node.
type Factory func(c *OpKernelConstruction) (OpKernel, error)

// AsyncFactory makes the asynchronous kernel of one node.
type AsyncFactory func(c *OpKernelConstruction) (AsyncOpKernel, error)

// ComputeFunc is a function that is an [OpKernel].
type ComputeFunc func(ctx *OpKernelContext) error

// Compute calls f.
func (f ComputeFunc) Compute(ctx *OpKernelContext) error { return f(ctx) }

// FactoryOf returns the factory of a kernel that needs nothing from construction.
func FactoryOf(compute ComputeFunc) Factory {
	return func(*OpKernelConstruction) (OpKernel, error) { return compute, nil }
}
