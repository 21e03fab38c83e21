"""Writes conformance cases in the format that README.md describes."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, Any]


@dataclass
class Case:
    """One call of one model, and what TensorFlow answered."""

    name: str
    model: str  # a file or SavedModel folder inside the suite
    inputs: Arrays
    want: Arrays = field(default_factory=dict)
    signature: str | None = None  # SavedModel only
    tags: list[str] | None = None  # SavedModel only; ["serve"] when absent
    error: str | None = None  # TensorFlow's status code, where the call must fail
    outputs: list[str] | None = None  # needed only where `want` is empty
    rtol: float = 1e-5
    atol: float = 1e-6


def plain(value: Any) -> np.ndarray:
    """Returns value as an array that .npy holds without pickling."""
    array = np.asarray(value)
    if array.dtype.kind in "OU":
        items = [s.encode() if isinstance(s, str) else s for s in array.ravel().tolist()]
        if any(s.endswith(b"\0") for s in items):
            raise ValueError(".npy drops a string's trailing NUL bytes")
        array = np.array(items, dtype="S").reshape(array.shape)
    return array.copy(order="C")


def npz(arrays: Arrays) -> bytes:
    members = {}
    for name, value in arrays.items():
        body = io.BytesIO()
        np.save(body, plain(value), allow_pickle=False)
        members[name + ".npy"] = body.getvalue()
    return archive(members, zipfile.ZIP_STORED)


def archive(members: dict[str, bytes], compression: int) -> bytes:
    """Zips members with fixed timestamps, so equal input gives equal bytes."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as z:
        for name, body in members.items():
            z.writestr(zipfile.ZipInfo(name), body, compression)
    return out.getvalue()


def folder_files(folder: Path, prefix: str) -> dict[str, bytes]:
    """Reads a folder, such as a SavedModel, into members for write_suite."""
    paths = sorted(p for p in folder.rglob("*") if p.is_file())
    return {f"{prefix}/{p.relative_to(folder)}": p.read_bytes() for p in paths}


def write_suite(path: Path, files: dict[str, bytes], cases: list[Case], **about: str) -> None:
    """Writes one suite: its model files, its cases, and notes such as source and license."""
    members = dict(files)
    rows = []
    for i, case in enumerate(cases):
        row: dict[str, Any] = {"name": case.name, "model": case.model, "inputs": f"{i}.in.npz"}
        members[row["inputs"]] = npz(case.inputs)
        row["outputs"] = case.outputs or list(case.want)
        if case.signature:
            row["signature"] = case.signature
        if case.tags:
            row["tags"] = case.tags
        if case.error:
            row["error"] = case.error
        else:
            if not case.want:
                raise ValueError(f"{case.name}: expects neither outputs nor an error")
            row.update(want=f"{i}.want.npz", rtol=case.rtol, atol=case.atol)
            members[row["want"]] = npz(case.want)
        rows.append(row)
    members["cases.json"] = json.dumps({**about, "cases": rows}, indent=1).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(archive(members, zipfile.ZIP_DEFLATED))
