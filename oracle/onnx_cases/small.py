"""Small models of our own, for what the specification's cases leave out: open sizes, constant weights, other domains."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from casefile import Arrays, Case, write_suite
from onnx_cases.base import as_tensor, open_session

ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
random = np.random.default_rng(1)


@dataclass
class Fed:
    """An input that each call gives, with an open first size. Any other array is an initialiser."""

    value: np.ndarray


def noise(*shape: int) -> np.ndarray:
    return (random.integers(-64, 65, shape) / 64).astype(np.float32)


def fed(*shape: int) -> Fed:
    return Fed(noise(*shape))


def ints(*values: Any, dtype: Any = np.int64) -> np.ndarray:
    return np.array(values, dtype)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def codes(dtype: Any, *shape: int) -> np.ndarray:
    """Signed ones have 7 bits, or ONNX Runtime's sums would saturate on processors that lack VNNI."""
    return (random.integers(-64, 64, shape) if dtype == np.int8 else random.integers(0, 256, shape)).astype(dtype)


class Suite:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.cases: list[Case] = []

    def model(self, name: str, model: Any, inputs: Arrays) -> None:
        name = f"{name}_{sum(case.name.rpartition('_')[0] == name for case in self.cases)}"
        self.files[f"{name}.onnx"] = model.SerializeToString()
        session = open_session(model.SerializeToString(), optimize=False)
        want = dict(zip((output.name for output in session.get_outputs()), map(as_tensor, session.run(None, inputs))))
        self.cases.append(Case(name, f"{name}.onnx", inputs, want, rtol=1e-5, atol=0))

    def text(self, name: str, text: str, **inputs: np.ndarray) -> None:
        self.model(name, onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "local": 1]>\n{text}'), inputs)

    def node(self, op: str, *operands: Any, outputs: str = "y", domain: str = "", opset: int = 21, **attributes: Any) -> None:
        names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
        inputs = {name: x.value for name, x in zip(names, operands) if isinstance(x, Fed)}
        constants = [
            numpy_helper.from_array(np.asarray(x), name) for name, x in zip(names, operands) if name and name not in inputs
        ]
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]][: x.ndim])
            for name, x in inputs.items()
        ]
        node = helper.make_node(op, names, outputs.split(","), domain=domain, **attributes)
        graph = helper.make_graph(
            [node], op, declared, [onnx.ValueInfoProto(name=name) for name in node.output if name], constants
        )
        opsets = [helper.make_opsetid(*pair) for pair in (("", opset), (ML, 3), (MICROSOFT, 1))]
        self.model(op, helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs)


def windows(s: Suite) -> None:
    s.node("Conv", fed(2, 4, 9), noise(6, 2, 3), noise(6), group=2, dilations=[2], pads=[1, 3])
    s.node("Conv", fed(1, 3, 6, 7), noise(6, 1, 3, 3), noise(6), group=3, strides=[2, 1], auto_pad="SAME_LOWER")
    s.node("Conv", fed(1, 4, 3, 4, 5), noise(2, 2, 2, 2, 2), group=2, pads=[1, 0, 0, 0, 1, 1])
    s.node("ConvTranspose", fed(2, 4, 5), noise(4, 3, 8), noise(3), strides=[4], pads=[2, 2])
    s.node("ConvTranspose", fed(1, 4, 5), noise(4, 1, 3), noise(4), group=4, strides=[2], pads=[1, 1], output_padding=[1])
    s.node(
        "ConvTranspose",
        fed(1, 4, 3, 4),
        noise(4, 3, 2, 3),
        noise(6),
        group=2,
        strides=[3, 2],
        dilations=[1, 2],
        output_padding=[2, 1],
    )
    s.node("ConvTranspose", fed(1, 2, 3, 4), noise(2, 2, 3, 3), strides=[1, 2], auto_pad="SAME_LOWER")
    s.node("ConvTranspose", fed(1, 2, 2, 2, 3), noise(2, 2, 2, 3, 2), strides=[2, 2, 2], group=2)
    for ceil_mode in (0, 1):
        s.node("MaxPool", fed(1, 2, 8, 7), kernel_shape=[3, 3], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=ceil_mode)
        for counted in (0, 1):
            s.node(
                "AveragePool",
                fed(1, 2, 8),
                kernel_shape=[3],
                strides=[2],
                pads=[1, 1],
                ceil_mode=ceil_mode,
                count_include_pad=counted,
            )
    s.node("AveragePool", fed(1, 2, 4, 5), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    s.node("MaxPool", fed(2, 2, 5, 4), outputs="y,i", kernel_shape=[2, 2], dilations=[2, 1], storage_order=1)
    s.node("LRN", fed(1, 6, 2, 2), size=3, alpha=0.5)
    s.node("GlobalLpPool", fed(2, 3, 4), p=3)


def resizing(s: Suite) -> None:
    for coordinates in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"):
        for mode in ("nearest", "linear", "cubic"):
            how: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
            s.node("Resize", fed(1, 2, 3, 4), None, floats(1, 1, 2, 2), **how)
            s.node("Resize", fed(1, 1, 5, 4), None, None, ints(1, 1, 3, 7), **how)
    s.node("Resize", fed(1, 1, 4, 4), None, floats(1, 1, 1.6, 0.8), mode="linear", coordinate_transformation_mode="align_corners")
    s.node("Resize", fed(1, 1, 5, 5), floats(1, 1, 0.7, 1.5), opset=10)
    s.node("Upsample", fed(1, 1, 2, 3), opset=7, scales=[1.0, 1.0, 2.0, 3.0], mode="linear")


def layers(s: Suite) -> None:
    lengths = Fed(ints(4, 2, dtype=np.int32))
    for op, gates, outputs in (("RNN", 1, "y,h"), ("GRU", 3, "y,h"), ("LSTM", 4, "y,h,c")):
        weights = noise(2, gates * 3, 5), noise(2, gates * 3, 3), noise(2, gates * 6)
        s.node(op, fed(4, 2, 5), *weights, lengths, fed(2, 2, 3), outputs=outputs, hidden_size=3, direction="bidirectional")
    s.node("GRU", fed(3, 2, 5), noise(1, 9, 5), noise(1, 9, 3), noise(1, 18), hidden_size=3, linear_before_reset=1)
    cell: dict[str, Any] = {
        "activations": ["HardSigmoid", "Softsign", "Tanh"],
        "activation_alpha": [0.3],
        "activation_beta": [0.4],
        "clip": 0.7,
    }
    s.node("LSTM", fed(3, 2, 5), noise(1, 12, 5), noise(1, 12, 3), hidden_size=3, direction="reverse", input_forget=1, **cell)
    s.node("BatchNormalization", fed(2, 3, 4), noise(3), noise(3), noise(3), noise(3) + 2)
    s.node("Softmax", fed(2, 3, 4), opset=11)
    s.node("HardSigmoid", fed(7), alpha=1 / 6)
    s.node("Einsum", fed(2, 3), fed(3, 4), fed(4, 2), equation="ab, bc, cd")
    s.node("Slice", fed(5, 4), ints(-9, 3), ints(-99, -99), ints(0, -1), ints(-1, -2))
    s.node("Pad", fed(2, 5), ints(0, -1, 0, 2), mode="reflect")
    s.node("Pad", fed(2, 5), opset=7, pads=[1, 0, 0, 2], value=1.5)
    s.node("Reshape", fed(2, 3, 4), Fed(ints(0, -1)))
    s.node("Gather", fed(3, 4), Fed(ints([-1, 0], [2, -4])), axis=1)
    s.node("Cast", Fed(floats(0.1, -2, 1e20, np.inf, np.nan)), to=onnx.TensorProto.STRING)
    s.node("GatherElements", fed(3, 4), Fed(ints([-1, 0], [2, 3])), axis=1)
    s.node("Unique", Fed(ints([2, 1], [0, 5], [2, 1])), outputs="y,firsts,inverse,counts", axis=0, sorted=0)
    s.node(
        "RoiAlign", fed(2, 2, 6, 6), Fed(ints([0, 1, 4, 5], [-2, 2, 9, 3], dtype=np.float32)), Fed(ints(1, 0)), output_height=2
    )
    s.node("NonMaxSuppression", fed(2, 9, 4), Fed(random.random((2, 2, 9), np.float32)), ints(3), floats(0.1), floats(0.2))
    grams: dict[str, Any] = {
        "ngram_counts": [0, 2],
        "ngram_indexes": [3, 0, 1, 2],
        "pool_int64s": [1, 2, 1, 2, 2, 2],
        "max_skip_count": 1,
    }
    s.node("TfIdfVectorizer", Fed(ints([1, 2, 2, 2], [2, 1, 3, 2])), mode="TF", min_gram_length=1, max_gram_length=2, **grams)


def quantized(s: Suite) -> None:
    def scaled(value: Any, scale: Any, zero: Any) -> tuple[Any, ...]:
        return value, np.float32(scale), zero

    def data(*shape: int) -> tuple[Any, ...]:
        return scaled(Fed(codes(np.uint8, *shape)), 1 / 61, np.uint8(120))

    result = np.float32(0.0713), np.uint8(130)
    weights = scaled(codes(np.int8, 3, 2, 2, 2), [0.011, 0.013, 0.007], np.zeros(3, np.int8))
    s.node("QLinearConv", *data(1, 2, 4, 4), *weights, *result, ints(50, -900, 3, dtype=np.int32), pads=[1, 0, 0, 1])
    s.node(
        "ConvInteger", Fed(codes(np.uint8, 1, 4, 6)), codes(np.uint8, 2, 2, 3), np.uint8(7), np.uint8(99), group=2, pads=[1, 1]
    )
    s.node("QLinearAdd", *data(2, 3), *data(3), *result, domain=MICROSOFT)
    s.node("QLinearMul", *data(2, 3), *data(3), *result, domain=MICROSOFT)
    s.node("QLinearSigmoid", *data(2, 3), *result, domain=MICROSOFT)
    s.node("QLinearLeakyRelu", *data(2, 3), *result, domain=MICROSOFT, alpha=0.2)
    s.node("QLinearGlobalAveragePool", *data(1, 2, 3, 3), *result, domain=MICROSOFT)
    s.node("QLinearAveragePool", *data(1, 2, 4, 4), *result, domain=MICROSOFT, kernel_shape=[2, 2])
    s.node("QLinearConcat", *result, *data(2, 3), *data(2, 1), domain=MICROSOFT, axis=1)
    matrix = scaled(codes(np.int8, 3, 4), [0.011, 0.013, 0.007], np.zeros(3, np.int8))
    s.node("QGemm", *data(2, 4), *matrix, ints(50, -900, 3, dtype=np.int32), *result, domain=MICROSOFT, transB=1)
    s.node(
        "DynamicQuantizeMatMul",
        Fed(random.normal(size=(2, 4)).astype(np.float32)),
        codes(np.int8, 4, 3),
        floats(0.01),
        None,
        noise(3),
        domain=MICROSOFT,
    )
    s.node(
        "MatMulIntegerToFloat",
        data(2, 4)[0],
        codes(np.int8, 4, 3),
        floats(0.1),
        noise(3),
        ints(9, dtype=np.uint8),
        domain=MICROSOFT,
    )
    for zeros in (None, codes(np.uint8, 3 * 2)):
        s.node(
            "MatMulNBits",
            fed(2, 40),
            codes(np.uint8, 3, 3, 8),
            noise(9),
            zeros,
            domain=MICROSOFT,
            K=40,
            N=3,
            bits=4,
            block_size=16,
        )


def transformers(s: Suite) -> None:
    def node(op: str, *operands: Any, **attributes: Any) -> None:
        s.node(op, *operands, domain=MICROSOFT, **attributes)

    def int32(*values: Any) -> Fed:
        return Fed(ints(*values, dtype=np.int32))

    for op in ("Gelu", "QuickGelu"):
        node(op, fed(2, 5))
    for op in ("BiasGelu", "FastGelu"):
        node(op, fed(2, 5), noise(5))
    node("FusedMatMul", fed(2, 3, 4), fed(2, 5, 4), transB=1, alpha=0.5)
    node("SkipLayerNormalization", fed(2, 3, 8), fed(2, 3, 8), noise(8), noise(8), noise(8), outputs="y,,,sum")
    node("SkipSimplifiedLayerNormalization", fed(2, 3, 8), fed(2, 3, 8), noise(8), outputs="y,,,sum")
    s.node("SimplifiedLayerNormalization", fed(2, 3, 8), noise(8))
    mask = int32([1, 1, 1], [1, 1, 0])
    node(
        "EmbedLayerNormalization",
        int32([3, 1, 2], [0, 4, 4]),
        mask,
        noise(5, 8),
        noise(4, 8),
        noise(2, 8),
        noise(8),
        noise(8),
        mask,
        outputs="y,lengths",
    )
    for given in (None, int32(3, 2), mask):
        node("Attention", fed(2, 3, 8), noise(8, 24), noise(24), given, num_heads=2)
    node(
        "Attention",
        fed(2, 3, 8),
        noise(8, 20),
        noise(20),
        None,
        None,
        fed(1, 2, 3, 3),
        num_heads=2,
        qkv_hidden_sizes=[8, 8, 4],
        scale=0.3,
    )
    node(
        "Attention",
        fed(1, 2, 8),
        noise(8, 24),
        noise(24),
        None,
        fed(2, 1, 2, 3, 4),
        outputs="y,present",
        num_heads=2,
        unidirectional=1,
    )
    node(
        "QAttention",
        Fed(codes(np.uint8, 2, 3, 8)),
        codes(np.int8, 8, 24),
        noise(24),
        floats(0.004),
        floats(0.01),
        mask,
        num_heads=2,
    )
    node("MultiHeadAttention", fed(2, 2, 8), fed(2, 3, 8), fed(2, 3, 4), noise(20), mask, num_heads=2)
    node("MultiHeadAttention", fed(2, 2, 8), fed(2, 2, 3, 4), fed(2, 2, 3, 4), num_heads=2)
    past = fed(1, 2, 3, 4), fed(1, 2, 3, 4)
    node(
        "MultiHeadAttention",
        fed(1, 2, 8),
        fed(1, 2, 8),
        fed(1, 2, 8),
        None,
        None,
        None,
        *past,
        outputs="y,k,v",
        num_heads=2,
        unidirectional=1,
    )
    angles = noise(8, 8), noise(8, 8)
    groups = {"outputs": "y,k,v", "num_heads": 4, "kv_num_heads": 2}
    node("GroupQueryAttention", fed(1, 3, 128), None, None, None, None, int32(2), np.int32(3), *angles, do_rotary=1, **groups)
    for extras in ({"do_rotary": 1, "rotary_interleaved": 1}, {"local_window_size": 2, "softcap": 2.0}):
        step = fed(2, 1, 64), fed(2, 1, 32), fed(2, 1, 32), fed(2, 2, 3, 16), fed(2, 2, 3, 16)
        node("GroupQueryAttention", *step, int32(3, 3), np.int32(4), *angles, **groups, **extras)
    node("RotaryEmbedding", fed(2, 3, 32), Fed(ints(2)), *angles)
    node("RotaryEmbedding", fed(1, 2, 2, 20), Fed(ints([5, 1])), *angles, interleaved=1, rotary_embedding_dim=16, num_heads=2)


def classical(s: Suite) -> None:
    def node(op: str, *operands: Any, **attributes: Any) -> None:
        s.node(op, *operands, domain=ML, **attributes)

    words = Fed(np.array(["b", "z", "a"], object))
    node("Scaler", fed(2, 3), offset=noise(3), scale=noise(3))
    node("Imputer", Fed(floats(1, np.nan)[None]), imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan)
    node("FeatureVectorizer", fed(2, 3), fed(2, 1), inputdimensions=[2, 2])
    node("OneHotEncoder", words, cats_strings=["a", "b"])
    node("CategoryMapper", words, cats_strings=["a", "b"], cats_int64s=[7, 8])
    node("LabelEncoder", Fed(floats(2, np.nan, 3)), keys_floats=[2.0, 1.0], values_strings=["two", "one"])
    node("ArrayFeatureExtractor", fed(4), ints(3, 0))
    for norm in ("MAX", "L1", "L2"):
        node("Normalizer", fed(2, 3), norm=norm)
    node("LinearRegressor", fed(2, 3), coefficients=noise(6), intercepts=noise(2), targets=2)
    for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
        linear = {"coefficients": noise(9), "intercepts": noise(3), "classlabels_ints": [4, 5, 6]}
        node("LinearClassifier", fed(4, 3), outputs="y,z", post_transform=transform, **linear)
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        machine = {"kernel_type": kernel, "kernel_params": [0.5, 0.25, 2.0], "support_vectors": noise(12)}
        node("SVMRegressor", fed(3, 3), n_supports=4, coefficients=noise(4), rho=noise(1), **machine)
        pairs = {
            "vectors_per_class": [1, 2, 1],
            "coefficients": noise(8),
            "rho": noise(3),
            "classlabels_strings": ["a", "b", "c"],
        }
        node("SVMClassifier", fed(6, 3), outputs="y,z", **machine, **pairs)
    pair = {"vectors_per_class": [2, 2], "coefficients": noise(4), "rho": noise(1), "classlabels_ints": [0, 1]}
    node("SVMClassifier", fed(6, 3), outputs="y,z", **machine, **pair)
    stumps = {
        "nodes_treeids": [0, 0, 0, 1, 1, 1],
        "nodes_nodeids": [0, 1, 2] * 2,
        "nodes_featureids": [0, 0, 0, 1, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF", "BRANCH_GT", "LEAF", "LEAF"],
        "nodes_values": [0.0] * 6,
        "nodes_truenodeids": [1, 0, 0] * 2,
        "nodes_falsenodeids": [2, 0, 0] * 2,
        "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0],
    }
    rows = Fed(floats(0, 0, 1, 1, -1, 1, np.nan, np.nan).reshape(4, 2))

    def leaves(prefix: str, ids: list[int], weights: list[float]) -> dict[str, Any]:
        return {
            f"{prefix}_{key}": column
            for key, column in (("treeids", [0, 0, 1, 1]), ("nodeids", [1, 2, 1, 2]), ("ids", ids), ("weights", weights))
        }

    for aggregate in ("SUM", "AVERAGE", "MIN", "MAX"):
        weights = leaves("target", [0, 0, 1, 1], [1.0, -2.0, 0.5, 3.0])
        node(
            "TreeEnsembleRegressor", rows, n_targets=2, base_values=[1.0, 2.0], aggregate_function=aggregate, **stumps, **weights
        )
        node(
            "TreeEnsembleRegressor",
            rows,
            n_targets=1,
            aggregate_function=aggregate,
            **stumps,
            **weights | {"target_ids": [0] * 4},
        )
    for transform, values in (
        ("NONE", [0.1, 0.4, 0.3, 0.0]),
        ("NONE", [-1.0, 0.4, 0.3, 0.0]),
        ("LOGISTIC", [-1.0, 0.4, 0.3, 0.0]),
    ):
        node(
            "TreeEnsembleClassifier",
            rows,
            outputs="y,z",
            classlabels_int64s=[0, 1],
            post_transform=transform,
            **stumps,
            **leaves("class", [0] * 4, values),
        )


def control(s: Suite) -> None:
    growing = """g (float[n] x, int64 steps) => (float[?] all, float[?, ?] sums) {
        all, sums = Loop (steps, , x) <body = b (int64 i, bool on, float[?] so_far) => (bool on2, float[?] more, float[?] sum) {
            on2 = Identity (on)
            more = Concat <axis = 0> (so_far, x)
            sum = ReduceSum (more)
        }>
    }"""
    s.text("Loop", growing, x=noise(2), steps=np.array(3))
    branching = """g (float[n] x, bool c) => (float[?] y) {
        y = If (c) <then_branch = t () => (float[?] a) { a = local.Twice <op_alpha = 0.5> (x) },
            else_branch = e () => (float[?] b) { b = local.Twice (x) }>
    }
    <domain: "local", opset_import: ["": 21]>
    Twice <op_alpha: float = 0.25> (v) => (w) {
        u = LeakyRelu <alpha: float = @op_alpha> (v)
        w = Add (u, u)
    }"""
    for truth in (False, True):
        s.text("If", branching, x=noise(5), c=np.array(truth))
    scanning = """g (float[2] first, float[2, n] x) => (float[2] last, float[2, n] y) {
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
            body = b (float[2] sum, float[2] item) => (float[2] next, float[2] out) {
                next = Add (sum, item)
                out = Neg (next)
            }> (first, x)
    }"""
    s.text("Scan", scanning, first=noise(2), x=noise(2, 4))
    sequences = """g (float[n, 5] x) => (float[?, ?] y, float[?, ?, ?] z, int64 count) <int64 two = {2}, int64 zero = {0}> {
        parts = SplitToSequence <axis = 1> (x, two)
        last = SequenceAt (parts, two)
        rest = SequenceErase (parts)
        turned = SequenceInsert (rest, last, zero)
        y = ConcatFromSequence <axis = -1> (turned)
        z = ConcatFromSequence <axis = 1, new_axis = 1> (rest)
        count = SequenceLength (turned)
    }"""
    s.text("Sequences", sequences, x=noise(3, 5))
    expanding = """g (float[a, 1] x, float[b, c] like) => (float[?, ?] y) <int64[1] open = {-1}, int64[1] one = {1}> {
        columns = Shape <start = 1> (like)
        wanted = Concat <axis = 0> (open, columns)
        is_open = Equal (wanted, open)
        ones = Concat <axis = 0> (one, one)
        sizes = Where (is_open, ones, wanted)
        wide = Expand (x, sizes)
        sum = Add (wide, like)
        shape = Shape (sum)
        y = Reshape (sum, shape)
    }"""
    s.text("Expand", expanding, x=noise(1, 1), like=noise(3, 4))


def write(path: Path) -> None:
    suite = Suite()
    for add in (windows, resizing, layers, quantized, transformers, classical, control):
        add(suite)
    write_suite(path, suite.files, suite.cases, source=f"ONNX Runtime {onnxruntime.__version__}")
