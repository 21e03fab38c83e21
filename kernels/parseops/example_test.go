package parseops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func marshalExample(t testing.TB, features map[string]*tfpb.Feature) string {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.Example{Features: &tfpb.Features{Feature: features}})
	require.NoError(t, err)
	return string(data)
}

func intFeature(values ...int64) *tfpb.Feature {
	return &tfpb.Feature{Kind: &tfpb.Feature_Int64List{Int64List: &tfpb.Int64List{Value: values}}}
}

func floatFeature(values ...float32) *tfpb.Feature {
	return &tfpb.Feature{Kind: &tfpb.Feature_FloatList{FloatList: &tfpb.FloatList{Value: values}}}
}

func textFeature(value string) *tfpb.Feature {
	return &tfpb.Feature{Kind: &tfpb.Feature_BytesList{BytesList: &tfpb.BytesList{Value: [][]byte{[]byte(value)}}}}
}

// parsePeople reads the sparse "name", the dense "height" with a default, and the ragged "ids".
func parsePeople(records ...string) kerneltest.Call {
	return kerneltest.Op("ParseExampleV2", tensor.Vector(records...), tensor.Vector[string](),
		tensor.Vector("name"), tensor.Vector("height"), tensor.Vector("ids"), tensor.Scalar[float32](-1)).
		Attr("num_sparse", 1).Attr("sparse_types", []tensor.DType{tensor.String}).Attr("dense_shapes", []tensor.PartialShape{tensor.Partial()}).
		Attr("ragged_value_types", []tensor.DType{tensor.Int64}).Attr("ragged_split_types", []tensor.DType{tensor.Int64})
}

func person(t testing.TB) string {
	return marshalExample(t, map[string]*tfpb.Feature{"name": textFeature("ann"), "height": floatFeature(1.5), "ids": intFeature(7, -1, 300)})
}

func TestParsingInvertsMarshalling(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	rapid.Check(t, func(r *rapid.T) {
		var records []string
		ids, splits := []int64{}, []int64{0}
		for _, row := range rapid.SliceOf(rapid.SliceOf(rapid.Int64())).Draw(r, "ids") {
			records = append(records, marshalExample(t, map[string]*tfpb.Feature{"ids": intFeature(row...), "other": intFeature(1)}))
			ids = append(ids, row...)
			splits = append(splits, int64(len(ids)))
		}
		outputs := parsePeople(records...).In(env).Run(t)
		assert.True(r, slices.Equal(ids, tensor.Flat[int64](outputs[4])))
		assert.Equal(r, splits, tensor.Flat[int64](outputs[5]))
	})
}

func TestLargeBatchNamesItsFirstBadRecord(t *testing.T) {
	records := slices.Repeat([]string{person(t)}, 2000)
	heights := parsePeople(records...).Run(t)[3]
	assert.Equal(t, slices.Repeat([]float32{1.5}, len(records)), tensor.Flat[float32](heights))

	records[1700] = marshalExample(t, map[string]*tfpb.Feature{"height": intFeature(2)})
	parsePeople(records...).ExpectError(t, status.InvalidArgument, `record 1700, feature "height"`, "int64, not float32")
	records[900], records[1900] = "\x0a\x7f", "\x0a\x7f"
	parsePeople(records...).ExpectError(t, status.InvalidArgument, "record 900", "malformed")
}

func TestShortAndLongStringsMixInOneColumn(t *testing.T) {
	long := strings.Repeat("x", 200)
	two := &tfpb.Feature{Kind: &tfpb.Feature_BytesList{BytesList: &tfpb.BytesList{Value: [][]byte{[]byte("b"), []byte("c")}}}}
	var records []string
	for _, name := range []*tfpb.Feature{textFeature("a"), textFeature(long), {}, two} {
		records = append(records, marshalExample(t, map[string]*tfpb.Feature{"name": name}))
	}
	outputs := parsePeople(records...).Run(t)
	assert.Equal(t, []int64{0, 0, 1, 0, 3, 0, 3, 1}, tensor.Flat[int64](outputs[0]))
	assert.Equal(t, []string{"a", long, "b", "c"}, tensor.Flat[string](outputs[1]))

	dense := func(fallback *tensor.Tensor, records ...string) kerneltest.Call {
		none := tensor.Vector[string]()
		return kerneltest.Op("ParseExampleV2", tensor.Vector(records...), none, none, tensor.Vector("name"), none, fallback).
			Attr("num_sparse", 0).Attr("sparse_types", []tensor.DType{}).Attr("dense_shapes", []tensor.PartialShape{tensor.Partial()}).
			Attr("ragged_value_types", []tensor.DType{}).Attr("ragged_split_types", []tensor.DType{})
	}
	dense(tensor.Scalar("?"), records[:3]...).Expect(t, tensor.Vector("a", long, "?"))
	dense(tensor.Scalar("?"), records...).ExpectError(t, status.InvalidArgument, "record 3", "2 values")
	dense(tensor.Vector[string](), records[:3]...).ExpectError(t, status.InvalidArgument, "record 2", "required")
}

func TestAttributesMustAgree(t *testing.T) {
	call := parsePeople(person(t))
	call.Attr("num_sparse", 2).ExpectError(t, status.InvalidArgument, "sparse_types")
	call.Attr("dense_shapes", []tensor.PartialShape{tensor.Partial(2, -1)}).ExpectError(t, status.InvalidArgument, "dense_shapes[0]")
	call.Attr("dense_shapes", []tensor.PartialShape{tensor.Partial(2)}).ExpectError(t, status.InvalidArgument, "its default")
}

func TestRepeatedRecordsCountAgainstTheLimit(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.CallBytes = 1 << 20
	record := marshalExample(t, map[string]*tfpb.Feature{"ids": intFeature(make([]int64, 1000)...)})
	parsePeople(slices.Repeat([]string{record}, 1000)...).In(env).ExpectError(t, status.ResourceExhausted)
}

func FuzzParseExample(f *testing.F) {
	sequence, err := proto.Marshal(&tfpb.SequenceExample{FeatureLists: &tfpb.FeatureLists{FeatureList: map[string]*tfpb.FeatureList{
		"ids": {Feature: []*tfpb.Feature{intFeature(1, 2), {}}}, "frames": {Feature: []*tfpb.Feature{floatFeature(1, 2)}},
	}}})
	require.NoError(f, err)
	f.Add(person(f))
	f.Add(person(f) + string(sequence))
	env := kerneltest.NewEnvironment(f)
	f.Fuzz(func(t *testing.T, record string) {
		lists := kerneltest.Op("ParseSingleSequenceExample", tensor.Scalar(record), tensor.Vector("frames"), tensor.Scalar("ids"), tensor.Scalar("frames"), tensor.Scalar("")).
			Attr("Ncontext_sparse", 0).Attr("Ncontext_dense", 0).Attr("Tcontext_dense", []tensor.DType{}).
			Attr("feature_list_sparse_types", []tensor.DType{tensor.Int64}).
			Attr("feature_list_dense_types", []tensor.DType{tensor.Float32}).Attr("feature_list_dense_shapes", []tensor.PartialShape{tensor.Partial(2)})
		for _, call := range []kerneltest.Call{parsePeople(record, record), lists} {
			if _, err := call.In(env).Try(t); err != nil {
				require.ErrorIs(t, err, status.InvalidArgument)
				require.ErrorContains(t, err, "record 0")
			}
		}
	})
}

func BenchmarkParseExample(b *testing.B) {
	for _, records := range []int{1, 256} {
		b.Run(fmt.Sprint("batch", records), parsePeople(slices.Repeat([]string{person(b)}, records)...).Benchmark)
	}
}
