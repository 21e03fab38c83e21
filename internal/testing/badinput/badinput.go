package badinput

import (
	"cmp"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	triesPerOp = 200
	// tensorBytes is low, so that a size past it is refused rather than slow.
	tensorBytes = 1 << 16
)

// Check runs every op that the test binary links on seeded random inputs and attributes. It fails on a panic,
// a leak, a write to a shared input, or an error whose code blames the kernel. handles makes the values of
// resource and variant inputs; ops that take some are left out if it is nil.
func Check(t *testing.T, handles func(dtype tensor.DType) []*tensor.Tensor) {
	host, err := hostctx.New(hostctx.Options{Threads: 1, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer host.Close()
	env := &fallback.Environment{Host: host, Limits: fallback.Limits{TensorBytes: tensorBytes}}
	for _, op := range fallback.Default().Ops() {
		meta, ok := opmeta.Lookup(op)
		if !ok {
			continue
		}
		t.Run(op, func(t *testing.T) {
			for seed := range uint64(triesPerOp) {
				d := &drawer{Rand: rand.New(rand.NewPCG(seed, 1)), handles: handles}
				attrs := d.attrs(meta)
				inputs, ok := d.inputs(meta, attrs)
				if !ok {
					continue
				}
				call := kerneltest.Op(op, inputs...).In(env)
				for name, value := range attrs {
					call = call.Attr(name, value)
				}
				tryOnce(t, call, attrs, inputs)
			}
		})
	}
}

func tryOnce(t *testing.T, call kerneltest.Call, attrs opmeta.Attrs, inputs []*tensor.Tensor) {
	defer func() {
		if t.Failed() {
			t.Logf("with %s and the inputs %v", attrs, inputs)
		}
	}()
	_, err := call.Try(t)
	require.NotContains(t, []status.Code{status.Internal, status.Unknown}, status.CodeOf(err), "%v", err)
}

// drawer draws one call. Its sizes come from a few, so that inputs often agree far enough to reach the
// later checks.
type drawer struct {
	*rand.Rand
	handles func(dtype tensor.DType) []*tensor.Tensor
	sizes   []int
}

func pick[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawer) attrs(meta *opmeta.Meta) opmeta.Attrs {
	attrs := opmeta.Attrs{}
	for _, def := range meta.Attrs {
		switch {
		case def.Kind == opmeta.KindType && def.IsList:
			attrs.Set(def.Name, []tensor.DType{d.dtype(def)})
		case def.Kind == opmeta.KindType:
			attrs.Set(def.Name, d.dtype(def))
		case def.Kind == opmeta.KindBool:
			attrs.Set(def.Name, d.IntN(2) == 0)
		case def.Kind == opmeta.KindInt && def.IsList:
			attrs.Set(def.Name, []int{1, 1 + d.IntN(3), 1 + d.IntN(3), 1, 1}[:cmp.Or(def.Minimum, 1)])
		case def.Kind == opmeta.KindInt && def.HasMinimum:
			attrs.Set(def.Name, def.Minimum+d.Int64N(2))
		case def.Kind == opmeta.KindInt:
			attrs.Set(def.Name, pick(d, -2, -1, 0, 0, 0, 1, 1, 2, 5))
		case def.Kind == opmeta.KindShape && !def.IsList:
			attrs.Set(def.Name, pick(d, tensor.PartialShape{}, tensor.Partial(), tensor.Partial(-1), tensor.Partial(2)))
		case def.Allowed != nil:
			attrs.Set(def.Name, string(pick(d, def.Allowed.GetList().GetS()...)))
		case def.Name == "row_partition_types":
			attrs.Set(def.Name, pick(d, []string{"ROW_SPLITS"}, []string{"FIRST_DIM_SIZE", "VALUE_ROWIDS"}))
		case def.Default == nil && def.Kind == opmeta.KindString:
			attrs.Set(def.Name, pick(d, "union", "RSD", "RD"))
		}
	}
	return attrs
}

func (d *drawer) dtype(def opmeta.AttrDef) tensor.DType {
	if def.Allowed == nil {
		return pick(d, tensor.Float32, tensor.Float32, tensor.Int32, tensor.String)
	}
	return tensor.DType(pick(d, def.Allowed.GetList().GetType()...))
}

func (d *drawer) inputs(meta *opmeta.Meta, attrs opmeta.Attrs) (inputs []*tensor.Tensor, ok bool) {
	dtypes, err := meta.InputTypes(attrs)
	if err != nil {
		return nil, false
	}
	d.sizes = []int{d.IntN(4), 1 + d.IntN(2)}
	for i, dtype := range dtypes {
		if i == 0 && meta.Inputs[0].IsRef {
			dtype = tensor.Resource
		}
		isHandle := dtype == tensor.Resource || dtype == tensor.Variant
		switch {
		case dtype.Size() == 0 || isHandle && d.handles == nil:
			return nil, false
		case isHandle:
			inputs = append(inputs, pick(d, d.handles(dtype)...))
		default:
			inputs = append(inputs, d.tensor(dtype))
		}
	}
	return inputs, true
}

func (d *drawer) tensor(dtype tensor.DType) *tensor.Tensor {
	shape := make([]int, pick(d, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4))
	for i := range shape {
		shape[i] = pick(d, d.sizes...)
	}
	t := kerneltest.Zeros(dtype, shape...)
	for i := range t.Len() {
		value := pick[int64](d, 0, 0, 1, 1, 2, 3, -1)
		if d.IntN(12) == 0 {
			value = pick[int64](d, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64, 1<<32)
		}
		switch dtype {
		case tensor.Int32:
			tensor.Flat[int32](t)[i] = int32(value)
		case tensor.Int64:
			tensor.Flat[int64](t)[i] = value
		case tensor.Float32:
			tensor.Flat[float32](t)[i] = float32(value)
		case tensor.Bool:
			tensor.Flat[bool](t)[i] = value != 0
		}
	}
	return t
}
