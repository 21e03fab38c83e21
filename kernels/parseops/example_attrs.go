package parseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// exampleOp is how one op of the family passes its arguments.
type exampleOp struct {
	// minRank and maxRank bound the rank of the records.
	minRank, maxRank int
	// hasNames is set if input 1 names the records.
	hasNames bool
	keys     keyPassing
	optional optionalPassing
	groups   []featureGroup
}

type keyPassing int

const (
	keysInAttrs   keyPassing = iota
	keysInScalars            // an input per key
	keysInVectors            // an input per group and form
)

// firstKeyInput is where the keys begin, in the ops that take them as inputs.
const firstKeyInput = 2

// optionalPassing is how an op says which dense feature lists may be absent.
type optionalPassing int

const (
	optionalByAttr  optionalPassing = iota // their keys, in an attribute
	optionalByInput                        // their keys, in input 1
	optionalByFlags                        // an input after the keys, with a flag per list
)

func (op *exampleOp) inputsBeforeKeys() int {
	if op.keys == keysInAttrs && !op.hasNames {
		return 1
	}
	return firstKeyInput
}

// featureGroup names the attributes of an Example's features, or of a SequenceExample's context or lists.
type featureGroup struct {
	// prefix starts the names of its regular attributes, such as sparse_types and dense_shapes.
	prefix                              string
	denseTypes, sparseCount, denseCount string
	isList, hasLengths                  bool
}

func (op exampleOp) newKernel(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k, outputs := &exampleParser{exampleOp: op}, 0
	for _, group := range op.groups {
		forms, err := group.read(c, op.keys == keysInVectors)
		if err != nil {
			return nil, err
		}
		for i, features := range forms {
			outputs = assignOutputs(features, outputs, group.outputsPerFeature(form(i)))
			if err := k.addFeatures(c, features, group.prefix+formNames[i]+"_keys"); err != nil {
				return nil, err
			}
		}
		if !group.isList {
			k.contextFeatures = len(k.features)
		}
	}
	if name := "feature_list_dense_missing_assumed_empty"; op.optional == optionalByAttr && len(op.groups) > 1 {
		return k, c.GetAttr(name, &k.attrOptional)
	}
	return k, nil
}

// formNames is in the order of an op's keys and outputs, and of what [featureGroup.read] returns.
var formNames = [...]string{sparse: "sparse", dense: "dense", ragged: "ragged"}

func (g featureGroup) outputsPerFeature(f form) int {
	switch {
	case f == sparse, f == ragged && g.isList:
		return 3
	case f == ragged, g.hasLengths:
		return 2
	}
	return 1
}

// assignOutputs gives each feature a place in each of some lists of outputs, and returns where those end.
func assignOutputs(features []feature, next, lists int) int {
	for range lists {
		for i := range features {
			features[i].outputs = append(features[i].outputs, next)
			next++
		}
	}
	return next
}

func (k *exampleParser) addFeatures(c *fallback.OpKernelConstruction, features []feature, keysName string) error {
	k.features = append(k.features, features...)
	switch k.keys {
	case keysInScalars:
		k.keyCounts = append(k.keyCounts, slices.Repeat([]int{1}, len(features))...)
	case keysInVectors:
		k.keyCounts = append(k.keyCounts, len(features))
	case keysInAttrs:
		var keys []string
		err := c.GetAttr(keysName, &keys)
		k.attrKeys = append(k.attrKeys, keys...)
		return cmp.Or(err, checkLength(keysName, len(keys), len(features)))
	}
	return nil
}

// read returns the group's sparse, dense and, if the op has them, ragged features.
func (g featureGroup) read(c *fallback.OpKernelConstruction, hasRagged bool) ([][]feature, error) {
	// Each list of dtypes must be as long as the attributes that go with it.
	typeAttrs := []string{sparse: g.prefix + "sparse_types", dense: g.denseTypes, ragged: g.prefix + "ragged_value_types"}
	counts := []int{sparse: int(c.Attrs()[g.sparseCount].GetI()), dense: 0, ragged: len(c.Attrs()[g.prefix+"ragged_split_types"].GetList().GetType())}
	var shapes []tensor.PartialShape
	if err := c.GetAttr(g.prefix+"dense_shapes", &shapes); err != nil {
		return nil, err
	}
	counts[dense] = len(shapes)
	if g.denseCount != "" {
		if err := checkLength(g.prefix+"dense_shapes", len(shapes), int(c.Attrs()[g.denseCount].GetI())); err != nil {
			return nil, err
		}
	}
	if !hasRagged {
		typeAttrs = typeAttrs[:ragged]
	}
	forms := make([][]feature, len(typeAttrs))
	for i, name := range typeAttrs {
		var dtypes []tensor.DType
		if err := c.GetAttr(name, &dtypes); err != nil || len(dtypes) != counts[i] {
			return nil, cmp.Or(err, checkLength(name, len(dtypes), counts[i]))
		}
		for _, dtype := range dtypes {
			forms[i] = append(forms[i], feature{form: form(i), dtype: dtype, inSequence: g.prefix != "", isList: g.isList})
		}
	}
	for i, shape := range shapes {
		if err := forms[dense][i].setShape(shape); err != nil {
			return nil, status.Annotate(err, "%sdense_shapes[%d]", g.prefix, i)
		}
	}
	return forms, nil
}

func checkLength(attr string, got, want int) error {
	if got != want {
		return status.Errorf(status.InvalidArgument, "attribute %q has %d entries, but the other attributes imply %d", attr, got, want)
	}
	return nil
}

func (f *feature) setShape(shape tensor.PartialShape) error {
	f.shape = shape.Dims
	if !f.inSequence && len(f.shape) > 0 && f.shape[0] < 0 {
		f.form, f.shape = padded, f.shape[1:]
	}
	if size, err := f.shape.CheckedLen(); err != nil || !shape.KnownRank || size == 0 && f.form == padded {
		return status.Errorf(status.InvalidArgument, "%s is not the shape of a feature", shape)
	}
	return nil
}
