"""Asks ONNX Runtime for answers, and writes them beside their model as a suite that is not zipped."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from casefile import Arrays, npz

MODEL = "model.onnx"


@dataclass
class Calls:
    """The inputs of some calls, by the name of the case. The first is the one to time."""

    inputs: dict[str, Arrays]
    # A float may differ by this fraction of its own size, and by the same fraction of the largest in its tensor.
    tolerance: float = 1e-4
    # Rounding moves the answers of some models far. Their tolerance is three times the difference between ONNX
    # Runtime's own answers with and without its rewrites. Where that says nothing, only the shapes are compared.
    is_chaotic: bool = False


def sentences(batch: int, length: int) -> Arrays:
    """Returns the inputs of a text encoder. Each row is shorter than the one before."""
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def open_session(model: Path | bytes, optimize: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    # Without this its products of 8-bit numbers saturate on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def as_tensor(value: Any) -> np.ndarray:
    """Turns the maps of a ZipMap into the matrix that kfrt gives for them."""
    if isinstance(value, list):
        return np.array([[row[label] for label in sorted(row)] for row in value], np.float32)
    return value


def own_spread(model: Path, inputs: Arrays, want: Arrays) -> float:
    """Returns how far ONNX Runtime's answers move without its rewrites, as a fraction of the largest."""
    plain = open_session(model, optimize=False).run(list(want), inputs)
    return max(float(np.abs(a - b).max() / np.abs(b).max()) for a, b in zip(plain, want.values()))


def record(folder: Path, calls: Calls) -> None:
    """Writes the cases of the model that is in folder."""
    session = open_session(folder / MODEL)
    names = [output.name for output in session.get_outputs()]
    rows: list[dict[str, Any]] = []
    tolerance = calls.tolerance
    for name, offered in calls.inputs.items():
        inputs = {needed.name: offered[needed.name] for needed in session.get_inputs()}
        want = dict(zip(names, map(as_tensor, session.run(None, inputs))))
        (folder / f"{name}.in.npz").write_bytes(npz(inputs))
        (folder / f"{name}.want.npz").write_bytes(npz(want))
        if calls.is_chaotic:
            tolerance = max(tolerance, 3 * own_spread(folder / MODEL, inputs, want))
        rows.append(
            {
                "name": name,
                "model": MODEL,
                "inputs": f"{name}.in.npz",
                "outputs": names,
                "want": f"{name}.want.npz",
            }
        )
    rows = [row | {"rtol": tolerance, "atol": 0, "shapes_only": tolerance > 0.25} for row in rows]
    about = {"source": f"ONNX Runtime {onnxruntime.__version__}", "cases": rows}
    (folder / "cases.json").write_text(json.dumps(about, indent=1))
