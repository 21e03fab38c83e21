"""Cases for random ops: exact Philox streams where a seed fixes them, and moments where none does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ops.base import BF16, F16, F32, F64, I32, I64, STRING, U32, U64, Cases, Const, Draw, case, label, op, raw

BAD = "InvalidArgument"
PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3
# op: (mean, mean square)
MOMENTS = {
    "RandomUniform": (1 / 2, 1 / 3),
    "RandomUniformInt": (1 / 2, 1 / 2),
    "RandomStandardNormal": (0, 1),
    "TruncatedNormal": (0, 0.7737),
}


def requests(d: Draw) -> Iterator[tuple[str, Any, list[Any], dict[str, Any]]]:
    """Yields (name, shape, bounds, attrs) for the distribution that the op's name gives."""
    whole = "Int" in d.op
    close = {"atol": 1e-5} if "Normal" in d.op else {"rtol": 0, "atol": 0}
    shapes = {"matrix": [3, 5], "scalar": d.ints(0), "long": np.int64([d.size(1027)]), "empty": [0, 3]}
    for name, shape in shapes.items():
        yield (name, shape, [-3, 10], {}) if whole else (name, shape, [], {"dtype": F32, **close})
    if whole:
        yield "int64", [9], [np.int64(-5), np.int64(2**40)], {}
        yield "widest_int32", [9], [-(2**31), 2**31 - 1], {}
        yield "empty_range", [2], [4, 4], {"error": BAD}
    else:
        for dtype in (F64, F16, BF16):
            yield label(dtype), [9], [], {"dtype": dtype, **({} if "Normal" in d.op else close)}


@op("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal StatelessRandomUniformInt")
def stateless(d: Draw) -> Cases:
    for name, shape, bounds, attrs in requests(d):
        yield case(name, shape, d.ints(2, high=1000), *bounds, **attrs)
    _, shape, bounds, attrs = next(requests(d))
    yield case("negative_seed", shape, [-1, -7], *bounds, **attrs)
    yield case("int64_seed", Const(shape), Const(np.int64([2**40 + 3, -(2**50)])), *bounds, **attrs)
    yield case("three_seeds", shape, [1, 2, 3], *bounds, **attrs, error=BAD)


@op("StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2 StatelessRandomUniformIntV2")
def keyed(d: Draw) -> Cases:
    def words(count: int) -> np.ndarray:
        return d.rng.integers(0, 2**64, count, U64)

    def seeded(shape: tf.Tensor, seed: tf.Tensor, *bounds: tf.Tensor, **attrs: Any) -> tf.Tensor:
        return raw(d.op, shape, *raw("StatelessRandomGetKeyCounter", seed), AUTO_SELECT, *bounds, **attrs)

    for name, shape, bounds, attrs in requests(d):
        yield case(name, shape, words(1), words(2), Const(PHILOX), *bounds, **attrs)
    _, shape, bounds, attrs = next(requests(d))
    yield case("counter_carries", shape, words(1), np.uint64([2**64 - 2, 5]), PHILOX, *bounds, **attrs)
    yield case("threefry", shape, words(1), words(2), THREEFRY, *bounds, **attrs, error=True)
    yield case("from_a_seed", shape, [42, 7], *bounds, graph=seeded, **attrs)


@op("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")
def key_counter(d: Draw) -> Cases:
    yield case("zeros", [0, 0])
    yield case("int32", d.ints(2, high=2**31, dtype=I32))
    yield case("negative", [-1, -2])
    yield case("int64", d.ints(2, low=-(2**62), high=2**62, dtype=I64))
    yield case("scalar", 1, error=BAD)


@op("RandomUniform RandomStandardNormal TruncatedNormal RandomUniformInt")
def stateful(d: Draw) -> Cases:
    def moments(shape: tf.Tensor, *bounds: tf.Tensor, **attrs: Any) -> list[tf.Tensor]:
        x, y = (tf.cast(raw(d.op, shape, *bounds, **attrs), tf.float32) for _ in range(2))
        mean, square = MOMENTS[d.op]
        errors = (x - mean, x * x - square, x * y - mean**2)
        return [tf.abs(tf.reduce_mean(e)) < 0.03 for e in errors]  # over ten standard errors

    for name, shape, bounds, attrs in requests(d):
        yield case(name, shape, *bounds, seed=87654321, seed2=int(d.ints(low=1, high=1000)), **attrs)
    _, shape, bounds, attrs = next(requests(d))
    yield case("second_seed_only", shape, *bounds, seed2=5, **attrs)
    bounds, attrs = ([0, 2], {}) if bounds else ([], {"dtype": F32})
    yield case("unseeded_moments", [400_000], *bounds, graph=moments, **attrs)


def stream(d: Draw) -> tuple[list[Any], dict[str, int]]:
    """Returns the last inputs and the attrs that fix the op's random numbers."""
    if d.op.endswith(("V2", "StatelessShuffle")):
        return [d.rng.integers(0, 2**64, 1, U64), d.rng.integers(0, 2**64, 2, U64), PHILOX], {}
    if d.op.startswith("Stateless"):
        return [d.ints(2, high=1000)], {}
    return [], {"seed": 3, "seed2": int(d.ints(high=1000))}


@op("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2")
def full_integers(d: Draw) -> Cases:
    for dtype in (I32, I64, U32, U64):
        yield case(label(dtype), [3, d.size(3, 10_000)], *stream(d)[0], dtype=dtype)


@op("StatelessRandomGetAlg")
def algorithm(d: Draw) -> Cases:
    yield case("philox")


@op("Multinomial StatelessMultinomial")
def multinomial(d: Draw) -> Cases:
    # TensorFlow's samples depend on how it shares rows among threads, so these are too few to share.
    inputs, attrs = stream(d)
    yield case("one_row", d.floats(1, d.size(17, 5000)), 33, *inputs, **attrs)
    yield case("rows", d.floats(3, 4, dtype=F64), 3, *inputs, output_dtype=I32, **attrs)
    yield case("masked", [[-np.inf, 0.0, np.nan, 1.0]], 9, *inputs, **attrs)
    yield case("no_samples", d.floats(2, 3), 0, *inputs, **attrs)
    yield case("no_classes", d.floats(2, 0), 1, *inputs, **attrs, error=BAD)
    yield case("vector", d.floats(3), 1, *inputs, **attrs, error=BAD)


@op("RandomShuffle StatelessShuffle", exact=True)
def shuffle(d: Draw) -> Cases:
    inputs, attrs = stream(d)
    values = {"vector": d.floats(d.size(67)), "rows": d.ints(7, 2, 3), "string": d.values(9, dtype=STRING)}
    for name, value in {**values, "scalar": d.floats(), "empty": d.floats(0, 2)}.items():
        yield case(name, value, *inputs, **attrs)
