"""The ops of XLA that exported models hold."""

from __future__ import annotations

import numpy as np
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from ops.array import NONE, longs
from ops.base import BOOL, C128, F16, I64, INVALID, U8, Cases, Const, Draw, case, label, op

WIDTHS = U8, BOOL, F16, I64, C128


@op("XlaDynamicSlice", exact=True)
def dynamic_slice(d: Draw) -> Cases:
    call = {"graph": gen_xla_ops.xla_dynamic_slice}
    yield case("rows", d.floats(5, 17), [1, 0], Const([3, 17]), **call)
    yield case("window", d.floats(2, d.size(5, 2000), 7, 3), Const([0, 1, 2, 0]), [2, 3, 4, 2], **call)
    yield case("long_indices", d.floats(2, 3, 2, 3, 4), longs(1, 0, 0, 1, 1), longs(1, 2, 2, 2, 3), **call)
    yield case("clamped", d.floats(3, 4), [-1, 3], [2, 2], **call)
    yield case("clamped_far", d.floats(3, 4), longs(2**40, -(2**40)), longs(1, 3), **call)
    yield case("empty", d.floats(3, 4), [1, 3], [0, 2], **call)
    yield case("scalar", 1.5, NONE, NONE, **call)
    for t in WIDTHS:
        yield case(label(t), d.values(3, 4, dtype=t), [1, 1], [2, 2], **call)
    yield case("too_large", d.floats(3, 4), [0, 0], [4, 2], error=INVALID, **call)
    yield case("negative_size", d.floats(3, 4), [0, 0], [-1, 2], error=INVALID, **call)
    yield case("too_few_indices", d.floats(3, 4), [1], [2], error=INVALID, **call)


@op("XlaDynamicUpdateSlice", exact=True)
def dynamic_update_slice(d: Draw) -> Cases:
    call = {"graph": gen_xla_ops.xla_dynamic_update_slice}
    yield case("cache", d.floats(2, 3, d.size(9, 2000), 16), d.floats(2, 3, 1, 16), [0, 0, 4, 0], **call)
    yield case("column", d.ints(3, 7), d.ints(3, 1), Const([0, 5]), **call)
    yield case("long_indices", d.floats(2, 3, 2, 3, 4), d.floats(1, 2, 2, 2, 3), longs(1, 0, 0, 1, 1), **call)
    yield case("clamped", d.floats(3, 4), d.floats(2, 2), [5, -1], **call)
    yield case("clamped_far", d.floats(3, 4), d.floats(2, 2), longs(-(2**40), 2**40), **call)
    yield case("whole", d.floats(3, 4), d.floats(3, 4), [1, 1], **call)
    yield case("itself", d.floats(3, 4), [1, 0], graph=lambda x, at: gen_xla_ops.xla_dynamic_update_slice(x, x[:2], at))
    yield case("empty", d.floats(3, 4), d.floats(0, 2), [1, 1], **call)
    yield case("scalar", 1.5, 2.5, NONE, **call)
    for t in WIDTHS:
        yield case(label(t), d.values(3, 4, dtype=t), d.values(2, 2, dtype=t), [1, 1], **call)
    yield case("too_large", d.floats(3, 4), d.floats(2, 5), [0, 0], error=INVALID, **call)
    yield case("other_rank", d.floats(3, 4), d.floats(2), [0, 0], error=INVALID, **call)
    yield case("matrix_of_indices", d.floats(3, 4), d.floats(2, 2), np.zeros((1, 2), np.int32), error=INVALID, **call)
