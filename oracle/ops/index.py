"""Slicing, gathering, scattering, searching, diagonals and fake quantization."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import inf, nan, s_

from ops.base import BOOL, C64, F32, F64, I32, I64, INVALID, STRING, U8, Cases, Const, Draw, case, label, op
from ops.array import NONE, each_width, longs


@op("Slice", exact=True)
def plain_slice(d: Draw) -> Cases:
    yield case("rows", d.floats(5, d.size(17, 20_000)), [1, 0], [3, -1])
    yield case("window", d.floats(2, d.size(5, 2000), 7, 3), Const([0, 1, 2, 0]), Const([-1, -1, 4, 2]))
    yield case("rank5", d.floats(2, 3, 2, 3, 4), longs(1, 0, 0, 1, 1), longs(1, 2, 2, 2, 3))
    yield case("whole", d.floats(2, 3), [0, 0], [2, 3])
    yield case("empty_at_end", d.floats(2, 3), [0, 3], [2, -1])
    yield case("scalar", 1.5, NONE, NONE)
    for name, x in each_width(d, 3, 4):
        yield case(name, x, [1, 1], [2, 2])
    yield case("past_end", d.floats(3), [2], [2], error=INVALID)
    yield case("negative_begin", d.floats(3), [-1], [1], error=INVALID)


def subscript(index: Any, dtype: np.dtype = I32) -> tuple[list[np.ndarray], dict[str, int]]:
    """Encodes a NumPy subscript as begin, end and strides, and the five masks."""
    rows = []
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    for bit, item in enumerate(index if isinstance(index, tuple) else (index,)):
        if isinstance(item, slice):
            rows.append((item.start or 0, item.stop or 0, 1 if item.step is None else item.step))
            masks["begin_mask"] |= (item.start is None) << bit
            masks["end_mask"] |= (item.stop is None) << bit
        elif isinstance(item, int):
            rows.append((item, item + 1, 1))
            masks["shrink_axis_mask"] |= 1 << bit
        else:
            rows.append((0, 0, 1))
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << bit
    return list(np.array(rows, dtype).T), masks


@op("StridedSlice", exact=True)
def strided_slice(d: Draw) -> Cases:
    def sliced(name: str, x: np.ndarray, index: Any, dtype: np.dtype = I32, const: bool = False, **rest: Any) -> Any:
        bounds, masks = subscript(index, dtype)
        return case(name, x, *(map(Const, bounds) if const else bounds), **masks | rest)

    subscripts = {
        "ranges": s_[1:3, 0:2, 2:6],
        "open_ends": s_[:2, 1:, :],
        "fewer_axes": s_[1:],
        "negative_bounds": s_[-3:-1, :-1, -2:],
        "steps": s_[::2, 1::3, 1:6:2],
        "reversed": s_[::-1, :, ::-1],
        "negative_steps": s_[3:0:-2, -1::-3, :2:-1],
        "clamped": s_[-99:99, 2:99, 99:-99:-1],
        "empty": s_[2:2],
        "crossed": s_[3:1, :, 1:4:-1],
        "shrink": s_[:, 0],
        "shrink_last_item": s_[:, -1, :],
        "shrink_all": s_[1, -2, 6],
        "ellipsis_first": s_[..., 1:3],
        "ellipsis_middle": s_[1, ..., ::-2],
        "ellipsis_of_nothing": s_[:, 1, ..., 2:, None],
        "new_axes": s_[:, None, None, :],
        "new_axis_last": s_[..., None],
        "every_mask": s_[None, -1, ..., None, :4:3],
    }
    for i, (name, index) in enumerate(subscripts.items()):
        yield sliced(name, d.floats(4, 5, d.size(7, 5000)), index, const=i % 3 == 0)
    yield sliced("shape_item", d.ints(4), 0, const=True)
    yield sliced("rank6", d.floats(2, 3, 2, 3, 2, 3), s_[:, 1:, ::-1, ::2, 1, :2])
    yield sliced("int64_bounds", d.floats(7, 3), s_[1 : 2**63 - 1, -(2**40) : 2], I64)
    yield sliced("scalar_new_axis", d.floats(), None)
    yield sliced("empty_input", d.floats(0, 4), s_[::-1, 1])
    yield sliced("mask_overrides_bounds", d.floats(7), s_[3:4], begin_mask=1, end_mask=1)
    yield sliced("new_axis_overrides_shrink", d.floats(3), 1, new_axis_mask=1)
    for name, x in each_width(d, 3, 5):
        yield sliced(name, x, s_[1:, ::-2])
    yield sliced("index_out_of_range", d.floats(3), 3, error=INVALID)
    yield sliced("too_many_axes", d.floats(3), s_[0, 0], error=INVALID)
    yield sliced("zero_step", d.floats(3), s_[::0], error=INVALID)


@op("TensorStridedSliceUpdate", exact=True)
def strided_update(d: Draw) -> Cases:
    for name, index, t in [
        ("window", s_[1:3, 2:], F32),
        ("reversed", s_[::-2, ::3], F32),
        ("column", s_[..., -1], I64),
        ("new_axis", s_[None, 2], BOOL),
        ("empty", s_[2:2], F32),
    ]:
        x = d.values(4, 7, dtype=t)
        bounds, masks = subscript(index)
        yield case(name, x, *bounds, d.values(*x[index].shape, dtype=t), **masks)
    yield case("broadcast_value", d.floats(4, 3), [1], [3], [1], d.floats(3))
    yield case("wrong_shape", d.floats(4), [0], [2], [1], d.floats(3), error=INVALID)


@op("Gather GatherV2", exact=True)
def gather(d: Draw) -> Cases:
    first = [Const(0)] if d.op == "GatherV2" else []
    yield case("embedding", Const(d.floats(11, 17)), d.ints(2, d.size(7, 3000), high=11), *first)
    yield case("vector", d.floats(10), d.ints(d.size(67), dtype=I64), *first)
    yield case("scalar_index", d.floats(3, 2), 2, *first)
    yield case("no_indices", d.floats(3, 2), d.ints(0), *first)
    for name, x in each_width(d, 4, 3):
        yield case(name, x, [3, 0, 3], *first)
    yield case("index_out_of_range", d.floats(3), [3], *first, error=INVALID)
    yield case("negative_index", d.floats(3), [-1], *first, error=INVALID)
    if first:
        yield case("middle_axis", d.floats(2, 10, 3), d.ints(2, 2), 1)
        yield case("last_axis", d.floats(d.size(3, 10_000), 10), d.ints(7), np.int64(-1))
        yield case("batch", d.floats(3, 10, 4), d.ints(3, 7), 1, batch_dims=1)
        yield case("batch_then_gap", d.floats(2, 3, 10, 2), d.ints(2, 4), 2, batch_dims=1)
        yield case("two_batch_axes", d.floats(2, 3, 10), d.ints(2, 3, 4), -1, batch_dims=2)
        yield case("one_per_batch", d.floats(3, 10), d.ints(3), 1, batch_dims=1)
        yield case("negative_batch_dims", d.floats(2, 3, 10), d.ints(2, 3, 4), 2, batch_dims=-1)
        yield case("batches_differ", d.floats(2, 10), d.ints(3, 1), 1, batch_dims=1, error=INVALID)


@op("GatherNd", exact=True)
def gather_nd(d: Draw) -> Cases:
    yield case("elements", d.floats(4, 5), d.ints(d.size(17, 50_000), 2, high=4))
    yield case("slices", d.floats(3, 4, 17), d.ints(2, 3, 2, dtype=I64, high=3))
    yield case("single_index", d.floats(3, 4, 2), Const([2, 1, 0]))
    yield case("whole_tensor", d.floats(2, 3), d.ints(2, 0))
    yield case("no_indices", d.floats(2, 3), d.ints(0, 1))
    for name, x in each_width(d, 3, 2):
        yield case(name, x, [[2], [0]])
    yield case("index_out_of_range", d.floats(2, 3), [[0, 3]], error=INVALID)
    yield case("index_too_long", d.floats(2), [[0, 0]], error=INVALID)


@op("TensorScatterUpdate TensorScatterMax TensorScatterMin", exact=True)
@op("ScatterNd TensorScatterAdd TensorScatterSub")
def scatter(d: Draw) -> Cases:
    def scattered(name: str, shape: list[int], indices: Any, dtype: np.dtype = F32, **rest: Any) -> Any:
        *outer, depth = np.shape(indices)
        updates = d.values(*outer, *shape[depth:], dtype=dtype)
        if d.op == "ScatterNd":
            return case(name, indices, updates, np.array(shape, getattr(indices, "dtype", I32)), **rest)
        return case(name, d.values(*shape, dtype=dtype), indices, updates, **rest)

    n = d.size(17)
    yield scattered("elements", [n], d.rng.permutation(n)[: n // 2, None])
    yield scattered("rows", [5, d.size(17, 20_000)], [[3], [0]])
    yield scattered("batched_indices", [3, 4, 2], [[[0, 1], [2, 3]], [[1, 1], [2, 0]]])
    yield scattered("no_indices", [3, 2], d.ints(0, 1))
    if d.op != "TensorScatterUpdate":  # which of two updates wins is left open
        yield scattered("repeated_indices", [4, 3], [[1], [3], [1], [1]])
    for t in (F64, I32, I64, BOOL, STRING) if d.op == "TensorScatterUpdate" else (F64, I32, I64):
        yield scattered(label(t), [3, 3], [[2, 0], [0, 1]], t)
    yield scattered("index_out_of_range", [3], [[3]], error=INVALID)


@op("OneHot", exact=True)
def one_hot(d: Draw) -> Cases:
    yield case("vector", d.ints(d.size(7, 10_000)), Const(10), Const(1.0), Const(0.0))
    yield case("outside_is_all_off", longs(-1, 0, 3, 2), 3, 0.9, -0.1)
    yield case("first_axis", d.ints(2, 3, high=4), 4, 1, 0, axis=0)
    yield case("middle_axis", d.ints(2, 3, dtype=U8, high=4), 4, *longs(5, -5), axis=1)
    yield case("scalar", 2, 4, True, False)
    yield case("string", [1, 0], 2, "on", "off")
    yield case("empty", d.ints(0), 3, 1.0, 0.0)
    yield case("zero_depth", [0, 1], 0, 1.0, 0.0)
    yield case("negative_depth", [0], -1, 1.0, 0.0, error=INVALID)


@op("Where")
def where(d: Draw) -> Cases:
    yield case("vector", d.values(d.size(67), dtype=BOOL))
    yield case("rank4", d.values(2, 3, 1, 7, dtype=BOOL))
    yield case("none_true", np.zeros((2, 3), BOOL))
    yield case("empty", d.values(0, 2, dtype=BOOL))
    yield case("float32", [0.0, -0.0, 0.5, nan, -inf])
    for t in (I32, I64, U8):
        yield case(label(t), d.ints(3, 7, dtype=t, high=3))


@op("Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2", exact=True)
def unique(d: Draw) -> Cases:
    flat = [NONE] if d.op.endswith("V2") else []
    yield case("float32", d.ints(17, dtype=F32, low=-4, high=4) / 2, *flat)
    yield case("int64", d.values(d.size(67), dtype=I64), *flat, out_idx=I64)
    yield case("int32", d.ints(17), *flat)
    yield case("string", d.values(17, dtype=STRING), *flat)
    yield case("signed_zeros", [0.0, -0.0, 1.0, 0.0], *flat)
    yield case("empty", d.ints(0), *flat)
    yield case("not_a_vector", d.ints(2, 2), *flat, error=INVALID)
    if flat:
        yield case("rows", d.ints(9, 2, high=2), [0])
        yield case("columns", d.ints(2, 9, dtype=F32, high=2), longs(-1))


@op("ListDiff", exact=True)
def list_diff(d: Draw) -> Cases:
    yield case("int32", d.ints(d.size(17)), [3, 1, 1, 8])
    yield case("float32", [1.5, 2.0, 1.5, -1.0], [2.0], out_idx=I64)
    yield case("string", d.values(7, dtype=STRING), ["a", ""])
    yield case("nothing_removed", longs(4, 4, 2), longs())
    yield case("everything_removed", [1, 2], [2, 1])
    yield case("not_a_vector", d.ints(2, 2), [1], error=INVALID)


@op("InvertPermutation")
def invert_permutation(d: Draw) -> Cases:
    yield case("int32", d.rng.permutation(d.size(17)).astype(I32))
    yield case("int64", d.rng.permutation(7))
    yield case("empty", NONE)
    yield case("repeated", [0, 0], error=INVALID)
    yield case("out_of_range", [0, 2], error=INVALID)


@op("UnravelIndex")
def unravel_index(d: Draw) -> Cases:
    yield case("vector", d.ints(17, high=42), [2, 3, 7])
    yield case("scalar", 11, [3, 4])
    yield case("int64", longs(2**40 + 5, 0), longs(2**20, 2**21))
    yield case("out_of_range", [12], [3, 4], error=INVALID)


@op("UpperBound LowerBound")
def search_sorted(d: Draw) -> Cases:
    yield case("float32", np.sort(d.floats(2, 17)), d.floats(2, d.size(7, 50_000)))
    for t in (F64, I32, I64):
        yield case(f"{label(t)}_ties", np.sort(d.ints(2, 17, dtype=t)), d.ints(2, 7, dtype=t, low=-1, high=11), out_type=I64)
    yield case("infinite", [[-inf, 0.0, inf]], [[inf, -inf, -0.0]])
    yield case("no_values", [[1.0, 2.0]], d.floats(1, 0))
    yield case("batches_differ", np.sort(d.floats(2, 3)), d.floats(1, 3), error=INVALID)


@op("DynamicPartition", exact=True)
def dynamic_partition(d: Draw) -> Cases:
    n = d.size(17, 14_000)
    yield case("rows", d.floats(n, 7), d.ints(n, high=3), num_partitions=3)
    yield case("matrix_of_ids", d.floats(2, 3), [[0, 3, 0], [3, 3, 1]], num_partitions=4)
    yield case("scalar_id", d.floats(2, 3), 1, num_partitions=2)
    yield case("empty", d.floats(0, 2), NONE, num_partitions=2)
    for name, x in each_width(d, 4):
        yield case(name, x, [1, 0, 0, 1], num_partitions=2)
    yield case("id_out_of_range", d.floats(2), [0, 2], num_partitions=2, error=INVALID)


@op("DynamicStitch ParallelDynamicStitch", exact=True)
def dynamic_stitch(d: Draw) -> Cases:
    order = d.rng.permutation(d.size(17, 14_000)).astype(I32)
    yield case("rows", [order[:5], order[5:]], [d.floats(5, 7), d.floats(len(order) - 5, 7)])
    yield case("mixed_ranks", [Const(4), Const([[0, 3], [2, 1]])], [d.floats(3), d.floats(2, 2, 3)])
    yield case("empty_part", [NONE, Const([1, 0])], [d.floats(0, 2), d.floats(2, 2)])
    for name, x in each_width(d, 2, 2):
        yield case(name, [Const([3, 0]), Const([1, 2])], list(x))
    if d.op == "DynamicStitch":
        yield case("later_wins", [np.arange(4, dtype=I32), Const([1, 3])], [d.ints(4), Const([-1, -2])])
    yield case("wrong_length", [np.arange(2, dtype=I32)], [d.floats(3)], error=INVALID)


@op("MatrixBandPart", exact=True)
def band_part(d: Draw) -> Cases:
    n = d.size(7, 300)
    yield case("causal_mask", d.floats(n, n), *map(Const, longs(-1, 0)))
    yield case("upper", d.floats(2, 3, 5), 0, -1)
    yield case("band", d.floats(2, 1, 6, 4), 2, 1)
    yield case("everything", d.floats(3, 3), -1, -1)
    yield case("empty", d.floats(0, 3, 3), 0, 0)
    for name, x in each_width(d, 3, 4):
        yield case(name, x, 1, 0)
    yield case("band_too_wide", d.floats(3, 3), 4, 0, error=INVALID)
    yield case("not_a_matrix", d.floats(3), 0, 0, error=INVALID)


ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


@op("MatrixDiagV3", exact=True)
def matrix_diag(d: Draw) -> Cases:
    yield case("main", d.floats(2, d.size(7, 200)), Const(0), Const(-1), Const(-1), Const(0.0))
    yield case("above", d.floats(3), 2, -1, -1, 9.0)
    yield case("rectangle", d.ints(2, dtype=I64), -1, 3, 4, np.int64(-1))
    yield case("columns_inferred", d.values(2, dtype=BOOL), -1, 3, -1, False)
    for align in ALIGNMENTS:
        yield case(align.lower(), d.floats(2, 4, 3), [-1, 2], -1, -1, 0.0, align=align)
    yield case("wrong_count", d.floats(2, 3), [-1, 1], -1, -1, 0.0, error=INVALID)


@op("MatrixDiagPartV3", exact=True)
def matrix_diag_part(d: Draw) -> Cases:
    yield case("main", d.floats(2, 7, d.size(7, 5000)), Const(0), Const(0.0))
    yield case("below", d.ints(4, 3, dtype=I64), -2, np.int64(0))
    yield case("one_of_a_pair", d.floats(3, 4), [1, 1], 0.0)
    for align in ALIGNMENTS:
        yield case(align.lower(), d.floats(2, 3, 4), [-2, 2], 9.0, align=align)
    yield case("outside", d.floats(3, 3), 4, 0.0, error=INVALID)


@op("MatrixSetDiagV3", exact=True)
def matrix_set_diag(d: Draw) -> Cases:
    yield case("main", d.floats(2, 7, d.size(7, 5000)), d.floats(2, 7), Const(0))
    yield case("above", d.ints(3, 4, dtype=I64), longs(-1, -2), 2)
    yield case("bool", d.values(3, 3, dtype=BOOL), d.values(3, dtype=BOOL), 0)
    for align in ALIGNMENTS:
        yield case(align.lower(), Const(d.floats(2, 3, 4)), d.floats(2, 5, 3), Const([-2, 2]), align=align)
    yield case("wrong_length", d.floats(3, 3), d.floats(2), 0, error=INVALID)


@op("Diag DiagPart MatrixDiag MatrixDiagPart MatrixSetDiag", exact=True)
def main_diagonal(d: Draw) -> Cases:
    simple, batched = {
        "Diag": ([[3]], [[2, 3]]),
        "DiagPart": ([[3, 3]], [[2, 3, 2, 3]]),
        "MatrixDiag": ([[3]], [[2, 3]]),
        "MatrixDiagPart": ([[3, 3]], [[2, 3, 4]]),
        "MatrixSetDiag": ([[3, 3], [3]], [[2, 4, 3], [2, 3]]),
    }[d.op]
    yield case("higher_rank", *(d.floats(*shape) for shape in batched))
    for t in (F32, I64, C64):
        yield case(label(t), *(d.values(*shape, dtype=t) for shape in simple))
    if d.op != "DiagPart":
        yield case("scalar", *(d.floats() for _ in simple), error=INVALID)


@op("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(d: Draw) -> Cases:
    def quantized(name: str, rows: int, low: float, high: float, num_bits: int = 8, narrow_range: bool = False) -> Any:
        widths = np.array([1, 2, 0.5] if "PerChannel" in d.op else 1)
        step = (high - low) * widths / (2**num_bits - 1 - narrow_range)
        levels = d.ints(rows, 3, low=-(2**num_bits), high=2**num_bits + 2) + d.floats(rows, 3, low=-0.4, high=0.4)
        x, attrs = (levels * step).astype(F32), {"num_bits": num_bits, "narrow_range": narrow_range}  # no ties
        if "Args" in d.op:
            return case(name, x, min=low, max=high, **attrs)
        return case(name, x, (low * widths).astype(F32), (high * widths).astype(F32), **attrs)

    yield quantized("relu6", d.size(23, 30_000), 0, 6)
    yield quantized("nudged_zero", 17, -0.7, 2.1)
    yield quantized("narrow", 17, -1, 1, narrow_range=True)
    yield quantized("four_bits", 7, -1.1, 3, num_bits=4)
    yield quantized("sixteen_bits", 7, -1.1, 3, num_bits=16)
    yield quantized("all_positive", 7, 0.5, 2)
    yield quantized("all_negative", 7, -3, -1)
    yield quantized("empty", 0, -1, 2)


@op("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4")
def quantize_and_dequantize(d: Draw) -> Cases:
    def near_levels(*shape: int, top: int) -> np.ndarray:
        """Draws values that reach top, and otherwise stay clear of the halfway points."""
        x = d.ints(*shape, low=1 - top, high=top) + d.floats(*shape, low=-0.4, high=0.4)
        x[0] = top
        return (x / 64).astype(F32)

    ties = np.arange(-3.5, 4, dtype=F32)
    yield case("measured_range", near_levels(d.size(67), top=127), 0.0, 0.0)
    yield case("given_range", near_levels(17, top=200), -2.0, 127 / 64, range_given=True)
    yield case("narrow", near_levels(17, top=200), -127 / 64, 127 / 64, range_given=True, narrow_range=True)
    yield case("unsigned", near_levels(17, top=20), 0.0, 15 / 64, range_given=True, signed_input=False, num_bits=4)
    yield case("per_channel", near_levels(7, 3, top=127) * F32.type([1, 2, 4]), [0.0] * 3, [0.0] * 3, axis=1)
    yield case("ties_to_even", ties, -128.0, 127.0, range_given=True)
    yield case("ties_up", ties, -128.0, 127.0, range_given=True, round_mode="HALF_UP")
    yield case("reversed_range", ties, 1.0, -1.0, range_given=True, error=INVALID)
    yield case("all_zero", np.zeros(3, F32), 0.0, 0.0)


@op("QuantizeAndDequantizeV3")
def quantize_to_fed_bits(d: Draw) -> Cases:
    x = (d.ints(17, low=-12, high=12) + d.floats(17, low=-0.4, high=0.4)).astype(F32)
    yield case("four_bits", x, -8.0, 7.0, 4)
    yield case("unsigned", x, 0.0, 7.0, 3, signed_input=False)
    yield case("per_row", np.stack([x, 2 * x]), [-8.0, -16.0], [7.0, 14.0], 4, axis=0)
    yield case("too_many_bits", x, -8.0, 7.0, 70, error=INVALID)
