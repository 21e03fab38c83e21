"""Turns SavedModel builders into suites: save, load afresh for every call, record the answer."""

from __future__ import annotations

from recording import SOURCE, agree, largest_float, reseed, session_config, status_code, v1  # before TensorFlow

import contextlib
import io
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from casefile import Arrays, Case, folder_files, plain, write_suite

FOLDER = "model"  # where a builder saves; relative, so that no local path enters the files
TOLERANCE = 1e-4  # as a share of the largest output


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


def batches(inputs: Callable[[int], Arrays], sizes: tuple[int, ...] = (1, 3, 8), **call: Any) -> list[Call]:
    prefix = f"{call['signature']}_" if "signature" in call else ""
    return [Call(f"{prefix}batch{n}", inputs(n), **call) for n in sizes]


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
