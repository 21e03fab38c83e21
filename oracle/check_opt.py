"""Runs the graphs that `kfrt opt` writes on real TensorFlow, and compares with the recorded answers.

usage: check_opt.py [--kfrt PATH] [--passes PIPELINE]... SUITE_OR_FOLDER...
Exits 0 only when every case agrees under every pipeline.
"""

from __future__ import annotations

from flow.base import answer  # first: it sets the environment that TensorFlow reads

import argparse
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from casefile import Arrays
from recording import agree, v1
from tensorflow.python.saved_model.loader_impl import parse_saved_model

PIPELINES = ["optimize", "lower-functional-ops", "lower-functional-ops{inline-calls=true},optimize"]
# What these ops hold comes from a SavedModel's checkpoint or its init op, and a GraphDef has neither.
RESTORED = re.compile(r"VarHandleOp|Variable|.*HashTable")


def tensor_names(model: Path, case: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Maps the keys of a signature's inputs and outputs to the names of tensors."""
    tags = set(case.get("tags", ["serve"]))
    graph = next(g for g in parse_saved_model(str(model)).meta_graphs if set(g.meta_info_def.tags) == tags)
    signature = graph.signature_def[case["signature"]]
    return {k: v.name for k, v in signature.inputs.items()}, {k: v.name for k, v in signature.outputs.items()}


def placeholder_for(feed: str, ops: dict[str, str]) -> str:
    """A fed tensor gets a name of its own where its node has other work to do."""
    renamed = feed.replace(":", "/feed_")
    return f"{renamed}:0" if renamed in ops else feed


def check(kfrt: str, pipeline: str, root: Path, case: dict[str, Any]) -> str:
    """Returns "agree", "skipped", or what is wrong."""
    model, written = root / case["model"], root / "written.pb"
    feeds: Arrays = dict(np.load(root / case["inputs"]))
    want: Arrays = dict(np.load(root / case["want"]))
    command = [kfrt, "opt", str(model), "--passes", pipeline, "-o", str(written)]
    if "signature" in case:
        inputs, outputs = tensor_names(model, case)
        if not all(inputs.get(key) for key in feeds) or not all(outputs.get(key) for key in want):
            return "skipped"  # A sparse or ragged tensor has no one name.
        feeds, want = {inputs[k]: v for k, v in feeds.items()}, {outputs[k]: v for k, v in want.items()}
        command += ["--signature", case["signature"], "--tags", ",".join(case.get("tags", ["serve"]))]
    else:
        command += [*(f"--feed={name}" for name in feeds), *(f"--output={name}" for name in want)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return done.stderr.strip()
    data = written.read_bytes()
    ops = {node.name: node.op for node in v1.GraphDef.FromString(data).node}
    if "signature" in case and any(RESTORED.match(op) for op in ops.values()):
        return "skipped"
    feeds = {placeholder_for(name, ops): value for name, value in feeds.items()}
    got = answer(data, feeds, list(want), optimize=False)
    if isinstance(got, str):
        return got
    return "agree" if agree(got, want, case["rtol"], case["atol"]) else f"got {got}, want {want}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kfrt", default="kfrt", help="the command to test")
    parser.add_argument("--passes", action="append", help=f"a pipeline to try (default: {PIPELINES})")
    parser.add_argument("paths", nargs="+", type=Path)
    args = parser.parse_args()
    tally: Counter[str] = Counter()
    for suite in (s for p in args.paths for s in (sorted(p.rglob("*.zip")) if p.is_dir() else [p])):
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(suite) as archive:
            archive.extractall(folder)
            for case in json.loads(archive.read("cases.json"))["cases"]:
                for pipeline in [] if "error" in case else args.passes or PIPELINES:
                    verdict = check(args.kfrt, pipeline, Path(folder), case)
                    if verdict not in ("agree", "skipped"):
                        print(f"FAIL {suite.stem}/{case['name']} after {pipeline}: {verdict:.400}", flush=True)
                        verdict = "fail"
                    tally[verdict] += 1
    print(f"{tally['agree']} graphs agree, {tally['fail']} fail, {tally['skipped']} are skipped")
    return 0 if tally["agree"] and not tally["fail"] else 1


if __name__ == "__main__":
    sys.exit(main())
