"""Writes small graphs that ask for much memory or time. TensorFlow only builds them: none is run.

usage: make_greedy.py OUT_DIR

Each is a GraphDef whose output is `out`. Only nested_ifs takes an input: `x`, a float32[1,2,2,4].
"""

from recording import v1  # first: it sets the environment that TensorFlow reads

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2, function_pb2

MEBIBYTE = 1 << 20


def unfoldable(value: Any) -> tf.Tensor:
    return v1.placeholder_with_default(value, None)


def doubled(text: tf.Tensor, times: int) -> tf.Tensor:
    for _ in range(times):
        text = tf.raw_ops.Add(x=text, y=text)
    return text


def repeated(step: Callable[[tf.Tensor], tf.Tensor], state: tf.Tensor) -> tf.Tensor:
    return tf.while_loop(lambda i, _: i < 100_000, lambda i, state: (i + 1, step(state)), (0, state))[1]


def string_add() -> tf.Tensor:
    return doubled(tf.constant("ab"), 40)


def string_broadcast() -> tf.Tensor:
    text = doubled(unfoldable("a"), 12)
    return tf.raw_ops.Add(x=tf.fill([1000, 1], text), y=tf.fill([1000], text))


def many_strings() -> tf.Tensor:
    """Each string is within the limit on a tensor, and all are needed at once."""
    texts = [doubled(unfoldable("a"), 23)]
    for _ in range(60):
        texts.append(texts[-1] + "b")
    return tf.add_n([tf.cast(tf.equal(text, texts[-1]), tf.int32) for text in texts])


def csv() -> tf.Tensor:
    record = tf.strings.join(['"""', doubled(tf.constant("a"), 20), '"'])
    return tf.io.decode_csv(tf.fill([20_000], record), [[""]])[0]


def list_of_strings() -> tf.Tensor:
    text = doubled(unfoldable("a"), 20)
    empty = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.string)
    filled = repeated(lambda items: tf.raw_ops.TensorListPushBack(input_handle=items, tensor=text + "b"), empty)
    return tf.raw_ops.TensorListLength(input_handle=filled)


def list_of_lists() -> tf.Tensor:
    rows = tf.fill(unfoldable([1, MEBIBYTE]), 1.0)
    inner = lambda: tf.raw_ops.TensorListFromTensor(tensor=rows + tf.random.uniform([]), element_shape=-1)  # noqa: E731
    empty = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.variant)
    filled = repeated(lambda items: tf.raw_ops.TensorListPushBack(input_handle=items, tensor=inner()), empty)
    return tf.raw_ops.TensorListLength(input_handle=filled)


def many_arrays() -> tf.Tensor:
    """Each array is within the limit on a tensor, and none is read until all are written."""
    rows = tf.fill(unfoldable([2, MEBIBYTE]), 1.0)
    handles, flow = [], tf.constant(0.0)
    for _ in range(40):
        handles.append(tf.raw_ops.TensorArrayV3(size=1, dtype=tf.float32)[0])
        flow = tf.raw_ops.TensorArrayWriteV3(handle=handles[-1], index=0, value=rows, flow_in=flow)
    return tf.add_n([tf.raw_ops.TensorArraySizeV3(handle=handle, flow_in=flow) for handle in handles])


def table_of_strings() -> tf.Tensor:
    text = doubled(unfoldable("a"), 20)
    table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.string)

    def insert(key: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies(
            [tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=key, values=text + tf.as_string(key))]
        ):
            return key + 1

    return repeated(insert, tf.constant(0))


def prime_fft() -> tf.Tensor:
    return tf.signal.fft(tf.fill(unfoldable([1_999_993]), tf.constant(1, tf.complex64)))


def lrn() -> tf.Tensor:
    return tf.nn.lrn(tf.fill(unfoldable([1, 1, 1, 2_000_000]), 1.0), depth_radius=1_000_000)


def slow_fold() -> tf.Tensor:
    def zeros(*shape: int) -> tf.Tensor:
        return tf.constant(0.0, shape=shape)

    return tf.nn.conv2d_transpose(zeros(1, 600, 600, 1), zeros(600, 600, 1, 1), [1, 600, 600, 1], 1)


def nested_ifs() -> Any:
    """Both branches of each level are the level below."""

    def branch(node: Any, inputs: list[str], level: int) -> None:
        node.name, node.op = "value", "If"
        node.input.extend([inputs[0], *inputs])
        node.attr["Tcond"].type = tf.bool.as_datatype_enum
        node.attr["Tin"].list.type.extend([tf.bool.as_datatype_enum, tf.float32.as_datatype_enum])
        node.attr["Tout"].list.type.append(tf.float32.as_datatype_enum)
        node.attr["then_branch"].func.name = node.attr["else_branch"].func.name = f"level{level}"

    tf.greater(tf.raw_ops.Size(input=v1.placeholder(tf.float32, None, "x")), 0, "predicate")
    graph = v1.get_default_graph().as_graph_def()
    floats = {"T": attr_value_pb2.AttrValue(type=tf.float32.as_datatype_enum)}
    for level in range(25):
        function = function_pb2.FunctionDef(ret={"result": "value:output:0" if level else "value:y:0"})
        function.signature.name = f"level{level}"
        function.signature.input_arg.add(name="p", type=tf.bool.as_datatype_enum)
        function.signature.input_arg.add(name="a", type=tf.float32.as_datatype_enum)
        function.signature.output_arg.add(name="result", type=tf.float32.as_datatype_enum)
        if level:
            branch(function.node_def.add(), ["p", "a"], level - 1)
        else:
            function.node_def.add(name="value", op="Sin", input=["a"], attr=floats)
        graph.library.function.append(function)
    branch(graph.node.add(), ["predicate", "x"], 24)
    graph.node.add(name="out", op="Identity", input=["value"], attr=floats)
    return graph


GRAPHS = [string_add, string_broadcast, many_strings, csv, list_of_strings, list_of_lists, many_arrays, table_of_strings,
          prime_fft, lrn, slow_fold, nested_ifs]


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for build in GRAPHS:
        with tf.Graph().as_default() as graph:
            built = build()
            if tf.is_tensor(built):
                tf.identity(built, "out")
                built = graph.as_graph_def()
        (out / f"{build.__name__}.pb").write_bytes(built.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
