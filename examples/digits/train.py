"""Trains the digit classifier, and writes it and a sample picture beside this file.

usage: $(oracle/setup) examples/digits/train.py
"""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
SHAPE = (8, 8, 1)
SEED = 1


def network() -> Any:
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input(SHAPE),
            layers.Rescaling(1 / 255),
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.3),
            layers.Dense(10, activation="softmax"),
        ]
    )


def export(model: Any, folder: Path) -> None:
    def classify(image: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = model(image, training=False)
        return {"digit": tf.argmax(probabilities, axis=1), "probabilities": probabilities}

    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    signature = tf.function(classify).get_concrete_function(tf.TensorSpec((None, *SHAPE), tf.float32, "image"))
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(module, folder, signatures=signature)


def main() -> None:
    keras.utils.set_random_seed(SEED)
    digits = load_digits()
    pixels = np.round(digits.images * 255 / 16).astype(np.uint8).reshape(-1, *SHAPE)
    train_x, test_x, train_y, test_y = train_test_split(pixels, digits.target, test_size=0.2, random_state=SEED)

    model = network()
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(train_x, train_y, epochs=30, verbose=0)
    right = np.sum(model.predict(test_x, verbose=0).argmax(axis=1) == test_y)
    print(f"{right} of {len(test_y)} held-out digits are right")

    export(model, HERE / "model")
    Image.fromarray(test_x[test_y == 7][0, ..., 0]).save(HERE / "seven.png")


if __name__ == "__main__":
    main()
