"""Writes a workload's folder, in the form that gives each engine its best case.

`saved/` is a SavedModel with open sizes, as users export it. `frozen.pb`, `model.tflite` and `model.onnx` have
fixed shapes; one that its converter cannot write is left out. `inputs.npz` and `want.npz` are TensorFlow's call.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


class Workload(NamedTuple):
    model: Callable[..., Any]  # called with the inputs, in order
    inputs: dict[str, np.ndarray]
    open_axes: int = 1


def traced(workload: Workload, open_axes: int) -> Any:
    call = tf.function(lambda *inputs: {"y": workload.model(*inputs)})
    specs = [tf.TensorSpec([None] * open_axes + list(a.shape[open_axes:]), a.dtype, name) for name, a in workload.inputs.items()]
    return call.get_concrete_function(*specs)


def frozen(function: Any) -> Any:
    return convert_variables_to_constants_v2(function, lower_control_flow=False).graph.as_graph_def()


def as_onnx(workload: Workload) -> bytes:
    """Softsign stands in for GELU on the way, because ONNX Runtime does not fuse what tf2onnx makes of that."""
    import tf2onnx
    from onnx import helper

    exact = tf.nn.gelu

    def marked(x: Any, approximate: bool = False) -> Any:
        return exact(x, True) if approximate else tf.nn.softsign(x)

    with mock.patch.object(tf.nn, "gelu", marked), mock.patch.object(tf.compat.v2.nn, "gelu", marked):
        graph = frozen(traced(workload, 0))
    inputs = [f"{name}:0" for name in workload.inputs]
    model, _ = tf2onnx.convert.from_graph_def(graph, input_names=inputs, output_names=["Identity:0"], opset=17)
    for node in model.graph.node:
        if node.op_type == "Softsign":
            node.op_type, node.domain = "Gelu", "com.microsoft"
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def owner_of(function: Any) -> Any:
    root = tf.Module()
    root.weights = list(function.variables)
    return root


def tflite_converter(fixed: Any) -> Any:
    return tf.lite.TFLiteConverter.from_concrete_functions([fixed], owner_of(fixed))


def built(builder: Callable[[], Workload]) -> Workload:
    tf_keras.utils.set_random_seed(0)
    return builder()


def export(workload: Workload, folder: Path, forms: list[str]) -> None:
    fixed = traced(workload, 0)
    if not (folder / "want.npz").exists():
        tf.saved_model.save(owner_of(fixed), str(folder / "saved"), signatures=traced(workload, workload.open_axes))
        np.savez(folder / "inputs.npz", **workload.inputs)
        np.savez(folder / "want.npz", y=fixed(*map(tf.constant, workload.inputs.values()))["y"].numpy())
    converters: dict[str, Callable[[], bytes]] = {
        "frozen.pb": lambda: frozen(fixed).SerializeToString(),
        "model.tflite": lambda: tflite_converter(fixed).convert(),
        "model.onnx": lambda: as_onnx(workload),
    }
    for form in forms:
        try:
            (folder / form).write_bytes(converters[form]())
        except Exception as cause:  # Each converter has its own kinds.
            (folder / f"{form}.failed").write_text(str(cause))
            print(f"{folder.name}: no {form}: {cause!s:.200}", file=sys.stderr)


def main(workloads: dict[str, Callable[[], Workload]]) -> None:
    """The command line is OUT_DIR [--saved-only] [NAME...]."""
    names = [name for name in sys.argv[2:] if name != "--saved-only"]
    forms = [] if "--saved-only" in sys.argv else ["frozen.pb", "model.tflite", "model.onnx"]
    for name in names or workloads:
        folder = Path(sys.argv[1], name)
        missing = [form for form in forms if not any(folder.glob(f"{form}*"))]
        if missing or not (folder / "want.npz").exists():
            export(built(workloads[name]), folder, missing)
            print("built", name, flush=True)
