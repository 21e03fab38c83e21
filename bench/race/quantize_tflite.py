"""Quantises a workload with TFLite's converter: quantize_tflite.py WORKLOAD TARGET [SAMPLE.npz...].

With samples the activations get fixed ranges. It needs TensorFlow, and so the Python of `setup`.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import trained
import zoo
from workload import built, tflite_converter, traced


def main() -> None:
    name, target, samples = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    # The SavedModel will not do, because TFLite takes no loop whose batch is open.
    workload = built((zoo.WORKLOADS | trained.WORKLOADS)[name])
    converter = tflite_converter(traced(workload, 0))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if samples:
        converter.representative_dataset = lambda: (dict(np.load(sample)) for sample in samples)
    target.write_bytes(converter.convert())


if __name__ == "__main__":
    main()
