"""Quantises a workload for each int8 peer, as that peer's manual advises."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from engines_int8 import PEERS, float_model, onnx_names

ONNX_FLOAT = 1


def with_nncf(folder: Path, target: Path, samples: list[Path]) -> None:
    import nncf
    import openvino

    model = openvino.Core().read_model(float_model(folder))
    if (folder / "optimum").exists():
        quantized = nncf.compress_weights(model)
    else:
        attentions = sum(op.get_type_name() == "Softmax" for op in model.get_ops())
        kind = nncf.ModelType.TRANSFORMER if attentions > 1 else None
        calls = [onnx_names(np.load(sample)) for sample in samples]
        quantized = nncf.quantize(model, nncf.Dataset(calls), subset_size=len(calls), model_type=kind)
    openvino.save_model(quantized, target, False)


def with_onnxruntime(folder: Path, target: Path, samples: list[Path]) -> None:
    """Weights are quantised by channel, and in 7 bits where 8 could saturate."""
    from onnxruntime import quantization

    if samples and (folder / "optimum").exists():
        raise ValueError("ONNX Runtime advises dynamic quantisation for a decoder")
    settings: dict[str, Any] = {"per_channel": True, "reduce_range": "vnni" not in Path("/proc/cpuinfo").read_text()}
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        try:
            quantization.quant_pre_process(float_model(folder), prepared, auto_merge=True)
        except Exception:  # Its symbolic shapes are optional, and fail in many ways on loops.
            quantization.quant_pre_process(float_model(folder), prepared, skip_symbolic_shape=True)
        if not samples:
            extras = {"EnableSubgraph": True, "DefaultTensorType": ONNX_FLOAT}
            quantization.quantize_dynamic(prepared, target, **settings, extra_options=extras)
            return
        pending = (onnx_names(np.load(sample)) for sample in samples)
        reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(pending, None)})()
        quantization.quantize_static(prepared, target, reader, activation_type=quantization.QuantType.QUInt8, **settings)


def with_tflite(folder: Path, target: Path, samples: list[Path]) -> None:
    here = Path(__file__).parent
    python = subprocess.check_output(here / "setup", text=True).strip()
    done = subprocess.run([python, here / "quantize_tflite.py", folder.name, target, *samples], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-2000:]!r}")


def quantize(peer: str, folder: Path) -> None:
    quantizers = {"openvino": with_nncf, "onnxruntime": with_onnxruntime, "tflite": with_tflite}
    engine, _, mode = peer.partition("-")
    samples = [] if mode == "dynamic" else sorted((folder / "int8/calibration").iterdir())
    quantizers[engine](folder, folder / "int8" / PEERS[peer], samples)
