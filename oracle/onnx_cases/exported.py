"""Models that PyTorch, scikit-learn and the boosting libraries export, with their usual tools."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from casefile import Arrays
from onnx_cases.base import MODEL, Calls, sentences


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def export(folder: Path, name: str, task: str, parts: dict[str, Path] | None = None) -> None:
    """Exports with Optimum, and keeps the files that parts names, each in its folder."""
    if (folder / MODEL).exists():
        return
    from optimum.exporters.onnx import main_export  # It takes many seconds to import.

    with tempfile.TemporaryDirectory() as scratch:
        main_export(name, scratch, task=task, do_validation=False)
        for file, home in (parts or {MODEL: folder}).items():
            home.mkdir(exist_ok=True)
            shutil.move(Path(scratch) / file, home / MODEL)


def resnet50(folder: Path) -> Calls:
    export(folder, "microsoft/resnet-50", "image-classification")
    return Calls({"one": {"pixel_values": noise(1, 3, 224, 224)}, "batch": {"pixel_values": noise(2, 3, 96, 130)}})


def vit(folder: Path) -> Calls:
    export(folder, "google/vit-base-patch16-224", "image-classification")
    return Calls({"one": {"pixel_values": noise(1, 3, 224, 224)}, "batch": {"pixel_values": noise(2, 3, 224, 224)}})


def detr(folder: Path) -> Calls:
    export(folder, "facebook/detr-resnet-50", "object-detection")

    def pictures(batch: int, height: int, width: int) -> Arrays:
        return {"pixel_values": noise(batch, 3, height, width), "pixel_mask": np.ones((batch, 64, 64), np.int64)}

    return Calls({"one": pictures(1, 320, 416), "batch": pictures(2, 100, 130)}, tolerance=1e-3)


def cross_encoder(folder: Path) -> Calls:
    export(folder, "cross-encoder/ms-marco-MiniLM-L6-v2", "text-classification")
    return Calls({"passages": sentences(8, 64), "one": sentences(1, 9)})


def distilgpt2(folder: Path) -> Calls:
    export(folder, "distilbert/distilgpt2", "text-generation-with-past")

    def step(batch: int, past: int, length: int) -> Arrays:
        cache = {f"past_key_values.{i}.{part}": noise(batch, 12, past, 64) for i in range(6) for part in ("key", "value")}
        return cache | {
            "input_ids": sentences(batch, length)["input_ids"],
            "attention_mask": np.ones((batch, past + length), np.int64),
            "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
        }

    return Calls({"token": step(1, 64, 1), "prompt": step(2, 0, 7)})


def optimized(source: Callable[[Path], Calls], architecture: str) -> Callable[[Path], Calls]:
    """ONNX Runtime's optimiser of transformers rewrites a model with the ops of com.microsoft."""

    def build(folder: Path) -> Calls:
        from onnxruntime.transformers.optimizer import optimize_model

        original = folder.parent / source.__name__
        calls = source(original)
        optimize_model(str(original / MODEL), architecture, opt_level=0).save_model_to_file(str(folder / MODEL))
        return calls

    return build


def cross_encoder_float16(folder: Path) -> Calls:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    original = folder.parent / "cross_encoder"
    calls = cross_encoder(original)
    onnx.save(convert_float_to_float16(onnx.load(original / MODEL), keep_io_types=True), folder / MODEL)
    return Calls(calls.inputs, tolerance=2e-3)  # Two last bits of a float16.


def cross_encoder_4_bits(folder: Path) -> Calls:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    original = folder.parent / "cross_encoder"
    calls = cross_encoder(original)
    quantizer = MatMulNBitsQuantizer(onnx.load(original / MODEL), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, folder / MODEL)
    return calls


def resnet18_dynamo(folder: Path) -> Calls:
    """PyTorch's newer exporter, which keeps the weights in a file of their own."""
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(model, example, folder / MODEL, dynamo=True, input_names=["x"], dynamic_shapes=({0: "batch"},))
    return Calls({"one": {"x": noise(1, 3, 224, 224)}, "batch": {"x": noise(3, 3, 224, 224)}})


def quantized(form: str) -> Callable[[Path], Calls]:
    def build(folder: Path) -> Calls:
        from onnxruntime import quantization

        original = folder.parent / "resnet50"
        calls = resnet50(original)
        samples = iter(calls.inputs.values())
        reader = SimpleNamespace(get_next=lambda: next(samples, None))
        how = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(original / MODEL, folder / MODEL, reader, per_channel=True, reduce_range=True, **how)
        # The QDQ form's answers move by 3% in ONNX Runtime itself, by whether it takes the sums as integers.
        return Calls(calls.inputs, tolerance=3e-2, is_chaotic=True)

    return build


def export_whisper(folder: Path) -> None:
    parts = {
        "encoder_model.onnx": folder.parent / "whisper_encoder",
        "decoder_model_merged.onnx": folder.parent / "whisper_decoder",
    }
    export(folder, "openai/whisper-tiny", "automatic-speech-recognition-with-past", parts)


def whisper_encoder(folder: Path) -> Calls:
    export_whisper(folder)
    return Calls({"one": {"input_features": noise(1, 80, 3000) / 2}}, tolerance=1e-3)


def whisper_decoder(folder: Path) -> Calls:
    export_whisper(folder)

    def step(batch: int, past: int, length: int) -> Arrays:
        lengths = {"decoder": past, "encoder": 1500 if past else 0}
        cache = {
            f"past_key_values.{i}.{side}.{part}": noise(batch, 6, lengths[side], 64)
            for i in range(4)
            for side in lengths
            for part in ("key", "value")
        }
        return cache | {
            "input_ids": sentences(batch, length)["input_ids"],
            "encoder_hidden_states": noise(batch, 1500, 384),
            "use_cache_branch": np.array([past > 0]),
            "cache_position": np.arange(past, past + length),
        }

    return Calls({"token": step(1, 20, 1), "prompt": step(2, 0, 4)})


def table(rows: int, has_gaps: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Returns features, and one of three classes for each row."""
    x = noise(rows, 12)
    labels = np.digitize(x[:, 0] * x[:, 1] + x[:, 2], [-0.5, 0.5])
    if has_gaps:
        x[::7, 2] = np.nan
    return x, labels


def save_tabular(folder: Path, model: Any, has_gaps: bool = False) -> Calls:
    (folder / MODEL).write_bytes(model.SerializeToString())
    return Calls({"batch": {"x": table(256, has_gaps)[0]}, "one": {"x": table(1)[0]}})


def sklearn_pipeline(folder: Path) -> Calls:
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn import compose, impute, linear_model, pipeline, preprocessing

    def rows(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, labels = table(count, has_gaps=True)
        return x, np.array(["red", "green", "blue", "grey"], object)[(labels + np.arange(count) % 2)[:, None]], labels

    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (numbers, list(range(12))), (preprocessing.OneHotEncoder(handle_unknown="ignore"), [12])
    )
    x, colours, labels = rows(500)
    fitted = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(
        np.hstack([x, colours]), np.array(["low", "mid", "top"])[labels]
    )
    types = [("x", FloatTensorType([None, 12])), ("colour", StringTensorType([None, 1]))]
    (folder / MODEL).write_bytes(to_onnx(fitted, initial_types=types).SerializeToString())
    return Calls({name: dict(zip(("x", "colour"), rows(count))) for name, count in (("batch", 256), ("one", 1))})


def tabular_sklearn(make: Callable[[Any], Any], classes: int) -> Callable[[Path], Calls]:
    def build(folder: Path) -> Calls:
        import sklearn.ensemble
        import sklearn.svm
        from skl2onnx import to_onnx
        from skl2onnx.common.data_types import FloatTensorType

        x, labels = table(500)
        fitted = make(sklearn).fit(x, labels % classes)
        return save_tabular(folder, to_onnx(fitted, initial_types=[("x", FloatTensorType([None, 12]))]))

    return build


def boosted(library: str, classes: int) -> Callable[[Path], Calls]:
    def build(folder: Path) -> Calls:
        import lightgbm
        import onnxmltools
        import xgboost
        from onnxmltools.convert.common.data_types import FloatTensorType

        x, labels = table(2000, has_gaps=True)
        model: Any = xgboost.XGBClassifier(n_jobs=1) if library == "xgboost" else lightgbm.LGBMClassifier(n_jobs=1, verbose=-1)
        convert = getattr(onnxmltools, f"convert_{library}")
        return save_tabular(
            folder, convert(model.fit(x, labels % classes), initial_types=[("x", FloatTensorType([None, 12]))]), has_gaps=True
        )

    return build


NAMED = (
    resnet50,
    vit,
    detr,
    cross_encoder,
    distilgpt2,
    whisper_encoder,
    whisper_decoder,
    resnet18_dynamo,
    cross_encoder_float16,
    cross_encoder_4_bits,
    sklearn_pipeline,
)
MODELS: dict[str, Callable[[Path], Calls]] = {make.__name__: make for make in NAMED} | {
    "cross_encoder_optimized": optimized(cross_encoder, "bert"),
    "distilgpt2_optimized": optimized(distilgpt2, "gpt2"),
    "resnet50_qdq": quantized("QDQ"),
    "resnet50_qlinear": quantized("QOperator"),
    "random_forest": tabular_sklearn(lambda sklearn: sklearn.ensemble.RandomForestClassifier(30, random_state=1), 2),
    "gradient_boosting": tabular_sklearn(lambda sklearn: sklearn.ensemble.GradientBoostingClassifier(random_state=1), 2),
    "support_vectors": tabular_sklearn(lambda sklearn: sklearn.svm.SVR(), 3),
    "xgboost": boosted("xgboost", 3),
    "xgboost_binary": boosted("xgboost", 2),
    "lightgbm": boosted("lightgbm", 3),
    "lightgbm_binary": boosted("lightgbm", 2),
}
