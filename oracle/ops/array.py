"""Constants, shapes, and ops that move elements without indexing by data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy import inf, nan
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.tensor_pb2 import TensorProto

from ops.base import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    INVALID,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Cases,
    Const,
    Draw,
    case,
    label,
    op,
)

NONE = np.array([], I32)


def longs(*values: Any) -> np.ndarray:
    return np.array(values, I64)


def each_width(d: Draw, *shape: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yields a named tensor of each element size beside that of float32."""
    for t in d.dtypes(I64, F16, BOOL, STRING):
        yield label(t), d.values(*shape, dtype=t)


@op("Const", exact=True)
def const(d: Draw) -> Cases:
    def stored(name: str, dtype: np.dtype, shape: list[int], **fields: Any) -> Any:
        kind = tf.as_dtype(dtype)
        proto = TensorProto(dtype=kind.as_datatype_enum, tensor_shape=tf.TensorShape(shape).as_proto(), **fields)
        attrs = {"value": AttrValue(tensor=proto), "dtype": AttrValue(type=proto.dtype)}
        graph = tf.compat.v1.get_default_graph
        return case(name, graph=lambda: graph().create_op("Const", [], [kind], name="out", attrs=attrs).outputs)

    for t in (F32, F64, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64, BOOL, C64, C128):
        yield stored(f"{label(t)}_content", t, [2, 3], tensor_content=d.values(2, 3, dtype=t).tobytes())
    lists: dict[np.dtype, dict[str, list[Any]]] = {
        F32: {"float_val": [nan, -inf, 1.5]},
        F64: {"double_val": [0.1, -1e300]},
        F16: {"half_val": [0x3C00, 0xC100]},
        BF16: {"half_val": [0x3F80, 0xC020]},
        I8: {"int_val": [-128, 127]},
        I16: {"int_val": [-300, 7]},
        I32: {"int_val": [-(2**31), 2**31 - 1]},
        U8: {"int_val": [0, 255]},
        U16: {"int_val": [65535, 1]},
        I64: {"int64_val": [-(2**63), 2**53 + 1]},
        U32: {"uint32_val": [1, 2**32 - 1]},
        U64: {"uint64_val": [1, 2**64 - 1]},
        BOOL: {"bool_val": [False, True]},
        C64: {"scomplex_val": [1, 2, 3, -4]},
        C128: {"dcomplex_val": [0.1, 2, 3, -4]},
        STRING: {"string_val": [b"", b"a\0b", b"\xff\xfe"]},
    }
    for t, fields in lists.items():
        yield stored(f"{label(t)}_last_repeats", t, [5], **fields)
    yield stored("full_list", F32, [2, 2], float_val=[1, 2, 3, 4])
    yield stored("scalar", I32, [], int_val=[-7])
    yield stored("one_value_fills", F32, [3, d.size(67, 30_000)], float_val=[0.25])
    yield stored("no_values_are_zeros", F32, [2, 3])
    yield stored("no_values_scalar", I64, [])
    yield stored("no_values_are_blank", STRING, [2])
    yield stored("empty", F32, [2, 0])
    yield stored("string_content", STRING, [3], tensor_content=b"\x02\x00\x82\x01ab" + b"z" * 130)


@op("Identity StopGradient PreventGradient Snapshot ZerosLike OnesLike Size Rank Shape", exact=True)
def any_tensor(d: Draw) -> Cases:
    yield case("rank3", d.floats(2, 1, d.size(17, 50_000)))
    yield case("scalar", nan)
    yield case("empty", d.floats(3, 0, 2))
    for name, x in each_width(d, 2, 3):
        if x.dtype != STRING or d.op != "OnesLike":
            yield case(name, x)
    if d.op in ("Shape", "Size"):
        yield case("int64_result", d.floats(2, 5), out_type=I64)


@op("IdentityN ShapeN", exact=True)
def many_tensors(d: Draw) -> Cases:
    yield case("one", [d.floats(2, 3)])
    yield case("mixed_ranks", [d.floats(), d.floats(0, 2), d.floats(2, 1, 3), Const([1.0])])
    yield case("strings", [d.values(2, dtype=STRING), d.values(1, 3, dtype=STRING)])
    if d.op == "ShapeN":
        yield case("int64_result", [d.ints(4), d.ints(2, 2)], out_type=I64)
    else:
        yield case("mixed_dtypes", [d.values(3, dtype=t) for t in (F32, I64, BOOL, STRING, C64, F16)])


@op("PlaceholderWithDefault", exact=True)
def placeholder_with_default(d: Draw) -> Cases:
    yield case("const_default", Const(False), shape=[])
    yield case("computed_default", d.floats(2, 3), shape=[None, 3])
    yield case("unknown_rank", Const(["a", "bc"]), shape=None)
    yield case("empty", d.ints(0, dtype=I64), shape=[None])


@op("EnsureShape", exact=True)
def ensure_shape(d: Draw) -> Cases:
    for name, shape in {"full": [2, 3], "partial": [None, 3], "unknown_rank": None}.items():
        yield case(name, d.floats(2, 3), shape=shape)
    yield case("string_scalar", "a", shape=[])
    yield case("wrong_size", d.floats(2, 3), shape=[None, 4], error=INVALID)
    yield case("wrong_rank", d.floats(2, 3), shape=[None], error=INVALID)


@op("CheckNumerics CheckNumericsV2", exact=True)
def check_numerics(d: Draw) -> Cases:
    for t in (F32, F64, F16):
        yield case(label(t), d.floats(d.size(17), dtype=t), message="logits")
    yield case("empty", d.floats(0), message="logits")
    for bad in (nan, -inf):
        yield case(f"finds_{bad}", np.append(d.floats(16), F32.type(bad)), message="logits", error=INVALID)


@op("Reshape", exact=True)
def reshape(d: Draw) -> Cases:
    yield case("plain", d.floats(2, 3, 4), [4, 6])
    yield case("inferred", d.floats(2, d.size(7, 16_000), 3), Const([-1, 2]))
    yield case("int64_shape", d.values(6, dtype=STRING), longs(1, -1, 3))
    yield case("to_scalar", d.ints(1, 1), NONE)
    yield case("from_scalar", True, [-1])
    yield case("empty", d.floats(0, 4), [2, 0, 7])
    yield case("empty_inferred", d.floats(0, 4), [-1, 2])
    yield case("inferred_beside_zero", d.floats(0, 6), [0, -1, 2])
    yield case("wrong_count", d.floats(6), [4, 2], error=INVALID)
    yield case("not_divisible", d.floats(6), [4, -1], error=INVALID)
    yield case("two_inferred", d.floats(6), [-1, -1], error=INVALID)


@op("Squeeze", exact=True)
def squeeze(d: Draw) -> Cases:
    yield case("all", d.floats(1, 2, 1, 3, 1))
    yield case("listed", d.floats(1, 2, 1, 3, 1), axis=[0, -1])
    yield case("to_scalar", d.values(1, 1, dtype=STRING))
    yield case("nothing_to_drop", d.ints(2, 3))
    yield case("empty", d.floats(0, 1), axis=[1])
    yield case("not_one", d.floats(2, 1), axis=[0], error=INVALID)
    yield case("axis_out_of_range", d.floats(2, 1), axis=[2], error=INVALID)


@op("ExpandDims", exact=True)
def expand_dims(d: Draw) -> Cases:
    axes = {"front": 0, "back": Const(-1), "at_rank": np.int64(2), "most_negative": -3, "vector_axis": [1]}
    for name, axis in axes.items():
        yield case(name, d.floats(2, 3), axis)
    yield case("string_scalar", "a", 0)
    yield case("empty", d.ints(0), 1)
    yield case("axis_out_of_range", d.floats(2), 2, error=INVALID)


@op("Transpose", exact=True)
def transpose(d: Draw) -> Cases:
    yield case("matrix", d.floats(d.size(17, 300), d.size(67, 300)), [1, 0])
    yield case("to_channels_first", d.floats(2, d.size(5, 2000), 7, 3), Const([0, 3, 1, 2]))
    yield case("split_heads", d.floats(2, d.size(5, 2000), 3, 8), longs(0, 2, 1, 3))
    yield case("rank6", d.floats(2, 3, 1, 2, 3, 2), [5, 1, 3, 2, 0, 4])
    yield case("unchanged", d.floats(2, 3), [0, 1])
    yield case("only_unit_axes_move", d.floats(1, 3, 1, 2), [1, 2, 3, 0])
    yield case("scalar", 1.5, NONE)
    yield case("empty", d.floats(2, 0, 3), [2, 0, 1])
    for name, x in each_width(d, 2, 3, 7):
        yield case(name, x, [2, 0, 1])
    yield case("repeated_axis", d.floats(2, 3), [0, 0], error=INVALID)
    yield case("wrong_length", d.floats(2, 3), [0], error=INVALID)


@op("ConjugateTranspose", exact=True)
def conjugate_transpose(d: Draw) -> Cases:
    for t in (C64, C128, F32):
        yield case(label(t), d.floats(2, 3, 7, dtype=t), [0, 2, 1])
    yield case("unchanged_order", d.floats(2, 3, dtype=C64), [0, 1])


@op("ConcatV2 Concat", exact=True)
def concat(d: Draw) -> Cases:
    def join(name: str, parts: list[Any], axis: Any, **rest: Any) -> Any:
        return case(name, *((parts, axis) if d.op == "ConcatV2" else (axis, parts)), **rest)

    n = d.size(3, 4000)
    yield join("rows", [d.floats(n, 7), d.floats(1, 7)], 0)
    yield join("channels", [d.floats(n, 2, c) for c in (1, 7, 17)], Const(-1))
    yield join("middle", [d.floats(2, c, 3) for c in (2, 0, 1, 3)], 1)
    yield join("shape_vectors", [d.ints(2), Const([-1]), Const(NONE)], Const(0))
    yield join("all_empty", [d.floats(0, 2), d.floats(0, 3)], 1)
    for name, x in each_width(d, 2, 3):
        yield join(name, [x, x[::-1, :2]], 1)
    yield join("other_sizes_differ", [d.floats(2, 3), d.floats(2, 4)], 0, error=INVALID)
    yield join("axis_out_of_range", [d.floats(2), d.floats(2)], 1, error=INVALID)
    if d.op == "ConcatV2":
        yield join("int64_axis", [d.floats(2, 1), d.floats(2, 2)], np.int64(1))


@op("Pack", exact=True)
def pack(d: Draw) -> Cases:
    yield case("scalars", [d.ints(), Const(-1), d.ints()])
    for axis in (0, 1, -1):
        yield case(f"axis_{axis}", list(d.floats(3, 2, d.size(7, 16_000))), axis=axis)
    yield case("one", [d.floats(3)], axis=1)
    yield case("empty", list(d.floats(2, 0, 3)), axis=1)
    for name, x in each_width(d, 2, 3):
        yield case(name, list(x), axis=1)
    yield case("shapes_differ", [d.floats(2), d.floats(3)], error=INVALID)


@op("Unpack", exact=True)
def unpack(d: Draw) -> Cases:
    yield case("to_scalars", d.ints(4), num=4)
    for axis in (0, 1, -1):
        yield case(f"axis_{axis}", np.moveaxis(d.floats(3, 2, d.size(7, 16_000)), 0, axis), num=3, axis=axis)
    yield case("one", d.floats(3, 1), num=1, axis=1)
    yield case("empty", d.floats(0, 4), num=4, axis=1)
    for name, x in each_width(d, 3, 2):
        yield case(name, x, num=2, axis=1)
    yield case("wrong_count", d.floats(3, 2), num=2, error=INVALID)


@op("Split", exact=True)
def split(d: Draw) -> Cases:
    yield case("rows", 0, d.floats(6, d.size(7, 16_000)), num_split=3)
    yield case("gates", Const(-1), d.floats(d.size(3, 1400), 68), num_split=4)
    yield case("middle", 1, d.floats(2, 4, 3), num_split=2)
    yield case("one", 0, d.floats(3), num_split=1)
    yield case("empty", 1, d.floats(0, 4), num_split=2)
    for name, x in each_width(d, 2, 4):
        yield case(name, 1, x, num_split=2)
    yield case("uneven", 0, d.floats(5), num_split=2, error=INVALID)


@op("SplitV", exact=True)
def split_v(d: Draw) -> Cases:
    yield case("rows", d.floats(6, d.size(7, 16_000)), [1, 3, 2], 0, num_split=3)
    yield case("inferred", d.floats(d.size(3, 5000), 17), Const(longs(4, -1, 1)), Const(-1), num_split=3)
    yield case("empty_piece", d.floats(2, 4, 3), [0, 4, -1], 1, num_split=3)
    yield case("one", d.floats(3), [3], 0, num_split=1)
    for name, x in each_width(d, 2, 4):
        yield case(name, x, [3, 1], 1, num_split=2)
    yield case("wrong_total", d.floats(5), [2, 2], 0, num_split=2, error=INVALID)


@op("Tile", exact=True)
def tile(d: Draw) -> Cases:
    yield case("vector", d.floats(7), [d.size(3, 14_000)])
    yield case("every_axis", d.floats(2, 3, 2), Const([2, 2, 3]))
    yield case("rank5", d.floats(1, 2, 1, 3, 1), longs(2, 1, 3, 1, 7))
    yield case("ones", d.floats(2, 3), [1, 1])
    yield case("zero_times", d.floats(2, 3), [0, 2])
    yield case("scalar", 2.5, NONE)
    for name, x in each_width(d, 2, 3):
        yield case(name, x, [2, 2])
    yield case("wrong_length", d.floats(2, 3), [2], error=INVALID)
    yield case("negative", d.floats(2), [-1], error=INVALID)


@op("Pad PadV2", exact=True)
def pad(d: Draw) -> Cases:
    def padded(name: str, x: np.ndarray, widths: Any, **rest: Any) -> Any:
        filler = {BOOL: True, STRING: b"[PAD]"}.get(x.dtype, -9)
        return case(name, x, widths, *([np.array(filler, x.dtype)] if d.op == "PadV2" else []), **rest)

    yield padded("vector", d.floats(d.size(17)), [[2, 3]])
    yield padded("image", d.floats(2, d.size(5, 2000), 7, 3), Const([[0, 0], [0, 1], [2, 1], [0, 0]]))
    yield padded("rank5", d.floats(1, 2, 1, 2, 3), longs([1, 0], [0, 1], [1, 1], [0, 0], [2, 1]))
    yield padded("nothing", d.floats(2, 3), [[0, 0], [0, 0]])
    yield padded("from_empty", d.floats(0, 2), [[1, 1], [0, 1]])
    yield padded("scalar", d.floats(), d.ints(0, 2))
    for name, x in each_width(d, 2, 3):
        yield padded(name, x, [[1, 0], [0, 2]])
    yield padded("negative", d.floats(3), [[0, -1]], error=INVALID)
    yield padded("wrong_rank", d.floats(3, 2), [[1, 1]], error=INVALID)


@op("MirrorPad", exact=True)
def mirror_pad(d: Draw) -> Cases:
    for mode, most in {"REFLECT": 3, "SYMMETRIC": 4}.items():
        name = mode.lower()
        yield case(f"{name}_image", d.floats(2, d.size(4, 3000), 5, 3), Const([[0, 0], [2, 1], [1, 3], [0, 0]]), mode=mode)
        yield case(f"{name}_widest", d.floats(4), longs([most, most]), mode=mode)
        yield case(f"{name}_uint8", d.values(3, 4, dtype=U8), [[1, 2], [0, 2]], mode=mode)
        yield case(f"{name}_too_wide", d.floats(4), [[most + 1, 0]], mode=mode, error=INVALID)
    yield case("int64", d.values(2, 3, dtype=I64), [[0, 0], [2, 0]], mode="REFLECT")


@op("Fill", exact=True)
def fill(d: Draw) -> Cases:
    yield case("matrix", [3, d.size(17, 30_000)], 1.5)
    yield case("const", Const(longs(2, 1, 3)), Const(-inf))
    yield case("scalar", NONE, 7)
    yield case("empty", [2, 0], 1.0)
    for name, x in each_width(d):
        yield case(name, [7], x)
    yield case("negative_size", [2, -1], 1.0, error=INVALID)
    yield case("value_not_scalar", [2], [1.0, 2.0], error=INVALID)


@op("Empty", exact=True)
def empty(d: Draw) -> Cases:
    for t in (F32, I32, I64, BOOL):
        yield case(label(t), [2, 7], dtype=t, init=True)
    yield case("no_elements", [0, 3], dtype=F32)


@op("Range")
def arange(d: Draw) -> Cases:
    yield case("int32", 0, d.size(67), 1)
    yield case("uneven_step", Const(3), 18, Const(4))
    yield case("descending", 5, -6, -3)
    yield case("int64", *longs(2**53 + 1, 2**53 + 9, 3))
    yield case("float32", -1.0, 1.05, 0.1)
    yield case("float32_exact_end", 2.0, 0.0, -0.25)
    yield case("float64", *np.array([0.5, 3.0, 0.3]))
    yield case("many_inexact_steps", 0.0, 100.0, 0.1, rtol=0, atol=0)
    yield case("empty", 4, 4, 1)
    yield case("zero_step", 0, 4, 0, error=INVALID)
    yield case("wrong_direction", 4, 0, 1, error=INVALID)


@op("LinSpace")
def linspace(d: Draw) -> Cases:
    yield case("ascending", 0.0, 8000.0, d.size(67))
    yield case("descending", 1.0, -1.0, np.int64(7))
    yield case("one", 3.0, 5.0, Const(1))
    yield case("float64", *np.array([0.1, 0.7]), 17)
    yield case("zero_points", 0.0, 1.0, 0, error=INVALID)


@op("ReverseV2", exact=True)
def reverse(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(67)), [0])
    yield case("swap_channels", d.values(2, d.size(5, 16_000), 3, dtype=U8), Const([-1]))
    yield case("time", d.floats(2, 5, 3), longs(1))
    yield case("several", d.floats(2, 3, 2, 3, 2), [0, 3, -1])
    yield case("no_axes", d.floats(2, 3), NONE)
    yield case("empty", d.floats(0, 3), [0, 1])
    for name, x in each_width(d, 2, 3):
        yield case(name, x, [1])
    yield case("repeated_axis", d.floats(2, 3), [1, -1], error=INVALID)


@op("ReverseSequence", exact=True)
def reverse_sequence(d: Draw) -> Cases:
    yield case("batch_major", d.floats(4, 5, d.size(7, 5000)), longs(5, 0, 1, 3), seq_dim=1)
    yield case("time_major", d.floats(5, 3, 2), [2, 5, 4], seq_dim=0, batch_dim=1)
    yield case("distant_axes", d.floats(2, 4, 2, 3), [4, 2, 3], seq_dim=1, batch_dim=3)
    for name, x in each_width(d, 2, 4):
        yield case(name, x, [3, 2], seq_dim=1)
    yield case("too_long", d.floats(2, 3), [1, 4], seq_dim=1, error=INVALID)


@op("Roll", exact=True)
def roll(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(17)), 3, 0)
    yield case("shifted_windows", d.floats(2, d.size(5, 2000), 7, 3), Const([-2, -3]), Const([1, 2]))
    yield case("beyond_size", d.floats(2, 5), longs(-13), longs(-1))
    yield case("repeated_axis", d.floats(7), [1, 2], [0, 0])
    yield case("empty", d.floats(0, 3), 1, 0)
    for name, x in each_width(d, 2, 3):
        yield case(name, x, 1, 1)
    yield case("axis_out_of_range", d.floats(3), 1, 1, error=INVALID)


@op("BroadcastTo", exact=True)
def broadcast_to(d: Draw) -> Cases:
    yield case("scalar", 1.5, [2, 7])
    yield case("row", d.floats(17), Const([d.size(3, 5000), 17]))
    yield case("rank5", d.floats(2, 1, 3, 1), longs(2, 2, 3, 3, 4))
    yield case("unchanged", d.floats(2, 3), [2, 3])
    yield case("to_empty", d.floats(1, 3), [0, 3])
    for name, x in each_width(d, 3, 1):
        yield case(name, x, [3, 7])
    yield case("incompatible", d.floats(3), [2, 4], error=INVALID)
    yield case("lower_rank", d.floats(1, 3), [3], error=INVALID)


@op("BroadcastArgs BroadcastGradientArgs")
def broadcast_args(d: Draw) -> Cases:
    yield case("both_grow", [2, 1, 5], [3, 1])
    yield case("scalar", NONE, [4, 2])
    yield case("equal", longs(2, 3), longs(2, 3))
    yield case("zero_size", [0, 1], [1, 3])
    yield case("incompatible", [2, 3], [2], error=INVALID)


@op("SpaceToDepth DepthToSpace", exact=True)
def space_and_depth(d: Draw) -> Cases:
    def draw(batch: int, height: int, block: int, channels: int, dtype: np.dtype = F32) -> np.ndarray:
        shape = (height * block, 2 * block, channels) if d.op == "SpaceToDepth" else (height, 2, channels * block**2)
        return d.values(batch, *shape, dtype=dtype)

    yield case("block2", draw(2, d.size(3, 2000), 2, 3), block_size=2)
    yield case("block3", draw(1, 1, 3, 7), block_size=3)
    yield case("one_channel", draw(1, 2, 4, 1), block_size=4)
    yield case("empty", draw(0, 1, 2, 1), block_size=2)
    for t in (U8, F16, I64):
        yield case(label(t), draw(1, 2, 2, 2, t), block_size=2)
    yield case("not_divisible", d.floats(1, 3, 3, 3), block_size=2, error=INVALID)


@op("SpaceToBatchND BatchToSpaceND", exact=True)
def space_and_batch(d: Draw) -> Cases:
    def blocks(name: str, space: list[int], block: Any, edges: Any, dtype: np.dtype = F32) -> Any:
        if d.op == "BatchToSpaceND":
            inner = (np.add(space[1 : 1 + len(block)], np.sum(edges, 1)) // block).tolist()
            space = [space[0] * int(np.prod(block)), *inner, *space[1 + len(block) :]]
        return case(name, d.values(*space, dtype=dtype), Const(block), edges)

    yield blocks("plain", [2, 4, 6, d.size(3, 2000)], [2, 2], [[0, 0], [0, 0]])
    yield blocks("dilation", [2, 5, 4, 7], [2, 3], [[2, 3], [1, 1]])
    yield blocks("one_axis", [2, 7, 3], longs(4), longs([4, 1]))
    yield blocks("three_axes", [1, 2, 3, 4, 2], [2, 1, 2], [[0, 0], [1, 0], [1, 1]])
    yield blocks("no_trailing_axes", [2, 6], [3], [[0, 0]], I64)
    yield blocks("half", [1, 3, 2, 1], [2, 2], [[1, 0], [0, 0]], F16)
    yield case("not_divisible", d.floats(3, 3, 1), Const([2]), [[0, 0]], error=INVALID)


@op("Bitcast", exact=True)
def bitcast(d: Draw) -> Cases:
    yield case("same_width", d.floats(d.size(17)), type=I32)
    yield case("to_narrower", d.floats(2, 3), type=U8)
    yield case("to_wider", d.values(3, 8, dtype=U8), type=I64)
    yield case("scalar", np.int64(-2), type=U32)
    yield case("to_complex", d.floats(3, 2), type=C64)
    yield case("to_half", np.array([0x3C00, 0xC100, 0x7C00], U16), type=F16)
    yield case("empty", d.floats(0), type=I16)
    yield case("wrong_last_size", d.values(2, 3, dtype=U8), type=F32, error=INVALID)
