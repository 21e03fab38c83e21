"""Arithmetic on sparse tensors, and the rarer sparse and ragged ops."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ops.base import C64, F16, F32, F64, I32, I64, INVALID, STRING, Cases, Draw, case, label, op, raw
from ops.array import longs
from ops.sparse import HASH_KEY, columns, sparse


@op("SparseAdd SparseSparseMaximum SparseSparseMinimum", exact=True)
def two_sparse(d: Draw) -> Cases:
    def threshold(value: Any) -> list[Any]:
        return [value] if d.op == "SparseAdd" else []

    yield case("matrices", *sparse(d, 4, 5, count=9), *sparse(d, 4, 5, count=12), *threshold(0.0))
    yield case(
        "int64", *sparse(d, 2, 3, 2, count=8, dtype=I64), *sparse(d, 2, 3, 2, count=7, dtype=I64), *threshold(np.int64(60))
    )
    yield case("one_empty", *sparse(d, 3, count=0), *sparse(d, 3, count=2), *threshold(5.0))
    yield case("shapes_differ", *sparse(d, 3, count=1), *sparse(d, 4, count=1), *threshold(0.0), error=INVALID)


@op("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv")
def with_dense(d: Draw) -> Cases:
    x = sparse(d, 3, 4, 5, count=17)
    for name, shape in {"same": [3, 4, 5], "broadcast": [4, 1], "scalar": []}.items():
        yield case(name, *x, d.floats(*shape, low=1))
    yield case("incompatible", *x, d.floats(2), error=INVALID)


@op("SparseReduceSumSparse SparseReduceMaxSparse")
def reduce_to_sparse(d: Draw) -> Cases:
    x = sparse(d, 4, 3, 5, count=14)
    yield case("first_axis", *x, 0)
    yield case("two_axes_kept", *x, [0, -1], keep_dims=True)
    yield case("every_axis_int32", *sparse(d, 3, 4, count=6, dtype=I32), [0, 1])


@op("SparseSoftmax")
def sparse_softmax(d: Draw) -> Cases:
    for t in (F32, F64, F16):
        yield case(label(t), *sparse(d, 3, 2, 5, count=14, dtype=t))
    yield case("unordered", *sparse(d, 3, 5, count=9, shuffled=True))
    yield case("vector", *sparse(d, 5, count=2), error=INVALID)


@op("SparseSplit", exact=True)
def sparse_split(d: Draw) -> Cases:
    yield case("uneven_columns", np.int64(1), *sparse(d, 3, 8, count=15), num_split=3)
    yield case("rows", np.int64(-2), *sparse(d, 4, 3, count=5, dtype=STRING), num_split=2)
    yield case("too_many", np.int64(0), *sparse(d, 2, 3, count=2), num_split=3, error=INVALID)


@op("SparseTensorDenseMatMul")
def complex_matmul(d: Draw) -> Cases:
    yield case(
        "complex_adjoints", *sparse(d, 4, 3, count=7, dtype=C64), d.floats(2, 4, dtype=C64), adjoint_a=True, adjoint_b=True
    )


@op("RaggedFillEmptyRows", exact=True)
def fill_ragged_rows(d: Draw) -> Cases:
    yield case("gaps", longs(1, 1, 3), d.values(3, dtype=STRING), np.int64(5), "none")
    yield case("no_values", longs(), d.floats(0), np.int64(2), 9.0)
    yield case("row_out_of_bounds", longs(2), [1.0], np.int64(2), 0.0, error=INVALID)


@op("RaggedCross")
def ragged_cross(d: Draw) -> Cases:
    ragged = [[d.values(5, dtype=STRING), d.values(4, dtype=I64)], [longs(0, 2, 2, 5), np.array([0, 1, 2, 4], I32)]]
    inputs = [*ragged, *columns(sparse(d, 3, 2, count=5, dtype=I64)), [d.values(3, 2, dtype=STRING)]]
    attrs = {"input_order": "RDSR", "hash_key": HASH_KEY, "out_row_splits_type": I64}
    yield case("joined", *inputs, hashed_output=False, num_buckets=0, out_values_type=STRING, **attrs)
    for buckets in (0, 97):
        yield case(f"hashed_{buckets}", *inputs, hashed_output=True, num_buckets=buckets, out_values_type=I64, **attrs)


@op("SparseCrossHashed")
def strong_hash_of_ids(d: Draw) -> Cases:
    ids = sparse(d, 3, 2, count=5, dtype=I64)
    for strong in (False, True):
        inputs = [*columns(ids._replace(values=ids.values * 2**31)), [d.values(3, 1, dtype=I64) * 2**31]]
        yield case(f"long_ids_strong_{strong}".lower(), *inputs, np.int64(0), strong, longs(137, 42))


@op("RaggedGather")
def gather_one_row(d: Draw) -> Cases:
    yield case("scalar_index", [longs(0, 1, 3), longs(0, 3, 3, 7)], d.floats(7), 1, OUTPUT_RAGGED_RANK=1)


@op("RaggedTensorFromVariant", exact=True)
def regrouped_rows(d: Draw) -> Cases:
    def graph(splits: list[tf.Tensor], values: tf.Tensor, shape: tf.Tensor, rank: int) -> Any:
        boxed = tf.reshape(raw("RaggedTensorToVariant", splits, values, batched_input=True), shape)
        return raw(d.op, boxed, Tvalues=values.dtype, input_ragged_rank=-1, output_ragged_rank=rank)

    splits = longs(0, 3, 3, 4, 7)
    yield case("matrix_of_rows", [splits], d.floats(7, 2), [2, 2], graph=graph, rank=2)
    yield case("nested", [splits, np.arange(0, 16, 2)], d.ints(14), [1, 4], graph=graph, rank=3)
    yield case("no_rows", [longs(0)], d.floats(0), [0], graph=graph, rank=1)
    yield case("wrong_rank", [splits], d.floats(7), [4], graph=graph, rank=2, error=INVALID)


@op("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation", exact=True)
def set_operations(d: Draw) -> Cases:
    def sets(is_sparse: bool, dtype: Any, *shape: int) -> list[np.ndarray]:
        values = d.values(*shape, dtype=STRING) if dtype == STRING else d.ints(*shape, dtype=dtype, low=-3, high=4)
        indices = sparse(d, *shape, count=values.size // 2).indices
        return [indices, values[tuple(indices.T)], longs(*shape)] if is_sparse else [values]

    first, second = d.op.startswith("Sparse"), "ToSparse" in d.op
    for operation, t in {"a-b": I32, "b-a": I64, "intersection": STRING, "union": I32}.items():
        yield case(operation, *sets(first, t, 2, 3, 4), *sets(second, t, 2, 3, 6), set_operation=operation)
    yield case("groups_differ", *sets(first, I32, 2, 4), *sets(second, I32, 3, 4), set_operation="union", error=INVALID)


@op("SetSize")
def set_size(d: Draw) -> Cases:
    yield case("strings", *sparse(d, 3, 2, 8, count=25, dtype=STRING))
    yield case("no_entries", *sparse(d, 3, 2, count=0, dtype=I64))
    yield case("unordered", longs([1, 0], [0, 0]), [1, 2], longs(2, 2), error=INVALID)


@op("DenseCountSparseOutput SparseCountSparseOutput RaggedCountSparseOutput")
def count_to_sparse(d: Draw) -> Cases:
    def rows(values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        if d.op.startswith("Dense"):
            return [values.reshape(3, 4), weights.reshape(3, 4) if weights.size else weights]
        if d.op.startswith("Ragged"):
            return [longs(0, 5, 5, 12), values, weights]
        return [sparse(d, 4, 5, count=12).indices, values, longs(4, 5), weights]

    ids = d.ints(12, high=6)
    yield case("counts", *rows(ids, longs()), binary_output=False)
    yield case("weights", *rows(ids.astype(I64), d.floats(12)), binary_output=False, minlength=9)
    yield case("binary_capped", *rows(ids, d.ints(0)), binary_output=True, maxlength=3)
    yield case("all_capped", *rows(ids + 5, d.ints(0)), binary_output=False, maxlength=3)
    yield case("negative", *rows(ids - 9, d.ints(0)), binary_output=False, error=INVALID)
    if d.op.startswith("Dense"):
        yield case("vector", ids, d.ints(0), binary_output=False)
