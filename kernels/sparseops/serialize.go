package sparseops

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// A sparse tensor is boxed as three elements, for its indices, its values and its shape. Each is a TensorProto in a
// string, or a tensor in a variant. tf.map_fn passes sparse tensors this way.
func init() {
	for name, compute := range map[string]fallback.ComputeFunc{"SerializeSparse": serializeSparse, "SerializeManySparse": serializeRows} {
		kernelkit.DefineFunc(opmeta.Op(name).Input(sparseSpecs("sparse_")...).Output("serialized_sparse: out_type").
			Attr("T: type", "out_type: {string, variant} = DT_STRING"), compute, fallback.TypeConstraint("T", kernelkit.Values...))
	}
	deserializer := func(name, boxType string) *opmeta.Builder {
		return opmeta.Op(name).Input("serialized_sparse: "+boxType).
			Output("sparse_indices: int64", "sparse_values: dtype", "sparse_shape: int64").Attr("dtype: type")
	}
	values := fallback.TypeConstraint("dtype", kernelkit.Values...)
	kernelkit.DefineFunc(deserializer("DeserializeSparse", "Tserialized").Attr("Tserialized: {string, variant} = DT_STRING"), deserializeSparse, values)
	kernelkit.DefineFunc(deserializer("DeserializeManySparse", "string"), func(ctx *fallback.OpKernelContext) error {
		if err := kernelkit.CheckRank(ctx.Input(0), "serialized_sparse", 2); err != nil {
			return err
		}
		return deserializeSparse(ctx)
	}, values)
}

const boxedParts = 3

// boxed is a tensor in a variant.
type boxed struct{ value *tensor.Tensor }

func box(out *tensor.Tensor, first int, parts ...*tensor.Tensor) error {
	for i, part := range parts {
		if out.DType() == tensor.Variant {
			tensor.Flat[any](out)[first+i] = boxed{part.Clone()}
			continue
		}
		serialized, err := proto.Marshal(contentProto(part))
		if err != nil {
			return err
		}
		tensor.Flat[string](out)[first+i] = string(serialized)
	}
	return nil
}

// contentProto packs strings into tensor_content, as TensorFlow does here: first all the lengths, then all the text.
func contentProto(t *tensor.Tensor) *tfpb.TensorProto {
	p := t.Proto()
	for _, text := range p.GetStringVal() {
		p.TensorContent = binary.AppendUvarint(p.TensorContent, uint64(len(text)))
	}
	p.TensorContent = append(p.TensorContent, bytes.Join(p.GetStringVal(), nil)...)
	p.StringVal = nil
	return p
}

// checkText bounds the text of the values, which is copied though the strings may share their bytes.
func checkText(ctx *fallback.OpKernelContext) error {
	if ctx.Input(1).DType() != tensor.String || ctx.ExpectedOutputDType(0) != tensor.String {
		return nil
	}
	return textkit.CheckSize(ctx, textkit.Size(tensor.Flat[string](ctx.Input(1))))
}

func serializeSparse(ctx *fallback.OpKernelContext) error {
	err := cmp.Or(kernelkit.CheckRank(ctx.Input(0), "sparse_indices", 2), kernelkit.CheckRank(ctx.Input(1), "sparse_values", 1),
		kernelkit.CheckRank(ctx.Input(2), "sparse_shape", 1), checkText(ctx))
	if err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, tensor.Shape{boxedParts})
	if err != nil {
		return err
	}
	return box(out, 0, ctx.Inputs()...)
}

func serializeRows(ctx *fallback.OpKernelContext) error {
	s, err := sparseInput(ctx, 0)
	if err != nil {
		return err
	}
	if s.rank < 2 {
		return status.Errorf(status.InvalidArgument, "the sparse tensor must have rank 2 or more, got %d", s.rank)
	}
	out, err := ctx.AllocateOutput(0, tensor.Shape{s.shape[0], boxedParts})
	if err = cmp.Or(err, s.checkOrder(), checkText(ctx)); err != nil {
		return err
	}
	shape := tensor.Vector(tensor.Flat[int64](ctx.Input(2))[1:]...)
	end := 0
	for row := range s.shape[0] {
		first := end
		var coordinates []int64
		for ; end < s.count && s.at(end)[0] == row; end++ {
			coordinates = append(coordinates, tensor.Flat[int64](ctx.Input(0))[end*s.rank+1:][:s.rank-1]...)
		}
		indices, indicesErr := tensor.FromSlice(coordinates, end-first, s.rank-1)
		values, valuesErr := ctx.View(s.values, first, tensor.Shape{end - first})
		if err := cmp.Or(indicesErr, valuesErr, ctx.Context().Err()); err != nil {
			return err
		}
		if err := box(out, row*boxedParts, indices, values, shape); err != nil {
			return err
		}
	}
	return nil
}

// unboxer reads the parts of sparse tensors, all of which together stay within the limit on one tensor.
type unboxer struct {
	boxes *tensor.Tensor
	room  int
}

func (u *unboxer) part(i int, dtype tensor.DType) (*tensor.Tensor, error) {
	var part *tensor.Tensor
	switch element := u.boxes.At(i).(type) {
	case boxed:
		part = element.value
	case string:
		var message tfpb.TensorProto
		err := proto.Unmarshal([]byte(element), &message)
		if err != nil {
			return nil, status.Errorf(status.InvalidArgument, "element %d is not a TensorProto: %w", i, err)
		}
		if part, err = (tensor.Decoder{MaxBytes: int64(max(u.room, 1))}).FromProto(&message); err != nil {
			return nil, status.Annotate(err, "element %d", i)
		}
		u.room -= part.Len() * dtype.Size()
	default:
		return nil, status.Errorf(status.InvalidArgument, "element %d is no part of a sparse tensor", i)
	}
	if part.DType() != dtype {
		return nil, status.Errorf(status.InvalidArgument, "element %d holds %s, not %s", i, part.DType(), dtype)
	}
	return part, nil
}

// deserializeSparse stacks the tensors under the leading dimensions of the input. Each size is the largest of theirs.
func deserializeSparse(ctx *fallback.OpKernelContext) error {
	boxes := ctx.Input(0)
	if boxes.Len() == 0 || boxes.Rank() == 0 || boxes.Dim(-1) != boxedParts {
		return status.Errorf(status.InvalidArgument, "serialized_sparse must not be empty, and its last size must be 3, got shape %s", boxes.Shape())
	}
	u := unboxer{boxes, ctx.Limits().TensorBytes}
	leading := boxes.Shape()[:boxes.Rank()-1]
	parts := make([]sparse, leading.Len())
	count := 0
	for i := range parts {
		indices, indicesErr := u.part(boxedParts*i, tensor.Int64)
		values, valuesErr := u.part(boxedParts*i+1, ctx.ExpectedOutputDType(1))
		shape, shapeErr := u.part(boxedParts*i+2, tensor.Int64)
		err := cmp.Or(indicesErr, valuesErr, shapeErr, ctx.Context().Err())
		if err == nil {
			parts[i], err = readSparse(ctx, indices, values, shape)
		}
		if err != nil {
			return err
		}
		if parts[i].rank != parts[0].rank {
			return status.Errorf(status.InvalidArgument, "sparse tensor %d has rank %d, but the first has %d", i, parts[i].rank, parts[0].rank)
		}
		count += parts[i].count
	}
	return outputStack(ctx, leading, parts, count)
}

func outputStack(ctx *fallback.OpKernelContext, leading tensor.Shape, parts []sparse, count int) error {
	shape := slices.Concat([]int(leading), parts[0].shape)
	stacked, pointsErr := newPoints(ctx, count, len(shape))
	values, valuesErr := ctx.AllocateOutput(1, tensor.Shape{count})
	if err := cmp.Or(pointsErr, valuesErr); err != nil {
		return err
	}
	first := 0
	for i, part := range parts {
		for axis, size := range part.shape {
			shape[len(leading)+axis] = max(shape[len(leading)+axis], size)
		}
		for entry := range part.count {
			point := stacked.at(first + entry)
			for axis, rest := len(leading)-1, i; axis >= 0; axis-- {
				point[axis] = rest % leading[axis]
				rest /= leading[axis]
			}
			copy(point[len(leading):], part.at(entry))
		}
		tensor.Copy(values, first, part.values, 0, part.count)
		first += part.count
	}
	return cmp.Or(stacked.output(ctx, 0), outputVector(ctx, 2, shape))
}
