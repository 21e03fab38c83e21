"""Older and rarer relatives of the array ops, and random layouts for the common ones."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import nan, s_

from ops.base import BOOL, C64, C128, F16, F32, I8, I16, I32, I64, INVALID, STRING, U8, Cases, Const, Draw, case, label, op, raw
from ops.array import NONE, each_width, longs
from ops.index import subscript

WIDTHS = (F32, U8, F16, I64, C128, STRING)


def any_shape(d: Draw, low: int = 1) -> list[int]:
    return d.ints(int(d.ints(low=1, high=6)), low=low, high=6).tolist()


@op("StridedSlice")
def random_masks(d: Draw) -> Cases:
    for i in range(12):
        x, n = d.values(*any_shape(d), dtype=WIDTHS[i % len(WIDTHS)]), int(d.ints(high=4))
        x = x.reshape(x.shape + (1,) * max(n - x.ndim, 0))
        masks = {name: int(d.ints(high=2**n)) for name in ("begin_mask", "end_mask", "new_axis_mask")}
        steps = d.rng.choice(np.array([-3, -1, 1, 1, 2], I32), n)
        bounds = d.ints(2, n, low=-6, high=7)
        yield case(f"random_{i}", x, *bounds, steps, ellipsis_mask=2 ** int(d.ints(high=n + 1)) % 2**n, **masks)


@op("Transpose")
def random_permutations(d: Draw) -> Cases:
    for t in WIDTHS:
        x = d.values(*any_shape(d), dtype=t)
        yield case(f"random_{label(t)}", x, d.rng.permutation(x.ndim))
    yield case("rank8", d.floats(*[2] * 8), np.arange(8)[::-1])


@op("SpaceToBatchND BatchToSpaceND")
def wide_edges(d: Draw) -> Cases:
    if d.op == "SpaceToBatchND":
        yield case("edges_wider_than_blocks", d.floats(2, 1, 2, 3), Const([3, 2]), [[7, 1], [0, 6]])
        yield case("from_empty", d.floats(1, 0, 2), Const([2]), [[1, 1]])
    else:
        yield case("edges_wider_than_blocks", d.floats(12, 3, 4, 3), Const([3, 2]), [[7, 1], [0, 6]])
        yield case("to_empty", d.floats(2, 1, 2), Const([2]), [[1, 1]])


@op("SpaceToBatch BatchToSpace", exact=True)
def square_blocks(d: Draw) -> Cases:
    yield case("plain", d.floats(4, 4, 6, d.size(3, 500)), [[0, 0], [0, 0]], block_size=2)
    yield case("edges", d.values(9, 4, 5, 2, dtype=I64), longs([1, 1], [4, 0]), block_size=3)
    yield case("not_divisible", d.floats(3, 3, 3, 1), [[0, 0], [0, 0]], block_size=2, error=INVALID)


@op("DeepCopy GuaranteeConst DebugGradientIdentity", exact=True)
def copies(d: Draw) -> Cases:
    yield case("matrix", d.floats(2, 3))
    yield case("empty", d.ints(0))


@op("ToBool")
def to_bool(d: Draw) -> Cases:
    values: dict[str, Any] = {
        "zero": 0,
        "number": -2,
        "negative_zero": -0.0,
        "nan": nan,
        "blank": "",
        "word": "a",
        "false": False,
    }
    for name, value in (values | {"zeros": [0, 0], "empty": d.floats(2, 0)}).items():
        yield case(name, value)


@op("Reverse", exact=True)
def reverse_masked(d: Draw) -> Cases:
    yield case("two_axes", d.floats(2, 3, d.size(7, 9000)), [True, False, True])
    yield case("none", d.values(2, 3, dtype=STRING), [False, False])
    yield case("wrong_length", d.floats(2, 3), [True], error=INVALID)


@op("ConcatOffset")
def concat_offset(d: Draw) -> Cases:
    shapes = list(np.array([[2, 2, 7], [2, 3, 7], [2, 5, 7]], I32))
    yield case("middle", 1, shapes)
    yield case("negative_axis_int64", -2, [shape.astype(I64) for shape in shapes])
    yield case("other_sizes_differ", 0, shapes, error=INVALID)


@op("StridedSliceGrad", exact=True)
def strided_slice_grad(d: Draw) -> Cases:
    shape = [4, 5, d.size(7, 4000)]
    for name, index in {"window": s_[1:3, 2:], "every_mask": s_[None, -1, ..., ::-3], "empty": s_[2:2]}.items():
        bounds, masks = subscript(index)
        yield case(name, shape, *bounds, d.floats(*np.zeros(shape)[index].shape), **masks)
    yield case("wrong_shape", [4], [0], [2], [1], d.floats(3), error=INVALID)


@op("MatrixDiagV2 MatrixDiagPartV2 MatrixSetDiagV2", exact=True)
def left_aligned_diagonals(d: Draw) -> Cases:
    for name, k, packed in (("main", 0, [2, 3]), ("below", -1, [2, 2]), ("band", [-2, 1], [2, 4, 3])):
        matrices, diagonals = d.floats(2, 3, 4), d.floats(*packed)
        inputs: dict[str, list[Any]] = {
            "MatrixDiagV2": [diagonals, k, 3, 4, 9.0],
            "MatrixDiagPartV2": [matrices, k, 9.0],
            "MatrixSetDiagV2": [matrices, diagonals, k],
        }
        yield case(name, *inputs[d.op])


@op("ExtractVolumePatches", exact=True)
def volume_patches(d: Draw) -> Cases:
    for padding in ("SAME", "VALID"):
        x = d.floats(2, 4, 5, d.size(6, 300), 2)
        yield case(padding.lower(), x, ksizes=[1, 2, 3, 2, 1], strides=[1, 1, 2, 3, 1], padding=padding)


@op("DataFormatDimMap")
def map_axes(d: Draw) -> Cases:
    yield case("every_axis", np.arange(-4, 4, dtype=I32))
    yield case("volumes", longs([1, -1], [0, 3]), src_format="NDHWC", dst_format="NCDHW")
    yield case("not_a_permutation", 0, src_format="NHWC", dst_format="NCHH", error=INVALID)


@op("DataFormatVecPermute")
def permute_vector(d: Draw) -> Cases:
    yield case("sizes", [1, 2, 3, 4])
    yield case("pairs", d.ints(5, 2, dtype=I64), src_format="NCDHW", dst_format="NDHWC")
    yield case("spatial", [5, 6], src_format="NHWC", dst_format="NCWH")
    yield case("wrong_length", [1, 2, 3], error=INVALID)


@op("InplaceUpdate InplaceAdd InplaceSub")
def inplace(d: Draw) -> Cases:
    def on_copy(x: Any, *rest: Any) -> Any:
        """TensorFlow really writes to the input, which would change the recorded feed."""
        return raw(d.op, raw("DeepCopy", x), *rest)

    width = d.size(17, 20_000)
    yield case("rows", d.floats(4, width), [3, 1], d.floats(2, width), graph=on_copy)
    yield case("wrapped", d.ints(4, 2, dtype=I64), [-1, 5], d.ints(2, 2, dtype=I64), graph=on_copy)
    yield case("wrong_width", d.floats(4, 2), [0], d.floats(1, 3), error=INVALID)


@op("GatherNd ScatterNd TensorScatterAdd TensorScatterUpdate")
def ignored_indices(d: Draw) -> Cases:
    indices, x, updates = [[1], [7], [0], [-1]], d.floats(3, 2), d.floats(4, 2)
    inputs: dict[str, list[Any]] = {"GatherNd": [x, indices], "ScatterNd": [indices, updates, [3, 2]]}
    yield case("bad_indices_ignored", *inputs.get(d.op, [x, indices, updates]), bad_indices_policy="IGNORE")


@op("ScatterNd TensorScatterAdd TensorScatterMax")
def scattered_dtypes(d: Draw) -> Cases:
    for t in d.dtypes(BOOL, F16, I8, U8, C64):
        indices, updates = [[1], [2], [1]], d.values(3, 2, dtype=t)
        inputs = [indices, updates, [3, 2]] if d.op == "ScatterNd" else [d.values(3, 2, dtype=t), indices, updates]
        yield case(f"repeated_{label(t)}", *inputs)


@op("ScatterNdNonAliasingAdd")
def non_aliasing_add(d: Draw) -> Cases:
    yield case("repeated_rows", d.floats(4, 9), [[1], [3], [1]], d.floats(3, 9))


@op("GatherV2")
def gather_corners(d: Draw) -> Cases:
    yield case("int16_indices", d.floats(10, 2), d.ints(3, dtype=I16), 0)
    yield case("empty_rows", d.floats(3, 0), [1, 2], 0)
    yield case("from_empty", d.floats(0, 2), [0], 0, error=INVALID)


@op("UniqueV2 UniqueWithCountsV2")
def unique_slices(d: Draw) -> Cases:
    yield case("middle_axis", d.ints(2, 9, 1, high=2), Const([1]))
    yield case("nan", [nan, 1.0, nan, 1.0], NONE)
    for name, x in each_width(d, 9):
        yield case(f"axis_{name}", x, [0])
