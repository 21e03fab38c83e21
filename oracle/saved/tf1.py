"""SavedModels as TensorFlow 1 wrote them: ref variables, Switch/Merge loops, a Saver and init ops."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from recording import integers, matrix, normal, pick, uniform, v1
from saved.base import FOLDER, Builder, Call, batches
from saved.modules import FRUIT, example
from tensorflow.core.protobuf import saved_model_pb2

Tensors = dict[str, tf.Tensor]


@contextlib.contextmanager
def legacy_graph() -> Iterator[None]:
    v1.disable_control_flow_v2()
    v1.disable_resource_variables()
    try:
        with tf.Graph().as_default():
            v1.set_random_seed(1)
            yield
    finally:
        v1.enable_control_flow_v2()
        v1.enable_resource_variables()


def signature(inputs: Tensors, outputs: Tensors) -> dict[str, Any]:
    return {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)}


def save(signatures: dict[str, Any], tags: tuple[str, ...] = ("serve",), as_text: bool = False, **options: Any) -> Any:
    """Saves the default graph with random trainable variables, so that running the initializers gives wrong answers."""
    builder = v1.saved_model.Builder(FOLDER)
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for variable in v1.trainable_variables():
            variable.load(session.run(variable) + normal(*variable.shape, scale=0.15), session)
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, list(tags), signatures, assets, **options)
    builder.save(as_text)
    return builder


def dense(x: tf.Tensor, units: int, name: str, **options: Any) -> tf.Tensor:
    with v1.variable_scope(name):
        return x @ v1.get_variable("kernel", [x.shape[-1], units], **options) + v1.get_variable("bias", [units])


@legacy_graph()
def trained_convnet() -> list[Call]:
    """Keeps its training half: gradients, optimizer slots, summaries and an is_training switch."""
    x, labels = v1.placeholder(tf.float32, [None, 12, 12, 1]), v1.placeholder(tf.int64, [None])
    training = v1.placeholder_with_default(False, [])
    y = tf.nn.conv2d(x, v1.get_variable("filter", [3, 3, 1, 8]), 1, "SAME")
    scale, shift = v1.Variable(uniform(0.7, 1.3, 8)), v1.Variable(normal(8, scale=0.1))
    mean, variance = (v1.Variable(uniform(low, low + 0.4, 8), trainable=False) for low in (-0.2, 0.3))
    y = v1.cond(
        training,
        lambda: v1.nn.fused_batch_norm(y, scale, shift)[0],
        lambda: v1.nn.fused_batch_norm(y, scale, shift, mean, variance, is_training=False)[0],
    )
    y = tf.reshape(tf.nn.max_pool2d(tf.nn.lrn(tf.nn.relu(y)), 2, 2, "VALID"), [-1, 288])
    logits = dense(v1.cond(training, lambda: tf.nn.dropout(y, 0.5), lambda: y), 5, "head")
    loss = v1.losses.sparse_softmax_cross_entropy(labels, logits)
    v1.summary.scalar("loss", loss)
    v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
    save(signature({"image": x}, {"logits": logits, "class": tf.argmax(logits, 1)}))
    return batches(lambda n: {"image": normal(n, 12, 12, 1)})


@legacy_graph()
def partitioned_variables() -> list[Call]:
    ids = v1.placeholder(tf.int64, [None, 2])
    table = v1.get_variable("table", [50, 6], partitioner=v1.fixed_size_partitioner(4))
    rows = tf.concat([v1.nn.embedding_lookup(table, ids[:, i], way) for i, way in enumerate(("mod", "div"))], 1)
    save(signature({"ids": ids}, {"y": dense(rows, 7, "head", partitioner=v1.fixed_size_partitioner(3, axis=1))}))
    return batches(lambda n: {"ids": integers(0, 50, n, 2, dtype=np.int64)}, (1, 5, 40))


def lookup_with_init(collection: str) -> list[Call]:
    """Tables and a local variable that only the init op, listed in the given collection, fills."""
    Path("fruit.txt").write_text("\n".join(FRUIT) + "\n", "utf-8")
    words = v1.placeholder(tf.string, [None])
    ids = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer("fruit.txt", tf.string, -2, tf.int64, -1), len(FRUIT))
    upper = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(FRUIT, [w.upper() for w in FRUIT]), "-")
    embed = v1.get_variable("embed", [len(FRUIT) + 1, 4])
    doubled = v1.Variable(tf.zeros_like(embed), trainable=False, collections=[v1.GraphKeys.LOCAL_VARIABLES])
    v1.add_to_collection(collection, tf.group(v1.tables_initializer(), doubled.assign(2 * embed)))
    save(signature({"words": words}, {"y": tf.gather(doubled, ids.lookup(words)), "upper": upper.lookup(words)}))
    return batches(lambda n: {"words": pick([*FRUIT, "yam"], n)})


@legacy_graph()
def main_op() -> list[Call]:
    return lookup_with_init("saved_model_main_op")


@legacy_graph()
def legacy_init_op() -> list[Call]:
    return lookup_with_init("legacy_init_op")


def tag_sets() -> list[Call]:
    def network(activation: Any) -> dict[str, Any]:
        x = v1.placeholder(tf.float32, [None, 5])
        return signature({"x": x}, {"y": activation(dense(x, 3, "layer"))})

    with legacy_graph():
        builder = save(network(tf.sin), ("serve", "gpu"))
    for tags, activation in ((["train"], tf.tanh), (["serve"], tf.nn.softplus)):
        with legacy_graph():
            builder.add_meta_graph(tags, network(activation))
    builder.save()
    return [
        Call("_".join(tags), {"x": normal(2 + i, 5)}, tags=tags)
        for i, tags in enumerate((["serve"], ["gpu", "serve"], ["train"]))
    ]


@legacy_graph()
def text_format() -> list[Call]:
    x = v1.placeholder(tf.float32, [None, 6])
    y = dense(tf.nn.leaky_relu(dense(x @ matrix(6, 6), 9, "first")), 3, "second")
    save(signature({"x": x}, {"y": tf.nn.softmax(y)}), as_text=True, strip_default_attrs=True)
    return batches(lambda n: {"x": normal(n, 6)})


@legacy_graph()
def rnn_cells() -> list[Call]:
    x, lengths, cells = v1.placeholder(tf.float32, [None, None, 4]), v1.placeholder(tf.int32, [None]), v1.nn.rnn_cell
    forward = cells.MultiRNNCell([cells.BasicLSTMCell(8), cells.LSTMCell(7, use_peepholes=True, num_proj=5)])
    steps, (_, last) = v1.nn.bidirectional_dynamic_rnn(forward, cells.GRUCell(6), x, lengths, dtype=tf.float32)
    save(signature({"x": x, "lengths": lengths}, {"steps": tf.concat(steps, 2), "last": last}))
    return batches(lambda n: {"x": normal(n, 4 + n, 4), "lengths": integers(1, 5 + n, n)})


@legacy_graph()
def wide_and_deep() -> list[Call]:
    """Feature columns over tf.Example, with the classify and regress signatures of an Estimator."""
    fc, serialized = v1.feature_column, v1.placeholder(tf.string, [None])
    size = fc.numeric_column("size")
    band, fruit = fc.bucketized_column(size, [-0.5, 0.0, 0.8]), fc.categorical_column_with_vocabulary_list("fruit", FRUIT[:5])
    shop, day = fc.categorical_column_with_hash_bucket("shop", 17), fc.categorical_column_with_identity("day", 7)
    wide = [band, fruit, day, fc.crossed_column([band, "shop"], 31)]
    deep = [size, fc.indicator_column(fruit), fc.embedding_column(shop, 4, combiner="sqrtn")]
    features = tf.io.parse_example(serialized, fc.make_parse_example_spec(wide + deep))
    logits = fc.linear_model(features, wide, 2) + dense(tf.nn.relu(dense(fc.input_layer(features, deep), 8, "hidden")), 2, "head")
    classes = tf.tile([["no", "yes"]], [tf.shape(logits)[0], 1])
    save(
        {
            "serving_default": v1.saved_model.classification_signature_def(serialized, classes, tf.nn.softmax(logits)),
            "regress": v1.saved_model.regression_signature_def(serialized, logits[:, :1]),
        },
        main_op=v1.tables_initializer(),
        strip_default_attrs=True,
    )

    def inputs(n: int) -> dict[str, list[bytes]]:
        return {
            "inputs": [
                example(size=normal(1), fruit=pick(FRUIT, (i + 1) % 3), shop=pick(FRUIT, (i + 2) % 4), day=integers(0, 7, 1))
                for i in range(n)
            ]
        }

    return batches(inputs) + batches(inputs, (5,), signature="regress")


@legacy_graph()
def frozen() -> list[Call]:
    """Has neither a Saver nor a variables folder, and its nodes name a device."""
    with tf.device("/device:CPU:0"):
        x = v1.placeholder(tf.float32, [None, 8])
        best = tf.math.top_k(tf.nn.l2_normalize(x, 1) @ matrix(8, 30), 3)
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    graph = model.meta_graphs.add(
        graph_def=v1.get_default_graph().as_graph_def(),
        signature_def=signature({"x": x}, {"scores": best.values, "items": best.indices}),
    )
    graph.meta_info_def.tags.append("serve")
    Path(FOLDER).mkdir()
    Path(FOLDER, "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))
    return batches(lambda n: {"x": normal(n, 8)})


BUILDERS: dict[str, Builder] = {
    f"v1_{build.__name__}": build
    for build in (
        trained_convnet,
        partitioned_variables,
        main_op,
        legacy_init_op,
        tag_sets,
        text_format,
        rnn_cells,
        wide_and_deep,
        frozen,
    )
}
