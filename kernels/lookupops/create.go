package lookupops

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const valueShape = "value_shape: shape = {}"
	denseAttrs := []string{valueShape, "initial_num_buckets: int = 131072", "max_load_factor: float = 0.8"}
	defineTables("HashTable", static)
	defineTables("MutableHashTable", mutable)
	defineTables("MutableHashTableOfTensors", mutable, valueShape)
	defineTables("MutableDenseHashTable", dense, denseAttrs...)
}

// defineTables registers the three ops that make one kind of table.
func defineTables(name string, kind tableKind, attrs ...string) {
	sharing := []string{"container: string = ''", "shared_name: string = ''", "use_node_name_sharing: bool = false"}
	first := opmeta.Op(name).Output("table_handle: Ref(string)").Attr(sharing...)
	second := opmeta.Op(name + "V2").Output("table_handle: resource").Attr(sharing...)
	anonymous := opmeta.Op("Anonymous" + name).Output("table_handle: resource")
	valueDTypes := []tensor.DType{tensor.Bool, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64, tensor.String}
	if kind != static {
		valueDTypes = append(valueDTypes, tensor.Variant, tensor.Resource)
	}
	for _, op := range []*opmeta.Builder{first, second, anonymous} {
		if kind == static {
			op.Shape(func(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Fact{Item: new(opmeta.Shaped())} })
		}
		if kind == dense {
			op.Input("empty_key: key_dtype")
			if op != first {
				op.Input("deleted_key: key_dtype")
			}
		}
		kernelkit.Define(op.Attr("key_dtype: type", "value_dtype: type").Attr(attrs...).Stateful(),
			func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
				return newTableMaker(c, kind, op != anonymous)
			},
			fallback.TypeConstraint("key_dtype", tensor.Int32, tensor.Int64, tensor.String), fallback.TypeConstraint("value_dtype", valueDTypes...))
	}
}

// tableMaker gives a table's handle. It cannot make the table at construction, because a dense table's
// reserved keys are inputs.
type tableMaker struct {
	layout layout
	// resources is nil if each run makes a new table.
	resources *fallback.Resources
	name      fallback.ResourceName
	handle    atomic.Pointer[tensor.Tensor]
}

func newTableMaker(c *fallback.OpKernelConstruction, kind tableKind, isShared bool) (fallback.OpKernel, error) {
	k := &tableMaker{name: c.ResourceName(), layout: layout{name: c.ResourceName().Name, kind: kind}}
	if isShared {
		k.resources = c.Resources()
	}
	err := cmp.Or(c.GetAttr("key_dtype", &k.layout.keyDType), c.GetAttr("value_dtype", &k.layout.valueDType))
	if err == nil && c.HasAttr("value_shape") {
		k.layout.valueShape, err = readValueShape(c, kind)
	}
	if err == nil && kind == dense {
		err = checkBucketAttrs(c)
	}
	return k, err
}

func readValueShape(c *fallback.OpKernelConstruction, kind tableKind) (tensor.Shape, error) {
	var shape tensor.PartialShape
	if err := c.GetAttr("value_shape", &shape); err != nil {
		return nil, err
	}
	if rank := len(shape.Dims); !shape.IsFullyKnown() || rank > 1 || rank == 0 && kind != dense {
		return nil, status.Errorf(status.InvalidArgument, "value_shape must be that of a vector, got %s", shape)
	}
	return shape.Dims, nil
}

// checkBucketAttrs refuses what TensorFlow refuses. The attributes only tune its hash table.
func checkBucketAttrs(c *fallback.OpKernelConstruction) error {
	var buckets int64
	var load float32
	if err := cmp.Or(c.GetAttr("initial_num_buckets", &buckets), c.GetAttr("max_load_factor", &load)); err != nil {
		return err
	}
	if buckets < 4 || buckets&(buckets-1) != 0 {
		return status.Errorf(status.InvalidArgument, "initial_num_buckets must be a power of two from 4 up, got %d", buckets)
	}
	if load <= 0 || load >= 1 {
		return status.Errorf(status.InvalidArgument, "max_load_factor must be between 0 and 1, got %v", load)
	}
	return nil
}

func (k *tableMaker) Compute(ctx *fallback.OpKernelContext) error {
	if handle := k.handle.Load(); handle != nil {
		ctx.SetOutput(0, handle)
		return nil
	}
	made, err := k.newTable(ctx)
	if err != nil {
		return err
	}
	if k.resources == nil {
		ctx.SetOutput(0, tensor.NewHandle(tensor.Resource, made))
		return nil
	}
	shared, err := fallback.LookupOrCreate(k.resources, k.name, func() *table { return made })
	if err != nil {
		return err
	}
	if err := shared.checkDTypes(made.keyDType, made.valueDType); err != nil {
		return err
	}
	k.handle.Store(tensor.NewHandle(tensor.Resource, shared))
	ctx.SetOutput(0, k.handle.Load())
	return nil
}

func (k *tableMaker) newTable(ctx *fallback.OpKernelContext) (t *table, err error) {
	t = &table{layout: k.layout}
	if t.kind == dense {
		t.keyShape = slices.Clone(ctx.Input(0).Shape())
	}
	for _, key := range ctx.Inputs() {
		if err := t.checkTupleText(ctx, key); err != nil {
			return nil, err
		}
		t.reservedKeys = append(t.reservedKeys, key.Clone())
	}
	if t.kind == dense {
		err = checkReservedKeys(t.reservedKeys[0], t.reservedKeys[1:])
	}
	if err == nil && t.kind != static {
		t.entries, err = t.newEntries(0)
	}
	return t, err
}

func checkReservedKeys(empty *tensor.Tensor, deleted []*tensor.Tensor) error {
	if empty.Rank() > 1 || empty.Len() == 0 {
		return status.Errorf(status.InvalidArgument, "empty_key must be a scalar or a vector with elements, got shape %s", empty.Shape())
	}
	for _, key := range deleted {
		if err := kernelkit.CheckShape(key, "deleted_key", empty.Shape()...); err != nil {
			return err
		}
		if slices.Equal(tupleKeys(key, key.Len()), tupleKeys(empty, key.Len())) {
			return status.Errorf(status.InvalidArgument, "empty_key and deleted_key must differ")
		}
	}
	return nil
}
