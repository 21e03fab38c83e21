"""Graphs with quantized weights, and with denormal inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from faults.base import Probe, Probes
from recording import matrix, normal

MODES = "MIN_FIRST", "MIN_COMBINED", "SCALED"


def stored(weights: np.ndarray, mode: str, dtype: tf.DType = tf.quint8, axis: int | None = None) -> Callable[[], tf.Tensor]:
    """Quantizes weights now, and returns what builds their 8-bit constant and its Dequantize."""
    others = tuple(i for i in range(weights.ndim) if i != axis)
    quantized = tf.quantization.quantize(weights, weights.min(others), weights.max(others), dtype, mode, axis=axis)
    codes, low, high = (t.numpy() for t in quantized)
    return lambda: tf.quantization.dequantize(tf.constant(codes, dtype), low, high, mode, axis=axis)


def weighted(name: str, layer: Callable[..., tf.Tensor], weights: Callable[[], tf.Tensor], x: np.ndarray) -> Probe:
    return Probe(name, lambda x: layer(x, weights()), {"x": x})


def round_trip(
    name: str, x: np.ndarray, low: float, high: float, mode: str, dtype: tf.DType = tf.quint8, **options: Any
) -> Probe:
    def build(x: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> list[tf.Tensor]:
        codes, low, high = tf.quantization.quantize(x, low, high, dtype, mode, **options)
        return [tf.quantization.dequantize(codes, low, high, mode, **options), low, high]

    return Probe(name, build, {"x": x, "low": np.float32(low), "high": np.float32(high)})


def quantized_graphs() -> Probes:
    def convolve(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME"))

    for mode in MODES:
        name = mode.lower()
        yield weighted(f"conv_{name}", convolve, stored(normal(3, 3, 3, 8, scale=0.2), mode), normal(1, 7, 7, 3))
        yield weighted(f"dense_{name}", tf.matmul, stored(matrix(9, 5), mode), normal(3, 9))
        yield weighted(f"dense_qint8_{name}", tf.matmul, stored(matrix(9, 5), mode, tf.qint8), normal(3, 9))
        yield round_trip(f"round_trip_{name}", normal(5, 13), -1.7, 2.1, mode)
        yield round_trip(f"round_trip_positive_range_{name}", normal(37, scale=3), 0.5, 6, mode)
    yield weighted("dense_per_column", tf.matmul, stored(matrix(9, 5), "SCALED", tf.qint8, axis=1), normal(3, 9))
    yield round_trip("round_trip_narrow_range", normal(5, 13), -2, 1.5, "SCALED", tf.qint8, narrow_range=True)


def denormals() -> Probes:
    """TensorFlow's kernels read a denormal number as zero."""
    x = np.array([1e-40, -1e-40, 0, 1.5, -2.5, 2e-38, -2e-38] * 5, np.float32)
    yield Probe("greater", lambda x: x > 0, {"x": x})
    yield Probe("equal", lambda x: tf.equal(x, 0), {"x": x})
    yield Probe("cast_to_bool", lambda x: tf.cast(x, tf.bool), {"x": x})
    yield Probe("ceil", tf.math.ceil, {"x": x})
    yield Probe("div_no_nan", lambda x, y: tf.math.divide_no_nan(y, x), {"x": x, "y": np.ones_like(x)})
