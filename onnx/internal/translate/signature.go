package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// input is an input of the model.
type input struct {
	frontend.TensorInfo
	message *onnxpb.ValueInfo
	// byDefault is the input's initialiser, or nil.
	byDefault *tensor.Tensor
}

func (in input) isOptional() bool { return in.IsOptional }

func describeInputs(inputs []input) []frontend.TensorInfo {
	return mapped(inputs, func(in input) frontend.TensorInfo { return in.TensorInfo })
}

// inputs returns the model's inputs, by name.
func (t *translator) inputs() (inputs []input) {
	// Before this version of the format every initialiser had to be listed as an input, and none could be fed.
	const feedsInitializers = 4
	g := t.file.GetGraph()
	initializers := map[string]*onnxpb.Tensor{}
	for _, initializer := range g.GetInitializer() {
		initializers[initializer.GetName()] = initializer
	}
	for _, initializer := range g.GetSparseInitializer() {
		initializers[initializer.GetValues().GetName()] = nil
	}
	for _, message := range sortedByName(g.GetInput()) {
		in := input{TensorInfo: describe(message), message: message}
		emit.Require(in.Name != "", "an input has no name")
		if initializer, ok := initializers[in.Name]; ok {
			if initializer == nil || t.file.GetIrVersion() < feedsInitializers || in.DType == tensor.Invalid {
				continue
			}
			in.IsOptional = true
			in.byDefault = emit.Must(t.decoder.Dense(initializer))
			emit.Require(in.byDefault.DType() == in.DType, "input %q is %s, but its initialiser is %s", in.Name, in.DType, in.byDefault.DType())
			if !in.Shape.Accepts(in.byDefault.Shape()) {
				in.Shape = opmeta.OfRank(in.byDefault.Rank()).Partial()
				in.SizeNames = nil
			}
		}
		inputs = append(inputs, in)
	}
	return inputs
}

// sortedByName also drops repeats.
func sortedByName(infos []*onnxpb.ValueInfo) []*onnxpb.ValueInfo {
	byName := func(a, b *onnxpb.ValueInfo) int { return cmp.Compare(a.GetName(), b.GetName()) }
	sorted := slices.SortedStableFunc(slices.Values(infos), byName)
	return slices.CompactFunc(sorted, func(a, b *onnxpb.ValueInfo) bool { return byName(a, b) == 0 })
}

// describe reads what the file declares. The dtype is Invalid if tensors have none such.
func describe(message *onnxpb.ValueInfo) frontend.TensorInfo {
	dtype, _, _ := typeOf(message.GetType())
	info := frontend.TensorInfo{Name: message.GetName(), DType: dtype}
	shape := message.GetType().GetTensorType().GetShape()
	emit.Require(len(shape.GetDim()) <= tensor.MaxRank, "%q has %d dimensions; the limit is %d", info.Name, len(shape.GetDim()), tensor.MaxRank)
	info.Shape.KnownRank = shape != nil || dtype == tensor.Variant
	for _, dimension := range shape.GetDim() {
		// Exporters write 0 and -1 for sizes that are open.
		size := emit.Saturate(dimension.GetDimValue())
		if size <= 0 {
			size = -1
		}
		info.Shape.Dims = append(info.Shape.Dims, size)
		info.SizeNames = append(info.SizeNames, dimension.GetDimParam())
	}
	if cmp.Or(info.SizeNames...) == "" {
		info.SizeNames = nil
	}
	return info
}

// typeOf reads a tensor's type, or that of a sequence or an optional of tensors.
func typeOf(message *onnxpb.Type) (dtype tensor.DType, kind valueType, err error) {
	if optional := message.GetOptionalType(); optional != nil {
		kind.isOptional = true
		message = optional.GetElemType()
	}
	if sequence := message.GetSequenceType(); sequence != nil {
		kind.isSequence = true
		message = sequence.GetElemType()
	}
	if message.GetTensorType() == nil {
		return tensor.Invalid, kind, status.Errorf(status.Unimplemented, "only tensors, and sequences and optionals of them, are supported")
	}
	dtype, err = modelfile.DType(message.GetTensorType().GetElemType())
	if err != nil || !kind.isOptional && !kind.isSequence {
		return dtype, kind, err
	}
	kind.item = dtype
	return tensor.Variant, kind, nil
}

// correct makes the description of an output agree with what is known of it. Nothing holds a file to the shapes
// that it declares for its outputs, and many declare those of the example that they were traced with. open lists
// the sizes of the inputs.
func correct(info *frontend.TensorInfo, dtype tensor.DType, fact opmeta.Fact, open []opmeta.Dim) {
	info.DType = dtype
	if !fact.Ranked {
		return
	}
	if !info.Shape.KnownRank || len(info.Shape.Dims) != fact.Rank() {
		info.Shape = fact.Partial()
		info.SizeNames = nil
		return
	}
	for axis, d := range fact.Dims {
		size, isKnown := d.Value()
		switch declared := &info.Shape.Dims[axis]; {
		case isKnown && *declared >= 0:
			*declared = size
		case !isKnown && slices.Contains(open, d):
			*declared = -1
		}
	}
}
