package onnx_test

import (
	"cmp"
	"context"
	"flag"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// FuzzLoad loads and calls damaged models. Any error will do but Internal, which stands for a panic. Changed bytes
// seldom leave a file that parses, so a seed other than 0 also makes changes that do.
func FuzzLoad(f *testing.F) {
	for i, c := range conformance.Read(f, smallSuite) {
		file, err := fs.ReadFile(c.FS, c.Model)
		require.NoError(f, err)
		f.Add(file, uint64(i))
	}
	f.Fuzz(loadDamaged)
}

func TestDamagedNodeCasesNeverPanic(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(cacheFolder(t, "KFRT_ONNX_NODES"), "*.onnx"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		for seed := range uint64(*damages) {
			t.Run(filepath.Base(path), func(t *testing.T) { loadDamaged(t, file, seed+1) })
		}
	}
}

var damages = flag.Int("damages", 1, "in how many ways to damage each node case")

func loadDamaged(t *testing.T, file []byte, seed uint64) {
	random := rand.New(rand.NewPCG(seed, uint64(len(file))))
	var parsed onnxpb.Model
	if seed != 0 && proto.Unmarshal(file, &parsed) == nil {
		for range 1 + random.IntN(3) {
			damage(parsed.GetGraph(), random)
		}
		file, _ = proto.Marshal(&parsed) // Whatever comes out is a file to try.
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	limits := kfrt.Limits{TensorBytes: 1 << 20, CallBytes: 16 << 20, ExpandedBytes: 1 << 20, Nodes: 1 << 14}
	model, err := loadBytes(t, file, kfrt.WithThreads(1), kfrt.WithLimits(limits), kfrt.WithLoadContext(ctx))
	if err == nil {
		_, err = model.Run(ctx, zerosFor(model.Signatures()[0], random.IntN(4)))
	}
	require.NotEqual(t, status.Internal, status.CodeOf(err), "%v", err)
}

// damage changes one thing about a graph's nodes or inputs.
func damage(g *onnxpb.Graph, random *rand.Rand) {
	if len(g.GetNode()) == 0 || len(g.GetInput()) == 0 {
		return
	}
	numbers := []int64{0, 1, 2, 3, 9, -1, -2, -9, 1 << 20, 1 << 24, math.MaxInt32, math.MaxInt64, math.MinInt64}
	number := numbers[random.IntN(len(numbers))]
	n := g.Node[random.IntN(len(g.Node))]
	in := g.Input[random.IntN(len(g.Input))]
	declared := cmp.Or(in.GetType().GetTensorType(), new(onnxpb.Type_Dense))
	attribute := new(onnxpb.Attribute)
	if len(n.Attribute) > 0 {
		attribute = n.Attribute[random.IntN(len(n.Attribute))]
	}
	switch random.IntN(10) {
	case 0, 1:
		attribute.I = &number
		attribute.Ints = changed(attribute.Ints, number, random)
		attribute.Floats = changed(attribute.Floats, float32(number), random)
	case 2:
		n.Attribute = slices.DeleteFunc(n.Attribute, func(a *onnxpb.Attribute) bool { return a == attribute })
	case 3:
		n.Input = changed(n.Input, []string{"", in.GetName()}[random.IntN(2)], random)
	case 4:
		n.Output = changed(n.Output, "", random)
	case 5:
		declared.ElemType = onnxpb.ElementType(random.IntN(17)).Enum()
	case 6:
		declared.Shape = nil
	case 7, 8:
		declared.Shape = &onnxpb.Shape{Dim: changed(declared.GetShape().GetDim(), &onnxpb.Shape_Dimension{DimValue: &number}, random)}
	default: // An input becomes a constant, which the translation may read.
		g.Initializer = append(g.Initializer, filled(in.GetName(), declared, number))
		g.Input = slices.DeleteFunc(g.Input, func(other *onnxpb.ValueInfo) bool { return other == in })
	}
}

// changed replaces, removes or inserts one item.
func changed[T any](list []T, item T, random *rand.Rand) []T {
	at := random.IntN(len(list) + 1)
	removed := min(random.IntN(3), 1, len(list)-at)
	return slices.Replace(list, at, at+removed, slices.Repeat([]T{item}, min(random.IntN(3), 1))...)
}

func filled(name string, declared *onnxpb.Type_Dense, number int64) *onnxpb.Tensor {
	constant := &onnxpb.Tensor{Name: &name, DataType: declared.ElemType}
	length := 1
	for _, size := range declared.GetShape().GetDim() {
		constant.Dims = append(constant.Dims, size.GetDimValue())
		length = min(length*int(max(0, min(size.GetDimValue(), 1<<12))), 1<<12)
	}
	constant.Int64Data = slices.Repeat([]int64{number}, length)
	constant.Int32Data = slices.Repeat([]int32{int32(number)}, length)
	constant.FloatData = slices.Repeat([]float32{float32(number)}, length)
	return constant
}

// zerosFor leaves out the inputs that would be large.
func zerosFor(signature kfrt.Signature, openSize int) kfrt.Inputs {
	inputs := kfrt.Inputs{}
	for _, info := range signature.Inputs {
		shape := tensor.Shape(info.Shape.Dims)
		for axis, size := range shape {
			if size < 0 {
				shape[axis] = openSize
			}
		}
		if length, err := shape.CheckedLen(); err == nil && length < 1<<16 {
			inputs[info.Name], _ = tensor.New(info.DType, shape...) // The call says what is missing.
		}
	}
	return inputs
}
