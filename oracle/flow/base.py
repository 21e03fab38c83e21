"""Builds GraphDefs, by tracing or by hand, and records what TensorFlow answers for them."""

from __future__ import annotations

from recording import SOURCE, agree, largest_float, reseed, session_config, status_code, v1  # before TensorFlow

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from casefile import Arrays, Case, plain, write_suite
from google.protobuf import text_format
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import c_api_util

LOWER = "_lower_using_switch_merge"
FUNCTIONAL = ("If", "Case", "While")
F32, I32 = tf.float32, tf.int32


@dataclass
class Run:
    name: str
    feeds: Arrays
    outputs: Sequence[str] | None = None  # the program's outputs when absent
    fails: bool = False


@dataclass
class Program:
    name: str
    graph: v1.GraphDef
    outputs: Sequence[str]
    runs: list[Run]
    as_text: bool = False
    optimizable: bool = True  # False where only TensorFlow's plain executor gets it right


Programs = Iterator[Program]
Suite = Callable[[], Iterable[Program]]


def array(value: Any) -> np.ndarray:
    """Python numbers become 32-bit; NumPy values keep their dtype."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value)
    result = plain(value)
    return result.astype({"f": np.float32, "i": np.int32}.get(result.dtype.kind, result.dtype))


def run(name: str, outputs: Sequence[str] | None = None, /, **feeds: Any) -> Run:
    return Run(name, {key if ":" in key else f"{key}:0": array(value) for key, value in feeds.items()}, outputs)


def fail(name: str, outputs: Sequence[str] | None = None, /, **feeds: Any) -> Run:
    return replace(run(name, outputs, **feeds), fails=True)


def placeholder(name: str, samples: list[np.ndarray]) -> tf.Tensor:
    """Declares as much of the shape as all samples share."""
    shape = tf.TensorShape(samples[0].shape)
    for sample in samples:
        shape = shape.most_specific_compatible_shape(sample.shape)
    return v1.placeholder(tf.as_dtype(samples[0].dtype), shape, name)


def trace(name: str, body: Callable[..., Any], *runs: Run) -> Program:
    """Traces body, whose arguments are the first run's feeds. Its results become out0, out1 and so on."""
    with tf.Graph().as_default() as graph:
        inputs = {key[:-2]: placeholder(key[:-2], [r.feeds[key] for r in runs if key in r.feeds]) for key in runs[0].feeds}
        outputs = [tf.identity(y, f"out{i}").name for i, y in enumerate(tf.nest.flatten(body(**inputs)))]
    return Program(name, graph.as_graph_def(), outputs, list(runs))


def legacy(name: str, body: Callable[..., Any], *runs: Run) -> Program:
    """Traces body with TensorFlow 1's control flow: Switch, Merge, frames and TensorArrayV3."""
    v1.disable_control_flow_v2()
    try:
        return trace(name, body, *runs)
    finally:
        v1.enable_control_flow_v2()


def variant(program: Program, lower: bool, stateful: bool = False) -> Program:
    """Sets or clears the lowering mark on every If, Case and While; `stateful` drops their Stateless prefix."""
    graph = copy.deepcopy(program.graph)
    for n in [*graph.node, *(n for f in graph.library.function for n in f.node_def)]:
        if (op := n.op.removeprefix("Stateless")) in FUNCTIONAL:
            n.op = op if stateful else n.op
            n.attr[LOWER].b = True
            if not lower:
                del n.attr[LOWER]
    return replace(program, graph=graph, name=program.name + "_stateful" * stateful + "_lowered" * lower)


def lowerings(program: Program) -> Programs:
    return (variant(program, lower) for lower in (False, True))


def spellings(program: Program) -> Programs:
    return (variant(program, lower, stateful) for stateful in (False, True) for lower in (False, True))


def both(name: str, body: Callable[..., Any], *runs: Run) -> Programs:
    return lowerings(trace(name, body, *runs))


def variable(name: str, value: Any) -> tf.Tensor:
    """Returns a resource handle whose users run after `value` is assigned: a GraphDef has no init step."""
    value = tf.convert_to_tensor(value)
    handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=name, name=name)
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=value)]):
        return tf.identity(handle)


def read(handle: tf.Tensor, *after: Any, dtype: tf.DType = F32) -> tf.Tensor:
    with tf.control_dependencies(after):
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)


def attr(value: Any) -> v1.AttrValue:
    """Converts a Python value; a string such as "$T" is a placeholder."""
    match value:
        case v1.AttrValue():
            return value
        case list():
            result = v1.AttrValue(list={})
            for item in map(attr, value):
                kind = item.WhichOneof("value")
                getattr(result.list, kind).append(getattr(item, kind))
            return result
        case tf.DType():
            return v1.AttrValue(type=value.as_datatype_enum)
        case tf.TensorShape():
            return v1.AttrValue(shape=value.as_proto())
        case np.ndarray():
            return v1.AttrValue(tensor=tf.make_tensor_proto(value))
        case str():
            return v1.AttrValue(placeholder=value[1:]) if value.startswith("$") else v1.AttrValue(s=value.encode())
    return v1.AttrValue(**{{bool: "b", int: "i", float: "f"}[type(value)]: value})


def func(name: str, /, **attrs: Any) -> v1.AttrValue:
    return v1.AttrValue(func=v1.NameAttrList(name=name, attr={k: attr(v) for k, v in attrs.items()}))


def node(line: str, /, **attrs: Any) -> v1.NodeDef:
    """Makes a node from "name Op input input ..."."""
    name, op, *inputs = line.split()
    return v1.NodeDef(name=name, op=op, input=inputs, attr={k: attr(v) for k, v in attrs.items()})


def feed(name: str, dtype: tf.DType = F32) -> v1.NodeDef:
    return node(f"{name} Placeholder", dtype=dtype)


def const(line: str, value: Any) -> v1.NodeDef:
    name, *controls = line.split()
    return node(" ".join([name, "Const", *controls]), value=array(value), dtype=tf.as_dtype(array(value).dtype))


def function(
    head: str, nodes: Sequence[v1.NodeDef], attrs: Sequence[str] = (), controls: Sequence[str] = (), **ret: str
) -> FunctionDef:
    """Makes a function from "Name x:float32 ys:N*T -> z:Types"; `attrs` are AttrDefs in text format."""
    result = FunctionDef(node_def=nodes, ret=ret, control_ret={f"after_{c}": c for c in controls})
    signature = result.signature
    signature.control_output.extend(f"after_{c}" for c in controls)
    signature.is_stateful = "resource" in head or bool(controls)
    kinds = {a.name: a.type for a in (text_format.Parse(text, signature.attr.add()) for text in attrs)}
    (signature.name, *inputs), outputs = (side.split() for side in head.split("->"))
    for args, specs in ((signature.input_arg, inputs), (signature.output_arg, outputs)):
        for name, spec in (s.split(":") for s in specs):
            count, _, kind = spec.rpartition("*")
            field = {"type": "type_attr", "list(type)": "type_list_attr"}.get(kinds.get(kind, ""), "type")
            args.add(name=name, number_attr=count, **{field: tf.as_dtype(kind).as_datatype_enum if field == "type" else kind})
    return result


def written(name: str, parts: Sequence[v1.NodeDef | FunctionDef], outputs: str, *runs: Run) -> Program:
    graph = v1.GraphDef(node=[p for p in parts if isinstance(p, v1.NodeDef)], versions={"producer": tf.version.GRAPH_DEF_VERSION})
    graph.library.function.extend(p for p in parts if isinstance(p, FunctionDef))
    return Program(name, graph, outputs.split(), list(runs))


def answer(model: bytes, feeds: Arrays, outputs: Sequence[str], optimize: bool) -> Arrays | str:
    """Imports through the C API: Python's importer hides status codes and cannot take generic functions."""
    graph, config, options = tf.Graph(), session_config(optimize), c_api_util.ScopedTFImportGraphDefOptions()
    config.operation_timeout_in_ms = 30_000
    try:
        with graph._c_graph.get() as c_graph, c_api_util.tf_buffer(model) as buffer:
            pywrap_tf_session.TF_GraphImportGraphDefWithResults(c_graph, buffer, options.options)
        graph._add_new_tf_operations(compute_devices=False)
        with v1.Session(graph=graph, config=config) as session:
            return session.run({name: name for name in outputs}, feeds)
    except tf.errors.OpError as error:
        return f"{status_code(error)}: {' '.join(error.message.split())[-200:]}"


def record(program: Program, file: str, call: Run) -> Case | None:
    """Returns None where TensorFlow does not do as the run declares, or answers differently when it optimizes."""
    outputs = list(call.outputs or program.outputs)
    answers = [
        answer(program.graph.SerializeToString(), call.feeds, outputs, optimize) for optimize in (False, program.optimizable)
    ]
    want, optimized = (a.split(":")[0] if isinstance(a, str) else a for a in answers)
    case = Case(f"{program.name}_{call.name}", file, call.feeds, outputs=outputs, rtol=2e-5)
    if isinstance(want, str):
        case.error = want
    else:
        case.want, case.atol = want, float(f"{1e-5 * largest_float(want):.2g}")
    if call.fails == bool(case.error) and agree(optimized, want, case.rtol, case.atol):
        return case
    print(f"  left out {case.name}:", *(f"\n    {a!s:.220}" for a in answers), flush=True)
    return None


def write_graphs(suites: dict[str, Suite], out: Path, only: list[str]) -> None:
    """Writes every suite, or only those that `only` names."""
    tf.get_logger().setLevel("ERROR")
    for name, programs in suites.items():
        if only and name not in only:
            continue
        reseed(name)
        files, cases = {}, []
        for program in programs():
            file = program.name + (".pbtxt" if program.as_text else ".pb")
            assert file not in files, file
            if recorded := [case for call in program.runs if (case := record(program, file, call))]:
                graph = program.graph
                files[file] = (
                    text_format.MessageToString(graph).encode()
                    if program.as_text
                    else graph.SerializeToString(deterministic=True)
                )
                cases += recorded
        write_suite(out / f"{name}.zip", files, cases, source=SOURCE)
        print(name, len(cases), *(f"{c.name}={c.error}" for c in cases if c.error not in (None, "InvalidArgument")), flush=True)


def by_name(*suites: Suite) -> dict[str, Suite]:
    return {suite.__name__: suite for suite in suites}
