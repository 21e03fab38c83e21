"""Holds kfrt to TensorFlow's answer on each workload in a folder, optimised and not."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from engines import agrees


def kfrt_agrees(kfrt: str, folder: Path, *flags: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        got = f"{scratch}/got.npz"
        subprocess.run([kfrt, "run", folder / "saved", "--inputs", folder / "inputs.npz", "--save", got, *flags], check=True)
        return agrees(np.load(got)["y"], folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--kfrt", required=True, help="the kfrt command")
    args = parser.parse_args()
    wrong = 0
    for folder in sorted(args.zoo.iterdir()):
        is_right = kfrt_agrees(args.kfrt, folder) and kfrt_agrees(args.kfrt, folder, "--no-optimize")
        print(folder.name, "agrees" if is_right else "DIFFERS", flush=True)
        wrong += not is_right
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
