"""Races kfrt against ONNX Runtime on the same ONNX files, cores and inputs, and prints the ratios.

The models are those that oracle/make_onnx_models.py wrote, each with its first call. `make test-onnx-all` checks
the answers. The engines take turns as in race.py. A speed-up is the median, over the rounds, of ONNX Runtime's
latency divided by kfrt's in the same round.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import resource
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from engines import time_round

from race import Racer, median_interval, run_round

NEURAL = [
    "minilm",
    "minilm_int8",
    "cross_encoder",
    "distilgpt2",
    "whisper_encoder",
    "whisper_decoder",
    "resnet50",
    "vit",
    "detr",
    "piper",
    "kokoro",
]


def inputs_file(folder: Path) -> Path:
    return folder / json.loads((folder / "cases.json").read_text())["cases"][0]["inputs"]


def be_peer(folder: Path, threads: int) -> None:
    """Times a round of ONNX Runtime's calls, with its default settings, for each line of seconds on standard input."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    inputs = {name: x.astype(str) if x.dtype.kind == "S" else x for name, x in np.load(inputs_file(folder)).items()}
    for line in sys.stdin:
        times = time_round(lambda: session.run(None, inputs), float(line))
        report = {"median_ms": statistics.median(times) * 1e3, "calls_per_second": len(times) / sum(times)}
        print(json.dumps(report | {"peak_rss_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}), flush=True)


def race(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    commands = {
        "onnxruntime": (sys.executable, __file__, folder, "--be-peer", "--threads", args.threads),
        "kfrt": (
            args.kfrt,
            "bench",
            folder / "model.onnx",
            "--inputs",
            inputs_file(folder),
            "--threads",
            args.threads,
            "--rounds",
        ),
    }
    times: dict[str, list[float]] = {engine: [] for engine in commands}
    with contextlib.ExitStack() as processes:
        racers = {engine: processes.enter_context(contextlib.closing(Racer(*command))) for engine, command in commands.items()}
        for racer in racers.values():
            run_round([racer], args.seconds)  # It warms up.
        for _ in range(args.rounds):
            for engine, racer in racers.items():
                times[engine].append(run_round([racer], args.seconds)["median_ms"])
    ratios = [theirs / ours for theirs, ours in zip(times["onnxruntime"], times["kfrt"])]
    medians = {engine: statistics.median(rounds) for engine, rounds in times.items()}
    return {"median_ms": medians, "speed_up": statistics.median(ratios), "interval": median_interval(ratios)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", help="by default, the neural models")
    parser.add_argument("--kfrt", default="kfrt", help="the kfrt command")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.25, help="the length of a round, which has one call at least")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--mean", type=float, default=0, help="fail below this mean speed-up")
    parser.add_argument("--worst", type=float, default=0, help="fail if any model is below this speed-up")
    parser.add_argument("--save", type=Path, help="also write the results here as JSON")
    parser.add_argument("--be-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if args.be_peer:
        be_peer(args.models, args.threads)
        return 0
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    results = {}
    for name in args.names or NEURAL:
        results[name] = result = race(args.models / name, args)
        times = ", ".join(f"{engine} {ms:.4g} ms" for engine, ms in result["median_ms"].items())
        low, high = result["interval"]
        print(f"{name}: {result['speed_up']:.2f} ({low:.2f} to {high:.2f}); {times}", flush=True)
        if args.save:
            args.save.write_text(json.dumps({"threads": args.threads, "workloads": results}))
    speed_ups = [result["speed_up"] for result in results.values()]
    mean = statistics.geometric_mean(speed_ups)
    print(f"kfrt over ONNX Runtime with {args.threads} threads: geometric mean {mean:.2f}, worst {min(speed_ups):.2f}")
    return 0 if mean >= args.mean and min(speed_ups) >= args.worst else 1


if __name__ == "__main__":
    sys.exit(main())
