"""Rankers: many like branches of sparse look-ups that meet in one concatenation, in each of their spellings."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from recording import integers, normal, pick, uniform, v1
from saved import tf1
from saved.base import Builder, Call, batches
from saved.modules import FRUIT, Outputs, Spec, example, save, takes

COMBINERS = ["sum", "mean", "sqrtn"]


def feature_columns(fc: Any) -> list[Any]:
    """Returns columns whose names interleave their kinds."""
    fruit = fc.categorical_column_with_vocabulary_list("fruit", FRUIT[:4], num_oov_buckets=2)
    known = fc.categorical_column_with_vocabulary_list("known", FRUIT[:3])  # Other words get the id -1.
    shop, day = fc.categorical_column_with_hash_bucket("shop", 17), fc.categorical_column_with_identity("day", 7)
    band = fc.bucketized_column(fc.numeric_column("size", default_value=0.0), [-0.5, 0.0, 0.8])
    columns = [
        fc.embedding_column(column, width, combiner)
        for column, width, combiner in zip([fruit, known, shop], [3, 8, 20], COMBINERS)
    ]
    for combiner in COMBINERS:
        words = fc.categorical_column_with_vocabulary_list(combiner, FRUIT[:5])
        columns.append(fc.embedding_column(fc.weighted_categorical_column(words, f"{combiner}_weight"), 4, combiner))
    columns += [fc.indicator_column(column) for column in (known, day, band)]
    columns += [fc.embedding_column(band, 2), fc.embedding_column(fc.crossed_column([band, "shop", "fruit"], 31), 4)]
    for i, name in enumerate(["age", "height", "price", "views", "weeks"]):
        scaled = lambda x, i=i: (tf.math.log1p(abs(x)) - 0.1 * (i + 1)) / (i + 2)  # noqa: E731
        columns.append(fc.numeric_column(name, [1 + i % 2], default_value=0.5, normalizer_fn=scaled))
    return columns


def examples(n: int) -> dict[str, list[bytes]]:
    def features(i: int) -> dict[str, Any]:
        drawn = {name: pick(FRUIT, (i + j) % 4) for j, name in enumerate(["fruit", "known", "shop", *COMBINERS], 1)}
        drawn |= {f"{name}_weight": uniform(-0.5, 2, len(drawn[name])) for name in COMBINERS}
        drawn |= {name: normal(1 + j % 2) for j, name in enumerate(["age", "height", "price", "views", "weeks"]) if (i + j) % 5}
        return drawn | {"size": normal(1), "day": integers(0, 7, (i + 2) % 4)}

    return {"examples": [example(**features(i)) for i in range(n)]}


def column_calls() -> list[Call]:
    return [*batches(examples, (1, 9)), Call("no_features", {"examples": [example(), example()]}),
            Call("day_out_of_range", {"examples": [example(day=[7])]})]


def ranker_columns_v2() -> list[Call]:
    columns = feature_columns(tf.feature_column)
    layer, spec = tf.keras.layers.DenseFeatures(columns), tf.feature_column.make_parse_example_spec(columns)
    save(
        layer,
        serving_default=takes(Spec([None], tf.string))(lambda examples: {"features": layer(tf.io.parse_example(examples, spec))}),
    )
    return column_calls()


@tf1.legacy_graph()
def ranker_columns_v1() -> list[Call]:
    fc, serialized = v1.feature_column, v1.placeholder(tf.string, [None])
    columns = feature_columns(fc)
    features = tf.io.parse_example(serialized, fc.make_parse_example_spec(columns))
    wide = [column.categorical_column for column in columns if hasattr(column, "dimension")]
    outputs = {"features": fc.input_layer(features, columns), "wide": fc.linear_model(features, wide, 2)}
    tf1.save(tf1.signature({"examples": serialized}, outputs), main_op=v1.tables_initializer())
    return column_calls()


def ranker_sparse_lookups() -> list[Call]:
    table = tf.Variable(normal(9, 5))

    @takes(Spec([None, 2], tf.int64), Spec([None], tf.int64), Spec([None]), Spec([2], tf.int64))
    def safe(indices: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, shape: tf.Tensor) -> Outputs:
        sparse, weighted = tf.SparseTensor(indices, ids, shape), tf.SparseTensor(indices, weights, shape)
        return {f"{combiner}_{default}_{w is not None}": tf.nn.safe_embedding_lookup_sparse(table, sparse, w, combiner, default)
                for combiner in COMBINERS for default, w in [(None, None), (None, weighted), (2, None), (3, weighted)]}

    @takes(Spec([None, 2], tf.int64), Spec([None], tf.int64), Spec([None]), Spec([2], tf.int64))
    def plain(indices: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, shape: tf.Tensor) -> Outputs:
        sparse, weighted = tf.SparseTensor(indices, ids, shape), tf.SparseTensor(indices, weights, shape)
        parts = [tf.nn.embedding_lookup_sparse(table, sparse, w, combiner) for combiner in COMBINERS for w in (None, weighted)]
        return {"joined": tf.concat([*parts, tf.nn.embedding_lookup_sparse(table, sparse, None, allow_fast_lookup=True)], 1)}

    def call(name: str, signature: str, rows: list[int], ids: list[int], weights: list[float], fails: bool = False) -> Call:
        indices = np.array([[row, i] for i, row in enumerate(rows)], np.int64).reshape(-1, 2)
        inputs = {
            "indices": indices,
            "ids": np.array(ids, np.int64),
            "weights": np.array(weights, np.float32),
            "shape": np.array([5, 9]),
        }
        return Call(f"{signature}_{name}", inputs, signature, fails=fails)

    save(table, safe=safe, plain=plain)
    calls = [
        call("unsorted", "safe", [3, 0, 3, 1], [1, 2, 3, 4], [1, 2, 3, 4]),
        call("unsorted", "plain", [3, 0], [1, 2], [1, 2], True),
        call("pruned", "safe", [0, 0, 1, 2, 2, 4], [-1, 2, -5, 3, 4, 8], [1, 2, 3, 0, -1, np.nan]),
        call("negative_id", "plain", [0], [-1], [1], True),
        call("row_past_the_shape", "safe", [5], [1], [1], True),
    ]
    for signature in ("safe", "plain"):
        calls += [
            call("gaps", signature, [1, 1, 1, 3], [4, 0, 4, 8], [0.5, 2, 1, 3]),
            call("empty", signature, [], [], []),
            call("weights_cancel", signature, [0, 0, 1], [1, 2, 3], [1, -1, 0]),
            call("id_past_the_table", signature, [0], [9], [1], True),
        ]
    return calls


def ranker_keras_layers() -> list[Call]:
    layers = tf.keras.layers
    inputs = {name: layers.Input([1], name=name) for name in ["age", "height", "price", "views"]}
    parts = [layers.Normalization(mean=0.1 * (i + 1), variance=i + 2)(x) for i, x in enumerate(inputs.values())]
    inputs |= {
        name: layers.Input([length], name=name, dtype=tf.string) for name, length in [("fruit", 1), ("shop", 1), ("basket", 3)]
    }
    parts += [
        layers.Flatten()(layers.Embedding(5, 4)(layers.StringLookup(vocabulary=FRUIT[:4])(inputs["fruit"]))),
        layers.GlobalAveragePooling1D()(layers.Embedding(11, 6)(layers.Hashing(11)(inputs["basket"]))),
        tf.reduce_sum(layers.Embedding(13, 2)(layers.Hashing(13)(inputs["basket"])), 1),
        layers.Flatten()(layers.Embedding(7, 3)(layers.HashedCrossing(7)((inputs["fruit"], inputs["shop"])))),
        layers.StringLookup(vocabulary=FRUIT[:4], output_mode="multi_hot")(inputs["basket"]),
        layers.StringLookup(vocabulary=FRUIT[2:], output_mode="count")(inputs["basket"]),
        layers.CategoryEncoding(4, "one_hot")(layers.Discretization([-0.5, 0.0, 0.8])(inputs["price"])),
    ]
    model = tf.keras.Model(inputs, layers.Concatenate()(parts))
    specs = {name: Spec(x.shape, x.dtype, name) for name, x in inputs.items()}
    save(model, serving_default=tf.function(lambda x: {"features": model(x)}, input_signature=[specs]))
    return batches(
        lambda n: {k: pick(FRUIT, n, x.shape[1]) if x.dtype == tf.string else normal(n, 1) for k, x in inputs.items()}, (1, 9)
    )


BUILDERS: dict[str, Builder] = {
    build.__name__: build for build in (ranker_columns_v2, ranker_columns_v1, ranker_sparse_lookups, ranker_keras_layers)
}
