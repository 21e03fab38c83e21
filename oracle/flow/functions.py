"""Function calls: spellings, nesting, recursion, generic functions and side effects."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from flow.base import F32, I32, Programs, by_name, const, fail, feed, func, function, lowerings, node, run, trace, written
from recording import integers, normal, v1

CALLS = ("direct", "PartitionedCall", "StatefulPartitionedCall")
TYPE = 'name: "T" type: "type"'
COUNT = 'name: "N" type: "int" has_minimum: true minimum: 1'
TYPES = 'name: "Types" type: "list(type)" has_minimum: true minimum: 1'
RES = tf.resource


def call(how: str, line: str, takes: list[Any], gives: list[Any], /, **attrs: Any) -> v1.NodeDef:
    """Calls a function, from "name Function input ...", in one of the CALLS spellings."""
    name, callee, *inputs = line.split()
    if how == "direct":
        return node(line, **attrs)
    return node(" ".join([name, how, *inputs]), Tin=takes, Tout=gives, f=func(callee, **attrs))


def result(how: str, name: str, arg: str) -> str:
    """Names a call's first result from inside a function."""
    return f"{name}:{arg if how == 'direct' else 'output'}:0"


def no_inline(f: Any, flag: bool = True) -> Any:
    f.attr["_noinline"].b = flag
    return f


def call_basic() -> Programs:
    for how in CALLS:
        for opaque in (False, True):
            yield written(
                how + "_noinline" * opaque,
                [
                    no_inline(
                        function(
                            "Mix a:float32 b:float32 unused:int32 -> sum:float32 same:float32 again:float32 fixed:int32",
                            [node("add AddV2 a product:z:0", T=F32), node("product Mul a b", T=F32), const("seven ^a", 7)],
                            sum="add:z:0",
                            same="b",
                            again="add:z:0",
                            fixed="seven:output:0",
                        ),
                        opaque,
                    ),
                    feed("x"),
                    feed("y"),
                    const("k", 1),
                    call(how, "f Mix x y k", [F32, F32, I32], [F32] * 3 + [I32]),
                    call(how, "g Mix f:2 f k", [F32, F32, I32], [F32] * 3 + [I32]),
                ],
                "f:0 f:1 f:2 f:3 g:0",
                run("matrix", x=normal(2, 3), y=normal(3)),
                run("one_result", ["g:1"], x=2.0, y=3.0),
                fail("error_inside", x=normal(2), y=normal(3)),
            )
        yield written(
            f"{how}_no_arguments",
            [function("Pi -> y:float32", [const("c", 3.14)], y="c:output:0"), call(how, "f Pi", [], [F32])],
            "f:0",
            run("only"),
        )


def call_nested() -> Programs:
    """Every level uses the same node names, which collide under careless inlining."""
    for how in CALLS:
        for name, depth, twice in (("deep", 60, False), ("doubling", 7, True)):
            parts = [function("L0 x:int32 -> y:int32", [const("c", 3), node("f AddV2 x c:output:0", T=I32)], y="f:z:0")]
            for i in range(1, depth + 1):
                inner = result(how, "f", "y")
                second = call(how, f"g L{i - 1} {inner}", [I32], [I32]) if twice else node(f"g Sub {inner} x", T=I32)
                parts.append(
                    no_inline(
                        function(
                            f"L{i} x:int32 -> y:int32",
                            [call(how, f"f L{i - 1} x", [I32], [I32]), second],
                            y=result(how, "g", "y") if twice else "g:z:0",
                        ),
                        i % 25 == 4,
                    )
                )
            parts += [feed("x", I32), call(how, f"f L{depth} x", [I32], [I32]), node("f/f Neg x", T=I32)]
            yield written(f"{how}_{name}", parts, "f:0 f/f:0", run("vector", x=integers(-9, 9, 4)))
    scale = tf.function(lambda x, k: x * k, autograph=False)
    yield trace(
        "traced",
        tf.function(lambda x: {"a": scale(x, 2.0) + scale(x[0], x[1]), "b": scale(tf.shape(x), 3)}, autograph=False),
        run("small", x=normal(2, 2)),
        run("wide", x=normal(3, 5)),
    )


def call_output_names() -> Programs:
    """Inside a function an input is node:output_arg:index, and node:output_arg is the whole list."""
    parts = [
        feed("x"),
        node("f Parts x"),
        function(
            "Parts x:float32 -> a:float32 b:int32 c:float32 d:float32",
            [
                const("axis", 0),
                const("two", 2),
                node("top TopKV2 x two:output:0", T=F32),
                node("cut Split axis:output:0 x", T=F32, num_split=3),
                node("sum AddN cut:output", T=F32, N=3),
                node("pair IdentityN top:indices:0 cut:output:2", T=[I32, F32]),
            ],
            a="top:values:0",
            b="pair:output:0",
            c="sum:sum:0",
            d="pair:output:1",
        ),
    ]
    yield written("named", parts, "f:0 f:1 f:2 f:3", run("six", x=normal(6)), run("nine", x=normal(9)))


def recursion() -> Programs:
    """Calls are direct: TensorFlow itself crashes on recursion through PartitionedCall."""

    def branch_on_small(name: str, limit: int, base: str, step: str) -> Any:
        return function(
            f"{name} n:int32 -> y:int32",
            [
                const("limit", limit),
                node("small Less n limit:output:0", T=I32),
                node("if If small:z:0 n", Tcond=tf.bool, Tin=[I32], Tout=[I32], then_branch=func(base), else_branch=func(step)),
            ],
            y="if:output:0",
        )

    same = function("Same n:int32 -> y:int32", [], y="n")
    less = [const("one", 1), node("a Sub n one:output:0", T=I32)]
    fibonacci = function(
        "Step n:int32 -> y:int32",
        [
            *less,
            node("b Sub a:z:0 one:output:0", T=I32),
            node("fa Fib a:z:0"),
            node("fb Fib b:z:0"),
            node("sum AddV2 fa:y:0 fb:y:0", T=I32),
        ],
        y="sum:z:0",
    )
    yield written(
        "fibonacci",
        [same, fibonacci, no_inline(branch_on_small("Fib", 2, "Same", "Step")), feed("n", I32), node("out Fib n")],
        "out:0",
        *(run(f"n{n}", n=n) for n in (1, 2, 13)),
    )
    parts = [same, feed("n", I32), node("out Ping n")]
    for name, op, other in (("Ping", "AddV2", "Pong"), ("Pong", "Sub", "Ping")):
        parts += [
            branch_on_small(name, 1, "Same", f"{name}Step"),
            function(
                f"{name}Step n:int32 -> y:int32",
                [*less, node(f"rest {other} a:z:0"), node(f"r {op} n rest:y:0", T=I32)],
                y="r:z:0",
            ),
        ]
    yield written("mutual", parts, "out:0", *(run(f"n{n}", n=n) for n in (0, 5, 202)))


def generic_types() -> Programs:
    twice = function(
        "Twice x:T -> y:T",
        [const("two", 2), node("cast Cast two:output:0", SrcT=I32, DstT="$T"), node("mul Mul x cast:y:0", T="$T")],
        [TYPE],
        y="mul:z:0",
    )
    for how in CALLS[:2]:
        four = function(
            "Four x:U -> y:U", [node("a Twice x", T="$U"), node("b Twice a:y:0", T="$U")], ['name: "U" type: "type"'], y="b:y:0"
        )
        parts, feeds = [twice, four], {}
        for dtype in (F32, tf.float64, I32, tf.int64):
            parts += [feed(dtype.name, dtype), call(how, f"{dtype.name}_4 Four {dtype.name}", [dtype], [dtype], U=dtype)]
            feeds[dtype.name] = normal(3, scale=50, dtype=dtype.as_numpy_dtype)
        yield written(how, parts, " ".join(f"{name}_4:0" for name in feeds), run("four_instances", **feeds))
    negate = function("Negate x:T -> y:T", [node("neg Neg x", T="$T")], [TYPE], y="neg:y:0")
    yield from lowerings(
        written(
            "branches",
            [
                twice,
                negate,
                feed("p", tf.bool),
                feed("x"),
                node(
                    "out StatelessIf p x",
                    Tcond=tf.bool,
                    Tin=[F32],
                    Tout=[F32],
                    then_branch=func("Twice", T=F32),
                    else_branch=func("Negate", T=F32),
                ),
            ],
            "out:0",
            run("true", p=True, x=normal(3)),
            run("false", p=False, x=normal(3)),
        )
    )
    apply = function(
        "Apply x:float32 -> y:float32",
        [node("call PartitionedCall x", Tin=[F32], Tout=[F32], f="$g")],
        ['name: "g" type: "func"'],
        y="call:output:0",
    )
    yield written(
        "function_attr",
        [twice, negate, apply, feed("x"), node("a Apply x", g=func("Twice", T=F32)), node("b Apply x", g=func("Negate", T=F32))],
        "a:0 b:0",
        run("vector", x=normal(3)),
    )


def generic_lists() -> Programs:
    """Calls are direct: PartitionedCall refuses arguments that are lists."""
    total = function("Total xs:N*T -> y:T", [node("sum AddN xs", N="$N", T="$T")], [COUNT, TYPE], y="sum:sum:0")
    rows = function(
        "Rows x:T -> ys:N*T first:T",
        [node("cut Unpack x", num="$N", T="$T")],
        [COUNT, TYPE],
        ys="cut:output",
        first="cut:output:0",
    )
    second = function("Second xs:N*float32 -> y:float32", [node("neg Neg xs:1", T=F32)], [COUNT], y="neg:y:0")
    relay = function(
        "Relay xs:Types k:int32 -> m:int32 ys:Types", [node("all IdentityN xs", T="$Types")], [TYPES], m="k", ys="all:output"
    )
    counted = written(
        "number_attr",
        [
            total,
            rows,
            feed("x"),
            node("rows Rows x", N=3, T=F32),
            node("one Total rows:3", N=1, T=F32),
            node("three Total one rows:1 rows:2", N=3, T=F32),
        ],
        "rows:2 rows:3 three:0 one:0",
        run("matrix", x=normal(3, 4)),
        run("vector", x=normal(3)),
    )
    counted.optimizable = False  # the optimizer miscounts results that are lists
    yield counted
    yield written(
        "list_element", [second, feed("x"), feed("y"), node("f Second x y x", N=3)], "f:0", run("scalars", x=1.0, y=2.0)
    )
    yield written(
        "type_list_attr",
        [relay, feed("x"), feed("s", tf.string), feed("k", I32), node("f Relay x s k", Types=[F32, tf.string])],
        "f:0 f:1 f:2",
        run("mixed", x=normal(2), s=["a", "bc"], k=5),
    )


def generic_defaults() -> Programs:
    layer = function(
        "Layer x:T -> y:T",
        [node("gram MatMul x x", T="$T", transpose_a="$flip"), node("act LeakyRelu gram:product:0", T="$T", alpha="$slope")],
        [
            'name: "T" type: "type" default_value { type: DT_FLOAT } allowed_values { list { type: [DT_FLOAT, DT_DOUBLE] } }',
            'name: "slope" type: "float" default_value { f: 0.5 }',
            'name: "flip" type: "bool" default_value { b: false }',
        ],
        y="act:activations:0",
    )
    square = run("square", x=np.array([[1, -2], [3, -4]], np.float32))
    for name, attrs in {
        "all_default": {},
        "slope": {"slope": 0.125},
        "all_given": {"T": F32, "slope": 2.0, "flip": True},
    }.items():
        yield written(name, [layer, feed("x"), node("f Layer x", **attrs)], "f:0", square)
    outer = function(
        "Outer x:float32 -> y:float32",
        [node("f Layer x", flip=True), node("g Layer x"), node("d Sub f:y:0 g:y:0", T=F32)],
        y="d:z:0",
    )
    yield written("inside_function", [layer, outer, feed("x"), node("f Outer x")], "f:0", square)
    yield written(
        "type_not_allowed", [layer, feed("x", I32), node("f Layer x", T=I32)], "f:0", fail("int32", x=integers(0, 5, 2, 2))
    )
    fill = function("Fill7 -> y:int32", [node("c Const", dtype=I32, value="$v")], ['name: "v" type: "tensor"'], y="c:output:0")
    yield written(
        "tensor_attr",
        [fill, node("a Fill7", v=np.array([7, 8], np.int32)), node("b Fill7", v=np.array(9, np.int32))],
        "a:0 b:0",
        run("two"),
    )
    yield written("attr_missing", [fill, node("a Fill7")], "a:0", fail("no_default"))


def side_effects() -> Programs:
    """Appending digits to a variable records the order in which the updates ran."""
    append = function(
        "Append v:resource d:int32 ->",
        [
            node("old ReadVariableOp v", dtype=I32),
            const("ten", 10),
            node("shift Mul old:value:0 ten:output:0", T=I32),
            node("new AddV2 shift:z:0 d", T=I32),
            node("store AssignVariableOp v new:z:0", dtype=I32),
        ],
        controls=["store"],
    )
    start = [
        feed("d", I32),
        const("one", 1),
        node("v VarHandleOp", dtype=I32, shape=tf.TensorShape([]), shared_name="v"),
        node("init AssignVariableOp v one", dtype=I32),
    ]
    finish = node("out ReadVariableOp v ^last", dtype=I32)
    for how in CALLS[::2]:

        def digit(line: str, how: str = how) -> v1.NodeDef:
            return call(how, line, [RES, I32], [])

        three = function(
            "Three v:resource d:int32 -> before:int32",
            [
                digit("c Append v nine:output:0 ^b"),
                digit("b Append v d ^a"),
                digit("a Append v two:output:0 ^peek"),
                node("peek ReadVariableOp v", dtype=I32),
                const("two", 2),
                const("nine", 9),
            ],
            controls=["c"],
            before="peek:value:0",
        )
        runs = run("d4", d=4), run("d7", d=7)
        for opaque in (False, True):
            name, callee = how + "_noinline" * opaque, no_inline(append, opaque)
            yield written(
                f"{name}_no_outputs",
                [
                    callee,
                    *start,
                    digit("first Append v d ^init"),
                    digit("last Append v one ^first"),
                    digit("pruned Append v d ^init"),
                    finish,
                ],
                "out:0",
                *runs,
            )
            nested = [callee, three, *start, call(how, "last Three v d ^init", [RES, I32], [I32])]
            yield written(f"{name}_nested", [*nested, finish], "out:0 last:0", *runs)
            yield written(
                f"{name}_after_data_edge",
                [*nested, node("use Identity last", T=I32), node("out ReadVariableOp v ^use", dtype=I32)],
                "out:0",
                runs[0],
            )
    skip = function("Skip v:resource d:int32 ->", [])
    yield from lowerings(
        written(
            "if_no_outputs",
            [
                append,
                skip,
                *start,
                feed("p", tf.bool),
                finish,
                node(
                    "last If p v d ^init",
                    Tcond=tf.bool,
                    Tin=[RES, I32],
                    Tout=[],
                    then_branch=func("Append"),
                    else_branch=func("Skip"),
                ),
            ],
            "out:0",
            run("true", p=True, d=5),
            run("false", p=False, d=5),
        )
    )
    yield from lowerings(
        written(
            "case_no_outputs",
            [
                append,
                skip,
                *start,
                feed("i", I32),
                finish,
                node("last Case i v d ^init", Tin=[RES, I32], Tout=[], branches=[func("Skip"), func("Append")]),
            ],
            "out:0",
            run("skip", i=0, d=5),
            run("beyond", i=4, d=5),
        )
    )


def function_pruning() -> Programs:
    """A stateless node that no result needs does not run; one that control_ret names does."""
    body = [
        const("zero", 0),
        node("bad FloorDiv x d", T=I32),
        node("neg Neg x", T=I32),
        node("ok Greater d zero:output:0", T=I32),
    ]
    check = node("check Assert ok:z:0 d", T=[I32])
    for how in CALLS[::2]:
        graph = [feed("x", I32), feed("d", I32), call(how, "f F x d", [I32, I32], [I32])]
        head = "F x:int32 d:int32 -> y:int32"
        yield written(f"{how}_unused_node", [function(head, body, y="neg:y:0"), *graph], "f:0", run("zero", x=3, d=0))
        yield written(
            f"{how}_control_ret",
            [function(head, [*body, check], controls=["check"], y="neg:y:0"), *graph],
            "f:0",
            run("passes", x=3, d=1),
            fail("fails", x=3, d=-1),
        )
    broken = function("Broken x:float32 -> y:float32", [node("a NoSuchOp x")], y="a:y:0")
    yield written("uncalled_unknown_op", [broken, feed("x"), node("out Neg x", T=F32)], "out:0", run("ignored", x=1.0))


SUITES = by_name(
    call_basic,
    call_nested,
    call_output_names,
    recursion,
    generic_types,
    generic_lists,
    generic_defaults,
    side_effects,
    function_pruning,
)
