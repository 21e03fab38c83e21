"""Cases for matrix solvers and factorizations. Only results that the mathematics fixes are fetched."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ops.base import C64, C128, F32, F64, Cases, Draw, case, op, raw

BAD = "InvalidArgument"
CLOSE = {"rtol": 1e-4, "atol": 5e-5}
SINGULAR = [[1.0, 2.0], [0.0, 0.0]]
NEEDS_PIVOT = [[0.0, 2.0, 1.0], [1.0, 0.0, 0.0], [3.0, 1.0, 0.0]]


def squares(d: Draw) -> Iterator[tuple[str, np.ndarray, dict[str, float]]]:
    """Yields named batches of matrices whose singular values lie in [0.5, 2], each with its tolerance."""
    for name, batch, n, dtype in (
        ("1x1", (), 1, F32),
        ("3x3", (), 3, F32),
        ("batch", (2, 3), 4, F32),
        ("17x17", (), 17, F32),
        ("float64", (2,), 5, F64),
        ("empty_batch", (0,), 3, F32),
    ):
        u, v = np.linalg.qr(d.rng.normal(size=(2, *batch, n, n)))[0]
        yield name, (u * d.floats(*batch, 1, n, low=0.5) @ v).astype(dtype), CLOSE if dtype == F32 else {}


def gram(a: np.ndarray) -> np.ndarray:
    return a @ a.swapaxes(-1, -2)


@op("MatrixInverse MatrixDeterminant LogMatrixDeterminant")
def invert(d: Draw) -> Cases:
    for name, a, close in squares(d):
        yield case(name, a, **close)
    yield case("needs_pivot", NEEDS_PIVOT, **CLOSE)
    yield case("not_square", d.floats(2, 3), error=BAD)
    if d.op == "MatrixInverse":
        yield case("adjoint", NEEDS_PIVOT, adjoint=True, **CLOSE)
    if d.op != "LogMatrixDeterminant":
        yield case("singular", SINGULAR, error=d.op == "MatrixInverse" and BAD)


@op("MatrixSolve")
def solve(d: Draw) -> Cases:
    for name, a, close in squares(d):
        yield case(name, a, d.floats(*a.shape[:-1], 2, dtype=a.dtype), **close)
    yield case("adjoint_needs_pivot", NEEDS_PIVOT, d.floats(3, 1), adjoint=True, **CLOSE)
    yield case("singular", SINGULAR, d.floats(2, 1), error=BAD)
    yield case("rows_differ", NEEDS_PIVOT, d.floats(2, 1), error=BAD)


@op("MatrixTriangularSolve")
def triangular_solve(d: Draw) -> Cases:
    def matrix(*batch: int, n: int, dtype: Any = F32) -> np.ndarray:
        return (d.floats(*batch, n, n) / n + 3 * np.eye(n)).astype(dtype)  # the other triangle must be ignored

    for lower in (True, False):
        for adjoint in (False, True):
            yield case(
                ("lower" if lower else "upper") + "_adjoint" * adjoint,
                matrix(2, n=5),
                d.floats(2, 5, 3),
                lower=lower,
                adjoint=adjoint,
                **CLOSE,
            )
    yield case("broadcast", matrix(2, 1, n=3), d.floats(4, 3, 2), **CLOSE)
    yield case("float64", matrix(n=17, dtype=F64), d.floats(17, 1, dtype=F64))
    yield case("rows_differ", matrix(n=3), d.floats(2, 1), error=BAD)


@op("Cholesky")
def cholesky(d: Draw) -> Cases:
    for name, a, close in squares(d):
        yield case(name, gram(a), **close)
    yield case("upper_triangle_ignored", [[4.0, 99.0], [2.0, 5.0]])
    yield case("not_square", d.floats(2, 3), error=BAD)


@op("SelfAdjointEigV2")
def eigen(d: Draw) -> Cases:
    def values(a: tf.Tensor) -> tf.Tensor:
        return raw(d.op, a, compute_v=False).e

    def rebuilt(a: tf.Tensor) -> tf.Tensor:
        e, v = raw(d.op, a)
        return tf.matmul(v * e[..., None, :], v, transpose_b=True)

    for name, a, close in squares(d):
        yield case(name, a + a.swapaxes(-1, -2), graph=values, **close)
    yield case("upper_triangle_ignored", [[4.0, 99.0], [2.0, 1.0]], graph=values, **CLOSE)
    yield case("rebuilt", gram(d.floats(2, 4, 4)), graph=rebuilt, **CLOSE)


@op("Svd Qr")
def factorize(d: Draw) -> Cases:
    def svd(a: tf.Tensor, full_matrices: bool) -> list[tf.Tensor]:
        s, u, v = raw("Svd", a, full_matrices=full_matrices)
        k = tf.shape(s)[-1]
        return [
            s,
            tf.matmul(u[..., :k] * s[..., None, :], v[..., :k], transpose_b=True),
            *(tf.matmul(x, x, transpose_a=True) for x in (u, v)),
        ]

    def qr(a: tf.Tensor, full_matrices: bool) -> list[tf.Tensor]:
        q, r = raw("Qr", a, full_matrices=full_matrices)
        return [tf.abs(r), tf.matmul(q, r), tf.matmul(q, q, transpose_a=True)]

    for name, shape in {"square": (4, 4), "tall": (2, 7, 3), "wide": (3, 6)}.items():
        for full in (False, True):
            yield case(name + "_full" * full, d.floats(*shape), graph=svd if d.op == "Svd" else qr, full_matrices=full, **CLOSE)
    if d.op == "Svd":
        for name, a, close in squares(d):
            yield case(f"values_{name}", a, graph=lambda t: raw("Svd", t, compute_uv=False).s, **close)
        yield case("values_rank1", [[1.0, 2.0], [2.0, 4.0]], graph=lambda t: raw("Svd", t, compute_uv=False).s, **CLOSE)


@op("Cholesky")
def indefinite(d: Draw) -> Cases:
    # Above the diagonal of a failed factor TensorFlow leaves whatever the memory held, so these have none.
    yield case("not_positive_definite", [[[-1.0]], [[4.0]]])


@op("LogMatrixDeterminant")
def singular_logarithm(d: Draw) -> Cases:
    yield case("singular", SINGULAR)


@op("MatrixTriangularSolve")
def singular_triangle(d: Draw) -> Cases:
    yield case("zero_on_diagonal", SINGULAR, [[1.0], [2.0]])


@op("MatrixInverse MatrixDeterminant LogMatrixDeterminant Cholesky")
def no_rows(d: Draw) -> Cases:
    yield case("0x0", d.floats(2, 0, 0))


@op("Lu")
def lu(d: Draw) -> Cases:
    for name, a, close in squares(d):
        yield case(name, a, **close)
    yield case("needs_pivot", NEEDS_PIVOT, output_idx_type=tf.int64, **CLOSE)
    yield case("singular", SINGULAR, error=BAD)


@op("MatrixSolveLs")
def least_squares(d: Draw) -> Cases:
    for name, (rows, cols) in {"tall": (9, 3), "wide": (2, 8)}.items():
        a, b = d.floats(2, rows, cols, dtype=F64), d.floats(2, rows, 2, dtype=F64)
        yield case(name, a, b, np.float64(0), rtol=1e-8)
        yield case(f"{name}_regularized", a.astype(F32), b.astype(F32), np.float64(0.5), **CLOSE)
        yield case(f"{name}_slow", a, b, np.float64(0.5), fast=False, rtol=1e-8)
    yield case("rank1", [[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]], d.floats(3, 1), np.float64(0), fast=False, **CLOSE)
    yield case("rows_differ", d.floats(3, 2), d.floats(2, 1), np.float64(0), error=BAD)


@op("MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSolve MatrixTriangularSolve MatrixSolveLs Cholesky Lu")
def complex_solvers(d: Draw) -> Cases:
    for dtype, close in ((C64, CLOSE), (C128, {})):
        a = d.floats(2, 5, 5, dtype=dtype) + np.roll(9 * np.eye(5, dtype=dtype), "Tri" not in d.op, 0)
        inputs = [a @ a.conj().swapaxes(-1, -2) if d.op == "Cholesky" else a]
        inputs += [d.floats(2, 5, 3, dtype=dtype)] * ("Solve" in d.op) + [np.float64(0.5)] * d.op.endswith("Ls")
        attrs = {"adjoint": True} if dtype == C128 and d.op.endswith(("Inverse", "Solve")) else {}
        yield case(dtype.name, *inputs, **close, **attrs)


@op("Svd Qr SelfAdjointEigV2")
def complex_factors(d: Draw) -> Cases:
    def values(a: tf.Tensor) -> tf.Tensor:
        if d.op == "Qr":
            return tf.abs(raw(d.op, a).r)
        return raw(d.op, a)[0]

    for name, shape in {"square": (2, 5, 5), **({} if "Eig" in d.op else {"tall": (6, 2), "wide": (3, 7)})}.items():
        yield case(f"complex_{name}", d.floats(*shape, dtype=C128), graph=values)
