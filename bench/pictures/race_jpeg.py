"""Times DecodeJpeg in kfrt and in TensorFlow, on one thread and by turns, and checks that the pixels are equal.

The picture, of 1280×854, is the two photographs of scikit-learn above their mirror images.
"""

import argparse
import io
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from sklearn.datasets import load_sample_images

# Pillow's options and the op's attributes.
FORMS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "4:2:0, quality 90": ({"quality": 90}, {}),
    "4:2:0, quality 75": ({"quality": 75}, {}),
    "4:4:4, quality 95": ({"quality": 95, "subsampling": 0}, {}),
    "progressive": ({"quality": 90, "progressive": True}, {}),
    "accurate DCT": ({"quality": 90}, {"dct_method": "INTEGER_ACCURATE"}),
    "ratio 2": ({"quality": 90}, {"ratio": 2}),
    "as grey": ({"quality": 90}, {"channels": 1}),
}


def photograph(options: dict[str, Any]) -> bytes:
    pair = np.hstack(load_sample_images().images)
    file = io.BytesIO()
    Image.fromarray(np.vstack([pair, pair[::-1]])).save(file, "JPEG", **options)
    return file.getvalue()


def tensorflow_ms(contents: tf.Tensor, attributes: dict[str, Any], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        tf.raw_ops.DecodeJpeg(contents=contents, **attributes)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def race(kfrt: str, file: bytes, attributes: dict[str, Any], rounds: int, seconds: float) -> tuple[float, float]:
    """Returns the median milliseconds of kfrt and of TensorFlow."""
    with tf.Graph().as_default() as graph:
        tf.raw_ops.DecodeJpeg(contents=tf.compat.v1.placeholder(tf.string, [], "file"), name="pixels", **attributes)
    contents = tf.constant(file)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        model, picture, saved = (Path(folder, name) for name in ("model.pb", "picture.jpg", "pixels.npy"))
        model.write_bytes(graph.as_graph_def().SerializeToString())
        picture.write_bytes(file)
        call = [str(model), "--input", str(picture), "--threads", "1"]
        subprocess.run([kfrt, "run", *call, "--save", saved], check=True, stdout=subprocess.DEVNULL)
        np.testing.assert_array_equal(np.load(saved), tf.raw_ops.DecodeJpeg(contents=contents, **attributes))
        for _ in range(rounds):
            report = subprocess.check_output([kfrt, "bench", *call, "--duration", f"{seconds}s", "--json"])
            ours.append(json.loads(report)["median_ms"])
            theirs.append(tensorflow_ms(contents, attributes, seconds))
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kfrt", default="kfrt", help="the kfrt command")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each side in each round")
    args = parser.parse_args()
    print(f"{'file':20}{'kfrt ms':>10}{'TensorFlow ms':>15}{'speed, as a share of its':>26}")
    for name, (options, attributes) in FORMS.items():
        ours, theirs = race(args.kfrt, photograph(options), attributes, args.rounds, args.seconds)
        print(f"{name:20}{ours:10.2f}{theirs:15.2f}{theirs / ours:26.2f}", flush=True)


if __name__ == "__main__":
    main()
