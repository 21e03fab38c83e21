#!/usr/bin/env python3
"""Puts whole ONNX models into FOLDER/NAME, each with some calls and ONNX Runtime's answers to them.

A model that is there already is left as it is.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from onnx_cases import exported, published
from onnx_cases.base import record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["published", "exported"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    args = parser.parse_args()
    models = published.MODELS if args.kind == "published" else exported.MODELS
    for name in args.names or models:
        folder = args.folder / name
        if (folder / "cases.json").exists():
            continue
        print(name, flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        record(folder, models[name](folder))


if __name__ == "__main__":
    main()
