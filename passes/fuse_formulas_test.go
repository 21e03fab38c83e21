package passes_test

import (
	"math"
	"testing"

	"github.com/kfrt/kfrt/tensor"
)

func TestFuseActivations(t *testing.T) {
	spelled := func(name, activation string, formula func(m *model, x value) value) example {
		return example{name, "_Activation+" + activation, func(m *model) value { return formula(m, m.input(40)) }}
	}
	shiftedRelu6 := func(m *model, x value) value { return m.Op("Relu6", m.add(x, m.float(3))) }
	erfGelu := func(m *model, x value, root float32) value {
		return m.mul(x, m.mul(m.float(0.5), m.add(m.float(1), m.Op("Erf", m.Op("RealDiv", x, m.float(root))))))
	}
	fires(t, "fuse-activations",
		spelled("swish", "Swish", func(m *model, x value) value { return m.mul(m.Op("Sigmoid", x), x) }),
		spelled("GELU by erf", "Gelu", func(m *model, x value) value { return erfGelu(m, x, math.Sqrt2) }),
		spelled("GELU by erfc", "Gelu", func(m *model, x value) value {
			return m.mul(m.mul(m.float(0.5), x), m.Op("Erfc", m.mul(m.Op("Neg", x), m.float(1/math.Sqrt2))))
		}),
		spelled("GELU by tanh", "GeluTanh", func(m *model, x value) value {
			cubic := m.add(x, m.mul(m.float(0.044715), m.Op("Pow", x, m.float(3))))
			return m.mul(m.mul(m.float(0.5), x), m.add(m.float(1), m.Op("Tanh", m.mul(m.float(0.7978846), cubic))))
		}),
		spelled("GELU by tanh, factored", "GeluTanh", func(m *model, x value) value {
			cubic := m.mul(m.mul(x, m.float(0.7978846)), m.add(m.float(1), m.mul(m.mul(m.float(0.044715), x), x)))
			return m.mul(m.mul(m.float(0.5), x), m.add(m.float(1), m.Op("Tanh", cubic)))
		}),
		spelled("hard sigmoid", "HardSigmoid", func(m *model, x value) value { return m.Op("RealDiv", shiftedRelu6(m, x), m.float(6)) }),
		spelled("hard swish", "HardSwish", func(m *model, x value) value { return m.mul(x, m.mul(shiftedRelu6(m, x), m.float(1.0/6))) }),
		spelled("hard swish, divided last", "HardSwish", func(m *model, x value) value {
			return m.Op("RealDiv", m.mul(x, shiftedRelu6(m, x)), m.float(6))
		}),
		spelled("ReLU6 by clamping", "Relu6", func(m *model, x value) value { return m.Op("Minimum", m.Op("Maximum", m.float(0), x), m.float(6)) }),
		spelled("leaky ReLU", "LeakyRelu", func(m *model, x value) value { return m.Op("Maximum", m.mul(m.float(0.1), x), x) }),
		example{"Keras 2's hard sigmoid", "_MatMul+HardSigmoid", func(m *model) value {
			line := m.add(m.mul(m.Op("MatMul", m.input(9, 8), m.weights(8, 8)), m.float(0.2)), m.float(0.5))
			return m.Op("Maximum", m.Op("Minimum", line, m.float(1)), m.float(0))
		}})
	holdsBack(t, "fuse-activations",
		example{"another constant", "_Elementwise", func(m *model) value { return erfGelu(m, m.input(40), 1.414) }},
		example{"another gate", "_Elementwise", func(m *model) value { return m.mul(m.input(40), m.Op("Sigmoid", m.input(40))) }},
		example{"a slope above 1", "_Elementwise", func(m *model) value {
			x := m.input(40)
			return m.Op("Maximum", m.mul(m.float(2), x), x)
		}},
		example{"a gate that is fetched too", "Mul Sigmoid", func(m *model) value {
			x := m.input(40)
			gate := m.Op("Sigmoid", x)
			m.result(gate)
			return m.mul(x, gate)
		}})
}

func TestFuseLayerNorms(t *testing.T) {
	mean := func(m *model, x value, axis int32) value {
		return m.With("keep_dims", true).Op("Mean", x, m.ints(axis))
	}
	byMoments := func(m *model, axis int32, offset func(mean, gain value) value) value {
		x := m.input(-2, 6, 6)
		center := mean(m, x, axis)
		gain := m.mul(m.Op("Rsqrt", m.add(mean(m, m.Op("SquaredDifference", x, center), axis), m.float(1e-3))), m.weights(6))
		return m.add(m.mul(x, gain), offset(center, gain))
	}
	keras2 := func(m *model, axis int32) value {
		return byMoments(m, axis, func(mean, gain value) value { return m.Op("Sub", m.weights(6), m.mul(mean, gain)) })
	}
	fires(t, "fuse-layer-norms",
		example{"Keras 2", "_LayerNorm", func(m *model) value { return keras2(m, 2) }},
		example{"Keras 3", "_LayerNorm", func(m *model) value {
			return byMoments(m, -1, func(mean, gain value) value { return m.add(m.mul(m.Op("Neg", mean), gain), m.weights(1, 1, 6)) })
		}},
		example{"the textbook's", "_LayerNorm", func(m *model) value {
			x := m.input(-2, 6)
			centered := m.Op("Sub", x, mean(m, x, -1))
			deviation := m.Op("Sqrt", m.add(mean(m, m.Op("Square", centered), -1), m.float(1e-5)))
			return m.add(m.mul(m.Op("RealDiv", centered, deviation), m.weights(6)), m.weights(6))
		}},
		example{"a batch norm of rows", "_LayerNorm", func(m *model) value {
			x := m.input(-2, -3, 6)
			rows := m.mul(m.size(x, 0), m.size(x, 1))
			filled := func(with float32) value { return m.Op("Fill", m.Op("Pack", rows), m.float(with)) }
			view := m.Op("Reshape", x, m.Op("Pack", m.int(1), rows, m.int(6), m.int(1)))
			normal := m.With("data_format", "NCHW").Op("FusedBatchNormV3", view, filled(1), filled(0), m.weights(0), m.weights(0))
			return m.add(m.mul(m.Op("Reshape", normal, m.Op("Shape", x)), m.weights(6)), m.weights(6))
		}},
		example{"a batch norm of rows that were an image", "Reshape _LayerNorm", func(m *model) value {
			view := m.Op("Reshape", m.input(2, 2, 2, 6), m.ints(1, 8, 6, 1))
			filled := func(with float32) value { return m.Op("Fill", m.ints(8), m.float(with)) }
			normal := m.With("data_format", "NCHW").Op("FusedBatchNormV3", view, filled(1), filled(0), m.weights(0), m.weights(0))
			return m.add(m.mul(m.Op("Reshape", normal, m.ints(2, 4, 6)), m.weights(6)), m.weights(6))
		}})
	holdsBack(t, "fuse-layer-norms", example{"another axis", "2*Mean SquaredDifference 3*_Elementwise", func(m *model) value { return keras2(m, 1) }})
}

func TestFuseSoftmaxes(t *testing.T) {
	softmax := func(m *model, axis int32) value {
		x, keeping := m.input(3, 4), m.With("keep_dims", true)
		exponential := m.Op("Exp", m.Op("Sub", x, keeping.Op("Max", x, m.int(axis))))
		return m.Op("RealDiv", exponential, keeping.Op("Sum", exponential, m.int(axis)))
	}
	fires(t, "fuse-softmaxes", example{"rows", "Softmax", func(m *model) value { return softmax(m, 1) }})
	holdsBack(t, "fuse-softmaxes", example{"columns", "Max RealDiv Sum _Elementwise", func(m *model) value { return softmax(m, 0) }})
}

func (m *model) einsum(equation string, a, b value) value {
	return m.With("equation", equation).Op("Einsum", a, b)
}

func TestFuseProducts(t *testing.T) {
	fires(t, "fuse-products",
		example{"into heads", "_MatMul", func(m *model) value {
			return m.add(m.einsum("abc,cde->abde", m.input(-2, 3, 4), m.weights(4, 2, 5)), m.weights(2, 5))
		}},
		example{"out of heads", "_MatMul", func(m *model) value { return m.einsum("...cd,cde->...e", m.input(-2, 3, 2, 5), m.weights(2, 5, 4)) }},
		example{"transposed weights", "_MatMul", func(m *model) value {
			return m.mul(m.einsum("abc,dc->abd", m.input(2, 3, 4), m.weights(5, 4)), m.weights(5))
		}},
		example{"a batched product", "_MatMul", func(m *model) value {
			return m.With("adj_y", true).Op("BatchMatMulV2", m.input(2, 3, 4), m.weights(5, 4))
		}},
		example{"tensordot", "_MatMul+Relu", func(m *model) value {
			x := m.input(-2, -3, 4)
			leading := m.Op("GatherV2", m.Op("Shape", x), m.ints(0, 1), m.int(0))
			product := m.Op("MatMul", m.Op("Reshape", x, m.Op("Pack", m.Op("Prod", leading, m.ints(0)), m.int(4))), m.weights(4, 4))
			return m.Op("Relu", m.add(x, m.Op("Reshape", product, m.Op("ConcatV2", leading, m.ints(4), m.int(0)))))
		}})
	holdsBack(t, "fuse-products",
		example{"a permuted result", "Einsum", func(m *model) value { return m.einsum("abc,cde->adbe", m.input(2, 3, 4), m.weights(4, 2, 5)) }},
		example{"a MatMul of rank 3 fails", "MatMul", func(m *model) value { return m.Op("MatMul", m.input(2, 3, 4), m.weights(4, 5)) }})
}

func TestFuseAttention(t *testing.T) {
	byEinsums := func(m *model, masked func(scores value) value) value {
		scores := m.einsum("aecd,abcd->acbe", m.input(-2, -5, 3, 4), m.mul(m.input(-2, -6, 3, 4), m.float(0.5)))
		return m.einsum("acbe,aecd->abcd", m.Op("Softmax", masked(scores)), m.input(-2, -5, 3, 7))
	}
	fires(t, "fuse-attention",
		example{"Keras 2", "_Attention", func(m *model) value {
			return byEinsums(m, func(s value) value { return m.add(m.input(-2, 1, 1, -5), s) })
		}},
		example{"Keras 3, causal", "ConcatV2 Fill 2*GatherV2 MatrixBandPart Mul Pack 2*Shape 2*StridedSlice _Attention", func(m *model) value {
			return byEinsums(m, func(scores value) value {
				yes := m.Const(tensor.Scalar(true))
				lower := m.Op("MatrixBandPart", m.Op("Fill", m.Op("Pack", m.size(scores, 2), m.size(scores, 3)), yes), m.int(-1), m.int(0))
				return m.Op("SelectV2", m.Op("LogicalAnd", m.Op("Fill", m.Op("Shape", scores), yes), lower), scores, m.float(-2.3e38))
			})
		}},
		example{"a mask that selects", "Greater _Attention", func(m *model) value {
			return byEinsums(m, func(scores value) value {
				return m.Op("SelectV2", m.Op("Greater", m.input(5), m.float(0)), scores, m.float(-1))
			})
		}},
		example{"a shift after the mask", "_Attention", func(m *model) value {
			return byEinsums(m, func(s value) value { return m.add(m.add(s, m.input(-2, 1, 1, -5)), m.float(1e-9)) })
		}},
		example{"a causal mask by arithmetic, and a bias", "_Attention", func(m *model) value {
			return byEinsums(m, func(s value) value {
				return m.add(m.Op("Sub", m.mul(s, m.input(6, 5)), m.input(6, 5)), m.weights(3, 6, 5))
			})
		}},
		example{"capped scores", "_Attention", func(m *model) value {
			return byEinsums(m, func(s value) value { return m.mul(m.Op("Tanh", m.Op("RealDiv", s, m.float(5))), m.float(5)) })
		}},
		example{"BERT", "_Attention", func(m *model) value {
			heads := func(x value) value { return m.Op("Transpose", x, m.ints(0, 2, 1, 3)) }
			scores := m.With("adj_y", true).Op("BatchMatMulV2", heads(m.input(-2, 5, 3, 4)), heads(m.input(-2, 5, 3, 4)))
			return heads(m.Op("BatchMatMulV2", m.Op("Softmax", m.Op("RealDiv", scores, m.float(2))), heads(m.input(-2, 5, 3, 4))))
		}},
		example{"a mask with more rows than the query", "_Attention", func(m *model) value {
			scores := m.With("adj_y", true).Op("BatchMatMulV2", m.input(-1, 3, -1, 4), m.input(-1, 3, 6, 4))
			return m.Op("BatchMatMulV2", m.Op("Softmax", m.add(scores, m.input(-2, 1, -5, 6))), m.input(-1, 3, 6, 2))
		}},
		example{"keys stored transposed", "Transpose _Attention", func(m *model) value {
			return m.Op("BatchMatMulV2", m.Op("Softmax", m.Op("BatchMatMulV2", m.input(2, 3, 5, 4), m.input(1, 3, 4, 6))), m.input(2, 3, 6, 2))
		}},
		example{"one head", "3*ExpandDims Squeeze _Attention", func(m *model) value {
			scores := m.With("adj_y", true).Op("BatchMatMulV2", m.input(-2, 5, 4), m.input(-2, 6, 4))
			return m.Op("BatchMatMulV2", m.Op("Softmax", m.add(scores, m.input(-2, 1, 6))), m.input(-2, 6, 3))
		}})
	holdsBack(t, "fuse-attention",
		example{"scores that are fetched too", "2*Einsum Mul Softmax", func(m *model) value {
			return byEinsums(m, func(scores value) value { m.result(scores); return scores })
		}},
		example{"a softmax over the queries", "2*Einsum Softmax", func(m *model) value {
			scores := m.einsum("bthd,bshd->bhst", m.input(2, 5, 3, 4), m.input(2, 5, 3, 4))
			return m.einsum("bhst,bshd->bthd", m.Op("Softmax", scores), m.input(2, 5, 3, 4))
		}})
}

func TestFuseElementwise(t *testing.T) {
	fires(t, "fuse-elementwise",
		example{"a value used twice", "_Elementwise", func(m *model) value {
			y := m.With("alpha", 0.3).Op("LeakyRelu", m.Op("Sub", m.input(-3, 4), m.input(4)))
			return m.Op("Maximum", m.mul(y, y), m.Op("Neg", m.Op("BiasAdd", y, m.weights(4))))
		}},
		example{"a small operand is computed once", "Exp _Elementwise", func(m *model) value {
			return m.Op("Abs", m.mul(m.input(3, 4), m.Op("Exp", m.input(3, 1))))
		}},
		example{"a long chain", "3*_Elementwise", func(m *model) value {
			x := m.input(5)
			for range 30 {
				x = m.Op("Tanh", m.Op("Neg", x))
			}
			return x
		}})
	holdsBack(t, "fuse-elementwise", example{"float64", "Abs Neg", func(m *model) value { return m.Op("Abs", m.Op("Neg", m.scalarInput(tensor.Scalar(2.0)))) }})
}
