//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow

import (
	"context"
	"maps"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Options says what TensorFlow may do.
type Options struct {
	// Allow names ops that may run although they can touch files, the network or Python, or keep state.
	Allow []string
	// CustomOps holds the paths of libraries of custom ops to load.
	CustomOps []string
}

// Runtime is TensorFlow as a [fallback.ForeignRuntime]. It is safe for concurrent use. TensorFlow cannot be
// unloaded, so a Runtime lasts as long as the process: open one, and share it between models.
type Runtime struct {
	c       *api
	context cContext
	// offered holds the ops that may run, by name; withheld those that may not.
	offered  map[string]*opmeta.Meta
	withheld map[string]bool
}

// Open loads TensorFlow's C library, libtensorflow.so or libtensorflow.dylib, from path.
func Open(path string, options Options) (*Runtime, error) {
	c, err := loadAPI(path)
	if err != nil {
		return nil, err
	}
	for _, custom := range options.CustomOps {
		if err := c.try(func(s cStatus) { c.loadLibrary(custom, s) }); err != nil {
			return nil, status.Annotate(err, "custom ops %q", custom)
		}
	}
	r := &Runtime{c: c, offered: map[string]*opmeta.Meta{}, withheld: map[string]bool{}}
	if err := r.readSignatures(options.Allow); err != nil {
		return nil, err
	}
	contextOptions := c.newContextOptions()
	defer c.deleteContextOptions(contextOptions)
	if err := c.try(func(s cStatus) { r.context = c.newContext(contextOptions, s) }); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runtime) readSignatures(allowed []string) error {
	buffer := r.c.getAllOpList()
	defer r.c.deleteBuffer(buffer)
	var list tfpb.OpList
	if err := proto.Unmarshal(unsafe.Slice(buffer.data, buffer.length), &list); err != nil {
		return status.Errorf(status.Internal, "cannot read TensorFlow's list of ops: %w", err)
	}
	for _, def := range list.GetOp() {
		meta, err := opmeta.FromOpDef(def)
		if err != nil {
			return err
		}
		if isContained(meta) || slices.Contains(allowed, meta.Name) {
			r.offered[meta.Name] = meta
		} else {
			r.withheld[meta.Name] = true
		}
	}
	for _, name := range allowed {
		if r.offered[name] == nil {
			return status.Errorf(status.NotFound, "op %q cannot be allowed: TensorFlow %s has no such op", name, r.Version())
		}
	}
	return nil
}

// Version returns TensorFlow's version, such as "2.19.1".
func (r *Runtime) Version() string { return r.c.version() }

// Withholds reports whether TensorFlow has an op that would run only if [Options.Allow] named it.
func (r *Runtime) Withholds(op string) bool { return r.withheld[op] }

// Signatures lists the ops that may run, in no particular order.
func (r *Runtime) Signatures() []*opmeta.Meta { return slices.Collect(maps.Values(r.offered)) }

// NewOp prepares an op. It passes on the attributes that TensorFlow declares for it, of every kind.
func (r *Runtime) NewOp(op string, attrs opmeta.Attrs) (fallback.ForeignOp, error) {
	meta := r.offered[op]
	if r.Withholds(op) {
		return nil, status.Errorf(status.PermissionDenied, "op %q runs on TensorFlow only if the host allows it by name", op)
	} else if meta == nil {
		return nil, status.Errorf(status.NotFound, "TensorFlow %s has no op %q", r.Version(), op)
	}
	attrs = meta.FillDefaults(attrs)
	if err := meta.Validate(attrs); err != nil {
		return nil, err
	}
	outputs, err := meta.OutputTypes(attrs)
	if err != nil {
		return nil, err
	}
	prepared := &eagerOp{runtime: r, name: op, attrs: map[string][]byte{}, numOutputs: len(outputs)}
	for _, def := range meta.Attrs {
		if prepared.attrs[def.Name], err = proto.Marshal(attrs[def.Name]); err != nil {
			return nil, status.Errorf(status.InvalidArgument, "attribute %q: %w", def.Name, err)
		}
	}
	return prepared.execute, nil
}

// eagerOp is what each execution of a node needs. A TFE_Op serves one thread, so each makes its own.
type eagerOp struct {
	runtime    *Runtime
	name       string
	attrs      map[string][]byte // encoded AttrValue messages
	numOutputs int
}

func (o *eagerOp) execute(_ context.Context, inputs []fallback.ForeignHandle) ([]fallback.ForeignHandle, error) {
	c := o.runtime.c
	for i, input := range inputs {
		if h, ok := input.(*handle); !ok || h.c != c {
			return nil, status.Errorf(status.InvalidArgument, "input %d is a tensor of another runtime", i)
		}
	}
	raw := make([]cHandle, o.numOutputs+1)
	count := int32(o.numOutputs) // One more, so that there is a first.
	err := c.try(func(s cStatus) {
		op := c.newOp(o.runtime.context, o.name, s)
		if !c.isOK(s) {
			return
		}
		defer c.deleteOp(op)
		for name, value := range o.attrs {
			c.setAttr(op, name, unsafe.SliceData(value), uintptr(len(value)), s)
			if !c.isOK(s) {
				return
			}
		}
		for _, input := range inputs {
			c.addInput(op, input.(*handle).raw, s)
			if !c.isOK(s) {
				return
			}
		}
		c.execute(op, &raw[0], &count, s)
	})
	if err != nil {
		return nil, err
	}
	outputs := make([]fallback.ForeignHandle, count)
	for i := range outputs {
		outputs[i] = &handle{c, raw[i]}
	}
	return outputs, nil
}
