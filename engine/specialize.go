package engine

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// A function first runs as a general program, which takes any shapes, so a new shape costs nothing. Shapes
// that keep coming back get a program of their own, in which all that follows from them is folded. It
// shares the general program's kernels, and so its packed weights, and gives the same bits. It is
// compiled in the background, one at a time.
const (
	// maxSpecializations bounds those that calls have earned, and maxWarmed those that the host has asked for.
	maxSpecializations, maxWarmed = 16, 256
	// callsToSpecialize doubles with each eviction, so that too many shapes cannot keep the compiler busy.
	callsToSpecialize = 16
	// specializedBytes bounds the constants that one specialisation adds.
	specializedBytes = 4 << 20
	// watchedShapes is how many sets of shapes are counted at once.
	watchedShapes = 64
	// minOverlappingNodes is the arguments, the results and two branches.
	minOverlappingNodes = 5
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
	shapes   []tensor.PartialShape
	hash     uint64
	program  *executor.Program
	isWarmed bool
}

type sighting struct {
	hash  uint64
	count int
}

// compile turns an optimised function, which it takes over, into a program.
func (c *core) compile(f *graph.Function, entry *entryPoint) (*compiled, error) {
	if entry != nil {
		declareShapes(f, entry.argumentShapes())
	}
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
	// Streams are cut by costs, which follow from shapes.
	mayOverlap := c.env.Host.Cores() > 1 && f.Len() >= minOverlappingNodes
	if !c.config.isUnoptimized && !c.config.isGeneral && (mayOverlap || slices.ContainsFunc(f.Nodes(), readsShape)) {
		f.SetLibrary(c.signaturesCalledBy(f))
		result.source.Store(f)
	}
	return result, nil
}

// declareShapes tells the executor what to estimate costs from.
func declareShapes(f *graph.Function, shapes []tensor.PartialShape) {
	for i, arg := range f.Args {
		arg.SetAttr("_output_shapes", shapes[i:i+1])
	}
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
	if c.source.Load() == nil {
		return c.general
	}
	hash := hashShapes(arguments)
	if s := c.find(hash, arguments); s != nil {
		return s.program
	}
	if c.mu.TryLock() {
		defer c.mu.Unlock()
		if c.recurs(hash) {
			wanted := newSpecialization(hash, arguments)
			c.core.background.try(func(ctx context.Context) { _ = c.specialize(ctx, wanted) }) // It fails only when the model closes.
		}
	}
	return c.general
}

func (c *compiled) find(hash uint64, arguments []*tensor.Tensor) *specialization {
	all := *c.specializations.Load()
	for i := range all {
		if all[i].hash == hash && slices.EqualFunc(all[i].shapes, arguments, accepts) {
			return &all[i]
		}
	}
	return nil
}

// warm specialises for these arguments' shapes now, and for good.
func (c *compiled) warm(ctx context.Context, arguments []*tensor.Tensor) error {
	hash := hashShapes(arguments)
	if s := c.find(hash, arguments); s != nil && s.isWarmed {
		return nil
	}
	wanted := newSpecialization(hash, arguments)
	wanted.isWarmed = true
	return c.specialize(ctx, wanted)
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

func newSpecialization(hash uint64, arguments []*tensor.Tensor) specialization {
	s := specialization{hash: hash}
	for _, t := range arguments {
		s.shapes = append(s.shapes, tensor.Partial(slices.Clone(t.Shape())...))
	}
	return s
}

// specialize fails only if ctx ends. The general program serves shapes that cannot be compiled for.
func (c *compiled) specialize(ctx context.Context, s specialization) error {
	source := c.source.Load()
	if source == nil {
		return nil
	}
	f := source.Clone()
	declareShapes(f, s.shapes)
	err := c.foldShapes(ctx, f, s.shapes)
	if err == nil {
		s.program, err = c.core.executor.Recompile(c.general, f)
	}
	switch {
	case ctx.Err() != nil:
		return status.From(ctx.Err())
	case err != nil:
		c.core.env.Host.Logger().Debug("not specialising for input shapes", "function", source.Name, "error", err)
		c.source.Store(nil)
	default:
		c.keep(s)
	}
	return nil
}

func (c *compiled) keep(s specialization) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := slices.DeleteFunc(slices.Clone(*c.specializations.Load()), func(other specialization) bool {
		return !other.isWarmed && reflect.DeepEqual(other.shapes, s.shapes)
	})
	var alike []int
	for i, other := range kept {
		if other.isWarmed == s.isWarmed {
			alike = append(alike, i)
		}
	}
	if len(alike) == maxWarmed || !s.isWarmed && len(alike) == maxSpecializations {
		kept = slices.Delete(kept, alike[0], alike[0]+1)
		c.threshold = min(2*c.threshold, 1<<24)
	}
	kept = append(kept, s)
	c.specializations.Store(&kept)
}

func (c *compiled) foldShapes(ctx context.Context, f *graph.Function, shapes []tensor.PartialShape) error {
	pipeline, err := passes.Default().Parse("specialize")
	if err != nil {
		return err
	}
	config := c.core.passConfig()
	config.ArgShapes = shapes
	if config.Limits.FoldedBytes == 0 || config.Limits.FoldedBytes > specializedBytes {
		config.Limits.FoldedBytes = specializedBytes
	}
	return pipeline.Run(ctx, f, config)
}
