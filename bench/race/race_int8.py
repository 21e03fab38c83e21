"""Races kfrt's int8 against its own float32 and against the peers' int8, in paired rounds as race.py does.

A folder is a workload that zoo.py or trained.py wrote. --prepare first fills its subfolder `int8` with samples, each
engine's quantised model, and each one's error against float32 on samples that it was not calibrated on. kfrt's part
is made anew each time. Like the peers, kfrt counts in its faster mode: without a calibration, or with one.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from engines_int8 import PEERS, float_model, load
from quantizers import quantize
from race import HOPELESS, Racer, median_interval
from samples import PARTS, samples

Accuracy = dict[str, float | None]


def accuracy(got: np.ndarray, want: np.ndarray) -> Accuracy:
    """The figures of `kfrt compare`."""
    if want.dtype.kind != "f":
        return {"relative_error": None, "mean_cosine": None, "top1_agreement": float(np.mean(got == want))}
    got, want = got.astype(np.float64), want.astype(np.float64)
    cosines = (got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1)
    return {
        "relative_error": float(np.linalg.norm(got - want) / np.linalg.norm(want)),
        "mean_cosine": float(cosines.mean()),
        "top1_agreement": float(np.mean(got.argmax(-1) == want.argmax(-1))),
    }


def stored(folder: Path, part: str) -> list[dict[str, np.ndarray]]:
    return [dict(np.load(file)) for file in sorted((folder / "int8" / part).iterdir())]


def prepare_samples(folder: Path) -> None:
    for part in PARTS:
        if not (folder / "int8" / part).exists():
            made: list[dict[str, Any]] = samples(folder, part)
            (folder / "int8" / part).mkdir(parents=True)
            for i, sample in enumerate(made):
                np.savez(folder / "int8" / part / f"{i}.npz", **sample)


def prepare_peers(folder: Path) -> None:
    def answers(file: Path) -> np.ndarray:
        call = load(folder, file, len(os.sched_getaffinity(0)))
        return np.array([call(sample).copy() for sample in stored(folder, "evaluation")])

    missing = [peer for peer in PEERS if not any((folder / "int8").glob(f"{peer}.*"))]
    if not missing:
        return
    want = answers(float_model(folder))
    for peer in missing:
        file = folder / "int8" / PEERS[peer]
        try:
            quantize(peer, folder)
            (folder / "int8" / f"{peer}.json").write_text(json.dumps(accuracy(answers(file), want)))
        except Exception as cause:  # Each quantiser has its own kinds.
            (folder / "int8" / f"{peer}.failed").write_text(str(cause))
            print(f"{folder.name}: no {peer}: {cause!s:.200}", file=sys.stderr)


def kfrt_modes(folder: Path) -> dict[str, list[Any]]:
    """A calibration changes only convolutions."""
    modes: dict[str, list[Any]] = {"kfrt": ["--precision", "int8"]}
    file = folder / "int8" / "kfrt.calibration"
    if file.exists() and sum("input" in layer for layer in json.loads(file.read_text())["layers"]) > 1:
        modes["kfrt-calibrated"] = ["--calibration", file]
    return modes


def prepare_kfrt(folder: Path, kfrt: str) -> None:
    def run(command: str, part: str, *flags: Any) -> str:
        line = [kfrt, command, folder / "saved", "--samples", folder / "int8" / part, "--output", "y", *flags]
        return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout

    if any(array.ndim == 4 for array in np.load(folder / "inputs.npz").values()):
        run("calibrate", "calibration", "--save", folder / "int8" / "kfrt.calibration")
    for mode, flags in kfrt_modes(folder).items():
        report = json.loads(run("compare", "evaluation", *flags, "--duration", "0s", "--json"))
        weights = {"weights": report["weight_bytes"] / report["float32_weight_bytes"]}
        (folder / "int8" / f"{mode}.json").write_text(json.dumps(report["outputs"]["y"] | weights))


def time_engines(folder: Path, args: argparse.Namespace) -> dict[str, list[float]]:
    """Returns each engine's median latency in each round. A hopeless one has only the first."""
    bench = [args.kfrt, "bench", folder / "saved", "--inputs", folder / "inputs.npz", "--threads", args.threads, "--rounds"]
    commands = {"kfrt-float32": bench} | {mode: bench + flags for mode, flags in kfrt_modes(folder).items()}
    for peer in PEERS:
        if (folder / "int8" / f"{peer}.json").exists():
            commands[peer] = [sys.executable, Path(__file__).with_name("engines_int8.py"), peer, folder, args.threads]

    def latency(racer: Racer) -> float:
        racer.start_round(args.seconds)
        return racer.finish_round()["median_ms"]

    with contextlib.ExitStack() as processes:
        racers = {engine: processes.enter_context(contextlib.closing(Racer(*line))) for engine, line in commands.items()}
        for racer in racers.values():
            latency(racer)  # It loads, and warms up.
        rounds = {engine: [latency(racer)] for engine, racer in racers.items()}
        fastest = min((rounds[peer][0] for peer in PEERS if peer in rounds), default=0)
        for _ in range(args.rounds - 1):
            for engine, racer in racers.items():
                if engine not in PEERS or rounds[engine][0] < HOPELESS * fastest:
                    rounds[engine].append(latency(racer))
    return rounds


def race(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    rounds = time_engines(folder, args)
    engines = {engine: {"median_ms": statistics.median(times)} for engine, times in rounds.items()}
    for engine, report in engines.items():
        with contextlib.suppress(FileNotFoundError):
            report.update(json.loads((folder / "int8" / f"{engine}.json").read_text()))
        print(f"  {engine}:", ", ".join(f"{key} {value:.4g}" for key, value in report.items() if value is not None))

    def fastest(names: Any) -> str | None:
        return min((name for name in names if name in engines), key=lambda name: engines[name]["median_ms"], default=None)

    ours = fastest(kfrt_modes(folder)) or "kfrt"
    result: dict[str, Any] = {"engines": engines, "mode": ours, "best": fastest(PEERS)}
    for key, other in (("over_float32", "kfrt-float32"), ("over_peer", result["best"])):
        if other:
            ratios = [theirs / own for theirs, own in zip(rounds[other], rounds[ours])]
            result[key] = statistics.median(ratios)
            low, high = median_interval(ratios)
            print(f"  {ours} over {other}: {result[key]:.2f} ({low:.2f} to {high:.2f})", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--kfrt", required=True, help="the kfrt command")
    parser.add_argument("--prepare", action="store_true", help="quantise the models and measure their errors, instead of racing")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.25, help="the length of a round")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--save", type=Path, help="also write the results here as JSON")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    results = {}
    for folder in args.folders:
        print(folder.name, flush=True)
        if args.prepare:
            prepare_samples(folder)
            prepare_peers(folder)
            prepare_kfrt(folder, args.kfrt)
            continue
        results[folder.name] = race(folder, args)
        if args.save:
            args.save.write_text(json.dumps({"threads": args.threads, "workloads": results}))
    for key, other in (("over_float32", "its float32"), ("over_peer", "the best int8 peer")):
        if ratios := [result[key] for result in results.values() if key in result]:
            mean = statistics.geometric_mean(ratios)
            print(f"kfrt's int8 over {other}, on {len(ratios)} models: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
