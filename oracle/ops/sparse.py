"""Cases for ops on sparse and ragged tensors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ops.base import BOOL, F32, F64, I32, I64, STRING, Cases, Const, Draw, Spec, case, label, op, raw

BAD = "InvalidArgument"
HASH_KEY = 0xDECAFCAFFE  # the default of feature columns and Keras's HashedCrossing


class Sparse(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    shape: np.ndarray


def sparse(d: Draw, *shape: int, count: int, dtype: Any = F32, shuffled: bool = False) -> Sparse:
    """Draws a sparse tensor with count distinct entries, in row-major order unless shuffled."""
    flat = d.rng.choice(np.prod(shape), count, replace=False)
    indices = np.stack(np.unravel_index(flat if shuffled else np.sort(flat), shape), -1)
    return Sparse(indices.astype(I64), d.values(count, dtype=dtype), np.int64(shape))


def columns(*tensors: Sparse) -> list[list[np.ndarray]]:
    """Regroups sparse tensors into the three list inputs that ops take."""
    return [[t[part] for t in tensors] for part in range(3)]


@op("SparseToDense", exact=True)
def to_dense(d: Draw) -> Cases:
    for dtype in (F32, I64, BOOL, STRING):
        x = sparse(d, 4, 5, count=7, dtype=dtype)
        yield case(label(dtype), x.indices, x.shape, x.values, d.values(dtype=dtype))
    x, nothing = sparse(d, 3, 2, 4, count=9, shuffled=True), sparse(d, 2, 3, count=0)
    yield case("unordered_rank3", x.indices, x.shape, x.values, Const(0.0), validate_indices=False)
    yield case("vector_of_indices_one_value", [1, 3, 4], [6], 1.0, -1.0)
    yield case("scalar_index", 2, [4], 7, 0)
    yield case("no_entries", nothing.indices, nothing.shape, nothing.values, 0.5)
    yield case("unordered", [[1, 0], [0, 1]], [2, 2], [1, 2], 0, error=BAD)
    yield case("repeated", [[0, 1], [0, 1]], [2, 2], [1, 2], 0, error=BAD)
    yield case("out_of_bounds", [[0, 2]], [2, 2], [1], 0, validate_indices=False, error=BAD)


@op("SparseReshape")
def reshape(d: Draw) -> Cases:
    x = sparse(d, 2, 3, 4, count=9)
    shapes = {"merge": [6, 4], "inferred": [2, -1], "flat": [-1], "split": [2, 2, 3, 2], "same": [2, 3, 4]}
    for name, shape in shapes.items():
        yield case(name, x.indices, x.shape, np.int64(shape))
    yield case("no_entries", x.indices[:0], np.int64([3, 1, 0]), np.int64([3, -1]))
    yield case("sizes_differ", x.indices, x.shape, np.int64([5, 5]), error=BAD)


@op("SparseFillEmptyRows", exact=True)
def fill_empty_rows(d: Draw) -> Cases:
    for dtype in (I64, F32, STRING):
        yield case(label(dtype), *sparse(d, 7, 4, count=5, dtype=dtype), d.values(dtype=dtype))
    yield case("no_empty_rows", *sparse(d, 3, 2, count=6), 0.0)
    yield case("only_empty_rows", *sparse(d, 3, 2, count=0), 9.0)
    yield case("unordered", *sparse(d, 8, 5, count=9, shuffled=True), 9.0)
    yield case("rank3", *sparse(d, 5, 2, 3, count=4), 9.0)
    yield case("empty_batch", d.ints(0, 2, dtype=I64), d.floats(0), np.int64([0, 0]), 9.0)
    yield case("row_out_of_bounds", np.int64([[3, 0]]), [1.0], np.int64([2, 2]), 0.0, error=BAD)


@op("SparseReorder", exact=True)
def reorder(d: Draw) -> Cases:
    yield case("matrix", *sparse(d, 5, 6, count=12, shuffled=True))
    yield case("rank3_strings", *sparse(d, 3, 2, 4, count=10, dtype=STRING, shuffled=True))
    yield case("already_ordered", *sparse(d, 4, 4, count=5, dtype=I64))
    yield case("no_entries", *sparse(d, 2, 2, count=0))


@op("SparseConcat", exact=True)
def concat(d: Draw) -> Cases:
    a, b = sparse(d, 3, 4, count=5), sparse(d, 3, 2, count=3)
    yield case("rows", *columns(a, sparse(d, 2, 4, count=3)), concat_dim=0)
    yield case("columns", *columns(a, sparse(d, 3, 5, count=0), b), concat_dim=1)
    yield case("rank3_strings", *columns(*(sparse(d, 2, 2, n, count=4, dtype=STRING) for n in (3, 2))), concat_dim=-1)
    yield case("shapes_differ", *columns(a, b), concat_dim=0, error=BAD)


@op("SparseSlice", exact=True)
def sparse_slice(d: Draw) -> Cases:
    x = sparse(d, 5, 6, count=16)
    for name, start, size in (("middle", [1, 2], [3, 3]), ("past_the_end", [3, 0], [9, 9]), ("none", [2, 2], [0, 3])):
        yield case(name, *x, np.int64(start), np.int64(size))
    yield case("rank3_strings", *sparse(d, 2, 3, 4, count=12, dtype=STRING), np.int64([0, 1, 0]), np.int64([2, 2, 2]))


@op("SparseCross SparseCrossV2 SparseCrossHashed")
def cross(d: Draw) -> Cases:
    def crossed(
        name: str, ragged: list[Sparse], dense: list[np.ndarray], buckets: int | None = None, strong: bool = False, **more: Any
    ) -> Spec:
        inputs = [*columns(*ragged), dense]
        if d.op == "SparseCrossV2":
            return case(name, *inputs, "_and_", **more)
        if d.op == "SparseCrossHashed":
            salt = np.int64([137, 42])
            return case(name, *inputs, np.int64(1000 if buckets is None else buckets), strong, salt, **more)
        hashed, has_ints = buckets is not None, any(x.dtype == I64 for x in inputs[1] + dense)
        return case(
            name,
            *inputs,
            hashed_output=hashed,
            num_buckets=buckets or 0,
            hash_key=HASH_KEY,
            out_type=I64 if hashed else STRING,
            internal_type=I64 if has_ints else STRING,
            **more,
        )

    words, ids = sparse(d, 3, 3, count=6, dtype=STRING), sparse(d, 3, 2, count=5, dtype=I64)
    dense_words, dense_ids = d.values(3, 2, dtype=STRING), d.values(3, 1, dtype=I64)
    yield crossed("sparse", [words, ids], [])
    yield crossed("dense", [], [dense_words, dense_ids])
    yield crossed("mixed", [words], [dense_ids, dense_words])
    yield crossed("rows_without_values", [words, sparse(d, 3, 2, count=1, dtype=STRING)], [])
    yield crossed("batches_differ", [words], [dense_words[:2]], error=BAD)
    if d.op != "SparseCrossV2":
        yield crossed("hashed_mixed", [words, ids], [dense_words, dense_ids], 97)
        yield crossed("hashed_without_buckets", [words], [dense_ids], 0)
    if d.op == "SparseCrossHashed":
        yield crossed("strong", [words], [dense_words], 1000, strong=True)


@op("SparseTensorDenseMatMul")
def sparse_matmul(d: Draw) -> Cases:
    a = sparse(d, 5, 7, count=12)
    yield case("plain", *a, Const(d.floats(7, d.size(35, 900))), atol=1e-5)
    yield case("adjoint_a", *a, d.floats(5, 3), adjoint_a=True, atol=1e-5)
    yield case("adjoint_b", *a, d.floats(3, 7), adjoint_b=True, atol=1e-5)
    yield case("int32_indices", a.indices.astype(I32), a.values, a.shape, d.floats(7, 1), atol=1e-5)
    yield case("float64_unordered", *sparse(d, 4, 4, count=9, dtype=F64, shuffled=True), d.floats(4, 2, dtype=F64))
    yield case("no_entries", *sparse(d, 2, 3, count=0), d.floats(3, 2))
    yield case("inner_sizes_differ", *a, d.floats(6, 2), error=BAD)


@op("SparseTensorDenseAdd", exact=True)
def sparse_add(d: Draw) -> Cases:
    yield case("matrix", *sparse(d, 4, 5, count=6), d.floats(4, 5))
    yield case("rank3_int32", *sparse(d, 2, 3, 2, count=5, dtype=I32), d.ints(2, 3, 2))
    yield case("shapes_differ", *sparse(d, 4, 5, count=6), d.floats(4, 4), error=BAD)


@op("SparseReduceSum SparseReduceMax")
def sparse_reduce(d: Draw) -> Cases:
    x = sparse(d, 4, 3, 5, count=14)
    yield case("last_axis", *x, -1)
    yield case("two_axes_kept", *x, [0, 2], keep_dims=True)
    yield case("every_axis_int64", *sparse(d, 3, 4, count=6, dtype=I64), [0, 1])


@op("RaggedTensorToTensor", exact=True)
def ragged_to_dense(d: Draw) -> Cases:
    def pad(
        name: str, shape: Any, values: np.ndarray, default: Any, *parts: Any, kinds: str = "ROW_SPLITS", index: Any = I64
    ) -> Spec:
        return case(
            name, Const(np.int64(shape)), values, default, [np.array(p, index) for p in parts], row_partition_types=kinds.split()
        )

    x, splits, by_row = d.floats(7), [0, 3, 3, 7], "FIRST_DIM_SIZE VALUE_ROWIDS"
    for dtype in (F32, I64, STRING):
        yield pad(label(dtype), -1, d.values(7, dtype=dtype), d.values(dtype=dtype), splits)
    yield pad("wider", [-1, 6], x, 0.0, splits)
    yield pad("cropped", [2, 2], x, 0.0, splits)
    yield pad("more_rows_int32_splits", [5, -1], x, -1.0, splits, index=I32)
    yield pad("row_ids", -1, x, 0.0, 5, [0, 0, 2, 2, 2, 3, 3], kinds=by_row)
    yield pad("row_ids_cropped", [-1, 2], x, 0.0, 4, [1, 1, 1, 1, 2, 3, 3], kinds=by_row)
    yield pad("two_ragged_axes", -1, x, 9.0, [0, 2, 2, 4], [0, 1, 4, 4, 7], kinds="ROW_SPLITS ROW_SPLITS")
    yield pad("mixed_partitions", [-1, 3, 2], x, 9.0, 3, [0, 0, 2], splits, kinds=by_row + " ROW_SPLITS")
    yield pad("inner_axis", -1, d.floats(7, 2), 0.0, splits)
    yield pad("vector_default", [-1, 5, 2], d.floats(7, 2), [8.0, 9.0], splits)
    yield pad("only_empty_rows", [-1, 3], d.floats(0), 1.0, [0, 0, 0])
    yield pad("no_rows", -1, d.floats(0), 1.0, [0])


@op("RaggedTensorToSparse", exact=True)
def ragged_to_sparse(d: Draw) -> Cases:
    splits = np.int64([0, 3, 3, 7])
    yield case("strings", [splits], d.values(7, dtype=STRING))
    yield case("two_ragged_axes", [np.int64([0, 1, 1, 3]), splits], d.floats(7))
    yield case("inner_axis_int32_splits", [splits.astype(I32)], d.ints(7, 2))
    yield case("only_empty_rows", [np.int64([0, 0, 0])], d.floats(0))
    yield case("splits_past_the_values", [splits], d.floats(5), error=BAD)


@op("RaggedRange")
def ragged_range(d: Draw) -> Cases:
    yield case("lengths", 0, [3, 0, 5], 1)
    yield case("steps", [2, 5, 8, 9], [9, 5, 1, 2], [3, 1, -2, 1])
    yield case("int64_scalars", np.int64(2), np.int64(6), np.int64(1), Tsplits=I32)
    yield case("float32", [0.0, 1.0], [1.0, -0.6], [0.25, -0.5])
    yield case("no_rows", d.ints(0), d.ints(0), 1)
    yield case("zero_step", [0], [3], [0], error=BAD)


@op("RaggedGather", exact=True)
def ragged_gather(d: Draw) -> Cases:
    splits, x = np.int64([0, 3, 3, 7]), d.floats(7)
    yield case("rows", [splits], d.values(7, dtype=STRING), [2, 1, 0, 2], OUTPUT_RAGGED_RANK=1)
    yield case("matrix_of_indices", [splits], x, np.int64([[0, 2], [1, 0]]), OUTPUT_RAGGED_RANK=2)
    yield case("two_ragged_axes", [np.int64([0, 1, 1, 3]), splits], x, [2, 0, 1], OUTPUT_RAGGED_RANK=2)
    yield case("inner_axis_int32_splits", [splits.astype(I32)], d.ints(7, 2), [2, 2], OUTPUT_RAGGED_RANK=1)
    yield case("no_indices", [splits], x, d.ints(0), OUTPUT_RAGGED_RANK=1)
    yield case("out_of_range", [splits], x, [3], OUTPUT_RAGGED_RANK=1, error=BAD)


@op("RaggedTensorToVariant", exact=True)
def ragged_variant(d: Draw) -> Cases:
    def round_trip(splits: list[tf.Tensor], values: tf.Tensor, batched: bool, row: int | None = None) -> Any:
        boxed = raw(d.op, splits, values, batched_input=batched)
        return raw(
            "RaggedTensorFromVariant",
            boxed if row is None else boxed[row],
            Tvalues=values.dtype,
            input_ragged_rank=len(splits) - batched,
            output_ragged_rank=len(splits) - (row is not None),
        )

    outer, inner = np.int64([0, 1, 1, 3]), np.int64([0, 3, 3, 7])
    yield case("whole", [inner], d.floats(7), graph=round_trip, batched=False)
    yield case("by_row", [inner], d.values(7, dtype=STRING), graph=round_trip, batched=True)
    yield case("by_row_two_ragged_axes", [outer, inner], d.ints(7, 2), graph=round_trip, batched=True)
    yield case("one_row", [outer, inner], d.floats(7), graph=round_trip, batched=True, row=2)


@op("SerializeSparse SerializeManySparse DeserializeSparse DeserializeManySparse")
def serialize(d: Draw) -> Cases:
    indices, shape = np.array([[0, 1], [0, 4], [2, 0]], np.int64), np.array([3, 5], np.int64)
    for values in (d.floats(3), np.array([b"a", b"", b"fox"], object), d.ints(3, dtype=np.int64)):

        def graph(*sparse: Any) -> Any:
            boxes = raw("SerializeManySparse" if "Many" in d.op else "SerializeSparse", *sparse)
            # The bytes end in zeros, which .npy would drop.
            return raw(d.op, boxes, dtype=sparse[1].dtype) if d.op.startswith("De") else raw("EncodeBase64", boxes)

        yield case(values.dtype.name, indices, values, shape, graph=graph)
