"""Writes suites of whole architectures with random weights. They are too large to keep in the repository.

usage: make_architectures.py OUT_DIR [SUITE...]
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from recording import integers, normal, pick, uniform  # first: sets the environment
from saved.base import FOLDER, Builder, Call, batches, write_models

import keras
import numpy as np
from saved.keras_models import WORDS, Design, export, pictures, randomize, sentences

SIDE = 96
# Rounding errors grow with depth, and these have up to several hundred layers.
DEEP_TOLERANCE = 1e-3


def application(name: str) -> list[Call]:
    keras.backend.clear_session()
    image = keras.Input((SIDE, SIDE, 3), name="image")
    model = getattr(keras.applications, name)(weights=None, input_tensor=image, classes=20, classifier_activation=None)
    randomize(model)

    def images(n: int) -> np.ndarray:
        return 128 + 50 * pictures(n, SIDE, SIDE)

    # With batch statistics for moving ones, activations neither die out nor blow up on the way.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model([images(8)], training=True)
    model.export(FOLDER)
    return batches(lambda n: {"image": images(n)}, (1, 3), tolerance=DEEP_TOLERANCE)


def character_cnn(k: Any) -> Design:
    layers = k.layers
    text = k.Input((), dtype="string", name="text")
    characters = layers.TextVectorization(split="character", output_sequence_length=40)
    characters.adapt(sentences(50))
    embedded = layers.Embedding(characters.vocabulary_size(), 16)(characters(text))
    widths = [layers.GlobalMaxPooling1D()(layers.Conv1D(24, width, activation="mish")(embedded)) for width in (2, 3, 5)]
    y = layers.UnitNormalization()(layers.Concatenate()(widths))
    return k.Model(text, layers.Dense(4)(y)), lambda n: {"text": sentences(n)}


def attention_tagger(k: Any) -> Design:
    layers = k.layers
    text = k.Input((), dtype="string", name="text")
    embedded = layers.Embedding(len(WORDS) + 2, 16, mask_zero=True)(layers.TextVectorization(vocabulary=WORDS)(text))
    states = layers.Bidirectional(layers.LSTM(12, return_sequences=True))(embedded)
    y = layers.Concatenate()([layers.AdditiveAttention()([states, states]), layers.Attention()([states, states])])
    y = layers.GroupQueryAttention(8, 4, 2)(y, y)
    return k.Model(text, layers.Dense(5, "log_softmax")(y)), lambda n: {"text": sentences(n)}


def deep_and_cross(k: Any) -> Design:
    layers = k.layers
    price, shop, item = (
        k.Input((3,), name="price"),
        k.Input((1,), dtype="string", name="shop"),
        k.Input((1,), dtype="int64", name="item"),
    )
    basket = k.Input((4,), dtype="int64", name="basket")
    features = [
        layers.Normalization(mean=[5.0, 1.0, 0.0], variance=[9.0, 4.0, 1.0])(price),
        layers.HashedCrossing(12, output_mode="one_hot")((shop, item)),
        layers.CategoryEncoding(10, output_mode="count")(basket),
        layers.Flatten()(layers.Embedding(50, 6)(layers.Hashing(50)(shop))),
    ]
    first = crossed = layers.Concatenate()([layers.Rescaling(1.0)(feature) for feature in features])
    for _ in range(2):
        crossed = first * layers.Dense(first.shape[-1])(crossed) + crossed
    deep = layers.GroupNormalization(4)(layers.Dense(32, "gelu")(first))
    return k.Model([price, shop, item, basket], layers.Dense(2)(layers.Concatenate()([crossed, deep]))), lambda n: {
        "price": uniform(0, 10, n, 3) + normal(n, 3),
        "shop": pick(WORDS, n, 1),
        "item": integers(0, 1000, n, 1, dtype=np.int64),
        "basket": integers(0, 10, n, 4, dtype=np.int64),
    }


BUILDERS: dict[str, Builder] = {
    **{design.__name__: partial(export, keras, design) for design in (character_cnn, attention_tagger, deep_and_cross)},
    **{
        name.lower(): partial(application, name)
        for name in ("MobileNetV3Small", "DenseNet121", "InceptionV3", "Xception", "ConvNeXtTiny", "NASNetMobile")
    },
}

if __name__ == "__main__":
    write_models(BUILDERS, Path(sys.argv[1]), sys.argv[2:])
