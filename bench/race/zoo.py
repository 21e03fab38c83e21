"""Builds the race's workloads with random weights and real architectures: zoo.py OUT_DIR [NAME...]."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers
from workload import Workload, main


def floats(*shape: int) -> np.ndarray:
    return np.random.standard_normal(shape).astype(np.float32)


def vision(application: Callable[..., keras.Model], size: int = 224, scale: float = 1) -> Workload:
    model = application(weights=None, classifier_activation=None)
    # Real batch statistics keep activations from vanishing into denormals.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(floats(4, size, size, 3) * scale, training=True)
    return Workload(model, {"image": floats(1, size, size, 3) * scale})


def encoder(x: tf.Tensor, depth: int, width: int, heads: int) -> tf.Tensor:
    for _ in range(depth):
        attended = layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = layers.LayerNormalization(epsilon=1e-12)(x + attended)
        hidden = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization(epsilon=1e-12)(x + layers.Dense(width)(hidden))
    return x


def minilm() -> Workload:
    tokens = keras.Input((128,), dtype="int32")
    x = encoder(layers.Embedding(30522, 384)(tokens) + floats(128, 384) * 0.02, 6, 384, 12)
    model = keras.Model(tokens, layers.GlobalAveragePooling1D()(x))
    return Workload(model, {"tokens": np.random.randint(0, 30522, (1, 128), dtype=np.int32)})


def lstm() -> Workload:
    stack = [keras.Input((100, 80)), layers.LSTM(256, return_sequences=True), layers.LSTM(256), layers.Dense(32)]
    return Workload(keras.Sequential(stack), {"frames": floats(1, 100, 80)})


def dlrm() -> Workload:
    dense, ids = keras.Input((13,)), keras.Input((26,), dtype="int32")
    bottom = layers.Dense(32, "relu")(layers.Dense(256, "relu")(layers.Dense(512, "relu")(dense)))
    features = tf.stack([bottom] + [layers.Embedding(10000, 32)(ids[:, i]) for i in range(26)], 1)
    pairs = layers.Flatten()(tf.matmul(features, features, transpose_b=True))
    top = layers.Dense(256, "relu")(layers.Dense(512, "relu")(tf.concat([bottom, pairs], 1)))
    model = keras.Model([dense, ids], layers.Dense(1, "sigmoid")(top))
    inputs = {"dense": floats(64, 13), "ids": np.random.randint(0, 10000, (64, 26), dtype=np.int32)}
    return Workload(Pair(model), inputs)


class Pair(tf.Module):
    def __init__(self, model: keras.Model) -> None:
        self.model = model

    def __call__(self, *inputs: tf.Tensor) -> tf.Tensor:
        return self.model(list(inputs))


def mlp() -> Workload:
    stack = [keras.Input((64,)), layers.Dense(128, "relu"), layers.Dense(64, "relu"), layers.Dense(4, "softmax")]
    return Workload(keras.Sequential(stack), {"row": floats(1, 64)})


class Loop(tf.Module):
    """Next to no arithmetic per op, so its time is the executor's own."""

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        step = lambda i, y: (i + 1, tf.ensure_shape(tf.maximum(y * 0.999 + x, -y), x.shape))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 10000, step, (0, x))[1]


def matmul() -> Workload:
    model = keras.Sequential([keras.Input((1024,)), layers.Dense(1024, use_bias=False)])
    return Workload(model, {"rows": floats(1024, 1024)})


def unet() -> Workload:
    """A segmentation net: three levels, joined by pooling, transposed convolutions and skip connections."""

    def block(x: tf.Tensor, width: int) -> tf.Tensor:
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", activation="relu", kernel_initializer="he_normal")(x)
        return x

    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (32, 64, 128):
        skips.append(block(x, width))
        x = layers.MaxPool2D()(skips[-1])
    x = block(x, 256)
    for skip in reversed(skips):
        width = skip.shape[-1]
        x = block(layers.Concatenate()([layers.Conv2DTranspose(width, 2, 2)(x), skip]), width)
    return Workload(keras.Model(image, layers.Conv2D(5, 1)(x)), {"image": floats(1, 128, 128, 3)})


def vit() -> Workload:
    """A vision transformer of the "tiny" size, which normalises before each part."""
    width, heads, patches = 192, 3, 14 * 14
    image = keras.Input((224, 224, 3))
    x = layers.Reshape((patches, width))(layers.Conv2D(width, 16, 16)(image)) + floats(patches, width) * 0.02
    for _ in range(12):
        normal = layers.LayerNormalization(epsilon=1e-6)(x)
        x += layers.MultiHeadAttention(heads, width // heads)(normal, normal)
        x += layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(layers.LayerNormalization(epsilon=1e-6)(x)))
    logits = layers.Dense(1000)(layers.GlobalAveragePooling1D()(layers.LayerNormalization(epsilon=1e-6)(x)))
    return Workload(keras.Model(image, logits), {"image": floats(2, 224, 224, 3)})


def gru() -> Workload:
    stack = [keras.Input((50, 64)), layers.GRU(192, return_sequences=True), layers.GRU(192), layers.Dense(16)]
    return Workload(keras.Sequential(stack), {"frames": floats(8, 50, 64)})


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet50": lambda: vision(keras.applications.ResNet50),
    "mobilenet_v2": lambda: vision(keras.applications.MobileNetV2),
    "efficientnet_b0": lambda: vision(keras.applications.EfficientNetB0, scale=100),
    "minilm": minilm,
    "lstm": lstm,
    "dlrm": dlrm,
    "mlp": mlp,
    "loop": lambda: Workload(Loop(), {"x": floats(1, 4)}),
    "matmul": matmul,
    "unet": unet,
    "densenet121": lambda: vision(keras.applications.DenseNet121),
    "inception_v3": lambda: vision(keras.applications.InceptionV3, size=299),
    "vit": vit,
    "gru": gru,
}


if __name__ == "__main__":
    main(WORKLOADS)
