"""What the recorders of graphs and models share: TensorFlow's settings, seeded draws, and comparing answers."""

from __future__ import annotations

import os

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_USE_LEGACY_KERAS="1")  # read when TensorFlow loads

import zlib
from typing import Any

import numpy as np
import tensorflow as tf
from casefile import Arrays, plain

v1 = tf.compat.v1
SOURCE = f"TensorFlow {tf.__version__}"
_random = np.random.RandomState()


def reseed(name: str) -> None:
    _random.seed(zlib.crc32(name.encode()))


def normal(*shape: int, scale: float = 1.0, dtype: Any = np.float32) -> np.ndarray:
    return np.asarray(_random.normal(0, scale, shape), dtype)


def uniform(low: float, high: float, *shape: int) -> np.ndarray:
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def integers(low: int, high: int, *shape: int, dtype: Any = np.int32) -> np.ndarray:
    return np.asarray(_random.randint(low, high, shape), dtype)


def pick(words: list[str], *shape: int) -> np.ndarray:
    return _random.choice(words, shape)


def matrix(rows: int, columns: int) -> np.ndarray:
    """Returns weights that keep the scale of what they multiply."""
    return normal(rows, columns, scale=rows**-0.5)


def session_config(optimize: bool) -> Any:
    config = v1.ConfigProto()
    if not optimize:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return config


def status_code(error: tf.errors.OpError) -> str:
    return type(error).__name__.removesuffix("Error")


def agree(a: Arrays | str, b: Arrays | str, rtol: float, atol: float) -> bool:
    """Compares two answers, each of them arrays or a status code."""
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return all(
        x.shape == y.shape and (np.allclose(x, y, rtol, atol, equal_nan=True) if x.dtype.kind == "f" else np.array_equal(x, y))
        for x, y in ((plain(a[k]), plain(b[k])) for k in a)
    )


def largest_float(arrays: Arrays) -> float:
    floats = [a for a in map(plain, arrays.values()) if a.dtype.kind == "f"]
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in floats), default=0.0)
