package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// A function first runs as a general program, which takes any shapes, so a new shape costs nothing. Shapes
// that keep coming back get a program of their own, in which all that follows from them is folded. It
// shares the general program's kernels, and so its packed weights, and gives the same bits.
const (
	maxSpecializations = 16
	// callsToSpecialize doubles with each eviction, so that too many shapes cannot keep the compiler busy.
	callsToSpecialize = 16
	// specializedBytes bounds the constants that one specialisation adds.
	specializedBytes = 4 << 20
	// watchedShapes is how many sets of shapes are counted at once.
	watchedShapes = 64
)

// compiled is a function that is ready to run.
type compiled struct {
	core          *core
	general       *executor.Program
	results       int
	constantBytes int64
	// entry describes the arguments and results, and whole binds them all, if the function is part of a model.
	entry *entryPoint
	whole *Callable

	// source is the function that general was compiled from. It is nil if nothing is gained by specialising.
	source atomic.Pointer[graph.Function]
	// specializations is replaced, never changed. The oldest is first.
	specializations atomic.Pointer[[]specialization]

	// mu guards the rest. A call that finds it taken does not wait, but runs the general program.
	mu        sync.Mutex
	sightings [watchedShapes]sighting
	threshold int
}

type specialization struct {
	shapes  []tensor.PartialShape
	hash    uint64
	program *executor.Program
}

type sighting struct {
	hash  uint64
	count int
}

// compile turns an optimised function, which it takes over, into a program.
func (c *core) compile(f *graph.Function, entry *entryPoint) (*compiled, error) {
	program, err := c.executor.Compile(f)
	if err != nil {
		return nil, err
	}
	result := &compiled{core: c, general: program, results: len(f.Rets), entry: entry, threshold: callsToSpecialize}
	result.constantBytes = program.ConstantBytes()
	if entry != nil {
		result.whole = bindAll(result)
	}
	c.track(result)
	result.specializations.Store(new([]specialization))
	readsShape := func(n *graph.Node) bool { return n.Has(opmeta.ReadsShapeOnly) }
	if !c.config.isUnoptimized && slices.ContainsFunc(f.Nodes(), readsShape) {
		f.SetLibrary(c.signaturesCalledBy(f))
		result.source.Store(f)
	}
	return result, nil
}

// release drops the programs. No call may be running, or start.
func (c *compiled) release() {
	c.general = nil
	c.source.Store(nil)
	c.specializations.Store(new([]specialization))
}

// signaturesCalledBy returns a library without bodies. Those are compiled already, and hold unpacked weights.
func (c *core) signaturesCalledBy(f *graph.Function) *graph.Library {
	library := c.config.newLibrary()
	for _, n := range f.Nodes() {
		for _, callee := range n.Functions() {
			if meta, ok := f.Library().Signature(callee.Name); ok {
				_ = library.AddDef(&tfpb.FunctionDef{Signature: meta.OpDef()}) // Its name has passed this check before.
			}
		}
	}
	return library
}

// programFor returns the best program for these arguments, none of which is nil.
func (c *compiled) programFor(arguments []*tensor.Tensor) *executor.Program {
	source := c.source.Load()
	if source == nil {
		return c.general
	}
	hash := hashShapes(arguments)
	for _, s := range *c.specializations.Load() {
		if s.hash == hash && slices.EqualFunc(s.shapes, arguments, accepts) {
			return s.program
		}
	}
	if c.mu.TryLock() {
		defer c.mu.Unlock()
		if c.recurs(hash) {
			c.specialize(source, arguments, hash)
		}
	}
	return c.general
}

func accepts(shape tensor.PartialShape, t *tensor.Tensor) bool { return shape.Accepts(t.Shape()) }

// hashShapes is FNV-1a over words.
func hashShapes(tensors []*tensor.Tensor) uint64 {
	const basis, prime = 14695981039346656037, 1099511628211
	hash := uint64(basis)
	for _, t := range tensors {
		hash = (hash ^ uint64(t.Rank())) * prime
		for _, size := range t.Shape() {
			hash = (hash ^ uint64(size)) * prime
		}
	}
	return hash
}

// recurs counts a call, and reports whether its shapes have earned a program.
func (c *compiled) recurs(hash uint64) bool {
	s := &c.sightings[(hash^hash>>32)%watchedShapes]
	if s.hash != hash {
		*s = sighting{hash: hash}
	}
	s.count++
	if s.count < c.threshold {
		return false
	}
	s.count = 0
	return true
}

func (c *compiled) specialize(source *graph.Function, arguments []*tensor.Tensor, hash uint64) {
	s := specialization{hash: hash, program: c.general}
	for _, t := range arguments {
		s.shapes = append(s.shapes, tensor.Partial(slices.Clone(t.Shape())...))
	}
	f := source.Clone()
	err := c.foldShapes(f, s.shapes)
	if err == nil {
		s.program, err = c.core.executor.Recompile(c.general, f)
	}
	if err != nil {
		c.core.env.Host.Logger().Debug("not specialising for input shapes", "function", source.Name, "error", err)
		c.source.Store(nil)
		return
	}
	kept := *c.specializations.Load()
	if len(kept) == maxSpecializations {
		kept, c.threshold = kept[1:], min(2*c.threshold, 1<<24)
	}
	kept = append(slices.Clip(kept), s)
	c.specializations.Store(&kept)
}

func (c *compiled) foldShapes(f *graph.Function, shapes []tensor.PartialShape) error {
	pipeline, err := passes.Default().Parse("specialize")
	if err != nil {
		return err
	}
	config := c.core.passConfig()
	config.ArgShapes = shapes
	if config.Limits.FoldedBytes == 0 || config.Limits.FoldedBytes > specializedBytes {
		config.Limits.FoldedBytes = specializedBytes
	}
	return pipeline.Run(context.Background(), f, config)
}
