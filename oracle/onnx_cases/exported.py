"""Models that PyTorch, scikit-learn and the boosting libraries export, with their usual tools."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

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


def export_whisper(folder: Path) -> None:
    parts = {"encoder_model.onnx": folder.parent / "whisper_encoder", "decoder_model_merged.onnx": folder.parent / "whisper_decoder"}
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
    columns = compose.make_column_transformer((numbers, list(range(12))), (preprocessing.OneHotEncoder(handle_unknown="ignore"), [12]))
    x, colours, labels = rows(500)
    fitted = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(np.hstack([x, colours]), np.array(["low", "mid", "top"])[labels])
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
        return save_tabular(folder, convert(model.fit(x, labels % classes), initial_types=[("x", FloatTensorType([None, 12]))]), has_gaps=True)

    return build


NAMED = (resnet50, vit, detr, cross_encoder, distilgpt2, whisper_encoder, whisper_decoder, sklearn_pipeline)
MODELS: dict[str, Callable[[Path], Calls]] = {make.__name__: make for make in NAMED} | {
    "random_forest": tabular_sklearn(lambda sklearn: sklearn.ensemble.RandomForestClassifier(30, random_state=1), 2),
    "gradient_boosting": tabular_sklearn(lambda sklearn: sklearn.ensemble.GradientBoostingClassifier(random_state=1), 2),
    "support_vectors": tabular_sklearn(lambda sklearn: sklearn.svm.SVR(), 3),
    "xgboost": boosted("xgboost", 3),
    "xgboost_binary": boosted("xgboost", 2),
    "lightgbm": boosted("lightgbm", 3),
    "lightgbm_binary": boosted("lightgbm", 2),
}
