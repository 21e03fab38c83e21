package engine

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Runtime holds functions that a host defines, rewrites and calls, and the variables and tables that they
// share. It is safe for concurrent use.
type Runtime struct {
	core *core
	// changing serialises changes to the library. Calls do not take it.
	changing sync.Mutex
	// library is replaced or changed before the cache is cleared, and a compilation enters the cache before
	// it reads the library. So what the cache keeps is never stale.
	library atomic.Pointer[graph.Library]
	cache   compileCache
}

// NewRuntime returns a private runtime with no functions.
func NewRuntime(options ...Option) (*Runtime, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	core, err := newCore(config, nil)
	if err != nil {
		return nil, err
	}
	r := &Runtime{core: core}
	r.library.Store(config.newLibrary())
	return r, nil
}

var defaultRuntime = sync.OnceValue(func() *Runtime {
	r, _ := NewRuntime() // cannot fail: only options can be wrong
	return r
})

// DefaultRuntime returns the process-wide runtime, which starts on first use. Do not close it.
func DefaultRuntime() *Runtime { return defaultRuntime() }

// CreateFunction adds a copy of a function, in place of any of the same name. Later calls see the new one,
// through other functions too, and calls in flight finish on the old one. The functions that it calls
// need not exist yet.
func (r *Runtime) CreateFunction(def *tfpb.FunctionDef) error {
	def = proto.CloneOf(def)
	if _, err := graph.ImportFunction(def, r.library.Load()); err != nil {
		return err
	}
	return r.change(func(library *graph.Library) (*graph.Library, error) { return library, library.AddDef(def) })
}

// CreateFunctionFromIR is [Runtime.CreateFunction] for a function from a [graph.Builder]. The functions of
// its own library that it can call are added with it.
func (r *Runtime) CreateFunctionFromIR(f *graph.Function) error {
	if f == nil {
		return status.Errorf(status.InvalidArgument, "the function is nil")
	}
	return r.change(func(library *graph.Library) (*graph.Library, error) {
		library = library.Clone()
		seen := map[string]bool{f.Name: true}
		for pending := []*graph.Function{f}; len(pending) > 0; pending = pending[1:] {
			if err := export(pending[0], library); err != nil {
				return nil, err
			}
			for _, n := range pending[0].Nodes() {
				for _, ref := range n.Functions() {
					if seen[ref.Name] || !f.Library().Has(ref.Name) {
						continue
					}
					callee, err := f.Library().Function(ref.Name)
					if err != nil {
						return nil, err
					}
					seen[ref.Name], pending = true, append(pending, callee)
				}
			}
		}
		return library, nil
	})
}

func export(f *graph.Function, to *graph.Library) error {
	def, err := f.FunctionDef()
	if err != nil {
		return err
	}
	return to.AddDef(def)
}

// change installs the library that edit returns, unless it fails.
func (r *Runtime) change(edit func(*graph.Library) (*graph.Library, error)) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	library, err := edit(r.library.Load())
	if err == nil {
		r.library.Store(library)
		r.cache.clear()
	}
	return err
}

// GetFunctionProto returns a copy of a function. An unknown name is InvalidArgument.
func (r *Runtime) GetFunctionProto(name string) (*tfpb.FunctionDef, error) {
	library := r.library.Load()
	if !library.Has(name) {
		return nil, unknownFunction(name)
	}
	def, err := library.FunctionDef(name)
	return proto.CloneOf(def), err
}

func unknownFunction(name string) error {
	return status.Errorf(status.InvalidArgument, "the runtime has no function %q", name)
}

// TransformFunction rewrites a function with a pipeline such as "inline,fold-constants", and adds every
// function that results. The error says which step and which pass failed, and then nothing has changed.
func (r *Runtime) TransformFunction(name, pipeline string) error {
	s, err := r.core.gate.enter(context.Background())
	if err != nil {
		return err
	}
	defer r.core.gate.vacate(s)
	parsed, err := r.core.config.passRegistry().Parse(pipeline)
	if err != nil {
		return status.Annotate(err, "locating pipeline %q", pipeline)
	}
	return r.change(func(library *graph.Library) (*graph.Library, error) {
		if !library.Has(name) {
			return nil, unknownFunction(name)
		}
		f, err := library.Function(name)
		if err != nil {
			return nil, err
		}
		// The pipeline moves f to a snapshot of the library.
		if err := parsed.Run(context.Background(), f, r.core.passConfig()); err != nil {
			return nil, status.Annotate(err, "running pipeline %q on function %q", pipeline, name)
		}
		return f.Library(), status.Annotate(export(f, f.Library()), "exporting function %q", name)
	})
}

// CallFunction calls a function. The types and list lengths of a polymorphic one follow from the
// arguments; use [Runtime.Execute] to give other attributes. An unknown name is NotFound.
func (r *Runtime) CallFunction(ctx context.Context, name string, args ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return r.Execute(ctx, name, nil, args...)
}

// CallFunctionAsync returns the results at once, and calls the function when the arguments are available.
func (r *Runtime) CallFunctionAsync(ctx context.Context, name string, args ...async.Value[*tensor.Tensor]) async.Value[[]*tensor.Tensor] {
	return r.core.gate.callWhenReady(ctx, args, func(s *callSlot, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return r.execute(ctx, s, name, nil, args)
	})
}

// Execute runs one op, or one function, by name. Attributes that attrs lacks follow from the arguments or
// take their defaults. What is compiled for one set of attributes is kept for the next call.
func (r *Runtime) Execute(ctx context.Context, op string, attrs opmeta.Attrs, args ...*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	s, err := r.core.gate.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { r.core.gate.leave(s, err) }()
	return r.execute(ctx, s, op, attrs, args)
}

func (r *Runtime) execute(ctx context.Context, s *callSlot, op string, attrs opmeta.Attrs, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	key, err := instanceKey(op, attrs, args)
	if err != nil {
		return nil, err
	}
	compiled, err := r.cache.get(ctx, key, func(ctx context.Context) (*compiled, error) { return r.compileNode(ctx, op, attrs, args) })
	if err != nil {
		return nil, err
	}
	results := make([]*tensor.Tensor, compiled.results)
	if err := compiled.run(ctx, s, args, results); err != nil {
		return nil, err
	}
	return results, nil
}

func instanceKey(op string, attrs opmeta.Attrs, args []*tensor.Tensor) (string, error) {
	key := strconv.AppendQuote(make([]byte, 0, 64), op)
	for i, arg := range args {
		if arg == nil {
			return "", status.Errorf(status.InvalidArgument, "argument %d of %q is nil", i, op)
		}
		key = append(strconv.AppendInt(key, int64(arg.DType()), 10), ' ')
	}
	if len(attrs) == 0 {
		return string(key), nil
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NameAttrList{Attr: attrs})
	if err != nil {
		return "", status.Errorf(status.InvalidArgument, "the attributes of %q: %w", op, err)
	}
	return string(key) + ";" + string(encoded), nil
}

// compileNode compiles a function of one node.
func (r *Runtime) compileNode(ctx context.Context, op string, attrs opmeta.Attrs, args []*tensor.Tensor) (*compiled, error) {
	f := graph.NewFunction(op, r.library.Load().Clone())
	inputs := make([]graph.Output, len(args))
	for i, arg := range args {
		inputs[i] = f.AddArg("argument_"+strconv.Itoa(i), arg.DType()).Output(0)
	}
	n := f.Add(op, op, attrs, inputs...)
	if n.Meta() == nil && !f.Library().Has(op) {
		return nil, status.Errorf(status.NotFound, "there is no function or op %q", op)
	}
	for i, output := range n.Outputs() {
		f.AddRet("result_"+strconv.Itoa(i), output)
	}
	f.AddControlRet("effects", n)
	if err := r.core.optimize(ctx, f, r.core.passConfig()); err != nil {
		return nil, err
	}
	return r.core.compile(f, nil)
}

// Stats returns the counters as they are now.
func (r *Runtime) Stats() Stats {
	stats := r.core.gate.stats()
	stats.ConstantBytes = r.cache.constantBytes()
	return stats
}

// Close waits for the calls in flight, and stops the runtime's workers. Later calls fail with
// FailedPrecondition. It is safe to call twice.
func (r *Runtime) Close() error {
	err := r.core.close()
	r.cache.clear()
	return err
}
