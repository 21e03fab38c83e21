package sparseops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for name, op := range map[string]scatter.Op{"Sum": scatter.Add, "Max": scatter.Max} {
		types, dtypes := "T: numbertype", kernelkit.Numbers
		if op == scatter.Max {
			types, dtypes = "T: realnumbertype", kernelkit.Reals
		}
		factory := func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			k := &reduce{op: op, combiner: scatter.New(c, op)}
			return k, c.GetAttr("keep_dims", &k.keepsDims)
		}
		for suffix, outputs := range map[string][]string{"": {"output: T"}, "Sparse": sparseSpecs("output_")} {
			kernelkit.Define(opmeta.Op("SparseReduce"+name+suffix).Input(sparseSpecs("input_")...).Input("reduction_axes: int32").
				Output(outputs...).Attr("keep_dims: bool = false", types), factory, fallback.TypeConstraint("T", dtypes...))
		}
	}
	kernelkit.DefineFunc(opmeta.Op("SparseSoftmax").Input(sparseSpecs("sp_")...).Output("output: T").Attr("T: {half, float, double}"),
		softmax[float32], kernelkit.For[float32]())
	fallback.RegisterKernel("SparseSoftmax", fallback.FactoryOf(softmax[float64]), kernelkit.For[float64]())
	fallback.RegisterKernel("SparseSoftmax", kernelkit.ViaFloat32, kernelkit.For[tensor.F16]())
}

// reduce looks only at the entries: the zeros between them take no part in a maximum.
type reduce struct {
	op        scatter.Op
	combiner  scatter.Combiner
	keepsDims bool
}

func (k *reduce) Compute(ctx *fallback.OpKernelContext) error {
	s, err := sparseInput(ctx, 0)
	if err != nil {
		return err
	}
	if s, err = k.collapse(s, ctx.Input(3)); err != nil {
		return err
	}
	var places []int
	var out *tensor.Tensor
	if ctx.NumOutputs() == 1 {
		if places, err = s.positions(ctx, s.shape); err == nil {
			out, err = strided.Zeros(ctx, 0, s.shape)
		}
	} else if s.points, places, err = s.distinct(ctx); err == nil {
		out, err = strided.Zeros(ctx, 1, tensor.Shape{s.count})
		err = cmp.Or(err, s.output(ctx, 0), outputVector(ctx, 2, s.shape))
	}
	if err != nil {
		return err
	}
	if k.op == scatter.Max {
		strided.Scatter(out, s.values, places, 1) // any member will do as the start
	}
	return k.combiner.Apply(ctx, out, s.values, scatter.Rows{To: places, Width: 1})
}

// collapse drops the reduced axes from the points and the shape, or shrinks them to size 1.
func (k *reduce) collapse(s sparse, axes *tensor.Tensor) (sparse, error) {
	isReduced := make([]bool, s.rank)
	for _, listed := range kernelkit.SmallInts(axes) {
		axis, err := kernelkit.Axis(listed, s.rank)
		if err != nil {
			return s, err
		}
		isReduced[axis] = true
	}
	project := func(dst, point []int, replacement int) []int {
		for axis, value := range point {
			if !isReduced[axis] {
				dst = append(dst, value)
			} else if k.keepsDims {
				dst = append(dst, replacement)
			}
		}
		return dst
	}
	coordinates := s.coordinates[:0]
	for entry := range s.count {
		coordinates = project(coordinates, s.at(entry), 0)
	}
	s.shape = project(s.shape[:0], s.shape, 1)
	s.coordinates, s.rank = coordinates, len(s.shape)
	return s, nil
}

// softmax normalises the entries of each row along the last axis, and gives them in row-major order.
func softmax[T tensor.Float](ctx *fallback.OpKernelContext) error {
	s, err := sparseInput(ctx, 0)
	if err != nil {
		return err
	}
	if s.rank < 2 {
		return status.Errorf(status.InvalidArgument, "the sparse tensor must have rank 2 or more, got shape %s", tensor.Shape(s.shape))
	}
	order, orderErr := s.order(ctx)
	out, err := kernelkit.Output[T](ctx, 0, s.count)
	if err = cmp.Or(orderErr, err); err != nil {
		return err
	}
	values, start := tensor.Flat[T](s.values), 0
	for i, entry := range order {
		out[i] = values[entry]
		if i+1 == len(order) || !slices.Equal(s.at(entry)[:s.rank-1], s.at(order[i+1])[:s.rank-1]) {
			normalize(out[start : i+1])
			start = i + 1
		}
	}
	return nil
}

func normalize[T tensor.Float](row []T) {
	highest, sum := slices.Max(row), T(0)
	for i, x := range row {
		row[i] = T(math.Exp(float64(x - highest)))
		sum += row[i]
	}
	for i := range row {
		row[i] /= sum
	}
}
