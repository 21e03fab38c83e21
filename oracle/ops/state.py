"""Ops on variables, lists, stacks and optionals, each in a small graph that makes its state."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from numpy import s_

from ops.base import F32, F64, I32, I64, INVALID, STRING, Cases, Draw, case, label, op, raw
from ops.index import subscript


def updated(op_name: str) -> Any:
    """Returns a graph that applies the op to a variable holding its first input, and gives the new value."""

    def graph(start: tf.Tensor, *inputs: tf.Tensor, **attrs: Any) -> tf.Tensor:
        if "Resource" not in op_name and "VariableOp" not in op_name:
            ref = raw("Assign", raw("VariableV2", shape=None, dtype=start.dtype), start, validate_shape=False)
            return tf.identity(raw(op_name, ref, *inputs, **attrs))
        handle = raw("VarHandleOp", dtype=start.dtype, shape=None, shared_name="v")
        with tf.control_dependencies([raw("AssignVariableOp", handle, start)]):
            update = raw(op_name, handle, *inputs, **attrs)
        with tf.control_dependencies([update]):
            return raw("ReadVariableOp", handle, dtype=start.dtype)

    return graph


def named(prefixes: str, suffixes: str) -> str:
    return " ".join(prefix + suffix for prefix in prefixes.split() for suffix in suffixes.split())


@op(named("Scatter ResourceScatter", "Update Add Sub Mul Div Min Max"))
def scatter_rows(d: Draw) -> Cases:
    graph, width = updated(d.op), d.size(17, 20_000)
    yield case("rows", d.floats(5, width), [[3, 0]], d.floats(1, 2, width, low=1), graph=graph)
    yield case("scalar_update", d.values(4, 3, dtype=I32), np.array([2, 1], I64), 7, graph=graph)
    if "Update" not in d.op:
        yield case("repeated", d.floats(3, dtype=F64), [1, 1, 2], d.floats(3, dtype=F64, low=1), graph=graph)
    yield case("index_out_of_range", d.floats(3), [3], [1.0], graph=graph, error=INVALID)


@op(named("ScatterNd ResourceScatterNd", "Update Add Sub Min Max"))
def scatter_points(d: Draw) -> Cases:
    graph, width = updated(d.op), d.size(17, 8000)
    yield case("rows", d.floats(3, 4, width), [[2, 3], [0, 1]], d.floats(2, width), graph=graph)
    yield case("vector_of_rows", d.ints(4, 2), [3, 1], d.ints(2, 2), graph=graph)
    yield case("index_out_of_range", d.floats(3), [[3]], [1.0], graph=graph, error=INVALID)


@op("AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp")
def accumulate(d: Draw) -> Cases:
    for t in (F32, F64, I64):
        yield case(label(t), *d.values(2, d.size(17), dtype=t), graph=updated(d.op))


@op("StridedSliceAssign ResourceStridedSliceAssign", exact=True)
def assign_slice(d: Draw) -> Cases:
    bounds, masks = subscript(s_[::-2, 1:3])
    for name, shape in {"exact": [2, 2], "broadcast": [2]}.items():
        yield case(name, d.floats(4, 5), *bounds, d.floats(*shape), graph=updated(d.op), **masks)


@op("CountUpTo")
def count_up_to(d: Draw) -> Cases:
    yield case("below", 2, graph=updated(d.op), limit=3)
    yield case("reached", np.int64(3), graph=updated(d.op), limit=3, error="OutOfRange")


@op("ResourceCountUpTo")
def resource_count_up_to(d: Draw) -> Cases:
    yield case("below", 2, graph=updated(d.op), limit=3, T=I32)
    yield case("reached", 3, graph=updated(d.op), limit=3, T=I32, error="OutOfRange")


@op("TemporaryVariable")
def temporary(d: Draw) -> Cases:
    def graph(x: tf.Tensor) -> tf.Tensor:
        ref = raw("Assign", raw(d.op, shape=[3], dtype=F32, var_name="sum"), x)
        return raw("DestroyTemporaryVariable", raw("AssignAdd", ref, x), var_name="sum")

    yield case("doubled", d.floats(3), graph=graph)


@op("StackV2", exact=True)
def stack(d: Draw) -> Cases:
    def graph(limit: tf.Tensor, *values: tf.Tensor) -> list[tf.Tensor]:
        handle = raw(d.op, limit, elem_type=values[0].dtype)
        steps: list[tf.Tensor] = []
        for value in values:
            with tf.control_dependencies(steps):
                steps.append(raw("StackPushV2", handle, value))
        for _ in values:
            with tf.control_dependencies(steps):
                steps.append(raw("StackPopV2", handle, elem_type=values[0].dtype))
        return steps

    yield case("last_in_first_out", -1, d.floats(2), d.floats(3, 1), d.floats(), graph=graph)
    yield case("full", 1, "a", "b", graph=graph, error=INVALID)


@op("OptionalFromValue", exact=True)
def optional(d: Draw) -> Cases:
    def graph(*values: tf.Tensor, empty: bool = False) -> list[tf.Tensor]:
        boxed = raw("OptionalNone") if empty else raw(d.op, list(values))
        unboxed = raw("OptionalGetValue", boxed, output_types=[v.dtype for v in values], output_shapes=[None] * len(values))
        return [raw("OptionalHasValue", boxed), *unboxed]

    yield case("pair", d.floats(2, 3), d.values(2, dtype=STRING), graph=graph)
    yield case("none", d.floats(2), graph=graph, empty=True, error=INVALID)


def as_list(x: tf.Tensor) -> tf.Tensor:
    return raw("TensorListFromTensor", x, -1)


def stacked(items: tf.Tensor) -> tf.Tensor:
    return raw("TensorListStack", items, -1, element_dtype=F32)


@op("TensorListPushBackBatch TensorListConcatLists", exact=True)
def lists_of_lists(d: Draw) -> Cases:
    def graph(a: tf.Tensor, b: tf.Tensor, rows: tf.Tensor) -> list[tf.Tensor]:
        lists = tf.stack([as_list(a), as_list(b)])
        if d.op == "TensorListConcatLists":
            changed = raw(d.op, lists, tf.stack([as_list(rows), as_list(a)]), element_dtype=F32)
        else:
            changed = raw(d.op, lists, rows)
        return [stacked(items) for both in (changed, lists) for items in tf.unstack(both, 2)]

    yield case("two_lists", d.floats(1, 3), d.floats(4, 3), d.floats(2, 3), graph=graph)


@op("TensorListConcat", exact=True)
def concat_with_gaps(d: Draw) -> Cases:
    def graph(x: tf.Tensor, shape: tf.Tensor) -> Any:
        items = raw("TensorListSetItem", raw("TensorListReserve", shape, 3, element_dtype=F32), 1, x)
        return raw(d.op, items, element_dtype=F32)

    yield case("known_shape", d.floats(2, 3), [2, 3], graph=graph)
    yield case("shape_from_item", d.floats(2, 3), -1, graph=graph)
    yield case("unknown_length", d.floats(2, 3), [-1, 3], graph=graph, error=INVALID)
    yield case("scalars", 1.0, -1, graph=graph, error=INVALID)


@op("TensorListScatter", exact=True)
def scatter_list(d: Draw) -> Cases:
    def graph(*inputs: tf.Tensor) -> tf.Tensor:
        return stacked(raw(d.op, *inputs))

    yield case("gaps", d.floats(2, 3), [3, 1], [3], graph=graph)
    yield case("negative", d.floats(1, 3), [-1], [3], graph=graph, error=INVALID)
