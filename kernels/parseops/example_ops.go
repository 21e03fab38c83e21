package parseops

import (
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineExampleOps()
	defineSequenceOps()
}

const valueTypes = ": list({float, int64, string}) >= 0"

func defineExampleOps() {
	const sparseTypes, denseTypes, denseShapes = "sparse_types" + valueTypes, "Tdense" + valueTypes, "dense_shapes: list(shape) >= 0"
	op := func(name, count string) *opmeta.Builder {
		return opmeta.Op(name).Input("serialized: string").
			Output("sparse_indices: "+count+" * int64", "sparse_values: sparse_types", "sparse_shapes: "+count+" * int64", "dense_values: Tdense")
	}
	groups := []featureGroup{{denseTypes: "Tdense", sparseCount: "num_sparse"}}

	kernelkit.Define(op("ParseExample", "Nsparse").
		Input("names: string", "sparse_keys: Nsparse * string", "dense_keys: Ndense * string", "dense_defaults: Tdense").
		Attr("Nsparse: int >= 0", "Ndense: int >= 0", sparseTypes, denseTypes, denseShapes).Shapes(exampleShapes),
		exampleOp{minRank: 1, maxRank: 1, hasNames: true, keys: keysInScalars,
			groups: []featureGroup{{denseTypes: "Tdense", sparseCount: "Nsparse", denseCount: "Ndense"}}}.newKernel)

	kernelkit.Define(op("ParseExampleV2", "num_sparse").
		Input("names: string", "sparse_keys: string", "dense_keys: string", "ragged_keys: string", "dense_defaults: Tdense").
		Output("ragged_values: ragged_value_types", "ragged_row_splits: ragged_split_types").
		Attr(denseTypes, "num_sparse: int >= 0", sparseTypes, "ragged_value_types"+valueTypes, "ragged_split_types: list({int32, int64}) >= 0", denseShapes).
		Shapes(exampleShapes),
		exampleOp{maxRank: 1, hasNames: true, keys: keysInVectors, groups: groups}.newKernel)

	kernelkit.Define(op("ParseSingleExample", "num_sparse").Input("dense_defaults: Tdense").
		Attr("num_sparse: int >= 0", "sparse_keys: list(string) >= 0", "dense_keys: list(string) >= 0", sparseTypes, denseTypes, denseShapes),
		exampleOp{groups: groups}.newKernel)
}

// exampleShapes describes the sparse and the dense features of a batch of records.
func exampleShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	var denseShapes []tensor.PartialShape
	records := c.Input(0)
	if records.Rank() != 1 || c.Attrs.Get("dense_shapes", &denseShapes) != nil {
		return nil
	}
	count := len(c.Attrs["sparse_types"].GetList().GetType())
	facts := make([]opmeta.Fact, 3*count+len(denseShapes))
	for i := range count {
		values := c.Size(opmeta.Unknown)
		facts[i] = opmeta.Shaped(values, opmeta.Known(2))
		facts[count+i] = opmeta.Shaped(values)
		facts[2*count+i] = opmeta.VectorOf([]opmeta.Dim{records.Dim(0), c.Size(opmeta.Unknown)})
	}
	for i, shape := range denseShapes {
		facts[3*count+i] = opmeta.FactOfShape(shape).Splice(0, 0, records.Dim(0))
	}
	return facts[:min(len(facts), c.NumOutputs)]
}

func defineSequenceOps() {
	const (
		count, types, keys = ": int >= 0 = 0", valueTypes + " = []", ": list(string) >= 0"
		shapes, splitTypes = ": list(shape) >= 0 = []", ": list({int32, int64}) >= 0 = []"
		optional, defaults = "feature_list_dense_missing_assumed_empty", "context_dense_defaults: Tcontext_dense"
		lengths            = "feature_list_dense_lengths: Nfeature_list_dense * int64"
	)
	contextOutputs := []string{"context_sparse_indices: Ncontext_sparse * int64", "context_sparse_values: context_sparse_types",
		"context_sparse_shapes: Ncontext_sparse * int64", "context_dense_values: Tcontext_dense"}
	listOutputs := []string{"feature_list_sparse_indices: Nfeature_list_sparse * int64", "feature_list_sparse_values: feature_list_sparse_types",
		"feature_list_sparse_shapes: Nfeature_list_sparse * int64", "feature_list_dense_values: feature_list_dense_types"}
	firstAttrs := []string{"Ncontext_sparse" + count, "Ncontext_dense" + count, "Nfeature_list_sparse" + count, "Nfeature_list_dense" + count,
		"context_sparse_types" + types, "Tcontext_dense" + types, "feature_list_dense_types" + types, "context_dense_shapes" + shapes,
		"feature_list_sparse_types" + types, "feature_list_dense_shapes" + shapes}
	groups := func(contextDenseCount string, hasLengths bool) []featureGroup {
		return []featureGroup{
			{prefix: "context_", denseTypes: "Tcontext_dense", sparseCount: "Ncontext_sparse", denseCount: contextDenseCount},
			{prefix: "feature_list_", denseTypes: "feature_list_dense_types", sparseCount: "Nfeature_list_sparse", denseCount: "Nfeature_list_dense",
				isList: true, hasLengths: hasLengths},
		}
	}

	kernelkit.Define(opmeta.Op("ParseSingleSequenceExample").
		Input("serialized: string", optional+": string", "context_sparse_keys: Ncontext_sparse * string", "context_dense_keys: Ncontext_dense * string",
			"feature_list_sparse_keys: Nfeature_list_sparse * string", "feature_list_dense_keys: Nfeature_list_dense * string", defaults, "debug_name: string").
		Output(contextOutputs...).Output(listOutputs...).Attr(firstAttrs...),
		exampleOp{keys: keysInScalars, optional: optionalByInput, groups: groups("Ncontext_dense", false)}.newKernel)

	kernelkit.Define(opmeta.Op("ParseSequenceExample").Input("serialized: string", "debug_name: string", defaults).
		Output(contextOutputs...).Output(listOutputs...).Output(lengths).
		Attr(optional+keys, "context_sparse_keys"+keys, "context_dense_keys"+keys, "feature_list_sparse_keys"+keys, "feature_list_dense_keys"+keys).
		Attr(firstAttrs...),
		exampleOp{minRank: 1, maxRank: 1, hasNames: true, groups: groups("Ncontext_dense", true)}.newKernel)

	kernelkit.Define(opmeta.Op("ParseSequenceExampleV2").
		Input("serialized: string", "debug_name: string", "context_sparse_keys: string", "context_dense_keys: string", "context_ragged_keys: string",
			"feature_list_sparse_keys: string", "feature_list_dense_keys: string", "feature_list_ragged_keys: string", optional+": bool", defaults).
		Output(contextOutputs...).Output("context_ragged_values: context_ragged_value_types", "context_ragged_row_splits: context_ragged_split_types").
		Output(listOutputs...).Output(lengths, "feature_list_ragged_values: feature_list_ragged_value_types",
		"feature_list_ragged_outer_splits: feature_list_ragged_split_types", "feature_list_ragged_inner_splits: feature_list_ragged_split_types").
		Attr("Ncontext_sparse"+count, "Tcontext_dense"+types, "context_sparse_types"+types, "context_ragged_value_types"+types,
			"context_ragged_split_types"+splitTypes, "context_dense_shapes"+shapes, "Nfeature_list_sparse"+count, "Nfeature_list_dense"+count,
			"feature_list_dense_types"+types, "feature_list_sparse_types"+types, "feature_list_ragged_value_types"+types,
			"feature_list_ragged_split_types"+splitTypes, "feature_list_dense_shapes"+shapes),
		exampleOp{maxRank: 1, hasNames: true, keys: keysInVectors, optional: optionalByFlags, groups: groups("", true)}.newKernel)
}
