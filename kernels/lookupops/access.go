package lookupops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	pairTypes := []string{"Tin: type", "Tout: type"}
	for _, version := range versions {
		kernelkit.DefineFunc(version.op("LookupTableFind").Traits(opmeta.ReadsStateOnly).Input("keys: Tin", "default_value: Tout").Output("values: Tout").
			Attr(pairTypes...).Shape(foundShape), onTable(find))
		kernelkit.DefineFunc(version.op("LookupTableInsert").Input("keys: Tin", "values: Tout").Attr(pairTypes...), onTable(insert))
		kernelkit.DefineFunc(version.op("LookupTableImport").Input("keys: Tin", "values: Tout").Attr(pairTypes...), onTable(importPairs))
		kernelkit.DefineFunc(version.op("LookupTableExport").Output("keys: Tkeys", "values: Tvalues").Attr("Tkeys: type", "Tvalues: type"), onTable(export))
		kernelkit.DefineFunc(version.op("LookupTableSize").Traits(opmeta.ReadsStateOnly).Output("size: int64").Shape(kernelkit.ScalarShape), onTable(size))
		kernelkit.DefineFunc(version.op("InitializeTable").Input("keys: Tkey", "values: Tval").Attr("Tkey: type", "Tval: type"), onTable(initialize))
	}
	kernelkit.DefineFunc(version("V2").op("LookupTableRemove").Input("keys: Tin").Attr("Tin: type"), onTable(remove))
}

// version is the suffix of an op's name. TensorFlow 1 passes a table as a reference, and 2 as a resource.
type version string

var versions = [...]version{"", "V2"}

// op starts the signature of an op whose first input is a table.
func (v version) op(name string) *opmeta.Builder {
	if v == "" {
		return opmeta.Op(name).Input("table_handle: Ref(string)")
	}
	return opmeta.Op(name + string(v)).Input("table_handle: resource").Stateful()
}

// foundShape knows only the tables whose handles describe their values as scalars.
func foundShape(c *opmeta.ShapeContext) opmeta.Fact {
	if value := c.Input(0).Item; value != nil && value.Rank() == 0 {
		return c.Input(1).Shape()
	}
	return opmeta.Fact{}
}

func onTable(compute func(*fallback.OpKernelContext, *table) error) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		t, err := fallback.HandleValue[*table](ctx.Input(0))
		if err == nil && len(ctx.Inputs()) > 1 {
			err = t.checkTupleText(ctx, ctx.Input(1))
		}
		if err != nil {
			return err
		}
		return compute(ctx, t)
	}
}

func find(ctx *fallback.OpKernelContext, t *table) error {
	keys, defaults := ctx.Input(1), ctx.Input(2)
	shape, err := t.appendValuesShape(kernelkit.CopyShape(), keys)
	if err = cmp.Or(t.checkDTypes(keys.DType(), defaults.DType()), err); err != nil {
		return err
	}
	defaultPerKey := defaults.Shape().Equal(shape)
	if !defaultPerKey {
		if err := kernelkit.CheckShape(defaults, "default_value", t.valueShape...); err != nil {
			return err
		}
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	rows, err := t.locate(ctx, keys)
	if err == nil {
		t.entries.gather(out, rows, defaults, defaultPerKey && t.kind == mutable)
	}
	return err
}

func insert(ctx *fallback.OpKernelContext, t *table) error {
	keys, values := ctx.Input(1), ctx.Input(2)
	if err := t.checkPairs(keys, values); err != nil {
		return err
	}
	return t.edit(ctx, keys, func(rows []int) error {
		newKeys := 0
		for _, row := range rows {
			if row == absent {
				newKeys++
			}
		}
		err := t.entries.makeRoom(newKeys, ctx.Limits().TensorBytes)
		if err == nil {
			t.entries.insert(rows, keys, values)
		}
		return err
	})
}

func remove(ctx *fallback.OpKernelContext, t *table) error {
	keys := ctx.Input(1)
	_, err := t.appendValuesShape(kernelkit.CopyShape(), keys)
	if err = cmp.Or(t.checkDTypes(keys.DType(), t.valueDType), err); err != nil {
		return err
	}
	return t.edit(ctx, keys, func(rows []int) error {
		t.entries.remove(rows, keys)
		return nil
	})
}

func importPairs(ctx *fallback.OpKernelContext, t *table) error {
	keys := ctx.Input(1)
	values := ctx.Input(2)
	check := t.checkPairs
	if t.kind == dense {
		check = t.checkBuckets
	}
	if err := check(keys, values); err != nil {
		return err
	}
	if t.kind == static && keys.Len() == 0 {
		return status.Errorf(status.InvalidArgument, "the static table %q cannot be filled with no keys", t.name)
	}
	return t.replace(ctx, keys, values)
}

func initialize(ctx *fallback.OpKernelContext, t *table) error {
	if err := cmp.Or(checkInitializable(t), kernelkit.CheckRank(ctx.Input(1), "the keys", 1)); err != nil {
		return err
	}
	return importPairs(ctx, t)
}

func checkInitializable(t *table) error {
	if t.kind != static {
		return status.Errorf(status.InvalidArgument, "table %q is mutable, and only a static one can be initialised", t.name)
	}
	return nil
}

func export(ctx *fallback.OpKernelContext, t *table) error {
	if err := t.checkDTypes(ctx.ExpectedOutputDType(0), ctx.ExpectedOutputDType(1)); err != nil {
		return err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.entries == nil {
		return status.Errorf(status.Aborted, "table %q is not initialised", t.name)
	}
	rows := t.entries.index.rows()
	shapes := [...]tensor.Shape{t.keyShape, t.valueShape}
	for i, matrix := range [...]*tensor.Tensor{t.entries.keys, t.entries.values} {
		if t.kind == dense {
			shapes[i] = matrix.Shape()[1:]
		}
		out, err := ctx.AllocateOutput(i, append(tensor.Shape{len(rows)}, shapes[i]...))
		if err != nil {
			return err
		}
		if err := strided.GatherRows(ctx, out, matrix, rows, matrix.Dim(1)); err != nil {
			return err
		}
	}
	return nil
}

func size(ctx *fallback.OpKernelContext, t *table) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	count := 0
	if t.entries != nil {
		count = t.entries.size()
	}
	return kernelkit.SetScalar(ctx, 0, int64(count))
}
