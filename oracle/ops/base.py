"""Turns short declarations of op cases into suites, with TensorFlow's answers.

A family module, ops/<family>.py, declares generators like this one:

    from ops.base import BF16, Cases, Const, Draw, case, op, raw

    @op("Sum Prod", recheck=True)
    def reduce(d: Draw) -> Cases:
        x = d.floats(3, d.size(17))
        yield case("rows", x, [1], keep_dims=True, atol=1e-4)  # inputs in order, then attrs
        yield case("const_axis", x, Const(0))
        yield case("bfloat16", d.floats(7, dtype=BF16), 0)
        yield case("negated", x, graph=lambda t: raw(d.op, raw("Neg", t), 0))
        yield case("bad_axis", x, 2, error="InvalidArgument")

Each input is fed through a Placeholder unless it is a Const. Plain Python values become int32,
float32, bool or string tensors; a list of arrays is a list input. .npy has no bfloat16, so such
values cross the graph's edge as float32, through a Cast.
"""

from __future__ import annotations

import inspect
import itertools
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # the portable kernels define the behaviour

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from casefile import Case, write_suite

F16, BF16, F32, F64, C64, C128 = map(
    np.dtype, ("float16", tf.bfloat16.as_numpy_dtype, "float32", "float64", "complex64", "complex128")
)
I8, I16, I32, I64, U8, U16, U32, U64, BOOL, STRING = map(np.dtype, ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "bool", "O"))

# (rtol, atol), coarsest first: a case gets that of the coarsest type among its inputs and outputs.
TOLERANCES = {
    BF16: (2e-2, 2e-2),
    F16: (4e-3, 4e-3),
    F32: (1e-5, 1e-6),
    C64: (1e-5, 1e-5),
    F64: (1e-10, 1e-12),
    C128: (1e-10, 1e-11),
}
WIDER = {BF16: F64, F16: F64, F32: F64, C64: C128}
INVALID = "InvalidArgument"


@dataclass(frozen=True)
class Const:
    """An input that is stored in the graph."""

    value: Any


@dataclass(frozen=True)
class Spec:
    """A case before TensorFlow has answered it; see `case`."""

    name: str
    inputs: tuple[Any, ...]
    attrs: dict[str, Any]
    graph: Callable[..., Any] | None
    error: str | bool
    rtol: float | None
    atol: float | None


Cases = Iterator[Spec]


def case(
    name: str,
    /,
    *inputs: Any,
    # Spec has the types of these four. Here they would have to suit every dict that is spread into attrs.
    graph: Any = None,
    error: Any = False,
    rtol: Any = None,
    atol: Any = None,
    **attrs: Any,
) -> Spec:
    """Declares one call of the op.

    graph(*tensors, **attrs), where given, replaces the single node and returns the tensors to fetch.
    error is the status code that the run must fail with, or True for whichever TensorFlow gives.
    """
    return Spec(name, inputs, attrs, graph, error, rtol, atol)


@dataclass
class Draw:
    """Reproducible random inputs for one op."""

    op: str
    rng: np.random.Generator
    large: bool = False

    def size(self, small: int, most: int = 100_000) -> int:
        """Returns small, or under --large an odd size between most/4 and most."""
        return int(self.rng.integers(most // 4, most)) | 1 if self.large else small

    def dtypes(self, *wanted: np.dtype) -> list[np.dtype]:
        """Returns those of wanted that the op's CPU kernels take as T."""
        found = {
            t
            for k in kernels.get_registered_kernels_for_op(self.op).kernel
            if k.device_type == "CPU"
            for c in k.constraint
            if c.name == "T"
            for t in c.allowed_values.list.type
        }
        return [t for t in wanted if not found or tf.as_dtype(t).as_datatype_enum in found]

    def floats(self, *shape: int, dtype: Any = F32, low: float = -2, high: float = 2) -> np.ndarray:
        """Draws uniform real or complex numbers."""
        x = self.rng.uniform(low, high, shape)
        if np.dtype(dtype).kind == "c":
            x = x + 1j * self.rng.uniform(low, high, shape)
        return np.asarray(x).astype(dtype)

    def ints(self, *shape: int, dtype: Any = I32, low: int = 0, high: int = 10) -> np.ndarray:
        """Draws whole numbers in [low, high), of any dtype."""
        return np.asarray(self.rng.integers(low, high, shape)).astype(dtype)

    def values(self, *shape: int, dtype: Any = F32) -> np.ndarray:
        """Draws ordinary values of any dtype."""
        kind = np.dtype(dtype).kind
        if kind == "O":
            words = np.array([b"", b"a", b"to", b"fox", b"two words", "né".encode(), b"Z" * 30], STRING)
            return np.asarray(words[self.ints(*shape, high=len(words))], STRING)
        if kind in "biu":
            low, high = {"b": (0, 2), "i": (-100, 100), "u": (0, 256)}[kind]
            return self.ints(*shape, dtype=dtype, low=low, high=high)
        return self.floats(*shape, dtype=dtype)


@dataclass
class Declared:
    """Everything that the family modules say about one op."""

    family: str
    generators: list[Callable[[Draw], Cases]] = field(default_factory=list)
    exact: bool = False
    recheck: bool = False


OPS: dict[str, Declared] = {}


def op(*names: str, exact: bool = False, recheck: bool = False) -> Callable[[Any], Any]:
    """Registers a generator for the named ops (one string may hold several); an op may have many.

    exact makes zero the ops' default tolerance. recheck leaves out, with a note, any case where
    TensorFlow's answer is not within half the tolerance of the one it gives in float64.
    """

    def register(generator: Callable[[Draw], Cases]) -> Callable[[Draw], Cases]:
        for name in " ".join(names).split():
            declared = OPS.setdefault(name, Declared(generator.__module__.removeprefix("ops.")))
            declared.generators.append(generator)
            declared.exact |= exact
            declared.recheck |= recheck
        return generator

    return register


def raw(op_name: str, /, *inputs: Any, **attrs: Any) -> Any:
    """Adds one node, taking its inputs in order."""
    add = getattr(tf.raw_ops, op_name)
    return add(**dict(zip(inspect.signature(add).parameters, inputs)), **attrs)


def array(value: Any) -> np.ndarray:
    """Converts an input, giving plain Python values TensorFlow's default dtypes."""
    x = np.asarray(value)
    if x.dtype.kind in "SU":
        return np.asarray(np.char.encode(x) if x.dtype.kind == "U" else x).astype(STRING)
    if isinstance(value, np.ndarray | np.generic):
        return x
    return x.astype({"i": I32, "f": F32, "c": C64}.get(x.dtype.kind, x.dtype))


def label(dtype: Any) -> str:
    """Names a dtype, for use in a case's name."""
    return tf.as_dtype(dtype).name


def _each(value: Any, visit: Callable[[np.ndarray, bool], Any]) -> Any:
    """Calls visit(array, is_const) on one input, or on each member of a list input."""
    if isinstance(value, list) and all(isinstance(v, np.ndarray | Const) for v in value):
        return [_each(v, visit) for v in value]
    return visit(array(value.value), True) if isinstance(value, Const) else visit(array(value), False)


def _build(op_name: str, spec: Spec, number: int) -> tuple[Any, dict[str, Any], list[str], set[np.dtype]]:
    """Returns a case's GraphDef, feeds, fetches and the dtypes that go in and out."""
    feeds: dict[str, Any] = {}
    dtypes: set[np.dtype] = set()
    names = (f"in{i}" for i in itertools.count())

    def enter(x: np.ndarray, const: bool) -> tf.Tensor:
        dtypes.add(x.dtype)
        if const:
            return tf.constant(x, tf.as_dtype(x.dtype), name=next(names))
        fed = x.astype(F32) if x.dtype == BF16 else x
        shape = None if spec.error else (x.shape, [None] * x.ndim, None)[number % 3]
        t = tf.compat.v1.placeholder(tf.as_dtype(fed.dtype), shape, next(names))
        feeds[t.name] = fed
        return tf.cast(t, tf.bfloat16) if x.dtype == BF16 else t

    with tf.Graph().as_default() as graph:
        tensors = [_each(value, enter) for value in spec.inputs]
        result = spec.graph(*tensors, **spec.attrs) if spec.graph else raw(op_name, *tensors, name="out", **spec.attrs)
        outputs = tf.nest.flatten(result)
        dtypes.update(np.dtype(t.dtype.as_numpy_dtype) for t in outputs)
        fetches = [(tf.cast(t, tf.float32) if t.dtype == tf.bfloat16 else t).name for t in outputs]
    graph_def = graph.as_graph_def()
    if number % 2:
        _strip_defaults(graph_def)
    return graph_def, feeds, fetches, dtypes


def _strip_defaults(graph_def: Any) -> None:
    for node in graph_def.node:
        for attr in getattr(op_def_registry.get(node.op), "attr", ()):
            if attr.HasField("default_value") and node.attr.get(attr.name) == attr.default_value:
                del node.attr[attr.name]


def run(graph_def: Any, feeds: dict[str, Any], fetches: list[str]) -> dict[str, np.ndarray]:
    """Runs a GraphDef as written, with no graph rewriting."""
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        with tf.compat.v1.Session(config=config) as session:
            return {name: np.asarray(x) for name, x in zip(fetches, session.run(fetches, feeds))}


def _answer(op_name: str, spec: Spec, number: int) -> tuple[Case, bytes]:
    graph_def, feeds, fetches, dtypes = _build(op_name, spec, number)
    coarsest = next((t for dtype, t in TOLERANCES.items() if dtype in dtypes), (0, 0))
    rtol, atol = (0, 0) if OPS[op_name].exact else coarsest
    done = Case(
        spec.name,
        f"{number}.pb",
        feeds,
        outputs=fetches,
        rtol=rtol if spec.rtol is None else spec.rtol,
        atol=atol if spec.atol is None else spec.atol,
    )
    try:
        done.want = run(graph_def, feeds, fetches)
    except tf.errors.OpError as cause:
        done.error = type(cause).__name__.removesuffix("Error")
        if spec.error not in (True, done.error) or "No OpKernel was registered" in cause.message:
            raise
    if spec.error and not done.error:
        raise ValueError("was declared to fail, but succeeded")
    return done, graph_def.SerializeToString(deterministic=True)


def _is_accurate(op_name: str, spec: Spec, done: Case) -> bool:
    """Compares an answer with TensorFlow's own in float64, where the op can run in float64."""

    def widen(x: np.ndarray, _const: bool) -> np.ndarray:
        return x.astype(WIDER.get(x.dtype, x.dtype))

    try:
        wide = replace(spec, inputs=tuple(_each(value, widen) for value in spec.inputs))
        truth = run(*_build(op_name, wide, 0)[:3])
    except (TypeError, ValueError, tf.errors.OpError):
        return True
    with np.errstate(all="ignore"):
        return all(
            np.allclose(want, best.astype(want.dtype), done.rtol / 2, done.atol / 2, equal_nan=True)
            for want, best in zip(done.want.values(), truth.values())
            if want.dtype in WIDER
        )


def make_suite(op_name: str, folder: Path, seed: int, large: bool) -> tuple[int, list[str]]:
    """Writes <op_name>.zip unless a case goes against its declaration; returns (cases, complaints)."""
    declared = OPS[op_name]
    draw = Draw(op_name, np.random.default_rng([seed, zlib.crc32(op_name.encode())]), large)
    cases: list[Case] = []
    files: dict[str, bytes] = {}
    complaints = []
    for spec in itertools.chain.from_iterable(generate(draw) for generate in declared.generators):
        try:
            if any(c.name == spec.name for c in cases):
                raise ValueError("the name is used twice")
            done, model = _answer(op_name, spec, len(cases))
        except (TypeError, ValueError, tf.errors.OpError) as cause:
            said = " ".join(getattr(cause, "message", str(cause)).split("Detected at")[-1].split())
            complaints.append(f"{op_name}/{spec.name}: {type(cause).__name__}: {said:.300}")
            continue
        if declared.recheck and not done.error and not _is_accurate(op_name, spec, done):
            print(f"note: left out {op_name}/{spec.name}: too far from float64", file=sys.stderr)
            continue
        cases.append(done)
        files[done.model] = model
    if not complaints:
        write_suite(
            folder / f"{op_name}.zip",
            files,
            cases,
            source=f"oracle/ops/{declared.family}.py, seed {seed}, TensorFlow {tf.__version__}",
        )
    return len(cases), complaints
