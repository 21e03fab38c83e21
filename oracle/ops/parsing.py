"""Cases for the ops that parse tf.Example, tf.SequenceExample and TensorProto messages."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ops.base import BOOL, C64, F16, F32, F64, I32, I64, STRING, U8, Cases, Const, Draw, Spec, case, label, op, raw

BAD = "InvalidArgument"
NO_STRINGS = np.empty(0, STRING)
PEOPLE: list[dict[str, list[Any]]] = [
    {
        "age": [31],
        "height": [1.5],
        "name": [b"ann"],
        "grid": [1.0, 2.0, 3.0, 4.0],
        "ids": [7, -1, 2**40, 0],
        "scores": [0.25],
        "tags": [b"x", b"", b"\xff\0y"],
    },
    {"age": [-5], "name": [b""], "grid": [0.5, -0.5, 1e9, 8.0], "scores": [1.0, -2.0, 3.5], "unread": [1]},
    {"age": [2**62], "height": [1.75], "name": ["né".encode()], "ids": [3, 4], "tags": [b"z"]},
]


class Dense(NamedTuple):
    """A dense feature. It is required if it has no default; a leading -1 in its shape pads it with the default."""

    dtype: Any
    shape: tuple[int, ...] = ()
    default: Any = ()


def feature(values: list[Any]) -> tf.train.Feature:
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])] if values else None
    return tf.train.Feature(**({kind: {"value": values}} if kind else {}))


def example(fields: dict[str, list[Any]]) -> bytes:
    message = tf.train.Example(features={"feature": {key: feature(values) for key, values in fields.items()}})
    return message.SerializeToString(deterministic=True)


def nested(*path: int, body: bytes) -> bytes:
    """Wraps a short body in length-delimited protobuf fields, outermost first."""
    for number in reversed(path):
        body = bytes([number << 3 | 2, len(body)]) + body
    return body


def unpacked_example() -> bytes:
    """Returns an Example whose repeated numbers each carry their own tag, as older writers produce."""
    ids = nested(1, body=b"ids") + nested(2, 3, body=b"\x08\x05\x08\xac\x02")
    scores = nested(1, body=b"scores") + nested(2, 2, body=b"".join(b"\x0d" + F32.type(x).tobytes() for x in (1.5, -2)))
    return nested(1, body=nested(1, body=ids) + nested(1, body=scores))


def strings(value: Any) -> np.ndarray | Const:
    """Makes a string input, stored in the graph if .npy could not hold it."""
    x = np.array(value, STRING)
    return Const(x) if any(s.endswith(b"\0") for s in x.ravel()) else x


@op("ParseExample ParseExampleV2 ParseSingleExample", exact=True)
def parse_example(d: Draw) -> Cases:
    def parse(
        name: str,
        records: Any,
        dense: dict[str, Dense] | None = None,
        sparse: dict[str, Any] | None = None,
        ragged: dict[str, Any] | None = None,
        splits: Any = I64,
        **more: Any,
    ) -> Spec:
        dense, sparse, ragged = dense or {}, sparse or {}, ragged or {}
        defaults = [Const(np.array(f.default, f.dtype)) for f in dense.values()]
        attrs = {
            "sparse_types": list(sparse.values()),
            **more,
            "dense_shapes": [[None if n < 0 else n for n in f.shape] for f in dense.values()],
        }
        if d.op == "ParseSingleExample":
            return case(
                name,
                strings(records[-1]),
                defaults,
                num_sparse=len(sparse),
                sparse_keys=list(sparse),
                dense_keys=list(dense),
                **attrs,
            )
        if d.op == "ParseExample":
            key_lists = ([Const(key) for key in group] for group in (sparse, dense))
            return case(name, strings(records), Const(NO_STRINGS), *key_lists, defaults, **attrs)
        keys = (Const(np.array(list(group), STRING)) for group in (sparse, dense, ragged))
        return case(
            name,
            strings(records),
            Const(NO_STRINGS),
            *keys,
            defaults,
            num_sparse=len(sparse),
            ragged_value_types=list(ragged.values()),
            ragged_split_types=[splits] * len(ragged),
            **attrs,
        )

    people = [example(person) for person in PEOPLE]
    required = {"name": Dense(STRING, (1,)), "age": Dense(I64)}
    optional = {"height": Dense(F32, (), -1), "grid": Dense(F32, (2, 2), [[9, 8], [7, 6]]), "city": Dense(STRING, (), b"?")}
    lists = {"tags": STRING, "ids": I64, "scores": F32}
    yield parse("required", people, required)
    yield parse("defaults", people, optional)
    yield parse(
        "padded", people, {"ids": Dense(I64, (-1, 2), -9), "scores": Dense(F32, (-1,), 0), "tags": Dense(STRING, (-1,), b"pad")}
    )
    yield parse("sparse", people, sparse=lists)
    yield parse("dense_and_sparse", people[::-1], required | optional, lists)
    yield parse("blank_record", [b""], optional, lists)
    yield parse("feature_without_a_kind", [example({"height": [], "ids": []})], optional, lists)
    yield parse("unpacked_numbers", [unpacked_example()], sparse=lists)
    yield parse("concatenated_records", [people[0] + people[2]], required, lists)
    yield parse("required_is_missing", people[:2], {"height": Dense(F32)}, error=BAD)
    yield parse("wrong_type", people, {"age": Dense(F32)}, error=BAD)
    yield parse("wrong_sparse_type", people, sparse={"ids": STRING}, error=BAD)
    yield parse("wrong_count", people[:2], {"grid": Dense(F32, (3,))}, error=BAD)
    yield parse("truncated", [example({"name": [b"a long name"]})[:-3]], optional, error=BAD)
    if d.op != "ParseSingleExample":
        yield parse("empty_batch", NO_STRINGS, required, lists)
    if d.op == "ParseExampleV2":
        yield parse("ragged", people, ragged=lists)
        yield parse("every_kind_int32_splits", people, required, {"tags": STRING}, {"ids": I64, "absent": F32}, I32)
        yield parse("scalar_record", people[0], required | optional, {"tags": STRING}, {"ids": I64})


def record(context: dict[str, list[Any]], **lists: list[list[Any]]) -> bytes:
    steps = {key: {"feature": [feature(step) for step in rows]} for key, rows in lists.items()}
    return tf.train.SequenceExample(
        context={"feature": {k: feature(v) for k, v in context.items()}}, feature_lists={"feature_list": steps}
    ).SerializeToString(deterministic=True)


@op("ParseSequenceExampleV2", exact=True)
def parse_sequence_example(d: Draw) -> Cases:
    def parse(name: str, records: Any, context: dict[str, Any], lists: dict[str, Any], **more: Any) -> Spec:
        def graph(serialized: tf.Tensor) -> list[tf.Tensor]:
            parsed = tf.io.parse_sequence_example(serialized, context, lists)
            return tf.nest.flatten(parsed, expand_composites=True)

        return case(name, Const(np.array(records, STRING)), graph=graph, **more)

    records = [
        record(PEOPLE[0], frames=[[1.0, 2.0], [3.0, 4.0]], words=[[b"a", b"b"], [b"c"]], marks=[[1]]),
        record(PEOPLE[1], frames=[[7.0, 8.0]], words=[[b"d"]]),
    ]
    context = {
        "age": tf.io.FixedLenFeature([], I64),
        "height": tf.io.FixedLenFeature([], F32, -1.0),
        "tags": tf.io.VarLenFeature(tf.string),
    }
    frames = tf.io.FixedLenSequenceFeature([2], F32)
    yield parse("dense", records, context, {"frames": frames})
    yield parse("sparse", records, {}, {"words": tf.io.VarLenFeature(tf.string)})
    yield parse("missing_allowed", records, {}, {"marks": tf.io.FixedLenSequenceFeature([], I64, allow_missing=True)})
    yield parse("missing", records, {}, {"marks": tf.io.FixedLenSequenceFeature([], I64)}, error=BAD)
    yield parse("wrong_step_size", records, {}, {"frames": tf.io.FixedLenSequenceFeature([3], F32)}, error=BAD)


@op("ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample", exact=True)
def parse_every_sequence_form(d: Draw) -> Cases:
    records = [
        record(PEOPLE[0], frames=[[1.0, 2.0], [3.0, 4.0]], words=[[b"a", b"b"], [], [b"c"]]),
        record(PEOPLE[1], words=[[b"d"]]),
    ]
    attrs = {
        "context_sparse_types": [STRING],
        "context_dense_shapes": [[]],
        "feature_list_sparse_types": [STRING],
        "feature_list_dense_types": [F32],
        "feature_list_dense_shapes": [[2]],
    }
    counts = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
    keys = {
        "context_sparse_keys": "tags",
        "context_dense_keys": "height",
        "feature_list_sparse_keys": "words",
        "feature_list_dense_keys": "frames",
    }
    defaults = [Const(F32.type(-1))]
    if d.op == "ParseSingleSequenceExample":
        for name, one in zip(("whole", "list_missing"), records):
            yield case(name, strings(one), ["frames"], *([Const(key)] for key in keys.values()), defaults, "", **attrs)
    elif d.op == "ParseSequenceExample":
        named = {"feature_list_dense_missing_assumed_empty": ["frames"], **{name: [key] for name, key in keys.items()}}
        yield case("batch", strings(records), NO_STRINGS, defaults, Ncontext_dense=1, **named, **counts, **attrs)
    else:
        vectors = [["tags"], ["height"], NO_STRINGS, ["marks"], ["frames"], NO_STRINGS]
        # No ragged features, because TensorFlow leaves a lone record's splits uninitialised.
        yield case("scalar_record", strings(records[0]), NO_STRINGS, *vectors, [True], defaults, **counts, **attrs)
        for group, dtype in (("context", I64), ("feature_list", STRING)):
            attrs |= {f"{group}_ragged_value_types": [dtype], f"{group}_ragged_split_types": [I32]}
        vectors[2], vectors[5] = ["ids"], ["words"]
        for name, batch in {"every_form": records, "empty_batch": NO_STRINGS}.items():
            yield case(name, strings(batch), NO_STRINGS, *vectors, [True], defaults, **counts, **attrs)


@op("ParseTensor", exact=True)
def parse_tensor(d: Draw) -> Cases:
    def proto(x: np.ndarray) -> np.ndarray | Const:
        return strings(tf.make_tensor_proto(x).SerializeToString())

    for dtype in (F32, F64, F16, I32, I64, U8, BOOL, C64, STRING):
        yield case(label(dtype), proto(d.values(2, 3, dtype=dtype)), out_type=dtype)
    yield case("scalar", proto(d.floats()), out_type=F32)
    yield case("empty", proto(d.floats(0, 3)), out_type=F32)
    yield case("last_value_repeats", strings(tf.make_tensor_proto([1, 2], I32, [5]).SerializeToString()), out_type=I32)
    yield case("wrong_type", proto(d.floats(2)), out_type=I32, error=BAD)
    yield case("not_a_proto", "plain text", out_type=F32, error=BAD)


@op("SerializeTensor", exact=True)
def serialize_tensor(d: Draw) -> Cases:
    for dtype in (F32, I64, BOOL, STRING):
        yield case(
            f"{label(dtype)}_round_trip",
            d.values(2, 3, dtype=dtype),
            graph=lambda t: raw("ParseTensor", raw(d.op, t), out_type=t.dtype),
        )
        yield case(f"{label(dtype)}_bytes", d.values(2, 3, dtype=dtype))
