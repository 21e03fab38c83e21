package passes_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

func TestFuseRMSNorms(t *testing.T) {
	norm := func(m *model, axis int32, divide func(x, meanSquare value) value) value {
		x := m.input(-2, 6, 6)
		return m.mul(divide(x, m.add(m.With("keep_dims", true).Op("Mean", m.Op("Square", x), m.int(axis)), m.float(1e-6))), m.weights(6))
	}
	byRsqrt := func(m *model) func(x, meanSquare value) value {
		return func(x, meanSquare value) value { return m.mul(x, m.Op("Rsqrt", meanSquare)) }
	}
	fires(t, "fuse-layer-norms",
		example{"by Rsqrt", "_LayerNorm", func(m *model) value { return norm(m, -1, byRsqrt(m)) }},
		example{"by a quotient", "_LayerNorm", func(m *model) value {
			return norm(m, 2, func(x, meanSquare value) value { return m.Op("RealDiv", x, m.Op("Sqrt", meanSquare)) })
		}})
	holdsBack(t, "fuse-layer-norms", example{"another axis", "Mean Square 2*_Elementwise", func(m *model) value { return norm(m, 1, byRsqrt(m)) }})
}

func TestFuseRotations(t *testing.T) {
	slice := func(m *model, x value, begin, end, step int32) value {
		return m.With("ellipsis_mask", 1).Op("StridedSlice", x, m.ints(0, begin), m.ints(0, end), m.ints(1, step))
	}
	fires(t, "fuse-rotations",
		example{"halves", "_Rotate", func(m *model) value {
			x := m.input(-2, 3, 8)
			return m.concat(-1, m.Op("Neg", slice(m, x, 4, 8, 1)), slice(m, x, 0, 4, 1))
		}},
		example{"neighbours", "_Rotate", func(m *model) value {
			x := m.input(-2, 3, 8)
			return m.Op("Reshape", m.With("axis", -1).Op("Pack", m.Op("Neg", slice(m, x, 1, 8, 2)), slice(m, x, 0, 8, 2)), m.Op("Shape", x))
		}})
	holdsBack(t, "fuse-rotations", example{"the other way round", "ConcatV2 Neg 2*StridedSlice", func(m *model) value {
		x := m.input(-2, 3, 8)
		return m.concat(-1, m.Op("Neg", slice(m, x, 0, 4, 1)), slice(m, x, 4, 8, 1))
	}})
}

func TestSlicesClimbThroughLayers(t *testing.T) {
	feedForward := func(m *model) value {
		x := m.input(-2, -5, 8)
		hidden := m.Op("Relu", m.Op("BatchMatMulV2", x, m.weights(8, 200)))
		return m.add(m.Op("BatchMatMulV2", hidden, m.weights(200, 8)), x)
	}
	pick := func(m *model, x value, shrink int, begin ...int32) value {
		kept := (1<<len(begin) - 1) &^ shrink
		ends, steps := make([]int32, len(begin)), slices.Repeat([]int32{1}, len(begin))
		return m.With("begin_mask", kept).With("end_mask", kept).With("shrink_axis_mask", shrink).
			Op("StridedSlice", x, m.ints(begin...), m.ints(ends...), m.ints(steps...))
	}
	for name, c := range map[string]struct {
		pick   func(m *model, x value) value
		climbs bool
	}{
		"the first token":  {func(m *model, x value) value { return pick(m, x, 2, 0, 0) }, true},
		"the last token":   {func(m *model, x value) value { return pick(m, x, 2, 0, -1, 0) }, true},
		"a gathered token": {func(m *model, x value) value { return m.Op("GatherV2", x, m.int(3), m.int(1)) }, true},
		"a column":         {func(m *model, x value) value { return pick(m, x, 4, 0, 0, 1) }, false},
		"two tokens":       {func(m *model, x value) value { return m.add(pick(m, x, 2, 0, 0), pick(m, x, 2, 0, 1)) }, false},
	} {
		m := newModel(t)
		m.result(c.pick(m, feedForward(m)))
		readsAllRows := slices.ContainsFunc(m.optimised(t, m.build()).Nodes(), func(n *graph.Node) bool {
			return n.Is("_KfrtMatMul", "_KfrtDenseStack") && n.Input(0).Is(graph.OpArg)
		})
		assert.Equal(t, c.climbs, !readsAllRows, name)
	}
}

func TestCachesAreNotCutOutAgain(t *testing.T) {
	cut := func(m *model, x value, axis int, begin, end int32) value {
		begins, ends, steps := make([]int32, axis+1), make([]int32, axis+1), slices.Repeat([]int32{1}, axis+1)
		begins[axis], ends[axis] = begin, end
		beginMask, endMask := 1<<(axis+1)-1, 1<<axis-1
		if begin != 0 {
			beginMask, endMask = endMask, beginMask
		}
		return m.With("begin_mask", beginMask).With("end_mask", endMask).Op("StridedSlice", x, m.ints(begins...), m.ints(ends...), m.ints(steps...))
	}
	joined := func(m *model) value { return m.concat(1, m.input(2, 5, 4), m.input(2, 1, 4)) }
	fires(t, "update-caches",
		example{"both ends", "AddV2", func(m *model) value {
			all := joined(m)
			return m.add(cut(m, all, 1, 0, -1), cut(m, all, 1, -1, 0))
		}},
		example{"keys and values together", "Neg", func(m *model) value {
			past := m.With("num", 2).Node("Unpack", m.input(2, 5, 4))
			all := m.Op("Pack", m.concat(-2, past.Output(0), m.input(1, 4)), m.concat(-2, past.Output(1), m.input(1, 4)))
			return m.Op("Neg", cut(m, all, 1, 0, -1))
		}})
	holdsBack(t, "update-caches",
		example{"more than a part", "ConcatV2 StridedSlice", func(m *model) value { return cut(m, joined(m), 1, -2, 0) }},
		example{"a part's size from the other end", "ConcatV2 StridedSlice", func(m *model) value { return cut(m, joined(m), 1, 0, 1) }})
}

func TestAttentionReadsACacheWhereItLies(t *testing.T) {
	attend := func(m *model, appended int) (result, keys value) {
		joined := func() value { return m.concat(2, m.input(2, 3, -5, 8), m.input(2, 3, appended, 8)) }
		keys = joined()
		weights := m.Op("Softmax", m.With("adj_y", true).Op("BatchMatMulV2", m.input(2, 3, 1, 8), keys))
		return m.Op("BatchMatMulV2", weights, joined()), keys
	}
	fires(t, "append-keys", example{"one new token", "_Attention", func(m *model) value {
		result, _ := attend(m, 1)
		return result
	}})
	holdsBack(t, "append-keys",
		example{"many new tokens", "2*ConcatV2 _Attention", func(m *model) value {
			result, _ := attend(m, 9)
			return result
		}},
		example{"the joined keys have another reader", "AddV2 2*ConcatV2 _Attention", func(m *model) value {
			return m.add(attend(m, 1))
		}})
}

func TestATiedEmbeddingIsPacked(t *testing.T) {
	fires(t, "fuse-products", example{"a batch of one", "_MatMul", func(m *model) value {
		return m.With("adj_y", true).Op("BatchMatMulV2", m.input(-2, 3, 8), m.weights(1, 50, 8))
	}})
	holdsBack(t, "fuse-products", example{"a batch that adds an axis", "BatchMatMulV2", func(m *model) value {
		return m.Op("BatchMatMulV2", m.input(3, 8), m.weights(1, 8, 5))
	}})
}

func TestAttentionWithAMaskOfAnotherBatch(t *testing.T) {
	attend := func(m *model, maskBatch int) value {
		heads := m.input(-1, 4, 5, 8)
		batch := m.size(heads, 0)
		mergedShape := func(rows, cols int32) value { return m.Op("Pack", m.mul(batch, m.int(4)), m.int(rows), m.int(cols)) }
		merged := m.Op("Reshape", heads, mergedShape(5, 8))
		scores := m.Op("Reshape", m.With("adj_y", true).Op("BatchMatMulV2", merged, merged), m.Op("Pack", batch, m.int(4), m.int(5), m.int(5)))
		masked := m.Op("Reshape", m.add(scores, m.input(maskBatch, 1, 5, 5)), mergedShape(5, 5))
		return m.Op("BatchMatMulV2", m.Op("Softmax", masked), merged)
	}
	for name, maskBatch := range map[string]int{"it suits": -1, "it fails": -3} {
		m := newModel(t)
		m.result(attend(m, maskBatch))
		assert.Contains(t, outline(m.optimised(t, m.build())), "_Attention", name)
	}
}

func TestFuseSparseEmbeddings(t *testing.T) {
	lookUp := func(combiner string, ids ...int64) func(m *model) value {
		return func(m *model) value {
			points, _ := tensor.FromSlice([]int64{3, 0, 0, 0, 0, 1, 2, 0, 3, 1}, 5, 2)
			indices, all := m.argument(points, tensor.Partial(-1, 2)), m.argument(tensor.Vector(ids...), tensor.Partial(-1))
			zero := m.Const(tensor.Scalar[int64](0))
			kept := m.Op("Reshape", m.Op("Where", m.Op("GreaterEqual", all, zero)), m.ints(-1))
			filled := m.Node("SparseFillEmptyRows", m.Op("GatherV2", indices, kept, m.int(0)), m.Op("GatherV2", all, kept, m.int(0)),
				m.argument(tensor.Vector[int64](5, 2), tensor.Partial(2)), zero)
			unique := m.Node("Unique", filled.Output(1))
			rows := m.With("begin_mask", 1).With("end_mask", 1).With("shrink_axis_mask", 2).
				Op("StridedSlice", filled.Output(0), m.ints(0, 0), m.ints(0, 1), m.ints(1, 1))
			combined := m.Op("SparseSegment"+combiner, m.Op("GatherV2", m.weights(9, 4), unique.Output(0), m.int(0)), unique.Output(1), rows)
			isEmpty := m.Op("Tile", m.Op("Reshape", filled.Output(2), m.ints(-1, 1)), m.ints(1, 4))
			return m.Op("Select", isEmpty, m.Op("ZerosLike", combined), combined)
		}
	}
	fires(t, "fuse-sparse-embeddings",
		example{"sum", "_SparseEmbedding", lookUp("Sum", 1, 8, 8, -1, 0)},
		example{"mean", "_SparseEmbedding", lookUp("Mean", 1, 2, 3, 4, -5)},
		example{"root", "_SparseEmbedding", lookUp("SqrtN", 1, 2, 3, 4, 5)},
		example{"an id past the table fails", "_SparseEmbedding", lookUp("Sum", 1, 9, 3, 4, 5)})
}

func TestFuseWeightedSparseEmbeddings(t *testing.T) {
	lookUp := func(combiner string, prunesWeights bool) func(m *model) value {
		return func(m *model) value {
			points, _ := tensor.FromSlice([]int64{3, 0, 0, 0, 0, 1, 2, 0, 3, 1, 4, 0}, 6, 2)
			indices, ids := m.argument(points, tensor.Partial(-1, 2)), m.argument(tensor.Vector[int64](1, 8, 8, 3, -1, 0), tensor.Partial(-1))
			weights := m.argument(tensor.Vector[float32](0.5, 2, 3, -1, 4, 1e-30), tensor.Partial(-1))
			prune := func(condition value) {
				kept := m.Op("Reshape", m.Op("Where", condition), m.ints(-1))
				for _, part := range []*value{&indices, &ids, &weights} {
					*part = m.Op("GatherV2", *part, kept, m.int(0))
				}
			}
			number := func(x float32) value { return m.Const(tensor.Scalar(x)) }
			zero, shape := m.Const(tensor.Scalar[int64](0)), m.argument(tensor.Vector[int64](5, 2), tensor.Partial(2))
			matrix := m.Node("SparseReshape", indices, shape, m.Const(tensor.Vector[int64](-1, 2)))
			indices, shape = matrix.Output(0), matrix.Output(1)
			prune(m.Op("LogicalAnd", m.Op("GreaterEqual", ids, zero), m.Op("Fill", m.Op("Shape", weights), m.Const(tensor.Scalar(true)))))
			if prunesWeights {
				prune(m.Op("Greater", weights, number(0)))
			}
			filled := m.Node("SparseFillEmptyRows", indices, ids, shape, zero)
			column := m.Op("Reshape", m.Node("SparseFillEmptyRows", indices, weights, shape, number(1)).Output(1), m.ints(-1, 1))
			unique := m.Node("Unique", filled.Output(1))
			rows := m.With("begin_mask", 1).With("end_mask", 1).With("shrink_axis_mask", 2).
				Op("StridedSlice", filled.Output(0), m.ints(0, 0), m.ints(0, 1), m.ints(1, 1))
			embeddings := m.Op("GatherV2", m.Op("GatherV2", m.weights(9, 4), unique.Output(0), m.int(0)), unique.Output(1), m.int(0))
			combined := m.Op("SegmentSum", m.Op("Mul", embeddings, column), rows)
			switch combiner {
			case "Mean":
				combined = m.Op("DivNoNan", combined, m.Op("SegmentSum", column, rows))
			case "SqrtN":
				combined = m.Op("DivNoNan", combined, m.Op("Sqrt", m.Op("SegmentSum", m.Op("Pow", column, number(2)), rows)))
			}
			isEmpty := m.Op("Tile", m.Op("Reshape", filled.Output(2), m.ints(-1, 1)), m.ints(1, 4))
			return m.Op("Select", isEmpty, m.Op("ZerosLike", combined), combined)
		}
	}
	fires(t, "fuse-sparse-embeddings",
		example{"sum", "SparseReshape _SparseEmbedding", lookUp("Sum", false)},
		example{"mean", "SparseReshape _SparseEmbedding", lookUp("Mean", true)},
		example{"root", "SparseReshape _SparseEmbedding", lookUp("SqrtN", true)})
	for _, other := range []func(*model) value{lookUp("Sum", true), lookUp("Mean", false)} {
		m := newModel(t)
		m.result(other(m))
		assert.NotContains(t, outline(m.optimised(t, m.build())), "_SparseEmbedding")
	}
}

func TestMergeLikeBranches(t *testing.T) {
	branches := func(m *model, count int) (parts []value) {
		for i := range count {
			parts = append(parts, m.Op("Log1p", m.Op("Abs", m.Op("Sub", m.input(-3, 1+i%2), m.weights(1+i%2)))))
		}
		return parts
	}
	fires(t, "merge-like-branches",
		example{"all", "ConcatV2 _Elementwise", func(m *model) value { return m.concat(1, branches(m, 5)...) }},
		example{"some", "2*ConcatV2 _Elementwise", func(m *model) value { return m.concat(1, append(branches(m, 4), m.input(-3, 2))...) }})
	holdsBack(t, "merge-like-branches", example{"few", "ConcatV2 3*_Elementwise", func(m *model) value { return m.concat(1, branches(m, 3)...) }})
}

func TestMoveChannelsLast(t *testing.T) {
	first := func(m *model) graph.Builder { return m.With("data_format", "NCHW") }
	conv := func(m *model, x value, in, out int) value {
		return first(m).With("strides", []int{1, 1, 2, 1}).With("padding", "SAME").Op("Conv2D", x, m.weights(3, 3, in, out))
	}
	wrapped := func(m *model, x value, in, out int) value {
		return m.Op("Transpose", m.conv(m.Op("Transpose", x, m.ints(0, 2, 3, 1)), 3, 3, in, out), m.ints(0, 3, 1, 2))
	}
	fires(t, "move-channels-last",
		example{"formats", "AvgPool Mean Transpose _Conv2D _Conv2D+Relu", func(m *model) value {
			x := m.Op("Relu", first(m).Op("BiasAdd", conv(m, m.input(-2, 3, 9, 7), 3, 4), m.weights(4)))
			x = first(m).With("ksize", []int{1, 1, 2, 3}).With("strides", []int{1, 1, 1, 2}).With("padding", "SAME").Op("AvgPool", x)
			return m.Op("Mean", conv(m, x, 4, 5), m.ints(2, -1))
		}},
		example{"transposes", "ConcatV2 Pad Split StridedSlice 2*Transpose 2*_Conv2D", func(m *model) value {
			x := m.mul(wrapped(m, m.input(-2, 3, 6, 5), 3, 4), m.weights(4, 1, 1))
			halves := m.With("num_split", 2).Node("Split", m.int(1), x).Outputs()
			x = m.With("end_mask", 11).Op("StridedSlice", m.concat(1, halves[1], halves[0]), m.ints(0, 0, 1, 0), m.ints(0, 0, 5, 0), m.ints(1, 1, 1, 2))
			return wrapped(m, m.Op("Pad", x, m.pairs(0, 0, 0, 0, 1, 0, 0, 2)), 4, 2)
		}})
}

func TestWidenHalves(t *testing.T) {
	m := newModel(t)
	half := func(x value) value { return m.With("DstT", tensor.Float16).Op("Cast", x) }
	hidden := m.Op("Relu", m.add(m.Op("MatMul", half(m.input(3, 8)), half(m.weights(8, 5))), half(m.weights(5))))
	m.result(hidden, m.With("DstT", tensor.Float32).Op("Cast", m.Op("Tanh", hidden)))
	original := m.build()
	f := original.Clone()
	require.NoError(t, passes.Default().Scheduled().Run(background, f, m.config(t, f)))
	assert.Equal(t, "Cast Tanh _MatMul+Relu", outline(f))
	want, err := m.call(t, original)
	require.NoError(t, err)
	got, err := m.call(t, f)
	require.NoError(t, err)
	for i := range want {
		require.NoError(t, conformance.Compare(got[i], want[i], conformance.Tolerance{Relative: 4e-3, Absolute: 4e-3}))
	}

	exact := m.config(t, original)
	exact.Environment.ExactMath = true
	require.NoError(t, passes.Default().Scheduled().Run(background, original, exact))
	assert.NotContains(t, outline(original), "_MatMul")
}

func TestFuseTinyLoops(t *testing.T) {
	decay := func(width int) func(m *model) value {
		return func(m *model) value {
			x := m.input(-1, width)
			return m.loop(m.scalarInput(tensor.Scalar[int32](5)), []value{x, m.Op("Neg", x), m.float(2)}, func(m *model, i value, vars []value) []value {
				weight := m.mul(vars[2], m.With("DstT", tensor.Float32).Op("Cast", i))
				return []value{m.Op("Maximum", m.mul(vars[1], m.float(0.9)), m.mul(m.Op("Tanh", vars[0]), weight)), vars[0], m.Op("Sub", m.float(1), vars[2])}
			})[0]
		}
	}
	fires(t, "fuse-tiny-loops",
		example{"one quad", "Neg _TinyLoop", decay(3)},
		example{"vectors", "Neg _TinyLoop", decay(50)},
		example{"until it converges", "_TinyLoop", func(m *model) value {
			x := []value{m.scalarInput(tensor.Scalar[float32](100))}
			condition := m.function("Far", x, func(m *model, args []value) []value {
				return []value{m.Op("LogicalNot", m.Op("GreaterEqual", m.float(0.01), args[0]))}
			})
			halve := m.function("Halve", x, func(m *model, args []value) []value { return []value{m.mul(args[0], m.float(0.5))} })
			return m.While(condition, halve, x...).Output(0)
		}})
	m := newModel(t)
	m.result(decay(1000)(m))
	assert.NotContains(t, outline(m.optimised(t, m.build())), "_TinyLoop")
}
