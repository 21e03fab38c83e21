"""Keras architectures. Each is saved twice: by Keras 3's `export` and by Keras 2's `save`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tf_keras
from casefile import Arrays
from recording import integers, normal, pick, uniform
from saved.base import FOLDER, Builder, Call, batches

Design = tuple[Any, Callable[[int], Arrays]]  # a model, and its inputs for a batch size
WORDS = "the a film plot was is not very good bad dull great acting music ending too long short i loved it".split()


def randomize(model: Any) -> None:
    """Moves every weight off its initial value, as training would."""
    for weight in model.weights:
        name, shape = getattr(weight, "name", "").split("/")[-1].removesuffix(":0"), tuple(getattr(weight, "shape", ()))
        if name in ("gamma", "moving_variance"):
            weight.assign(uniform(0.6, 1.4, *shape))
        elif name in ("beta", "bias", "moving_mean"):
            weight.assign(normal(*shape, scale=0.15))
        elif name == "embeddings":
            weight.assign(normal(*shape, scale=0.7))
        elif name.endswith("kernel"):
            depthwise = "depthwise" in getattr(weight, "path", weight.name)
            fan_in = np.prod(shape[:2] if depthwise else shape[:-1])
            weight.assign(normal(*shape, scale=1.1 * fan_in**-0.5))


def export(api: Any, architecture: Callable[[Any], Design]) -> list[Call]:
    api.backend.clear_session()
    model, inputs = architecture(api)
    randomize(model)
    if api is keras:
        model.export(FOLDER)
    else:
        model.save(FOLDER)
    return batches(inputs)


def pictures(n: int, height: int, width: int, channels: int = 3) -> np.ndarray:
    """Returns noise on a colour of its own per picture, so that pooled features differ."""
    return normal(n, height, width, channels, scale=0.7) + normal(n, 1, 1, channels)


def padded_tokens(n: int, length: int, vocabulary: int) -> np.ndarray:
    return integers(1, vocabulary, n, length) * (np.arange(length) < integers(2, length + 1, n, 1))


def sentences(n: int) -> np.ndarray:
    return np.array([" ".join(pick([*WORDS, "GREAT!", "Plot,", "zebra", "café"], k)) for k in integers(1, 12, n)])


def mlp(k: Any) -> Design:
    x = y = k.Input((20,), name="x")
    for units, activation in ((48, "relu"), (33, "tanh"), (17, "selu")):
        y = k.layers.Dropout(0.2)(k.layers.BatchNormalization()(k.layers.Dense(units, activation)(y)))
    return k.Model(x, k.layers.Dense(5, "softmax")(y)), lambda n: {"x": normal(n, 20)}


def conv_norm(k: Any, x: Any, filters: int, size: int, stride: int = 1) -> Any:
    return k.layers.BatchNormalization()(k.layers.Conv2D(filters, size, stride, "same", use_bias=False)(x))


def resnet(k: Any) -> Design:
    layers = k.layers
    x = k.Input((32, 32, 3), name="image")
    y = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(8, 7, 2)(layers.ZeroPadding2D(3)(x))))
    y = layers.MaxPooling2D(3, 2, "same")(y)
    for filters, stride in ((8, 1), (16, 2), (16, 1), (24, 2)):
        branch = conv_norm(k, layers.ReLU()(conv_norm(k, y, filters, 3, stride)), filters, 3)
        y = layers.ReLU()(layers.Add()([branch, y if stride == 1 else conv_norm(k, y, filters, 1, stride)]))
    return k.Model(x, layers.Dense(10)(layers.GlobalAveragePooling2D()(y))), lambda n: {"image": pictures(n, 32, 32)}


def mobilenet(k: Any) -> Design:
    layers = k.layers
    x = k.Input((33, 31, 3), name="image")
    y = layers.ReLU(6.0)(conv_norm(k, layers.Rescaling(1 / 64, -2)(x), 8, 3, 2))
    for filters, size, stride in ((8, 3, 1), (12, 5, 2), (12, 3, 1)):
        z = layers.ReLU(6.0)(conv_norm(k, y, 3 * filters, 1))
        z = layers.Activation("swish")(layers.BatchNormalization()(layers.DepthwiseConv2D(size, stride, "same")(z)))
        gate = layers.Conv2D(6, 1, activation="relu")(layers.GlobalAveragePooling2D(keepdims=True)(z))
        z = conv_norm(k, layers.Multiply()([z, layers.Conv2D(3 * filters, 1, activation="hard_sigmoid")(gate)]), filters, 1)
        y = layers.Add()([y, z]) if stride == 1 else z
    y = layers.AveragePooling2D(3, 2, "same")(layers.SeparableConv2D(16, 3, activation="relu")(y))
    return k.Model(x, layers.Dense(7)(layers.Flatten()(y))), lambda n: {"image": 128 + 50 * pictures(n, 33, 31)}


def unet(k: Any) -> Design:
    layers = k.layers
    x = y = k.Input((12, 16, 2), name="image")
    skips = []
    for filters in (6, 12):
        skips.append(layers.LeakyReLU(0.1)(conv_norm(k, y, filters, 3)))
        y = layers.MaxPooling2D()(skips[-1])
    y = layers.Conv2D(16, 3, padding="same", dilation_rate=2, activation="elu")(y)
    for size in (3, 2):
        y = layers.Concatenate()([layers.Conv2DTranspose(8, size, 2, "same")(y), skips.pop()])
        y = layers.Conv2D(8, 3, padding="same", activation="relu")(y)
    y = layers.Conv2D(2, 1, activation="sigmoid")(layers.UpSampling2D(interpolation="bilinear")(y))
    return k.Model(x, y), lambda n: {"image": pictures(n, 12, 16, 2)}


def lstm(k: Any) -> Design:
    x = k.Input((None,), dtype="int32", name="tokens")
    y = k.layers.LSTM(20, return_sequences=True)(k.layers.Embedding(50, 12, mask_zero=True)(x))
    return k.Model(x, k.layers.Dense(4)(k.layers.LSTM(9)(y))), lambda n: {"tokens": padded_tokens(n, 6 + n, 50)}


def gru_bidirectional(k: Any) -> Design:
    x = k.Input((None, 5), name="series")
    y = k.layers.Bidirectional(k.layers.GRU(11, return_sequences=True))(k.layers.Masking()(x))
    outputs = {"steps": k.layers.Dense(3)(y), "summary": k.layers.SimpleRNN(6)(y)}
    return k.Model(x, outputs), lambda n: {"series": normal(n, 5 + n, 5) * (padded_tokens(n, 5 + n, 9) > 0)[..., None]}


def conv1d(k: Any) -> Design:
    layers = k.layers
    x = k.Input((64, 3), name="signal")
    y = layers.BatchNormalization()(layers.Conv1D(12, 5, 2, activation="relu")(x))
    for rate in (1, 2, 4):
        y = layers.Add()([y, layers.Conv1D(12, 3, padding="causal", dilation_rate=rate, activation="tanh")(y)])
    y = layers.AveragePooling1D(2)(layers.PReLU()(layers.SeparableConv1D(10, 3)(layers.MaxPooling1D()(y))))
    return k.Model(x, layers.Dense(4)(layers.GlobalMaxPooling1D()(y))), lambda n: {"signal": pictures(n, 1, 64)[:, 0]}


def transformer(k: Any) -> Design:
    layers = k.layers
    tokens, positions = (k.Input((None,), dtype="int32", name=name) for name in ("tokens", "positions"))
    y = layers.Add()([layers.Embedding(60, 24, mask_zero=True)(tokens), layers.Embedding(20, 24)(positions)])
    for causal in (False, True):
        y = layers.LayerNormalization()(layers.Add()([y, layers.MultiHeadAttention(3, 8)(y, y, use_causal_mask=causal)]))
        y = layers.LayerNormalization(epsilon=1e-12)(layers.Add()([y, layers.Dense(24)(layers.Dense(48, "gelu")(y))]))
    outputs = {"hidden": y, "logits": layers.Dense(3)(layers.GlobalAveragePooling1D()(y))}
    return k.Model([tokens, positions], outputs), lambda n: {
        "tokens": padded_tokens(n, 7 + n, 60),
        "positions": np.tile(np.arange(7 + n, dtype=np.int32), (n, 1)),
    }


def text_classifier(k: Any) -> Design:
    layers = k.layers
    x = k.Input((), dtype="string", name="text")
    ids = layers.TextVectorization(vocabulary=WORDS, output_sequence_length=10)(x)
    grams = layers.TextVectorization(max_tokens=40, ngrams=2, output_mode="tf_idf")
    grams.adapt(sentences(40))
    pooled = layers.GlobalAveragePooling1D()(layers.Embedding(len(WORDS) + 2, 16, mask_zero=True)(ids))
    y = layers.Dense(12, "tanh")(layers.Concatenate()([pooled, layers.Rescaling(0.2)(grams(x))]))
    return k.Model(x, layers.Dense(3, "softmax")(y)), lambda n: {"text": sentences(n)}


def tabular(k: Any) -> Design:
    layers = k.layers
    kinds = {"age": "float32", "city": "string", "code": "int64", "user": "string"}
    age, city, code, user = inputs = [k.Input((1,), dtype=dtype, name=name) for name, dtype in kinds.items()]
    cities = ["oslo", "lima", "pune", "kyiv"]
    features = [
        layers.Normalization(mean=45.0, variance=200.0)(age),
        layers.Discretization([25.0, 40.0, 60.0], output_mode="one_hot")(age),
        layers.StringLookup(vocabulary=cities, num_oov_indices=2, output_mode="one_hot")(city),
        layers.IntegerLookup(vocabulary=[3, 5, 8], output_mode="multi_hot")(code),
        layers.Embedding(32, 4)(layers.Hashing(32)(user)),
        layers.Embedding(16, 3)(layers.Hashing(16, salt=[7, 11])(user)),
    ]
    y = layers.Concatenate()([layers.Rescaling(1.0)(layers.Flatten()(f)) for f in features])
    return k.Model(inputs, layers.Dense(2, "sigmoid")(layers.Dense(16, "relu")(y))), lambda n: {
        "age": uniform(18, 80, n, 1),
        "city": pick([*cities, "bern", "quito"], n, 1),
        "code": integers(2, 9, n, 1, dtype=np.int64),
        "user": sentences(n)[:, None],
    }


BUILDERS: dict[str, Builder] = {
    f"{prefix}_{architecture.__name__}": partial(export, api, architecture)
    for prefix, api in (("keras3", keras), ("keras2", tf_keras))
    for architecture in (mlp, resnet, mobilenet, unet, lstm, gru_bidirectional, conv1d, transformer, text_classifier, tabular)
}
