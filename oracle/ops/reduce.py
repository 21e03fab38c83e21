"""Reductions, scans, segment reductions, counting and matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import inf, nan

from ops.base import BF16, BOOL, C64, F16, F32, F64, I8, I32, I64, INVALID, U8, Cases, Const, Draw, case, label, op


def slack(terms: int, dtype: np.dtype = F32) -> float:
    """Returns an atol that allows a sum of that many terms of about 1, taken in any order."""
    unit = {F64: 1e-14, F16: 3e-3, BF16: 1e-2}.get(dtype, 5e-7)
    return float(f"{unit * (terms + 4):.1g}")


def terms(d: Draw, *shape: int, dtype: np.dtype = F32) -> np.ndarray:
    """Draws values whose sum or product neither overflows nor vanishes."""
    if "prod" not in d.op.lower():
        return d.ints(*shape, dtype=dtype, high=20) if dtype in (I8, U8) else d.values(*shape, dtype=dtype)
    signs = d.rng.choice([-1, 1], shape)
    if dtype.kind in "iu":
        return np.asarray(d.ints(*shape, low=1, high=3) * (signs if dtype.kind == "i" else 1)).astype(dtype)
    spread = min(0.4, 3 / np.sqrt(np.prod(shape) + 1))
    return np.asarray(np.exp(d.floats(*shape, dtype=C64 if dtype == C64 else F64) * spread / 2) * signs).astype(dtype)


@op("Max Min All Any", exact=True)
@op("Sum Mean Prod EuclideanNorm", recheck=True)
def reduction(d: Draw) -> Cases:
    logical = d.op in ("All", "Any")

    def reduce(name: str, shape: list[int], axes: Any, dtype: np.dtype = F32, **attrs: Any) -> Any:
        length = int(np.prod(np.take(shape, getattr(axes, "value", axes)))) if shape and np.size(axes) else 1
        if logical:  # about half of the results come out true
            return case(name, (d.rng.random(shape) < 0.5 ** (1 / max(length, 1))) == (d.op == "All"), axes, **attrs)
        if d.op == "Sum":
            attrs["atol"] = slack(length, dtype)
        elif d.op in ("Prod", "EuclideanNorm") and dtype == F32:
            attrs["rtol"] = max(1e-5, slack(length) / 5)
        return case(name, terms(d, *shape, dtype=dtype), axes, **attrs)

    none = np.array([], I32)
    yield reduce("everything", [d.size(67)], 0)
    yield reduce("last_axis", [d.size(3, 1500), 67], Const(-1), keep_dims=True)
    yield reduce("first_axis", [7, d.size(17, 14_000)], [0])
    yield reduce("spatial", [2, d.size(5, 400), 7, 17], Const([1, 2]))
    yield reduce("alternate_axes", [2, 3, 2, 3, 4], np.array([4, 0, -3], I64), keep_dims=True)
    yield reduce("unit_axis", [3, 1, 2], [1])
    yield reduce("over_nothing", [2, 0, 3], [1])
    yield reduce("empty_result", [0, 3], [1])
    if d.op != "EuclideanNorm":
        yield reduce("no_axes", [2, 3], none)
        yield reduce("scalar", [], none)
    for t in d.dtypes(F64, F16, BF16, I32, I64, U8, C64) if not logical else ():
        if d.op != "EuclideanNorm" or t in (F64, C64):
            yield reduce(label(t), [5, 7], [1], t)
    if not logical:
        x = terms(d, 5, 17)
        x[0, 0], x[1, 16], x[2, 5], x[3, 9] = nan, nan, inf, -inf
        yield case("special", x, 1, **({"atol": slack(17)} if d.op == "Sum" else {}))
    if d.op == "EuclideanNorm":
        yield reduce("int32", [5, 7], [1], I32)
    if d.op in ("Max", "Min", "Prod", "Mean"):
        yield reduce("int32_over_nothing", [0, 2], [0], I32)
    x = d.values(2, 3, dtype=BOOL if logical else F32)
    yield case("axis_out_of_range", x, [2], error=INVALID)
    if d.op == "Sum":
        yield case("repeated_axis", x, [1, -1], error=INVALID)
    if d.op == "Mean":
        yield case("uint8_does_not_overflow", np.array([250, 251, 255], U8), 0)


@op("ArgMax ArgMin")
def arg_extreme(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(67)), 0)
    yield case("last_axis", d.floats(d.size(3, 1500), 67), Const(-1), output_type=I32)
    yield case("middle_axis", d.floats(2, 3, 7, 2, 3), np.int64(2))
    yield case("ties_in_rows", d.ints(5, 67, dtype=F32, high=4), 1)
    yield case("ties_in_columns", d.ints(7, 17, dtype=F32, high=3), 0)
    yield case("infinite", [[1.0, inf, -inf, inf, -inf], [-inf, 0.0, 2.0, inf, 1.0]], 1)
    yield case("empty_result", d.floats(0, 3), 1)
    yield case("nan_is_passed_over", [[nan, 1.0, 2.0], [1.0, nan, 0.0], [nan, nan, nan]], 1)
    for t in (F64, F16, I32, I64, U8, BOOL):
        yield case(label(t), d.values(3, 17, dtype=t), 1)
    yield case("empty_axis", d.floats(3, 0), 1, error=INVALID)
    yield case("axis_out_of_range", d.floats(3), 1, error=INVALID)


@op("Cumsum Cumprod CumulativeLogsumexp", recheck=True)
def scan(d: Draw) -> Cases:
    n = d.size(67, 2000)
    yield case("vector", terms(d, n), 0, rtol=max(1e-5, slack(n) / 5), atol=slack(n))
    yield case("exclusive", terms(d, d.size(3, 5000), 17), Const(-1), exclusive=True, atol=slack(17))
    yield case("reverse", terms(d, 7, d.size(17, 14_000)), 0, reverse=True, atol=slack(7))
    yield case("exclusive_reverse", terms(d, 2, 7, 3), np.int64(1), exclusive=True, reverse=True, atol=slack(7))
    yield case("empty", terms(d, 2, 0), 1)
    for t in d.dtypes(F64, F16, I32, I64):
        yield case(label(t), terms(d, 2, 7, dtype=t), 1, atol=slack(7, t))
    yield case("special", [1.0, inf, 2.0, nan, 3.0] if d.op != "CumulativeLogsumexp" else [-inf, 1.0, 500.0, -500.0], 0)
    yield case("axis_out_of_range", d.floats(3), 1, error=INVALID)


@op("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", recheck=True)
def sorted_segments(d: Draw) -> Cases:
    n = d.size(17, 5000)
    yield case("rows", terms(d, n, 17), np.sort(d.ints(n, high=n // 3)), atol=1e-5)
    yield case("gaps", terms(d, 5), np.array([1, 1, 4, 4, 5], I64))
    yield case("rank3", terms(d, 4, 2, 3), Const([0, 0, 0, 1]))
    yield case("empty", terms(d, 0, 3), d.ints(0))
    for t in (F64, I32, I64):
        yield case(label(t), terms(d, 5, 3, dtype=t), [0, 0, 0, 2, 2])
    yield case("not_sorted", terms(d, 3), [1, 0, 1], error=INVALID)
    yield case("wrong_length", terms(d, 3), [0, 1], error=INVALID)


@op("UnsortedSegmentMax UnsortedSegmentMin", exact=True)
@op("UnsortedSegmentSum UnsortedSegmentProd", recheck=True)
def unsorted_segments(d: Draw) -> Cases:
    n = d.size(17, 5000)
    yield case("rows", terms(d, n, 17), d.ints(n, high=n // 3), n // 3, atol=1e-5)
    yield case("gaps", terms(d, 5), np.array([4, 1, 4, 1, 0], I64), np.int64(7))
    yield case("negative_ids_dropped", terms(d, 4, 2), [1, -1, 0, -5], Const(2))
    yield case("matrix_of_ids", terms(d, 2, 3, 7), [[0, 2, 1], [2, 2, 0]], 3)
    yield case("empty", terms(d, 0, 3), d.ints(0), 2)
    for t in (F64, F16, I32, I64):
        yield case(label(t), terms(d, 5, 3, dtype=t), [2, 0, 2, 0, 2], 3)
    yield case("id_out_of_range", terms(d, 2), [0, 2], 2, error=INVALID)


@op(
    "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN",
    "SparseSegmentSumWithNumSegments",
    "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    recheck=True,
)
def sparse_segments(d: Draw) -> Cases:
    def count(n: int) -> list[int]:
        return [n] if d.op.endswith("Segments") else []

    n = d.size(67, 5000)
    yield case("embedding_bags", d.floats(11, 17), d.ints(n, high=11), np.sort(d.ints(n, high=n // 9)), *count(n // 9), atol=1e-5)
    yield case("gaps", d.floats(4, 3), np.array([3, 3, 0, 1], I64), np.array([1, 1, 1, 4], I64), *count(7))
    yield case("vector", d.floats(5), [4, 0, 2], [0, 0, 1], *count(2))
    yield case("rank3", d.floats(3, 2, 2), [2, 1, 0], [0, 1, 1], *count(2))
    yield case("no_indices", d.floats(3, 2), d.ints(0), d.ints(0), *count(2))
    for t in (F64, F16):
        yield case(label(t), d.floats(4, 7, dtype=t), [0, 3, 1], [0, 0, 1], *count(2))
    yield case("index_out_of_range", d.floats(3, 2), [0, 3], [0, 0], *count(1), error=INVALID)
    yield case("not_sorted", d.floats(3, 2), [0, 1, 2], [1, 0, 1], *count(2), error=INVALID)


@op("Bincount DenseBincount")
def bincount(d: Draw) -> Cases:
    yield case("counts", d.ints(d.size(67)), 10, d.ints(0))
    yield case("weights", d.ints(17), 12, d.floats(17), atol=1e-5)
    yield case("beyond_size_dropped", d.ints(17), Const(4), d.floats(0))
    yield case("int64_weights", d.ints(17), 10, d.values(17, dtype=I64))
    yield case("empty", d.ints(0), 3, d.floats(0, dtype=F64))
    yield case("negative_value", [1, -1], 3, d.floats(0), error=INVALID)
    if d.op == "DenseBincount":
        yield case("rows", d.ints(3, 7, dtype=I64), np.int64(8), d.floats(3, 7))
        yield case("multi_hot", d.ints(3, 7, high=5), 6, d.floats(0), binary_output=True)
        yield case("binary_vector", d.ints(7), 10, d.ints(0), binary_output=True)


@op("SparseBincount RaggedBincount")
def row_bincount(d: Draw) -> Cases:
    values = np.array([1, 1, 3, 0, 7, 3], I64)

    def rows(v: np.ndarray) -> tuple[np.ndarray, ...]:
        if d.op == "RaggedBincount":
            return np.array([0, 3, 3, 6, 6], I64), v
        return np.array([[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 3]], I64), v, np.array([4, 4], I64)

    if d.op == "SparseBincount":
        yield case("rank1", np.arange(6, dtype=I64)[:, None], values, np.array([9], I64), np.int64(8), d.floats(0))
    yield case("counts", *rows(values), np.int64(8), d.floats(0))
    yield case("weights", *rows(values), np.int64(9), d.floats(6))
    yield case("binary", *rows(values), np.int64(8), d.ints(0, dtype=I64), binary_output=True)
    yield case("beyond_size_dropped", *rows(values.astype(I32)), 4, d.ints(0))
    yield case("negative_size", *rows(values), np.int64(-1), d.floats(0), error=INVALID)


@op("Bucketize")
def bucketize(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(67)), boundaries=[-1.0, 0.0, 0.25, 1.5])
    yield case("on_boundaries", [-1.0, 0.0, -0.0, 1.0, inf, -inf], boundaries=[-1.0, 0.0, 0.0, 1.0])
    yield case("no_boundaries", d.floats(3), boundaries=[])
    yield case("empty", d.floats(0, 1), boundaries=[0.0])
    for t in (F64, I32, I64):
        yield case(label(t), d.ints(2, 7, dtype=t, low=-5), boundaries=[-2.0, 0.5, 3.0, 7.0])
    yield case("not_sorted", d.floats(3), boundaries=[1.0, 0.0], error=INVALID)


@op("HistogramFixedWidth")
def histogram(d: Draw) -> Cases:
    yield case("clamps_outliers", d.ints(d.size(67), dtype=F32, low=-20, high=20) / 8, [-2.0, 2.0], 8)
    yield case("int32", d.ints(3, 17, high=256), [0, 256], 4, dtype=I64)
    yield case("float64", d.floats(17, dtype=F64), np.array([-1.0, 3.0]), Const(5))
    yield case("empty", d.floats(0), [0.0, 1.0], 3)
    yield case("inexact_edges", np.arange(31, dtype=F32) / 10, [0.0, 3.0], 30)
    yield case("whole_edges", np.arange(-7, 30, dtype=I32), [-7, 29], 12)
    yield case("reversed_range", d.floats(3), [1.0, 0.0], 3, error=INVALID)


def product(
    d: Draw,
    name: str,
    left: list[int],
    right: list[int],
    dtype: np.dtype = F32,
    flip: tuple[bool, bool] = (False, False),
    const: bool = False,
) -> Any:
    """Declares left @ right, storing transposed the operands that flip names."""
    a, b = (d.values(*shape, dtype=dtype) for shape in (left, right))
    a, b = (x.swapaxes(-1, -2) if flipped else x for x, flipped in zip((a, b), flip))
    attrs: dict[str, Any] = dict(zip(("transpose_a", "transpose_b") if d.op == "MatMul" else ("adj_x", "adj_y"), flip))
    if d.op == "BatchMatMulV3":
        attrs["Tout"] = dtype
    return case(name, a, Const(b) if const else b, atol=slack(2 * left[-1], dtype), **attrs)


@op("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", recheck=True)
def matmul(d: Draw) -> Cases:
    batch = [] if d.op == "MatMul" else [2]
    m, k, n = d.size(7, 300), d.size(17, 600), d.size(19, 300)
    yield product(d, "plain", [*batch, m, k], [*batch, k, n])
    for name, flip in {"flip_left": (True, False), "flip_right": (False, True), "flip_both": (True, True)}.items():
        yield product(d, name, [*batch, m, k], [*batch, k, n], flip=flip)
    yield product(d, "empty_inner", [*batch, 2, 0], [*batch, 0, 3])
    yield product(d, "empty_result", [*batch, 0, 2], [*batch, 2, 3])
    for t in (F64, BF16, I32, I64) + ((F16,) if d.op != "BatchMatMulV3" else ()):
        yield product(d, label(t), [*batch, 3, 7], [*batch, 7, 5], t)
    yield product(d, "complex64_flipped", [*batch, 3, 4], [*batch, 4, 2], C64, (True, True))
    attrs = {"Tout": F32} if d.op == "BatchMatMulV3" else {}
    yield case("inner_sizes_differ", d.floats(*batch, 2, 3), d.floats(*batch, 4, 2), error=INVALID, **attrs)
    if d.op == "MatMul":
        yield product(d, "row_by_const", [1, k], [k, 67], const=True)
        yield product(d, "const_flipped", [m, k], [k, n], flip=(False, True), const=True)
        yield product(d, "by_column", [67, k], [k, 1])
        yield product(d, "outer", [17, 1], [1, 67])
        yield product(d, "many_tiles", [35, 67], [67, 70])
        yield product(d, "long_inner", [2, 1031], [1031, 3])
        yield case("zero_times_infinity", [[0.0, 1.0], [2.0, 1.0]], [[inf, 1.0, nan], [1.0, 1.0, 1.0]])
        yield case("not_a_matrix", d.floats(3), d.floats(3, 2), error=INVALID)
        return
    yield product(d, "attention", [2, 3, 7, 8], [2, 3, 8, 7], flip=(False, True))
    yield case("batches_differ", d.floats(2, 2, 2), d.floats(3, 2, 2), error=INVALID, **attrs)
    if d.op != "BatchMatMul":
        yield product(d, "shared_weights", [2, 3, k], [k, n], const=True)
        yield product(d, "broadcast_both", [2, 1, 3, 7], [3, 7, 2])
    if d.op == "BatchMatMulV3":
        yield case("int8_to_int32", d.values(2, 3, 17, dtype=I8), d.values(2, 17, 4, dtype=I8), Tout=I32)
        yield case("uint8_by_int8", d.values(3, 17, dtype=U8), d.values(17, 4, dtype=I8), Tout=I32)


@op("Einsum", recheck=True)
def einsum(d: Draw) -> Cases:
    sizes = {"a": 2, "b": d.size(5, 70), "c": d.size(17, 130), "d": 3, "e": 7, "f": 4, "z": 0}

    def draw(equation: str, dtype: np.dtype = F32) -> list[np.ndarray]:
        operands = equation.split("->")[0].replace("...", "af").split(",")
        return [d.values(*(sizes[axis] for axis in axes), dtype=dtype) for axes in operands]

    equations = {
        "matmul": "bc,ce->be",
        "dense": "abc,cde->abde",
        "scores": "aedc,abdc->adbe",
        "combine": "adbe,aedc->abdc",
        "project": "abde,dec->abc",
        "ellipsis": "...c,ce->...e",
        "ellipsis_in_middle": "d...e,e->...d",
        "dot": "c,c->",
        "outer": "d,e->ed",
        "elementwise": "de,de->de",
        "lone_axes_summed": "ad,de->e",
        "transpose": "ade->ead",
        "sum": "ade->d",
        "trace": "ee->",
        "diagonal": "aee->ea",
        "to_diagonal": "d->dd",
        "scalar_operand": ",de->de",
        "empty_inner": "dz,ze->de",
    }
    for name, equation in equations.items():
        yield case(name, draw(equation), equation=equation, atol=slack(2 * max(21, sizes["c"])))
    yield case("ellipsis_broadcast", [d.floats(2, 1, 3, 4), d.floats(5, 4, 2)], equation="...ij,...jk->...ik", atol=slack(8))
    for t in (F64, F16, I32, C64):
        yield case(label(t), draw("ade,aef", t), equation="ade,aef->adf", atol=slack(14, t))
    yield case("sizes_differ", [d.floats(2, 3), d.floats(4, 2)], equation="ij,jk->ik", error=INVALID)
    yield case("wrong_rank", [d.floats(2, 3, 4)], equation="ij->ji", error=INVALID)
