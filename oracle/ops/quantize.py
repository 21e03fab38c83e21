"""Cases for the quantized dtypes, which cross the graph's edge as plain integers."""

from __future__ import annotations

import itertools
from typing import Any

from ops.base import INVALID, Cases, Draw, case, op, raw, tf

STORAGE = {tf.qint8: tf.int8, tf.quint8: tf.uint8, tf.qint16: tf.int16, tf.quint16: tf.uint16}
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


@op("QuantizeV2")
def quantize(d: Draw) -> Cases:
    def graph(*inputs: Any, **attrs: Any) -> Any:
        levels, low, high = raw(d.op, *inputs, **attrs)
        return tf.bitcast(levels, STORAGE[attrs["T"]]), low, high

    for dtype, mode in itertools.product(STORAGE, MODES):
        yield case(f"{dtype.name}_{mode}", d.floats(3, 11), -1.5, 1.75, graph=graph, T=dtype, mode=mode)
    yield case(
        "per_axis",
        d.floats(4, 3),
        [-1.0, -2.0, 0.0],
        [1.0, 0.5, 3.0],
        graph=graph,
        T=tf.qint8,
        mode="SCALED",
        axis=1,
        narrow_range=True,
    )
    yield case("range_reversed", d.floats(3), 1.0, -1.0, graph=graph, T=tf.quint8, error=INVALID)


@op("Dequantize")
def dequantize(d: Draw) -> Cases:
    def graph(levels: Any, *limits: Any, source: Any, **attrs: Any) -> Any:
        return raw(d.op, tf.bitcast(levels, source), *limits, **attrs)

    for (dtype, storage), mode in itertools.product(STORAGE.items(), MODES):
        levels = d.ints(3, 11, dtype=storage.as_numpy_dtype, low=storage.min, high=storage.max + 1)
        yield case(f"{dtype.name}_{mode}", levels, -1.5, 1.75, graph=graph, source=dtype, mode=mode)
    levels = d.ints(4, 3, dtype="i1", low=-127, high=128)
    yield case(
        "per_axis",
        levels,
        [-1.0, -2.0, 0.0],
        [1.0, 0.5, 3.0],
        graph=graph,
        source=tf.qint8,
        mode="SCALED",
        axis=1,
        narrow_range=True,
    )
