#!/usr/bin/env python3
"""Writes the node tests of the onnx package, which are the specification's cases, where Go's tests read them.

usage: make_onnx_nodes.py FOLDER
Each NAME.onnx has a NAME.data beside it: a graph whose initialisers are the inputs and the answers, in the order
that index.json gives.
"""

from __future__ import annotations

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def store(value: Any, data: Any) -> Any:
    """Adds a value's tensors to data. Returns a tensor's position, or a list for a sequence or an empty optional."""
    if value is None:
        return []
    if isinstance(value, list):
        return [store(item, data) for item in value]
    is_message = isinstance(value, onnx.TensorProto)
    data.initializer.append(value if is_message else onnx.numpy_helper.from_array(np.asarray(value)))
    return len(data.initializer) - 1


def store_all(infos: Any, values: Any, data: Any) -> dict[str, Any]:
    stored = {}
    for info, value in zip(infos, values):
        is_present = info.type.HasField("optional_type") and value is not None
        stored[info.name] = store([value] if is_present else value, data)
    return stored


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    index = []
    for case in collect_testcases():
        data = onnx.GraphProto()
        inputs, outputs = case.data_sets[0]
        index.append(
            {
                "name": case.name,
                "inputs": store_all(case.model.graph.input, inputs, data),
                "outputs": store_all(case.model.graph.output, outputs, data),
                "rtol": case.rtol,
                "atol": case.atol,
            }
        )
        (folder / f"{case.name}.onnx").write_bytes(case.model.SerializeToString())
        (folder / f"{case.name}.data").write_bytes(data.SerializeToString())
    (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
