"""Records what TensorFlow answers for a small graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf
from casefile import Arrays, Case, plain
from recording import agree, session_config, v1


class Probe(NamedTuple):
    """A GraphDef case: `build` takes one placeholder per input and returns the output."""

    name: str
    build: Callable[..., Any]
    inputs: Arrays


Probes = Iterator[Probe]


def record(probe: Probe) -> tuple[dict[str, bytes], list[Case]]:
    inputs = {key: plain(value) for key, value in probe.inputs.items()}
    with tf.Graph().as_default() as graph:
        holders = {key: v1.placeholder(tf.as_dtype(value.dtype), value.shape, key) for key, value in inputs.items()}
        outputs = [tf.identity(t, "out").name for t in tf.nest.flatten(probe.build(**holders))]
    feeds = {holders[key].name: value for key, value in inputs.items()}
    answers = []
    for optimize in False, True:
        with v1.Session(graph=graph, config=session_config(optimize)) as session:
            answers.append(session.run({name: name for name in outputs}, feeds))
    case = Case(probe.name, f"{probe.name}.pb", feeds, answers[0], atol=1e-5)
    if not agree(answers[1], case.want, case.rtol / 2, case.atol / 2):
        raise AssertionError(f"{probe.name}: TensorFlow's answer varies")
    return {case.model: graph.as_graph_def().SerializeToString(deterministic=True)}, [case]
