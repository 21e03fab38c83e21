package executor

import (
	"cmp"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// opPacked stands for a constant that only kernels hold, in a form of their own.
const opPacked = "_KfrtPacked"

const (
	// minWeightBytes is the size from which a constant is worth freeing.
	minWeightBytes = 4 << 10
	// minParallelBytes is the size from which a node's constants are worth packing on another goroutine.
	minParallelBytes = 32 << 10
)

func init() {
	opmeta.Register(opmeta.Op(opPacked).Output("output: dtype").Attr("dtype: type", "shape: shape").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return c.ShapeAttr("shape") }))
}

// builtKernel is a kernel, and the attributes that it was made from.
type builtKernel struct {
	kernel *fallback.Kernel
	attrs  opmeta.Attrs
}

// construction is the making of one node's kernel.
type construction struct {
	function *analysis
	node     *node
	// bytes is the size of the node's constant inputs.
	bytes int
	err   error
}

// constructKernels gives each node its kernel. Meanwhile only the nodes that still need a weight hold it,
// so that it can be collected as soon as it is packed.
func (c *compiler) constructKernels() error {
	var all []*construction
	for _, a := range c.pending {
		c.handOutConstants(a)
		for _, n := range a.nodes {
			if n.kind == kindKernel {
				c.program.noteState(n)
				all = append(all, &construction{function: a, node: n, bytes: totalBytes(n.constants)})
			}
		}
	}
	c.constructAll(all)
	// The error that is reported is the first in the graph, not in time.
	for _, k := range all {
		if k.err != nil {
			return k.function.locate(k.err)
		}
	}
	return c.recordKernels(c.pending[0])
}

// constructAll starts with the largest weights. The threads then finish together.
func (c *compiler) constructAll(all []*construction) {
	var constructors errgroup.Group
	constructors.SetLimit(c.env.Host.Cores())
	for _, k := range slices.SortedStableFunc(slices.Values(all), func(a, b *construction) int { return cmp.Compare(b.bytes, a.bytes) }) {
		construct := func() error {
			k.err = c.construct(k.function, k.node)
			return nil
		}
		if c.env.Host.Cores() > 1 && k.bytes >= minParallelBytes {
			constructors.Go(construct)
		} else {
			_ = construct()
		}
	}
	_ = constructors.Wait()
}

func totalBytes(tensors []*tensor.Tensor) (bytes int) {
	for _, t := range tensors {
		if t != nil {
			bytes += len(t.Bytes())
		}
	}
	return bytes
}

// noteState records what a kernel could store beyond the call.
func (p *Program) noteState(n *node) {
	if n.IsStateful() || slices.ContainsFunc(n.Inputs(), isHandle) {
		p.isStateful, p.leaksVariants = true, p.leaksVariants || slices.ContainsFunc(n.Inputs(), isVariant)
	}
}

func isVariant(o graph.Output) bool { return o.DType() == tensor.Variant }

// handOutConstants gives the kernel nodes their constant inputs, and takes from the graph the weights that
// nothing else reads.
func (c *compiler) handOutConstants(a *analysis) {
	for _, n := range a.nodes {
		if n.kind == kindKernel {
			n.constants = make([]*tensor.Tensor, n.NumInputs())
			for i, input := range n.Inputs() {
				n.constants[i] = a.constant(input)
			}
		}
	}
	needsValue := func(use graph.Use) bool { return a.byID[use.Node.ID()].kind != kindKernel }
	for _, n := range a.nodes {
		if n.kind != kindConstant {
			continue
		}
		c.program.constantBytes += int64(n.value.Len() * n.value.DType().Size())
		if len(n.value.Bytes()) >= minWeightBytes && !n.mayBeDead && !slices.ContainsFunc(n.Uses(), needsValue) {
			n.Rewrite(opPacked, opmeta.Attrs{"dtype": opmeta.Value(n.value.DType()), "shape": opmeta.Value(n.value.Shape())})
			n.value = nil
		}
	}
}

func (c *compiler) construct(a *analysis, n *node) (err error) {
	if old, ok := c.previous.kernels[n.Name()]; ok && a.role == asEntry && old.kernel.Op() == n.Op() && maps.Equal(old.attrs, n.Attrs()) {
		n.kernel = old.kernel
	} else if n.kernel, err = c.env.NewKernel(fallback.Node{Name: n.Name(), Op: n.Op(), Attrs: n.Attrs(), Constants: n.constants}); err != nil {
		return err
	}
	needed := make([]*tensor.Tensor, len(n.constants))
	for i, constant := range n.constants {
		if n.kernel.NeedsInput(i) {
			needed[i] = constant
		}
	}
	n.constants = needed
	return nil
}

// recordKernels prepares for recompiling the entry function: it notes the kernels, and gives back to the
// graph the weights that one of them keeps anyway.
func (c *compiler) recordKernels(a *analysis) error {
	c.program.kernels = map[string]builtKernel{}
	for _, n := range a.nodes {
		if n.kernel != nil {
			c.program.kernels[n.Name()] = builtKernel{n.kernel, n.Attrs()}
		}
	}
	for _, n := range a.nodes {
		if n.Op() != opPacked {
			continue
		}
		for _, use := range n.Uses() {
			switch user := a.byID[use.Node.ID()]; {
			case user.kernel != nil && !user.kernel.NeedsInput(use.Input):
			case n.kind == kindPacked:
				return status.Errorf(status.FailedPrecondition, "node %q needs the constant %q, which has been packed and freed", user.Name(), n.Name())
			default:
				n.SetConst(user.constants[use.Input])
			}
		}
	}
	return nil
}
