package sparseops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const defaultSeparator = "_X_"

func init() {
	const columnTypes = "list({int64, string}) >= 0"
	sparseCross := func(name, valueType string) *opmeta.Builder {
		return opmeta.Op(name).Input("indices: N * int64", "values: sparse_types", "shapes: N * int64", "dense_inputs: dense_types").
			Output("output_indices: int64", "output_values: "+valueType, "output_shape: int64").Attr("N: int >= 0").Shapes(crossShapes)
	}
	types := []string{"sparse_types: " + columnTypes, "dense_types: " + columnTypes}
	hashing := []string{"hashed_output: bool", "num_buckets: int >= 0", "hash_key: int"}
	kernelkit.Define(sparseCross("SparseCross", "out_type").Attr(hashing...).Attr(types...).
		Attr("out_type: {int64, string}", "internal_type: {int64, string}"), newSparseCross)
	kernelkit.Define(sparseCross("SparseCrossV2", "string").Input("sep: string").Attr(types...), sparseCrossWith(joinWithSeparator))
	kernelkit.Define(sparseCross("SparseCrossHashed", "int64").Input("num_buckets: int64", "strong_hash: bool", "salt: int64").
		Attr(types...), sparseCrossWith(hashWithSalt))
	kernelkit.Define(opmeta.Op("RaggedCross").
		Input("ragged_values: ragged_values_types", "ragged_row_splits: ragged_splits_types", "sparse_indices: Nsparse * int64",
			"sparse_values: sparse_values_types", "sparse_shape: Nsparse * int64", "dense_inputs: dense_types").
		Output("output_values: out_values_type", "output_row_splits: out_row_splits_type").
		Attr("Nsparse: int >= 0", "input_order: string").Attr(hashing...).
		Attr("ragged_values_types: "+columnTypes, "ragged_splits_types: list({int32, int64}) >= 0", "sparse_values_types: "+columnTypes,
			"dense_types: "+columnTypes, "out_values_type: {int64, string}", "out_row_splits_type: {int32, int64}"), newRaggedCross)
}

// valueWriter makes output i of the values of a cross.
type valueWriter func(ctx *fallback.OpKernelContext, i int, c cross) error

// writerFromAttrs serves the ops whose attributes say how to combine features.
func writerFromAttrs(c *fallback.OpKernelConstruction, output int) (valueWriter, error) {
	var isHashed bool
	var buckets, seed int64
	if err := cmp.Or(c.GetAttr("hashed_output", &isHashed), c.GetAttr("num_buckets", &buckets), c.GetAttr("hash_key", &seed)); err != nil {
		return nil, err
	}
	if dtype := c.OutputDType(output); isHashed != (dtype == tensor.Int64) {
		return nil, status.Errorf(status.InvalidArgument, "hashed_output is %t, but the values are %s", isHashed, dtype)
	}
	if isHashed {
		return crossHash{buckets: uint64(buckets), seed: uint64(seed)}.output, nil
	}
	return func(ctx *fallback.OpKernelContext, i int, c cross) error {
		return c.outputJoined(ctx, i, defaultSeparator)
	}, nil
}

func joinWithSeparator(ctx *fallback.OpKernelContext, i int, c cross) error {
	separator, err := kernelkit.Scalar[string](ctx.Input(ctx.NumInputs()-1), "sep")
	if err != nil {
		return err
	}
	return c.outputJoined(ctx, i, separator)
}

func hashWithSalt(ctx *fallback.OpKernelContext, i int, c cross) error {
	options := ctx.Inputs()[ctx.NumInputs()-3:]
	buckets, bucketsErr := kernelkit.Scalar[int64](options[0], "num_buckets")
	isStrong, err := kernelkit.Scalar[bool](options[1], "strong_hash")
	if err = cmp.Or(bucketsErr, err, kernelkit.CheckShape(options[2], "salt", 2)); err != nil {
		return err
	}
	salt := [2]uint64(tensor.Flat[uint64](options[2]))
	return crossHash{buckets: uint64(max(buckets, 0)), isSalted: true, isStrong: isStrong, salt: salt}.output(ctx, i, c)
}

// columnLayout says where a node's columns are. Its inputs are the values and the splits of the ragged ones,
// the indices, values and shapes of the sparse ones, and then the dense ones.
type columnLayout struct {
	ragged, sparse int
	// order has a letter for each column: R, S or D.
	order string
}

func (l columnLayout) read(ctx *fallback.OpKernelContext) (cross, error) {
	ragged := ctx.Inputs()
	sparse := ctx.Inputs()[2*l.ragged:]
	dense := ctx.Inputs()[2*l.ragged+3*l.sparse:]
	columns := make([]features, len(l.order))
	for i, kind := range l.order {
		var err error
		switch kind {
		case 'R':
			columns[i], err = raggedFeatures(ctx, ragged[0], ragged[l.ragged])
			ragged = ragged[1:]
		case 'S':
			columns[i], err = sparseFeatures(ctx, sparse[0], sparse[l.sparse], sparse[2*l.sparse])
			sparse = sparse[1:]
		default:
			columns[i], err = denseFeatures(ctx, dense[0])
			dense = dense[1:]
		}
		if err != nil {
			return cross{}, status.Annotate(err, "column %d", i)
		}
	}
	return newCross(ctx, columns)
}

func listLength(c *fallback.OpKernelConstruction, attr string) int {
	return len(c.Attrs()[attr].GetList().GetType())
}

func newSparseCross(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	write, err := writerFromAttrs(c, 1)
	if err != nil {
		return nil, err
	}
	return sparseCrossWith(write)(c)
}

func sparseCrossWith(write valueWriter) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var layout columnLayout
		if err := c.GetAttr("N", &layout.sparse); err != nil {
			return nil, err
		}
		if count := listLength(c, "sparse_types"); count != layout.sparse {
			return nil, status.Errorf(status.InvalidArgument, "there are %d sparse values for %d sparse indices", count, layout.sparse)
		}
		layout.order = strings.Repeat("S", layout.sparse) + strings.Repeat("D", listLength(c, "dense_types"))
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			product, err := layout.read(ctx)
			if err == nil {
				err = product.outputCoordinates(ctx)
			}
			if err != nil {
				return err
			}
			return write(ctx, 1, product)
		}), nil
	}
}

func newRaggedCross(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	layout := columnLayout{ragged: listLength(c, "ragged_values_types")}
	write, err := writerFromAttrs(c, 0)
	if err = cmp.Or(err, c.GetAttr("Nsparse", &layout.sparse), c.GetAttr("input_order", &layout.order)); err != nil {
		return nil, err
	}
	sorted := strings.Repeat("D", listLength(c, "dense_types")) + strings.Repeat("R", layout.ragged) + strings.Repeat("S", layout.sparse)
	if string(slices.Sorted(slices.Values([]byte(layout.order)))) != sorted ||
		listLength(c, "ragged_splits_types") != layout.ragged || listLength(c, "sparse_values_types") != layout.sparse {
		return nil, status.Errorf(status.InvalidArgument, "input_order %q does not match the numbers of inputs", layout.order)
	}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		product, err := layout.read(ctx)
		if err != nil {
			return err
		}
		return cmp.Or(write(ctx, 0, product), outputVector(ctx, 1, product.splits))
	}), nil
}

// crossShapes takes the batch from the first sparse column, if there is one.
func crossShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	batch, count := opmeta.Unknown, c.Size(opmeta.Unknown)
	if columns := c.IntAttr("N"); columns > 0 {
		batch = c.Input(2 * columns).AsShape().Dim(0)
	}
	shape := opmeta.VectorOf([]opmeta.Dim{c.Size(batch), c.Size(opmeta.Unknown)})
	return []opmeta.Fact{opmeta.Shaped(count, opmeta.Known(2)), opmeta.Shaped(count), shape}
}
