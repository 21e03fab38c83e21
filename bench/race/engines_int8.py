"""Keeps one int8 peer ready on one workload: engines_int8.py PEER FOLDER THREADS.

It times a round of calls for each line on standard input, as engines.py does.
"""

from __future__ import annotations

import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from engines import onnx_graph, time_round
from greedy import Arrays, Graph, greedy_search

# Each peer's file, in a workload's folder `int8`.
PEERS = {
    "onnxruntime-dynamic": "dynamic.onnx",
    "onnxruntime-static": "static.onnx",
    "openvino": "nncf.xml",
    "tflite-dynamic": "dynamic.tflite",
    "tflite-static": "static.tflite",
}
Call = Callable[[Arrays], np.ndarray]


def float_model(folder: Path) -> Path:
    return folder / ("optimum/model.onnx" if (folder / "optimum").exists() else "model.onnx")


def onnx_names(inputs: Arrays) -> Arrays:
    return {f"{name}:0": value for name, value in inputs.items()}


def openvino_graph(file: Path, threads: int) -> Graph:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    model = openvino.Core().compile_model(file, "CPU", settings)
    request, outputs = model.create_infer_request(), [slot.any_name for slot in model.outputs]
    shapes = {slot.any_name: [axis.min_length for axis in slot.partial_shape] for slot in model.inputs}
    # A cache comes back as the next call's input, and so must not lie in the request's own memory.
    shares = len(outputs) == 1

    def run(values: Arrays) -> Arrays:
        return dict(zip(outputs, request.infer(values, share_inputs=True, share_outputs=shares).to_tuple()))

    return Graph(shapes, run)


def tflite_call(file: Path, threads: int) -> Call:
    """LiteRT is TFLite's present name, and has newer 8-bit kernels than TensorFlow 2.19.1."""
    from ai_edge_litert.interpreter import Interpreter

    lite: Any = Interpreter(str(file), num_threads=threads)
    slots = {name: slot["index"] for name, slot in lite.get_signature_runner().get_input_details().items()}
    lite.allocate_tensors()
    output = lite.get_output_details()[0]["index"]

    def call(inputs: Arrays) -> np.ndarray:
        lite.reset_all_variables()
        for name, value in inputs.items():
            lite.set_tensor(slots[name], value)
        lite.invoke()
        return lite.get_tensor(output)

    return call


def load(folder: Path, file: Path, threads: int) -> Call:
    if file.suffix == ".tflite":
        return tflite_call(file, threads)
    graph = (openvino_graph if file.suffix == ".xml" else onnx_graph)(file, threads)
    if (folder / "optimum").exists():
        return greedy_search(folder, {"model": graph})
    return lambda inputs: next(iter(graph.run(onnx_names(inputs)).values()))


def main() -> None:
    peer, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    call = load(folder, folder / "int8" / PEERS[peer], threads)
    inputs = dict(np.load(folder / "inputs.npz"))
    for line in sys.stdin:
        times = time_round(lambda: call(inputs), float(line))
        print(json.dumps({"median_ms": statistics.median(times) * 1e3}), flush=True)


if __name__ == "__main__":
    main()
