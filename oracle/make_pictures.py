"""Writes a suite for each picture format, of files that are drawn at random and that TensorFlow decodes."""

from recording import SOURCE, reseed  # first: it sets the environment that TensorFlow reads

import argparse
from pathlib import Path

import tensorflow as tf
from casefile import Case, write_suite
from faults import drawn

# How many files of each format go into a suite.
COUNTS = {drawn.jpeg: 240, drawn.png: 120, drawn.gif: 24, drawn.bmp: 8}


def call(decoding: drawn.Decoding) -> tf.Tensor:
    window = {"crop_window": decoding.window} if decoding.window else {}
    return getattr(tf.raw_ops, decoding.op)(contents=decoding.file, name="out", **window, **decoding.attributes)


def record(number: int, decoding: drawn.Decoding) -> tuple[Case, bytes] | None:
    """Returns a case and its graph, which holds the file, or None if TensorFlow refuses."""
    try:
        want = call(decoding).numpy()
    except tf.errors.InvalidArgumentError:
        return None
    with tf.Graph().as_default() as graph:
        call(decoding)
    case = Case("_".join([str(number), *decoding.form]), f"{number}.pb", {}, {"out:0": want}, rtol=0, atol=0)
    return case, graph.as_graph_def().SerializeToString(deterministic=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--times", type=int, default=1, help="draw this many times as many files")
    parser.add_argument("--side", type=int, default=40, help="the largest height and width")
    parser.add_argument("--photographs", action="store_true", help="also use scikit-learn's, which are not ours to commit")
    args = parser.parse_args()
    pictures = drawn.Pictures(args.side, args.photographs)
    for draw, count in COUNTS.items():
        name = f"drawn_{draw.__name__}"
        reseed(f"{name}{args.seed}")
        recordings = list(filter(None, (record(number, draw(pictures)) for number in range(count * args.times))))
        graphs = {case.model: graph for case, graph in recordings}
        write_suite(args.out_dir / f"{name}.zip", graphs, [case for case, _ in recordings], source=SOURCE)
        print(name, len(recordings), flush=True)


if __name__ == "__main__":
    main()
