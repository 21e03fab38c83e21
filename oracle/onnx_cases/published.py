"""Models that others have published as ONNX files, on Hugging Face."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from onnx_cases.base import MODEL, Calls, open_session, sentences

MINILM = "Xenova/all-MiniLM-L6-v2"


def fetch(folder: Path, repository: str, file: str, sha256: str) -> None:
    path = Path(hf_hub_download(repository, file))
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise SystemExit(f"{repository}/{file} is not the file that was pinned")
    (folder / MODEL).unlink(missing_ok=True)
    (folder / MODEL).symlink_to(path.resolve())


def minilm(folder: Path) -> Calls:
    fetch(folder, MINILM, "onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e")
    return Calls({"long": sentences(1, 128), "batch": sentences(3, 17)})


def minilm_int8(folder: Path) -> Calls:
    fetch(folder, MINILM, "onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1")
    # A last bit can move an activation by a whole step of 8 bits, in each of 24 layers.
    return Calls({"long": sentences(1, 128), "batch": sentences(3, 17)}, is_chaotic=True)


def rewrite(folder: Path, outputs: list[str], inputs: dict[str, list[int | None]] | None = None) -> None:
    """Gives the model other outputs, and turns some of its float32 values into inputs of the given shapes."""
    model = onnx.load(folder / MODEL)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    for name, shape in (inputs or {}).items():
        model.graph.node.remove(next(node for node in model.graph.node if name in node.output))
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    (folder / MODEL).unlink()
    onnx.save(model, folder / MODEL)


def minilm_int8_first_layer(folder: Path) -> Calls:
    """Here hardly an activation has been rounded the other way yet."""
    calls = minilm_int8(folder)
    rewrite(folder, ["/encoder/layer.0/attention/output/LayerNorm/Add_1_output_0"])
    return Calls(calls.inputs, tolerance=1e-3)


def piper(folder: Path) -> Calls:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    fetch(folder, "rhasspy/piper-voices", voice, "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22")

    def phonemes(*lengths: int) -> dict[str, np.ndarray]:
        ids = np.random.default_rng(1).integers(14, 60, (len(lengths), max(lengths)))
        ids[:, 1::2] = 0
        without_noise = np.array([0, 1, 0], np.float32)
        return {"input": ids, "input_lengths": np.array(lengths), "scales": without_noise}

    return Calls({"sentence": phonemes(61), "batch": phonemes(13, 8)}, tolerance=1e-3)


def kokoro(folder: Path) -> Calls:
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    fetch(folder, repository, "onnx/model.onnx", "8fbea51ea711f2af382e88c833d9e288c6dc82ce5e98421ea61c058ce21a34cb")

    def phonemes(length: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng(length)
        ids = np.pad(random.integers(43, 69, (1, length)), ((0, 0), (1, 1)))
        return {"input_ids": ids, "style": random.normal(0, 0.1, (1, 256)).astype(np.float32), "speed": np.ones(1, np.float32)}

    return Calls({"word": phonemes(8), "syllable": phonemes(3)}, is_chaotic=True)


# Kokoro takes the phase of each bin of a spectrum, many of which hold only rounding errors, and all that follows
# depends on those. So it is also checked in two halves: up to that spectrum, and on from ONNX Runtime's own.
GENERATOR = "/decoder/decoder/generator/"


def kokoro_to_spectrum(folder: Path) -> Calls:
    calls = kokoro(folder)
    rewrite(folder, [GENERATOR + "STFT_output_0"])
    # It takes sines of phases of several thousand, whose last bit is 5e-4.
    return Calls(calls.inputs, tolerance=1e-2)


def kokoro_from_spectrum(folder: Path) -> Calls:
    polar = GENERATOR + "Concat_3_output_0"
    calls = kokoro(folder)
    rewrite(folder, [polar])
    first_half = open_session(folder / MODEL)
    inputs = {name: given | {polar: first_half.run(None, given)[0]} for name, given in calls.inputs.items()}
    kokoro(folder)
    rewrite(folder, ["waveform"], {polar: [1, 22, None]})
    return Calls(inputs, tolerance=1e-3)


NAMED = (minilm, minilm_int8, minilm_int8_first_layer, piper, kokoro, kokoro_to_spectrum, kokoro_from_spectrum)
MODELS: dict[str, Callable[[Path], Calls]] = {make.__name__: make for make in NAMED}
