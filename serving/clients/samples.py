"""Inputs for the models of models.py, and where check.py serves them."""

import os

import numpy as np

GRPC = os.environ["GRPC"]
REST = os.environ["REST"]

# Large enough for many frames, and in steps that float32 holds exactly.
X = np.arange(300_000, dtype=np.float32).reshape(-1, 3) / 4
MIXED = {
    "text": np.array(["née".encode(), b""], dtype=object),
    "count": np.array([2**62 + 1, -1]),
    "flag": np.array([True, False]),
    "pixel": np.array([0, 255], np.uint8),
    "half": np.array([0.5, -2], np.float16),
    "real": np.array([0.1, 1e300]),
}
