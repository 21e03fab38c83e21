package main

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxRandomElements keeps a model that declares a huge input from exhausting memory.
const maxRandomElements = 1 << 28

// randomFlags shape the inputs that are made up when none are given.
type randomFlags struct {
	batch  uint32
	shapes []string
}

func (f *randomFlags) register(cmd *cobra.Command) {
	cmd.Flags().Uint32Var(&f.batch, "batch", 1, "the size `N` of a random input's first axis, if the model leaves it open")
	cmd.Flags().StringArrayVar(&f.shapes, "shape", nil, "a random input's shape, as `NAME=1,224,224,3` (default: other open sizes are 1)")
}

func (f *randomFlags) inputs(infos []kfrt.TensorInfo) ([]*tensor.Tensor, error) {
	shapes := make([]tensor.Shape, len(infos))
	for i, info := range infos {
		shapes[i] = slices.Clone(info.Shape.Dims)
		for axis, size := range shapes[i] {
			if size < 0 && axis == 0 {
				shapes[i][axis] = int(f.batch)
			} else if size < 0 {
				shapes[i][axis] = 1
			}
		}
	}
	for _, argument := range f.shapes {
		name, shape, err := parseShape(argument)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(infos, func(info kfrt.TensorInfo) bool { return info.Name == name || info.Name == name+":0" })
		if i < 0 {
			return nil, status.Errorf(status.InvalidArgument, "--shape names %q, but the model's inputs are %v", name, infos)
		}
		shapes[i] = shape
	}
	source := rand.New(rand.NewPCG(1, 1))
	inputs := make([]*tensor.Tensor, len(infos))
	for i, info := range infos {
		var err error
		if inputs[i], err = randomTensor(source, info.DType, shapes[i]); err != nil {
			return nil, status.Annotate(err, "making up input %q", info.Name)
		}
	}
	return inputs, nil
}

func parseShape(argument string) (name string, shape tensor.Shape, err error) {
	name, sizes, ok := strings.Cut(argument, "=")
	for text := range strings.FieldsFuncSeq(sizes, func(r rune) bool { return strings.ContainsRune(", x[]", r) }) {
		size, err := strconv.Atoi(text)
		ok = ok && err == nil && size >= 0
		shape = append(shape, size)
	}
	if !ok {
		return "", nil, usagef("--shape %q is not like NAME=1,224,224,3", argument)
	}
	return name, shape, nil
}

// randomTensor draws floats from [0, 1). Anything else is 0 or 1, which suits indices and masks alike.
func randomTensor(source *rand.Rand, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	count, err := shape.CheckedLen()
	if err != nil {
		return nil, err
	}
	if count > maxRandomElements {
		return nil, status.Errorf(status.ResourceExhausted, "shape %v exceeds the limit of %d elements", shape, maxRandomElements)
	}
	if dtype == tensor.String {
		words := make([]string, count)
		for i := range words {
			words[i] = strconv.Itoa(source.IntN(2))
		}
		return tensor.Vector(words...).Reshape(shape...)
	}
	values := make([]float32, count)
	for i := range values {
		if dtype.IsFloat() || dtype.IsComplex() {
			values[i] = source.Float32()
		} else {
			values[i] = float32(source.IntN(2))
		}
	}
	shaped, err := tensor.Vector(values...).Reshape(shape...)
	if err != nil {
		return nil, err
	}
	return interop.Convert(shaped, dtype)
}
