"""Values that hold other values: tensor lists, tensor arrays, and resource and ref variables."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from flow.base import F32, I32, Programs, both, by_name, fail, legacy, read, run, trace, variable
from flow.control import either, repeat, trips
from recording import normal, v1

T: TypeAlias = tf.Tensor
raw = tf.raw_ops


def as_list(x: T) -> T:
    return raw.TensorListFromTensor(tensor=x, element_shape=tf.shape(x)[1:])


def reserve(n: Any, shape: Any = -1) -> T:
    return raw.TensorListReserve(element_shape=shape, num_elements=n, element_dtype=F32)


def empty(limit: Any = -1, shape: Any = -1) -> T:
    return raw.EmptyTensorList(element_shape=shape, max_num_elements=limit, element_dtype=F32)


def stack(items: T, shape: Any = -1, dtype: tf.DType = F32) -> T:
    return raw.TensorListStack(input_handle=items, element_shape=shape, element_dtype=dtype)


def get(items: T, i: Any, shape: Any = -1) -> T:
    return raw.TensorListGetItem(input_handle=items, index=i, element_shape=shape, element_dtype=F32)


def put(items: T, i: Any, x: T, **attrs: Any) -> T:
    return raw.TensorListSetItem(input_handle=items, index=i, item=x, **attrs)


def push(items: T, x: T) -> T:
    return raw.TensorListPushBack(input_handle=items, tensor=x)


def length(items: T) -> T:
    return raw.TensorListLength(input_handle=items)


def list_items() -> Programs:
    x, row = normal(3, 2), normal(2)
    yield trace("get", lambda x, i: get(as_list(x), i), run("last", x=x, i=2), fail("beyond", x=x, i=3))
    yield trace(
        "set_keeps_original",
        lambda x, i, y: (lambda a: (stack(put(a, i, y)), stack(put(a, 0, -y)), stack(a)))(as_list(x)),
        run("middle", x=x, i=1, y=row),
        fail("beyond", x=x, i=3, y=row),
        fail("wrong_shape", x=x, i=1, y=normal(5)),
    )
    yield trace(
        "set_grows",
        lambda x, i: stack(put(as_list(x), i, x[0], resize_if_index_out_of_bounds=True)),
        run("in", x=x, i=1),
        run("beyond", x=x, i=5),
    )
    yield trace(
        "unset_is_zero",
        lambda n, shape: (stack(reserve(n, shape)), length(reserve(n, shape))),
        run("known", n=2, shape=[3, 1]),
        run("none", n=0, shape=[3]),
        fail("unknown_shape", n=2, shape=[-1]),
        fail("negative_count", n=-2, shape=[3]),
    )
    yield trace(
        "shape_from_sibling",
        lambda y: (lambda a: (get(a, 0), stack(a)))(put(reserve(3), 1, y)),
        run("vector", y=row),
        run("scalar", y=2.0),
    )
    yield trace(
        "shape_from_reader",
        lambda shape: get(reserve(2, [-1, 2]), 1, shape),
        run("merged", shape=[4, -1]),
        fail("conflict", shape=[4, 3]),
    )
    yield trace(
        "element_shape",
        lambda shape: [raw.TensorListElementShape(input_handle=reserve(1, shape), shape_type=t) for t in (I32, tf.int64)],
        run("partial", shape=[-1, 4]),
        run("unknown_rank", shape=-1),
    )
    for name, value in (("string", [["a", ""], ["bc", "d"]]), ("int64", np.array([5, 2**40])), ("bool", [[True], [False]])):
        yield trace(name, lambda x: stack(push(as_list(x), x[0]), dtype=x.dtype), run("round_trip", x=value))


def list_stacks() -> Programs:
    def pop_all(n: T, x: T) -> T:
        def step(i: T, items: T, total: T) -> tuple[T, T]:
            items, last = raw.TensorListPopBack(input_handle=items, element_shape=[2], element_dtype=F32)
            return items, 0.5 * total + last

        items, total = repeat(n, step, as_list(x), tf.zeros(2))
        return total, length(items)

    x = normal(3, 2)
    yield from both("pop", pop_all, *trips(0, 3, x=x), fail("too_many", n=4, x=x))
    yield from both(
        "push",
        lambda n, x: stack(repeat(n, lambda i, a: push(a, x * tf.cast(i, F32)), empty(4, [2]))[0]),
        *trips(0, 4, x=x[0]),
        fail("full", n=5, x=x[0]),
    )
    yield trace(
        "push_forks",
        lambda x: (lambda a: (stack(push(a, x[0])), stack(push(a, x[1])), length(a)))(push(as_list(x), -x[2])),
        run("two", x=x),
    )
    yield from both(
        "through_if",
        lambda p, x: (lambda a: (stack(tf.cond(p, lambda: put(a, 0, x[2]), lambda: a)), stack(a)))(as_list(x)),
        *either(x=x),
    )
    yield trace(
        "unequal_items",
        lambda a, b: stack(push(push(empty(), a), b)),
        run("equal", a=x[0], b=x[1]),
        fail("differ", a=x[0], b=normal(3)),
    )
    yield trace(
        "resize",
        lambda x, n: stack(raw.TensorListResize(input_handle=as_list(x), size=n)),
        *trips(0, 2, 5, x=x),
        fail("negative", n=-1, x=x),
    )


def list_bulk() -> Programs:
    def pieces(x: T, sizes: T) -> tuple[T, ...]:
        items = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=tf.cast(sizes, tf.int64))
        return get(items, 1), *raw.TensorListConcatV2(
            input_handle=items, element_shape=[-1, 2], element_dtype=F32, leading_dims=tf.zeros([0], tf.int64)
        )

    x = normal(4, 2)
    yield trace(
        "gather",
        lambda x, at: raw.TensorListGather(input_handle=as_list(x), indices=at, element_shape=[2], element_dtype=F32),
        run("repeats", x=x, at=[3, 0, 3]),
        run("none", x=x, at=np.zeros(0, np.int32)),
        fail("beyond", x=x, at=[4]),
    )
    yield trace(
        "scatter",
        lambda x, at, n: stack(raw.TensorListScatterV2(tensor=x, indices=at, element_shape=[2], num_elements=n)),
        run("gaps", x=x, at=[5, 0, 2, 1], n=7),
        run("size_inferred", x=x, at=[5, 0, 2, 1], n=-1),
        fail("beyond", x=x, at=[5, 0, 2, 1], n=4),
    )
    yield trace(
        "scatter_existing",
        lambda x, at: stack(raw.TensorListScatterIntoExistingList(input_handle=as_list(x), tensor=-x[:2], indices=at)),
        run("inside", x=x, at=[3, 1]),
        run("grows", x=x, at=[4, 0]),
    )
    yield trace(
        "split_concat",
        pieces,
        run("uneven", x=x, sizes=[1, 3]),
        run("empty_piece", x=x, sizes=[2, 0, 2]),
        fail("wrong_total", x=x, sizes=[1, 1]),
    )
    yield trace(
        "add_and_zero",
        lambda x: (stack(tf.add_n([as_list(x), as_list(x * x)])), stack(raw.ZerosLike(x=as_list(x)))),
        run("matrix", x=x),
    )


def tensor_array_v3() -> Programs:
    def filled(x: T, **options: Any) -> tf.TensorArray:
        return tf.TensorArray(F32, tf.shape(x)[0], **options).unstack(x)

    def read_twice(x: T, i: T, clear: bool) -> tuple[T, T]:
        items = filled(x, clear_after_read=clear)
        with tf.control_dependencies([first := items.read(0)]):
            return first, items.read(i)

    def two_writes(x: T, i: T, **options: Any) -> tuple[T, T]:
        items = tf.TensorArray(F32, 3, element_shape=[2], **options).write(0, x[0]).write(i, x[1])
        return items.stack(), items.size()

    def pieces(x: T, sizes: T) -> tuple[T, T]:
        items = tf.TensorArray(F32, tf.size(sizes), infer_shape=False, clear_after_read=False).split(x, sizes)
        return items.read(1), items.concat()

    def closed(x: T) -> T:
        items = filled(x)
        with tf.control_dependencies([first := items.read(0)]), tf.control_dependencies([items.close()]):
            return tf.identity(first)

    x = normal(4, 2)
    yield legacy(
        "cleared", lambda x, i: read_twice(x, i, True), run("other", x=x, i=3), fail("same", x=x, i=0), fail("beyond", x=x, i=4)
    )
    yield legacy("kept", lambda x, i: read_twice(x, i, False), run("same", x=x, i=0), fail("negative", x=x, i=-1))
    yield legacy("fixed", two_writes, run("gap_is_zero", x=x, i=2), fail("written_twice", x=x, i=0), fail("beyond", x=x, i=3))
    yield legacy("dynamic", lambda x, i: two_writes(x, i, dynamic_size=True), run("inside", x=x, i=1), run("grows", x=x, i=5))
    yield legacy(
        "scatter_gather",
        lambda x, at: tf.TensorArray(F32, 4).scatter(at, x).gather([2, 0]),
        run("permuted", x=x, at=[3, 2, 0, 1]),
    )
    yield legacy(
        "split_concat",
        pieces,
        run("uneven", x=x, sizes=[1, 3]),
        run("empty_piece", x=x, sizes=[2, 0, 2]),
        fail("wrong_total", x=x, sizes=[1, 1]),
    )
    yield legacy("close", closed, run("after_read", x=x))
    yield legacy(
        "one_per_iteration",
        lambda n, x: repeat(n, lambda i, h: tf.reshape(filled(h + 1).gather([1, 2, 3, 0]), [4, 2]), x),
        *trips(0, 6, x=x),
    )


def resource_variables() -> Programs:
    def snapshots(x: T, d: T) -> list[T]:
        """Earlier reads keep their value when the variable is updated in place."""
        v = variable("v", x)
        seen = [read(v)]
        for update in (raw.AssignAddVariableOp, raw.AssignSubVariableOp, raw.AssignVariableOp):
            with tf.control_dependencies(seen):
                seen.append(read(v, update(resource=v, value=d * len(seen))))
        return [*seen, x]

    def scatter(x: T, at: T, op: Any) -> list[T]:
        v = variable("v", x)
        with tf.control_dependencies([before := read(v)]):
            return [before, read(v, op(resource=v, indices=at, updates=x[:2] * 3))]

    def handle(name: str) -> T:
        return raw.VarHandleOp(dtype=F32, shape=None, shared_name=name)

    def shared(x: T) -> list[T]:
        with tf.control_dependencies([variable("v", x)]):
            return [
                read(handle("v")),
                raw.VariableShape(input=handle("v")),
                *(raw.VarIsInitializedOp(resource=handle(n)) for n in "vw"),
            ]

    x = normal(4, 3)
    yield trace(
        "snapshots",
        snapshots,
        run("matrix", x=x, d=normal(4, 3)),
        run("scalar", x=1.0, d=2.0),
        fail("wrong_shape", x=x, d=normal(2)),
    )
    yield trace(
        "gather",
        lambda x, at: raw.ResourceGather(resource=variable("v", x), indices=at, dtype=F32),
        run("matrix", x=x, at=[[3, 0], [1, 1]]),
        run("scalar", x=x, at=2),
        fail("beyond", x=x, at=[4]),
    )
    yield trace(
        "gather_batch",
        lambda x, at: raw.ResourceGather(resource=variable("v", x), indices=at, dtype=F32, batch_dims=1),
        run("rows", x=x, at=[[2], [0], [1], [2]]),
    )
    yield trace(
        "gather_nd",
        lambda x, at: raw.ResourceGatherNd(resource=variable("v", x), indices=at, dtype=F32),
        run("pairs", x=x, at=[[3, 2], [0, 1]]),
    )
    for op in (raw.ResourceScatterUpdate, raw.ResourceScatterAdd):
        yield trace(
            op.__name__,
            lambda x, at: scatter(x, at, op),  # noqa: B023 (traced before the loop moves on)
            run("two_rows", x=x, at=[3, 1]),
            fail("beyond", x=x, at=[0, 9]),
        )
    yield trace("shared_name", shared, run("matrix", x=x))
    yield trace("uninitialized", lambda x: read(handle("v")) + x, fail("read", x=1.0))
    yield trace(
        "destroyed", lambda x: (lambda v: read(v, raw.DestroyResourceOp(resource=v)))(variable("v", x)), fail("read", x=1.0)
    )
    yield from both(
        "chosen_by_if",
        lambda p, x: (lambda a, b: read(tf.cond(p, lambda: a, lambda: b)))(variable("a", x), variable("b", -x)),
        *either(x=x),
    )


def ref_variables() -> Programs:
    def fresh(*shape: int) -> T:
        return raw.VariableV2(shape=shape, dtype=F32)

    def assign(x: T, **attrs: Any) -> T:
        return raw.Assign(ref=fresh(3), value=x, **attrs)

    def initialized(x: T) -> list[T]:
        v = fresh(3)
        with (
            tf.control_dependencies([before := raw.IsVariableInitialized(ref=v)]),
            tf.control_dependencies([raw.Assign(ref=v, value=x)]),
        ):
            return [before, raw.IsVariableInitialized(ref=v), v * 2]

    def in_loop(n: T, x: T) -> T:
        v = assign(x)

        def step(i: T) -> list[T]:
            with tf.control_dependencies([raw.AssignAdd(ref=v, value=x * tf.cast(i, F32))]):
                return [i + 1]

        with tf.control_dependencies(tf.while_loop(lambda i: i < n, step, [0], parallel_iterations=1)):
            return v * 1.0

    def in_branch(p: T, x: T) -> T:
        v = assign(x)
        with tf.control_dependencies([v1.cond(p, lambda: raw.AssignAdd(ref=v, value=x) * 1.0, lambda: x)]):
            return v * 1.0

    x = normal(3)
    yield trace(
        "update",
        lambda x, d: [raw.AssignSub(ref=raw.AssignAdd(ref=assign(x), value=d), value=d * d), x * 1.0],
        run("vector", x=x, d=normal(3)),
        fail("wrong_shape", x=x, d=normal(2)),
    )
    yield trace("validate_shape", assign, run("same", x=x), fail("other", x=normal(2, 2)))
    yield trace("any_shape", lambda x: assign(x, validate_shape=False), run("same", x=x), run("other", x=normal(2, 2)))
    yield trace(
        "scatter", lambda x, at: raw.ScatterUpdate(ref=assign(x), indices=at, updates=[7.0, 8.0]), run("two", x=x, at=[2, 0])
    )
    yield trace("initialized", initialized, run("late_read", x=x))
    yield trace(
        "uninitialized",
        lambda x: [fresh(3) + x, raw.AssignAdd(ref=fresh(3), value=x)],
        fail("read", ["out0:0"], x=x),
        fail("add", ["out1:0"], x=x),
    )
    yield legacy("loop", in_loop, *trips(0, 5, x=x))
    yield legacy("branch", in_branch, *either(x=x))


SUITES = by_name(list_items, list_stacks, list_bulk, tensor_array_v3, resource_variables, ref_variables)
