"""SavedModels written with tf.Module and tf.saved_model.save."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from recording import integers, matrix, normal, pick, uniform
from saved.base import FOLDER, Builder, Call, batches

Spec = tf.TensorSpec
Outputs = dict[str, tf.Tensor]
FRUIT = ["apple", "pear", "fig", "plum", "kiwi", "açaí", "lime"]


def takes(*specs: tf.TensorSpec) -> Callable[[Callable[..., Outputs]], Any]:
    return tf.function(input_signature=specs)


def save(state: Any, options: tf.saved_model.SaveOptions | None = None, **signatures: Any) -> None:
    """Saves signatures together with the variables and tables that they capture."""
    module = tf.Module()
    module.state = state
    tf.saved_model.save(module, FOLDER, signatures, options)


def weights(*shapes: tuple[int, int]) -> list[tf.Variable]:
    return [tf.Variable(matrix(*shape)) for shape in shapes]


def example(**features: Any) -> bytes:
    """Serializes a tf.Example, leaving out empty features."""
    message = tf.train.Example()
    for name, values in features.items():
        if len(values := np.asarray(values)):
            feature = message.features.feature[name]
            if values.dtype.kind == "U":
                feature.bytes_list.value.extend(s.encode() for s in values)
            else:
                (feature.float_list if values.dtype.kind == "f" else feature.int64_list).value.extend(values.tolist())
    message.features.feature["~end"].bytes_list.value.append(b".")  # sorts last: .npy would drop a final NUL
    return message.SerializeToString(deterministic=True)


def signatures() -> list[Call]:
    down, up = state = weights((12, 4), (4, 12))
    encode = takes(Spec([None, 12]))(lambda x: {"code": tf.tanh(x @ down)})
    decode = takes(Spec([None, 4]))(lambda code: {"x": code @ up})

    @takes(Spec([None, 12]), Spec([]))
    def score(x: tf.Tensor, limit: tf.Tensor) -> Outputs:
        error = tf.norm(decode(encode(x)["code"])["x"] - x, axis=1)
        return {"error": error, "same_error": error, "odd": error > limit, "echo": x}

    save(state, serving_default=score, encode=encode, decode=decode, constants=takes()(lambda: {"down": down + 0}))
    inputs = {"x": normal(5, 12), "limit": np.float32(3.5)}
    return [
        Call("score", inputs),
        Call("one_output", inputs, outputs=["odd"]),
        Call("no_inputs", {}, "constants"),
        Call("missing_input", {"x": normal(2, 12)}, outputs=["odd"], fails=True),
        *batches(lambda n: {"x": normal(n, 12)}, (0, 4), signature="encode"),
        *batches(lambda n: {"code": normal(n, 4)}, (1, 7), signature="decode"),
    ]


def greedy_decoder() -> list[Call]:
    width = 16
    embed, place = tf.Variable(normal(40, width)), tf.Variable(normal(32, width))
    qkv, mix, head = state = weights((width, 3 * width), (width, width), (width, 40))

    @takes(Spec([None], tf.int32), Spec([], tf.int32))
    def generate(first: tf.Tensor, steps: tf.Tensor) -> Outputs:
        keys = values = tf.zeros([tf.size(first), 0, width])
        token, done, total = first, first < 0, tf.zeros_like(first, tf.float32)
        tokens = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        for t in tf.range(steps):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(keys, tf.TensorShape([None, None, width])), (values, tf.TensorShape([None, None, width]))]
            )
            x = tf.gather(embed, token) + place[t]
            q, k, v = tf.split((x @ qkv)[:, None], 3, axis=-1)
            keys, values = tf.concat([keys, k], 1), tf.concat([values, v], 1)
            seen = tf.nn.softmax(tf.matmul(q, keys, transpose_b=True) / 4) @ values
            scores = tf.nn.log_softmax((x + tf.nn.gelu(seen[:, 0] @ mix)) @ head)
            token = tf.where(done, 0, tf.argmax(scores, -1, tf.int32))
            total += tf.where(done, 0.0, tf.reduce_max(scores, -1))
            tokens, done = tokens.write(t, token), done | (token < 4)
            if tf.reduce_all(done):
                break
        return {"tokens": tf.transpose(tokens.stack()), "log_probability": total}

    save([embed, place, *state], serving_default=generate)
    return batches(lambda n: {"first": integers(4, 40, n), "steps": np.int32(10 + 2 * n)})


def vocabulary_asset() -> list[Call]:
    Path("fruit.txt").write_text("\n".join(FRUIT) + "\n", "utf-8")
    Path("prices.tsv").write_text("".join(f"{w}\t{1.25 * i}\n" for i, w in enumerate(FRUIT)), "utf-8")
    line, number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
    from_file = tf.lookup.TextFileInitializer
    ids = tf.lookup.StaticVocabularyTable(from_file("fruit.txt", tf.string, line, tf.int64, number), 3)
    names = tf.lookup.StaticHashTable(from_file("fruit.txt", tf.int64, number, tf.string, line), "?")
    prices = tf.lookup.StaticHashTable(from_file("prices.tsv", tf.string, 0, tf.float32, 1), -1.0)
    embed = tf.Variable(normal(len(FRUIT) + 3, 5))

    @takes(Spec([None], tf.string))
    def serve(words: tf.Tensor) -> Outputs:
        found = ids.lookup(words)
        return {
            "ids": found,
            "names": names.lookup(found),
            "prices": prices.lookup(words),
            "vectors": tf.nn.embedding_lookup(embed, found),
        }

    save([ids, names, prices, embed], serving_default=serve)
    return batches(lambda n: {"words": pick([*FRUIT, "Fig", "yam", ""], n)}, (1, 6, 30))


def mutable_table() -> list[Call]:
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    table.insert(FRUIT, normal(len(FRUIT), 2))
    save(table, serving_default=takes(Spec([None], tf.string))(lambda keys: {"rows": table.lookup(keys), "size": table.size()}))
    return batches(lambda n: {"keys": pick([*FRUIT, "yam"], n)})


def example_input() -> list[Call]:
    embed, (head,) = tf.Variable(normal(20, 4)), weights((8, 2))

    @takes(Spec([None], tf.string))
    def serve(examples: tf.Tensor) -> Outputs:
        parsed = tf.io.parse_example(
            examples,
            {
                "size": tf.io.FixedLenFeature([3], tf.float32),
                "count": tf.io.FixedLenFeature([1], tf.int64, [2]),
                "tags": tf.io.VarLenFeature(tf.string),
                "clicks": tf.io.RaggedFeature(tf.int64),
            },
        )
        tags = parsed["tags"].with_values(tf.strings.to_hash_bucket_fast(parsed["tags"].values, 20))
        pooled = tf.nn.safe_embedding_lookup_sparse(embed, tags, combiner="mean")
        x = tf.concat([parsed["size"], tf.cast(parsed["count"], tf.float32), pooled], 1)
        return {"scores": x @ head, "clicks": parsed["clicks"].to_tensor(-1), "tags": tf.sparse.to_dense(parsed["tags"])}

    save([embed, head], serving_default=serve)
    return [
        *batches(
            lambda n: {
                "examples": [
                    example(
                        size=normal(3),
                        count=integers(0, 4, i % 2),
                        tags=pick(FRUIT, (i + 2) % 4),
                        clicks=integers(-9, 900, (i + 1) % 3),
                    )
                    for i in range(n)
                ]
            }
        ),
        Call("required_feature_missing", {"examples": [example(count=[1])]}, outputs=["scores"], fails=True),
        Call("not_an_example", {"examples": [b"\n\x7f cut short"]}, outputs=["scores"], fails=True),
    ]


def png_input() -> list[Call]:
    kernel, (head,) = tf.Variable(normal(3, 3, 3, 6, scale=0.3)), weights((6 * 7 * 7, 4))

    def prepare(data: tf.Tensor) -> tf.Tensor:
        return tf.image.resize(tf.image.convert_image_dtype(tf.io.decode_png(data, 3), tf.float32), [16, 16]) - 0.5

    @takes(Spec([None], tf.string))
    def serve(files: tf.Tensor) -> Outputs:
        x = tf.map_fn(prepare, files, fn_output_signature=tf.float32)
        logits = tf.reshape(tf.nn.relu(tf.nn.conv2d(x, kernel, 2, "VALID")), [-1, 6 * 7 * 7]) @ head
        return {"logits": logits, "best": tf.gather(FRUIT, tf.argmax(logits, 1))}

    save([kernel, head], serving_default=serve)
    return [
        *batches(
            lambda n: {
                "files": [
                    tf.io.encode_png(integers(0, 256, 9 + 5 * i, 30 - 3 * i, (3, 1, 4)[i % 3], dtype=np.uint8)).numpy()
                    for i in range(n)
                ]
            },
            (1, 3, 6),
        ),
        Call("not_a_png", {"files": [b"plain text"]}, outputs=["logits"], fails=True),
    ]


def audio_front_end() -> list[Call]:
    (head,) = state = weights((10, 4))

    @takes(Spec([None, None]))
    def serve(wave: tf.Tensor) -> Outputs:
        power = tf.abs(tf.signal.stft(wave, 200, 80, 256, pad_end=True)) ** 2
        mel = tf.math.log(tf.tensordot(power, tf.signal.linear_to_mel_weight_matrix(20, 129, 8000, 100, 3800), 1) + 1e-2)
        cepstrum = tf.signal.mfccs_from_log_mel_spectrograms(mel)[..., :10]
        return {"mel": mel, "cepstrum": cepstrum, "logits": tf.reduce_mean(cepstrum, 1) @ head}

    save(state, serving_default=serve)
    return batches(
        lambda n: {
            "wave": normal(n, 700 + 50 * n, scale=0.1)
            + np.sin(uniform(0.1, 2.5, n, 1) * np.arange(700 + 50 * n, dtype=np.float32))
        },
        (1, 2, 5),
    )


def mutating_signature() -> list[Call]:
    calls, mean = tf.Variable(41, dtype=tf.int64), tf.Variable(normal(4))

    @takes(Spec([None, 4]))
    def observe(x: tf.Tensor) -> Outputs:
        before = mean.read_value()
        for row in x:
            mean.assign_sub(0.25 * (mean - row))
        calls.assign_add(1)
        return {"before": before, "after": mean.read_value(), "calls": calls.read_value()}

    save([calls, mean], serving_default=observe, peek=takes()(lambda: {"calls": calls.read_value()}))
    return [*batches(lambda n: {"x": normal(n, 4)}, (0, 1, 6)), Call("peek", {}, "peek")]


def variable_dtypes() -> list[Call]:
    floats = {t.name: tf.Variable(tf.cast(normal(6, 3, dtype=np.float64), t)) for t in (tf.float16, tf.bfloat16, tf.float64)}
    others = {t.name: tf.Variable(tf.cast(integers(0, 120, 6), t)) for t in (tf.int8, tf.uint8, tf.int16, tf.int32)}
    others |= {
        "int64": tf.Variable(integers(-(2**62), 2**62, 6, dtype=np.int64)),
        "bool": tf.Variable(normal(6) > 0),
        "string": tf.Variable(["", "x" * 300, *FRUIT[2:6]]),
        "complex64": tf.Variable(normal(6) + 1j * normal(6)),
    }
    title, empty = tf.Variable("scalar string"), tf.Variable(tf.zeros([0, 3]))

    @takes(Spec([None], tf.int32))
    def rows(at: tf.Tensor) -> Outputs:
        found = {name: tf.gather(variable, at) for name, variable in (floats | others).items()}
        return found | {"bfloat16": tf.cast(found["bfloat16"], tf.float32), "title": title.read_value(), "empty": empty + 0}

    def project(name: str) -> Any:
        return takes(Spec([None, 6], name))(lambda x: {"y": tf.tanh(x @ floats[name])})

    save([floats, others, title, empty], serving_default=rows, float16=project("float16"), float64=project("float64"))
    return [
        *batches(lambda n: {"at": integers(0, 6, n)}, (1, 12), tolerance=0),
        *batches(lambda n: {"x": normal(n, 6, scale=0.4, dtype=np.float16)}, (4,), signature="float16", tolerance=4e-3),
        *batches(lambda n: {"x": normal(n, 6, scale=0.4, dtype=np.float64)}, (4,), signature="float64", tolerance=1e-11),
    ]


def chain(options: tf.saved_model.SaveOptions | None, *shapes: tuple[int, int]) -> list[Call]:
    state = weights(*shapes)

    @takes(Spec([None, shapes[0][0]]))
    def serve(x: tf.Tensor) -> Outputs:
        for w in state:
            x = tf.tanh(x @ w)
        return {"y": x}

    save(state, options, serving_default=serve)
    return batches(lambda n: {"x": normal(n, shapes[0][0])})


def sharded_checkpoint() -> list[Call]:
    """The size limit spreads the checkpoint over several files and cuts the large variables into slices."""
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=6000)
    return chain(tf.saved_model.SaveOptions(experimental_sharding_callback=policy), (30, 70), (70, 40), (40, 5))


def many_variables() -> list[Call]:
    """Long keys make the checkpoint's index span several blocks."""
    shifts = {f"{i:03}_{'offset_' * 150}": tf.Variable(normal(3)) for i in range(300)}
    save(shifts, serving_default=takes(Spec([None], tf.int32))(lambda at: {"y": tf.gather(tf.stack(list(shifts.values())), at)}))
    return batches(lambda n: {"at": integers(0, 300, n)}, (1, 400))


def no_variables() -> list[Call]:
    @tf.function(jit_compile=True)
    def standardize(x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-3)

    @takes(Spec([None, None]))
    def serve(x: tf.Tensor) -> Outputs:
        tf.debugging.assert_less(tf.abs(x), 100.0)
        return {"y": standardize(x)}

    save(None, serving_default=serve)
    return [*batches(lambda n: {"x": normal(n, 4 + n)}), Call("assert", {"x": normal(2, 3) + 200}, outputs=["y"], fails=True)]


def reloaded_backbone() -> list[Call]:
    """A model saved around another model that was itself loaded from disk."""
    chain(None, (6, 10), (10, 8))
    backbone, (head,) = tf.saved_model.load(Path(FOLDER).rename("backbone")), weights((8, 3))
    embed = backbone.signatures["serving_default"]
    save([backbone, head], serving_default=takes(Spec([None, 6]))(lambda x: {"y": embed(x=x)["y"] @ head}))
    return batches(lambda n: {"x": normal(n, 6)})


BUILDERS: dict[str, Builder] = {
    f"module_{build.__name__}": build
    for build in (
        signatures,
        greedy_decoder,
        vocabulary_asset,
        mutable_table,
        example_input,
        png_input,
        audio_front_end,
        mutating_signature,
        variable_dtypes,
        sharded_checkpoint,
        many_variables,
        no_variables,
        reloaded_backbone,
    )
}
