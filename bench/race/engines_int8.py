"""Quantises a workload for the int8 peers, and keeps one of them ready on it: engines_int8.py PEER FOLDER THREADS.

It times a round of calls for each line on standard input, as engines.py does.
"""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from engines import Arrays, time_round

# Each peer's file, in a workload's folder `int8`.
PEERS = {"onnxruntime-dynamic": "dynamic.onnx", "onnxruntime-static": "static.onnx", "openvino": "nncf.xml"}
ONNX_FLOAT = 1


def feeds(inputs: Arrays) -> Arrays:
    return {f"{name}:0": value for name, value in inputs.items()}


def load(file: Path, threads: int) -> Callable[[Arrays], np.ndarray]:
    if file.suffix == ".xml":
        import openvino

        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
        return lambda values: request.infer(values, share_inputs=True, share_outputs=True)[0]
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda values: session.run(None, values)[0]


def quantize(peer: str, source: Path, target: Path, samples: list[Arrays]) -> None:
    """Each peer is used as its manual advises: weights by channel, and in 7 bits where 8 could saturate."""
    calls = [feeds(sample) for sample in samples]
    if peer == "openvino":
        import nncf
        import openvino

        model = openvino.Core().read_model(source)
        attentions = sum(op.get_type_name() == "Softmax" for op in model.get_ops())
        kind = nncf.ModelType.TRANSFORMER if attentions > 1 else None
        openvino.save_model(nncf.quantize(model, nncf.Dataset(calls), subset_size=len(calls), model_type=kind), target, False)
        return
    from onnxruntime import quantization

    settings: dict[str, Any] = {"per_channel": True, "reduce_range": "vnni" not in Path("/proc/cpuinfo").read_text()}
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        try:
            quantization.quant_pre_process(source, prepared, auto_merge=True)
        except Exception:  # Its symbolic shapes are optional, and fail in many ways on loops.
            quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        if peer == "onnxruntime-dynamic":
            extras = {"EnableSubgraph": True, "DefaultTensorType": ONNX_FLOAT}
            quantization.quantize_dynamic(prepared, target, **settings, extra_options=extras)
            return
        pending = iter(calls)
        reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(pending, None)})()
        quantization.quantize_static(prepared, target, reader, activation_type=quantization.QuantType.QUInt8, **settings)


def main() -> None:
    peer, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    call = load(folder / "int8" / PEERS[peer], threads)
    values = feeds(dict(np.load(folder / "inputs.npz")))
    for line in sys.stdin:
        times = time_round(lambda: call(values), float(line))
        print(json.dumps({"median_ms": statistics.median(times) * 1e3}), flush=True)


if __name__ == "__main__":
    main()
