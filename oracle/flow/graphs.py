"""Whole-graph rules: feeds, pruning, node order, dead tensors, frames, and graphs that must be refused."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from flow.base import F32, I32, Programs, both, by_name, const, fail, feed, func, function, legacy, node, run, written
from flow.control import repeat, trips
from recording import normal, uniform


def feeds_and_pruning() -> Programs:
    x = normal(4)
    yield written(
        "graph",
        [
            feed("x"),
            feed("y"),
            const("c", 2.0),
            const("axis", 0),
            node("scaled Mul x c", T=F32),
            node("sum AddV2 scaled y", T=F32),
            node("halves Split axis scaled", T=F32, num_split=2),
            node("gap Sub halves halves:1", T=F32),
            node("waits Neg x ^y", T=F32),
            node("option PlaceholderWithDefault c", dtype=F32, shape=tf.TensorShape(None)),
            node("opted Mul x option", T=F32),
            node("folded Square c", T=F32),
            node("scope/a.b-c Neg folded", T=F32),
        ],
        "sum:0",
        run("all_fed", x=x, y=1.0),
        run("unfed_is_pruned", ["scaled:0"], x=x),
        run("unneeded_feed", ["scaled:0"], x=x, y=1.0),
        run("interior", scaled=normal(2, 2), y=1.0),
        run("interior_wins", x=x, scaled=5.0, y=1.0),
        run("constant_fed", x=x, y=1.0, c=-3.0),
        run("foldable_fed", ["scope/a.b-c:0"], c=3.0),
        run("no_feeds", ["scope/a.b-c:0", "c:0"]),
        run("fetch_a_feed", ["x:0", "scaled:0"], x=x),
        run("one_of_two_outputs", ["gap:0", "halves:0"], x=x, **{"halves:1": [10.0, 20.0]}),
        run("default", ["opted:0"], x=x),
        run("default_replaced", ["opted:0"], x=x, option=normal(2, 1)),
        run("control_edge_from_feed", ["waits:0"], x=x, y=0.0),
        fail("unfed", x=x),
        fail("unfed_control_input", ["waits:0"], x=x),
        fail("unfed_fetched", ["y:0"]),
    )


def mixed(n: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
    label = tf.constant(['quote " and \\', "tab\t\x01 é"])
    edge = (
        tf.constant([np.inf, -np.inf, np.nan, 1e-30]),
        tf.constant(2**62 + 1),
        tf.constant(-2.5, tf.float16),
        tf.constant(1.5, shape=[2, 2]),
    )
    return [*repeat(n, lambda i, h: tf.cond(i % 2 > 0, lambda: tf.sin(h) + [1.0, 2.0, 3.0], lambda: h * x), x), label, *edge]


def mixed_programs() -> Programs:
    runs = trips(0, 5, x=uniform(0.5, 1.5, 3))
    yield from both("functional", mixed, *runs)
    yield legacy("v1", mixed, *runs)


def text_graphs() -> Programs:
    return (replace(program, as_text=True) for program in mixed_programs())


def node_order() -> Programs:
    for program in mixed_programs():
        for nodes in (program.graph.node, *(f.node_def for f in program.graph.library.function)):
            nodes.sort(key=lambda _: float(normal()))
        program.graph.library.function.reverse()
        yield program


def large_graphs() -> Programs:
    chain = [node(f"n{i + 1} {'AddV2' if i % 3 else 'Sub'} n{i} step", T=I32) for i in range(5000)]
    yield written(
        "chain_reversed", [*chain[::-1], feed("n0", I32), feed("step", I32)], "n5000:0", run("vector", n0=[1, 2], step=[3, -5])
    )
    fan = [part for i in range(500) for part in (const(f"c{i}", i), node(f"m{i} Mul x c{i}", T=I32))]
    total = node("sum AddN " + " ".join(f"m{i}" for i in range(500)), T=I32, N=500)
    yield written("fan", [feed("x", I32), *fan, total], "sum:0", run("vector", x=[1, -2, 3]))


def dead_tensors() -> Programs:
    yes, no = {"p": True, "x": 3.0}, {"p": False, "x": 3.0}
    parts = [
        feed("p", tf.bool),
        feed("x"),
        node("s Switch x p", T=F32),
        node("f Neg s", T=F32),
        node("t Square s:1", T=F32),
        node("m Merge f t", T=F32, N=2),
    ]
    yield written(
        "merge",
        parts,
        "m:0 m:1",
        run("true", **yes),
        run("false", **no),
        run("live_port", ["s:1"], **yes),
        fail("dead_port", ["s:0"], **yes),
        fail("dead_downstream", ["m:0", "t:0"], **no),
        fail("vector_predicate", p=[True, False], x=3.0),
    )
    yield written(
        "control_edges",
        [*parts, const("a ^f", 10), node("hop NoOp ^t"), const("b ^hop", 20), node("pick Merge a b", T=I32, N=2)],
        "pick:0 pick:1",
        run("true", **yes),
        run("false", **no),
        fail("dead_constant", ["b:0"], **no),
    )
    yield written(
        "one_dead_input",
        [*parts, node("mix AddV2 x t", T=F32), node("out Merge f mix", T=F32, N=2)],
        "out:0 out:1",
        run("true", **yes),
        run("false", **no),
    )
    yield written(
        "all_inputs_dead",
        [
            *parts,
            feed("q", tf.bool),
            node("inner Switch t q", T=F32),
            node("u Neg inner:1", T=F32),
            node("join Merge inner u", T=F32, N=2),
            node("out Merge join f", T=F32, N=2),
        ],
        "out:0 out:1",
        *(run(f"{p}_{q}".lower(), p=p, q=q, x=3.0) for p in (True, False) for q in (True, False)),
        fail("fetched", ["join:1"], q=True, **no),
    )
    yield written(
        "dead_assert",
        [
            *parts,
            const("never", False),
            node("check Assert never t", T=[F32]),
            node("after Identity t ^check", T=F32),
            node("out Merge f after", T=F32, N=2),
        ],
        "out:0",
        run("skipped", **no),
        fail("reached", **yes),
    )
    yield written(
        "dead_call",
        [
            *parts,
            function("Root x:float32 -> y:float32", [node("r Sqrt x", T=F32)], y="r:y:0"),
            node("call Root t"),
            node("out Merge f call", T=F32, N=2),
        ],
        "out:0 out:1",
        run("true", **yes),
        run("false", **no),
    )
    yield written(
        "control_trigger",
        [*parts, node("always ControlTrigger ^t"), const("out ^always", 1)],
        "out:0",
        run("true", **yes),
        run("false", **no),
    )
    yield written(
        "switch_n",
        [feed("i", I32), feed("x"), node("s _SwitchN x i", T=F32, num_outs=3), node("out Merge s s:1 s:2", T=F32, N=3)],
        "out:1",
        *(run(f"index{i}", i=i, x=1.0) for i in (0, 1, 2, 7, -1)),
    )


def doubling_loop(start: str = "x", limit_frame: str = "loop") -> list[Any]:
    """Doubles `start` until it reaches `limit`."""
    return [
        feed("x"),
        feed("limit"),
        node(f"enter Enter {start}", T=F32, frame_name="loop"),
        node("top Enter limit", T=F32, frame_name=limit_frame, is_constant=True),
        node("merge Merge enter next", T=F32, N=2),
        node("less Less merge top", T=F32),
        node("go LoopCond less"),
        node("switch Switch merge go", T=F32),
        node("exit Exit switch", T=F32),
        node("live Identity switch:1", T=F32),
        node("body AddV2 live live", T=F32),
        node("next NextIteration body", T=F32),
    ]


def frames() -> Programs:
    runs = run("no_trips", x=5.0, limit=1.0), run("ten_trips", x=1.0, limit=1000.0)
    yield written("by_hand", doubling_loop(), "exit:0", *runs, run("exit_fed", exit=4.0))
    yield written(
        "dead_loop",
        [
            feed("x"),
            feed("p", tf.bool),
            feed("bound"),
            node("gate Switch x p", T=F32),
            node("pivot Identity gate:1", T=F32),
            node("limit Identity bound ^pivot", T=F32),
            *doubling_loop("gate:1")[2:],
            node("out Merge gate exit", T=F32, N=2),
        ],
        "out:0 out:1",
        run("entered", p=True, x=3.0, bound=50.0),
        run("skipped", p=False, x=3.0, bound=50.0),
        fail("dead_exit", ["exit:0"], p=False, x=3.0, bound=50.0),
    )
    yield legacy("in_sequence", lambda n: repeat(repeat(n, lambda i, s: s + 2, 0)[0], lambda i, s: s + i, n), *trips(0, 6))
    yield legacy(
        "one_exit_fetched",
        lambda n, x: repeat(n, lambda i, a, b: (a + i, b * x), 0, x),
        run("both", n=4, x=2.0),
        run("other_input_unfed", ["out0:0"], n=4),
    )
    body = function(
        "Double x:float32 limit:float32 -> y:float32",
        [
            node("enter Enter x", T=F32, frame_name="loop"),
            node("top Enter limit", T=F32, frame_name="loop", is_constant=True),
            node("merge Merge enter:output:0 next:output:0", T=F32, N=2),
            node("less Less merge:output:0 top:output:0", T=F32),
            node("go LoopCond less:z:0"),
            node("switch Switch merge:output:0 go:output:0", T=F32),
            node("exit Exit switch:output_false:0", T=F32),
            node("live Identity switch:output_true:0", T=F32),
            node("body AddV2 live:output:0 live:output:0", T=F32),
            node("next NextIteration body:z:0", T=F32),
        ],
        y="exit:output:0",
    )
    yield written(
        "inside_function",
        [body, feed("x"), feed("limit"), node("a Double x limit"), node("far Square a", T=F32), node("b Double x far")],
        "a:0 b:0",
        *runs,
    )
    yield written("inputs_from_two_frames", doubling_loop(limit_frame="other"), "exit:0", fail("refused", x=1.0, limit=9.0))


def refused(name: str, *parts: Any) -> Any:
    return written(name, [feed("x"), *parts], "out:0", fail("refused", x=1.0))


def malformed_graphs() -> Programs:
    fine = node("out Neg x", T=F32)
    yield refused("missing_input", node("out AddV2 x ghost", T=F32))
    yield refused("missing_control_input", node("out Neg x ^ghost", T=F32))
    yield refused("no_such_port", node("out Neg x:1", T=F32))
    yield refused("cycle", node("a AddV2 x out", T=F32), node("out Neg a", T=F32))
    yield refused("control_cycle", node("a NoOp ^out"), node("out Neg x ^a", T=F32))
    yield refused("own_input", node("out Neg out", T=F32))
    yield refused("duplicate_name", fine, node("out Abs x", T=F32))
    yield refused("unknown_op", node("out NoSuchOp x"))
    yield refused("type_mismatch", const("i", 1), node("out AddV2 x i", T=F32))
    yield refused("too_few_inputs", node("out AddV2 x", T=F32))
    yield refused("too_many_inputs", node("out Neg x x", T=F32))
    yield refused("control_before_data", const("c", 1.0), node("out Neg ^c x", T=F32))
    yield refused("attr_of_wrong_kind", node("out LeakyRelu x", T=F32, alpha="steep"))
    yield refused("unfed_placeholder", feed("y"), node("out AddV2 x y", T=F32))


def malformed_functions() -> Programs:
    def via_call(name: str, f: Any) -> Any:
        return refused(name, f, node("out PartitionedCall x", Tin=[F32], Tout=[F32], f=func("F")))

    head, neg = "F x:float32 -> y:float32", node("a Neg x", T=F32)
    good, to_int = function(head, [neg], y="a:y:0"), function("G x:float32 -> y:int32", [const("c", 1)], y="c:output:0")
    yield refused("missing_direct", node("out F x"))
    yield via_call("missing_callee", to_int)
    yield refused(
        "missing_branch",
        good,
        const("p", False),
        node("out If p x", Tcond=tf.bool, Tin=[F32], Tout=[F32], then_branch=func("F"), else_branch=func("H")),
    )
    yield via_call("unknown_op_inside", function(head, [node("a NoSuchOp x")], y="a:y:0"))
    yield via_call("missing_input_inside", function(head, [node("a Neg ghost:y:0", T=F32)], y="a:y:0"))
    yield via_call("wrong_output_name", function(head, [neg], y="a:z:0"))
    yield via_call("missing_ret", function(head, [neg]))
    yield via_call("ret_type_mismatch", function(head, [const("c", 1)], y="c:output:0"))
    yield via_call("cycle_inside", function(head, [node("a Neg b:y:0", T=F32), node("b Neg a:y:0", T=F32)], y="a:y:0"))
    yield refused("too_many_arguments", good, node("out F x x"))
    yield refused("argument_type", good, const("i", 1), node("out F i"))
    yield refused("two_definitions", good, function(head, [node("a Abs x", T=F32)], y="a:y:0"), node("out F x"))
    yield refused("named_like_an_op", function("Abs x:float32 -> y:float32", [neg], y="a:y:0"), node("out Abs x", T=F32))
    yield refused(
        "loop_changes_type",
        to_int,
        function("Go x:float32 -> y:bool", [const("c", True)], y="c:output:0"),
        node("out While x", T=[F32], cond=func("Go"), body=func("G")),
    )


SUITES = by_name(
    feeds_and_pruning, text_graphs, node_order, large_graphs, dead_tensors, frames, malformed_graphs, malformed_functions
)
