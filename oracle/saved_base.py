"""Turns SavedModel builders into suites: save, load afresh for every call, record the answer."""

from __future__ import annotations

import os

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_USE_LEGACY_KERAS="1")  # read when TensorFlow loads

import contextlib
import io
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from casefile import Arrays, Case, folder_files, plain, write_suite

v1 = tf.compat.v1
FOLDER = "model"  # where a builder saves; relative, so that no local path enters the files
SOURCE = f"TensorFlow {tf.__version__}"
TOLERANCE = 1e-4  # as a share of the largest output
_random = np.random.RandomState()


@dataclass
class Call:
    name: str
    inputs: Arrays
    signature: str = "serving_default"
    tags: list[str] | None = None
    outputs: list[str] | None = None  # every output of the signature when absent
    fails: bool = False
    tolerance: float = TOLERANCE


Builder = Callable[[], list[Call]]


def reseed(name: str) -> None:
    _random.seed(zlib.crc32(name.encode()))


def normal(*shape: int, scale: float = 1.0, dtype: Any = np.float32) -> np.ndarray:
    return np.asarray(_random.normal(0, scale, shape), dtype)


def uniform(low: float, high: float, *shape: int) -> np.ndarray:
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def integers(low: int, high: int, *shape: int, dtype: Any = np.int32) -> np.ndarray:
    return np.asarray(_random.randint(low, high, shape), dtype)


def pick(words: list[str], *shape: int) -> np.ndarray:
    return _random.choice(words, shape)


def matrix(rows: int, columns: int) -> np.ndarray:
    """Returns weights that keep the scale of what they multiply."""
    return normal(rows, columns, scale=rows**-0.5)


def batches(inputs: Callable[[int], Arrays], sizes: tuple[int, ...] = (1, 3, 8), **call: Any) -> list[Call]:
    prefix = f"{call['signature']}_" if "signature" in call else ""
    return [Call(f"{prefix}batch{n}", inputs(n), **call) for n in sizes]


def session_config(optimize: bool) -> Any:
    config = v1.ConfigProto()
    if not optimize:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return config


def status_code(error: tf.errors.OpError) -> str:
    return type(error).__name__.removesuffix("Error")


def agree(a: Arrays | str, b: Arrays | str, rtol: float, atol: float) -> bool:
    """Compares two answers, each of them arrays or a status code."""
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return all(
        x.shape == y.shape and (np.allclose(x, y, rtol, atol, equal_nan=True) if x.dtype.kind == "f" else np.array_equal(x, y))
        for x, y in ((plain(a[k]), plain(b[k])) for k in a)
    )


def largest_float(arrays: Arrays) -> float:
    floats = [a for a in map(plain, arrays.values()) if a.dtype.kind == "f"]
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in floats), default=0.0)


def answer(folder: str, call: Call, optimize: bool) -> Arrays | str:
    with tf.Graph().as_default(), v1.Session(config=session_config(optimize)) as session:
        signature = v1.saved_model.load(session, call.tags or ["serve"], folder).signature_def[call.signature]
        if unknown := set(call.inputs) - set(signature.inputs):
            raise KeyError(f"{unknown} not in {list(signature.inputs)}")
        feeds = {signature.inputs[key].name: value for key, value in call.inputs.items()}
        try:
            return session.run({k: signature.outputs[k].name for k in call.outputs or sorted(signature.outputs)}, feeds)
        except tf.errors.OpError as error:
            if not call.fails:
                raise
            return status_code(error)


def record(call: Call) -> Case:
    call.inputs = {key: plain(value) for key, value in call.inputs.items()}
    want = answer(FOLDER, call, optimize=False)
    case = Case(call.name, FOLDER, call.inputs, signature=call.signature, tags=call.tags, outputs=call.outputs)
    if isinstance(want, str):
        case.error = want
    elif call.fails:
        raise AssertionError(f"{call.name} should fail")
    else:
        case.want, case.rtol = want, call.tolerance
        case.atol = float(f"{call.tolerance * largest_float(want):.2g}")
        for key, rows in want.items():
            if np.ndim(rows) and len(rows) > 2 and rows.dtype.kind == "f" and rows.std(0).mean() < 30 * case.atol:
                print(f"  warning: {call.name}: {key} barely varies", flush=True)
    if not agree(answer(FOLDER, call, optimize=True), want, case.rtol / 2, case.atol / 2):
        raise AssertionError(f"{call.name}: TensorFlow's optimizer changes the answer")
    return case


def write_models(builders: dict[str, Builder], out: Path, only: list[str]) -> None:
    """Writes one suite per builder, or only those that `only` names."""
    tf.get_logger().setLevel("ERROR")
    out = out.resolve()
    for name, build in builders.items():
        if only and name not in only:
            continue
        reseed(name)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            with contextlib.redirect_stdout(io.StringIO()):
                calls = build()
            cases = [record(call) for call in calls]
            write_suite(out / f"{name}.zip", folder_files(Path(FOLDER), FOLDER), cases, source=SOURCE)
        print(name, len(cases), *(f"{c.name}={c.error}" for c in cases if c.error), flush=True)
