"""Branches and loops. Each program is traced as functional ops, plain and lowered, and as a TensorFlow 1 graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from flow.base import (
    F32,
    I32,
    Programs,
    Run,
    both,
    by_name,
    const,
    fail,
    feed,
    func,
    function,
    legacy,
    lowerings,
    node,
    read,
    run,
    spellings,
    trace,
    variable,
    written,
)
from recording import integers, matrix, normal

T: TypeAlias = tf.Tensor
raw = tf.raw_ops


def every_way(name: str, body: Callable[..., Any], *runs: Run) -> Programs:
    yield from both(name, body, *runs)
    yield legacy(f"{name}_v1", body, *runs)


def repeat(n: Any, step: Callable[..., Any], *state: Any, **options: Any) -> list[Any]:
    """Runs `state = step(i, *state)` for i in range(n)."""
    return tf.while_loop(lambda i, *_: i < n, lambda i, *s: [i + 1, *tf.nest.flatten(step(i, *s))], [0, *state], **options)[1:]


def trips(*counts: int, **feeds: Any) -> list[Run]:
    return [run(f"n{n}", n=n, **feeds) for n in counts]


def either(**feeds: Any) -> list[Run]:
    return [run(str(p).lower(), p=p, **feeds) for p in (True, False)]


def if_basic() -> Programs:
    yield from spellings(
        trace(
            "arithmetic",
            lambda p, x, y: tf.cond(p, lambda: (x + y, x), lambda: (x * y, -y)),
            *either(x=normal(2, 3), y=normal(3)),
        )
    )
    yield from every_way("constants", lambda p: tf.cond(p, lambda: (1, "yes"), lambda: (2, "no")), *either())
    yield from every_way(
        "shapes_differ", lambda p, x: tf.cond(p, lambda: tf.reduce_sum(x), lambda: tf.tile(x, [2])), *either(x=normal(3))
    )
    yield from every_way(
        "constant_predicate", lambda x: tf.cond(tf.constant(2) > 3, lambda: x + 1, lambda: x - 1), run("false", x=normal(3))
    )


def if_predicates() -> Programs:
    """Lowering needs a scalar bool, so these are all plain."""
    branches = [
        function("Then -> y:string", [const("c", "then")], y="c:output:0"),
        function("Else -> y:string", [const("c", "else")], y="c:output:0"),
    ]
    samples: dict[str, list[Any]] = {
        "bool": [True, False],
        "int32": [0, -3],
        "int64": [0, 1 << 40],
        "uint8": [0, 200],
        "float32": [0.0, -0.0, 0.25, np.nan],
        "float64": [0.0, 1e-300],
        "string": [b"", b"0"],
    }
    for kind, values in samples.items():
        dtype, numpy_type = tf.as_dtype(kind), "S" if kind == "string" else kind
        runs = [run(f"scalar{i}", p=np.array(v, numpy_type)) for i, v in enumerate(values)]
        runs += [run("zeros_" + "x".join(map(str, s)), p=np.zeros(s, numpy_type)) for s in ((0,), (1,), (2, 2), (3, 0))]
        yield written(
            kind,
            [
                *branches,
                feed("p", dtype),
                node(
                    f"out {'If' if dtype.is_integer else 'StatelessIf'} p",
                    Tcond=dtype,
                    Tin=[],
                    Tout=[tf.string],
                    then_branch=func("Then"),
                    else_branch=func("Else"),
                ),
            ],
            "out:0",
            *runs,
        )


def if_nested() -> Programs:
    def tree(x: T, depth: int = 4, low: float = 0.0) -> T:
        middle = low + 2.0 ** (depth - 1)
        return (
            tf.cond(x < middle, lambda: tree(x, depth - 1, low), lambda: tree(x, depth - 1, middle))
            if depth
            else x - low + 100 * low
        )

    def chained(x: T) -> T:
        for _ in range(6):
            x = tf.cond(tf.equal(x % 2, 0), lambda x=x: x // 2, lambda x=x: 3 * x + 1)
        return x

    yield from every_way("tree", lambda x: tree(x), *(run(f"x{int(x)}", x=x) for x in (0.5, 5.25, 10.5, 15.75)))
    yield from every_way("chained", chained, *(run(f"x{x}", x=x) for x in (7, 64, 27)))


def if_untaken_branch() -> Programs:
    """The branch that is not taken would fail, so it must not run early, be folded or be hoisted."""
    yield from every_way(
        "gather",
        lambda x, i: tf.cond(i < tf.size(x), lambda: tf.gather(x, i), lambda: -1.0),
        run("inside", x=normal(4), i=2),
        run("guarded", x=normal(4), i=9),
        fail("negative", x=normal(4), i=-7),
    )
    yield from every_way(
        "divide", lambda a, b: tf.cond(tf.equal(b, 0), lambda: a, lambda: a // b), run("zero", a=7, b=0), run("two", a=-7, b=2)
    )
    yield from every_way(
        "constant_failure",
        lambda p: tf.cond(p, lambda: tf.constant(1), lambda: tf.constant(1) // tf.constant(0)),
        run("true", p=True),
        fail("false", p=False),
    )
    yield from every_way(
        "loop_invariant",
        lambda n, a, b: repeat(n, lambda i, s: s + a // b, 0),
        run("no_trips", n=0, a=6, b=0),
        run("fine", n=3, a=6, b=2),
        fail("zero", n=1, a=6, b=0),
    )


def case_basic() -> Programs:
    """An index out of range takes the last branch."""

    def branches(x: T) -> list[Callable[[], Any]]:
        return [lambda: (x + 1, 10), lambda: (x * x, 20), lambda: (tf.reverse(x, [0]), 30)]

    runs = [run(f"index{i}", i=i, x=normal(4)) for i in (0, 1, 2, 3, -1, 2**31 - 1)]
    yield from spellings(trace("three", lambda i, x: tf.switch_case(i, branches(x)), *runs))
    yield from both("single", lambda i, x: tf.switch_case(i, branches(x)[:1]), *runs[::2])
    yield legacy(
        "first_true_v1", lambda i, x: tf.case([(i < 1, branches(x)[0]), (i < 2, branches(x)[1])], branches(x)[2]), *runs[:3]
    )


def case_nested() -> Programs:
    def interpret(code: T, x: T) -> list[T]:
        return repeat(
            tf.size(code),
            lambda i, x: tf.switch_case(
                code[i],
                [
                    lambda: x + 1,
                    lambda: tf.cond(x > 0, lambda: -x, lambda: x / 2),
                    lambda: repeat(i, lambda j, y: y + 0.25, x)[0],
                    lambda: tf.switch_case(i % 2, [lambda: x * 2, lambda: x - 3]),
                ],
            ),
            x,
        )

    yield from both("interpreter", interpret, *(run(f"length{n}", code=integers(-1, 5, n), x=1.5) for n in (0, 5, 30)))


def while_basic() -> Programs:
    def series(n: T, x: T) -> list[T]:
        return repeat(n, lambda i, s: 0.5 * s + x * tf.cast(i, F32), x)

    runs = trips(0, 1, 7, -2, x=normal(2, 3))
    yield from spellings(trace("series", series, *runs))
    yield legacy("series_v1", series, *runs)
    yield from every_way(
        "maximum_iterations", lambda n, x: repeat(n, lambda i, s: s * 2, x, maximum_iterations=5), *trips(3, 9, x=1.5)
    )
    yield from every_way(
        "strings", lambda n, s: repeat(n, lambda i, t: t + tf.strings.as_string(i), s), *trips(0, 12, s=["a", ""])
    )


def while_aliasing() -> Programs:
    """Loop variables that swap or share buffers, which updates in place would corrupt."""
    runs = trips(0, 1, 2, 5, x=normal(70), y=normal(70))
    yield from every_way("rotate", lambda n, x, y: repeat(n, lambda i, a, b, c: (b, c, a + b), x, y, x), *runs)
    yield from every_way("duplicate", lambda n, x, y: repeat(n, lambda i, a, b: [a * 0.5 + b] * 2, x, y), *runs)
    yield from every_way("input_reused", lambda n, x, y: repeat(n, lambda i, a, b: (a + b, y), x, x)[0] - x * y, *runs)
    yield from every_way(
        "constant_start", lambda n, x, y: repeat(n, lambda i, a: a + repeat(2, lambda j, b: b + x, tf.ones(70))[0], y), *runs
    )
    yield from every_way(
        "previous_value",
        lambda n, x, y: repeat(n, lambda i, a, old: (tf.tensor_scatter_nd_add(a, [[i]], [1.0]), tf.reshape(a, [70])), x, y),
        *runs,
    )


def while_long() -> Programs:
    def congruential(n: T) -> list[T]:
        return repeat(n, lambda i, s, t: ((s * 75 + 74) % 65537, t + tf.cast(s, tf.int64)), 1, tf.constant(0, tf.int64))

    yield from every_way("integers", congruential, *trips(10_000))
    yield from every_way(
        "collect", lambda n: repeat(n, lambda i, a: a.write(i, i * i % 97), tf.TensorArray(I32, n))[0].stack(), *trips(10_000)
    )


def while_nested() -> Programs:
    def triangle(n: T) -> list[T]:
        return repeat(n, lambda i, s: repeat(i, lambda j, t: repeat(j, lambda k, u: (3 * u + i * j - k + n) % 10007, t), s), 1)

    def siblings(n: T) -> list[T]:
        return repeat(n, lambda i, s: repeat(i, lambda j, a: a + j, s)[0] - repeat(n - i, lambda j, b: b + i, 0)[0], 0)

    def loop_in_predicate(n: T) -> list[T]:
        return tf.while_loop(lambda i: repeat(i, lambda j, s: s + j, 0)[0] < 5 * n, lambda i: [i + 1], [0])

    for body in (triangle, siblings, loop_in_predicate):
        yield from every_way(body.__name__, body, *trips(0, 1, 4, 12))


def while_with_if() -> Programs:
    def collatz(n: T) -> list[T]:
        return tf.while_loop(
            lambda x, k: x > 1, lambda x, k: [tf.cond(x % 2 > 0, lambda: 3 * x + 1, lambda: x // 2), k + 1], [n, 0]
        )

    def while_in_if(n: T) -> T:
        return tf.cond(n > 3, lambda: repeat(n, lambda i, s: s + i, 0)[0], lambda: repeat(n, lambda i, s: s * 3, 1)[0])

    def alternating(n: T) -> list[T]:
        return repeat(n, lambda i, s: tf.cond(i % 3 > 0, lambda: s + while_in_if(i), lambda: n), 0)

    for body in (collatz, while_in_if, alternating):
        yield from every_way(body.__name__, body, *trips(0, 2, 6, 27))


def while_shapes() -> Programs:
    def free(*dims: int | None) -> dict[str, Any]:
        return {"shape_invariants": [tf.TensorShape([]), tf.TensorShape(dims or None)]}

    runs = trips(0, 1, 4, x=normal(5, 2))
    yield from every_way("grow", lambda n, x: repeat(n, lambda i, a: tf.concat([a, a[-2:] + 1], 0), x, **free(None, 2)), *runs)
    yield from every_way("shrink_to_empty", lambda n, x: repeat(n, lambda i, a: a[2:] * 2, x, **free(None, 2)), *runs)
    yield from every_way("rank", lambda n, x: repeat(n, lambda i, a: tf.stack([a, a + 1]), x, **free()), *runs)
    yield from every_way(
        "reads_own_shape",
        lambda n, x: repeat(
            n, lambda i, a: tf.pad(tf.transpose(a), [[0, 1], [0, 0]]) + tf.cast(tf.size(a), F32), x, **free(None, None)
        ),
        *runs,
    )


def while_parallel_iterations() -> Programs:
    """A cheap counter can run ahead of a costly chain; the results must not depend on how far."""

    def body(n: T, x: T, w: T, width: int) -> tuple[T, T]:
        h, log = repeat(
            n,
            lambda i, h, log: (tf.tanh(0.7 * h @ w + x * tf.cast(i % 5, F32)), log.write(i, h[0, :3])),
            x,
            tf.TensorArray(F32, n),
            parallel_iterations=width,
        )
        return h, log.stack()

    for width in (1, 2, 32):
        yield from every_way(
            f"width{width}",
            lambda n, x, w: body(n, x, w, width),  # noqa: B023 (traced before the loop moves on)
            *trips(3, 100, x=normal(4, 24), w=matrix(24, 24)),
        )


def while_predicates() -> Programs:
    def countdown(name: str, dtype: tf.DType, step: list[Any], *runs: Run) -> Any:
        head = f"x:{dtype.name} k:int32"
        return written(
            name,
            [
                function(f"Test {head} -> go:{dtype.name}", [], go="x"),
                function(
                    f"Step {head} -> y:{dtype.name} m:int32",
                    [*step, const("one", 1), node("next AddV2 k one:output:0", T=I32)],
                    y="less:output:0" if name == "vector" else "less:z:0",
                    m="next:z:0",
                ),
                feed("x", dtype),
                const("zero", 0),
                node("loop While x zero", T=[dtype, I32], cond=func("Test"), body=func("Step")),
            ],
            "loop:0 loop:1",
            *runs,
        )

    for dtype, one in ((I32, 1), (F32, 1.0)):
        yield countdown(
            dtype.name,
            dtype,
            [const("d", one), node("less Sub x d:output:0", T=dtype)],
            run("zero", x=0 * one),
            run("five", x=5 * one),
        )
    yield countdown(
        "vector",
        F32,
        [const("b", [1]), const("s", [-1]), node("less Slice x b:output:0 s:output:0", T=F32, Index=I32)],
        run("empty", x=normal(0)),
        run("three_zeros", x=[0.0] * 3),
    )


def while_resources() -> Programs:
    def accumulate(n: T, x: T) -> tuple[T, T]:
        total = variable("total", x)

        @tf.function(autograph=False)
        def loop() -> T:
            def step(i: T, seen: T) -> T:
                raw.AssignVariableOp(resource=total, value=read(total) * 0.5 + tf.cast(i, F32))
                return seen + tf.reduce_sum(read(total))

            return repeat(n, step, 0.0, parallel_iterations=32)[0]

        return (seen := loop()), read(total, seen)

    def variable_ends_loop(n: T, x: T) -> T:
        level = variable("level", 0.0)

        @tf.function(autograph=False)
        def loop() -> tuple[T, T]:
            def step(k: T) -> list[T]:
                tf.cond(k % 2 > 0, lambda: raw.AssignAddVariableOp(resource=level, value=tf.abs(x[0]) + 1), tf.no_op)
                return [k + 1]

            return tf.while_loop(lambda k: read(level) < tf.cast(n, F32), step, [0])[0], read(level)

        return loop()

    def read_only(n: T, x: T) -> list[T]:
        w = variable("w", matrix(3, 3))
        return repeat(n, lambda i, h: tf.ensure_shape(tf.tanh(0.7 * tf.linalg.matvec(read(w), h) + x), [3]), x)

    for body in (accumulate, variable_ends_loop, read_only):
        yield from both(body.__name__, body, *trips(0, 1, 40, x=normal(3)))


def while_gradient() -> Programs:
    """Gradients inside an inference graph bring accumulators, optionals and, in TensorFlow 1, stacks."""

    def through_loop(n: T, x: T) -> list[T]:
        return tf.gradients(repeat(n, lambda i, h: tf.tanh(h * x + 0.5), x), x)

    def through_branch(p: T, x: T) -> list[T]:
        return tf.gradients(tf.cond(p, lambda: tf.sin(x * x), lambda: tf.exp(x) * x), x)

    yield from every_way("loop", through_loop, *trips(0, 1, 5, x=normal(4)))
    yield from every_way("branch", through_branch, *either(x=normal(4)))


def asserts() -> Programs:
    def checked(x: T) -> T:
        with tf.control_dependencies([raw.Assert(condition=tf.reduce_all(x < 10), data=["too large:", x])]):
            return x * 2

    @tf.function(autograph=False)
    def unused_result(x: T) -> T:
        tf.function(checked, autograph=False)(x)
        return x + 1

    runs = run("passes", x=[0.5, 1.0]), fail("fails", x=[0.5, 30.0])
    yield trace("top_level", checked, *runs)
    yield trace("nested_function", tf.function(lambda x: unused_result(x) - 5, autograph=False), *runs)
    yield from every_way(
        "guarded", lambda x: (lambda check: tf.tuple([x], control_inputs=[check]))(tf.debugging.assert_less(x, 10.0)), *runs
    )
    yield from every_way(
        "loop", lambda n, x: repeat(n, lambda i, y: checked(y), x), *trips(0, 4, x=1.0), fail("fifth_trip", n=2**30, x=1.0)
    )
    yield from every_way(
        "branch",
        lambda p, x: tf.cond(p, lambda: checked(x), lambda: x),
        fail("taken", p=True, x=30.0),
        run("untaken", p=False, x=30.0),
    )
    yield trace("pruned", lambda x: (checked(x), x + 1), run("not_needed", ["out1:0"], x=30.0), fail("needed", x=30.0))


def lowered_names() -> Programs:
    """A functional node can still be fetched, fed and waited for after it is lowered."""
    parts = [
        feed("p", tf.bool),
        feed("i", I32),
        feed("x"),
        function("Up x:float32 -> a:float32 b:float32", [node("s Square x", T=F32)], a="s:y:0", b="x"),
        function("Down x:float32 -> a:float32 b:float32", [node("s Neg x", T=F32)], a="x", b="s:y:0"),
        function(
            "Small a:float32 b:float32 -> go:bool", [const("top", 50.0), node("less Less a top:output:0", T=F32)], go="less:z:0"
        ),
        function("Grow a:float32 b:float32 -> c:float32 d:float32", [node("sum AddV2 a b", T=F32)], c="sum:z:0", d="a"),
        node("if If p x", Tcond=tf.bool, Tin=[F32], Tout=[F32] * 2, then_branch=func("Up"), else_branch=func("Down")),
        node("case Case i x", Tin=[F32], Tout=[F32] * 2, branches=[func("Up"), func("Down")]),
        node("while While x x", T=[F32] * 2, cond=func("Small"), body=func("Grow")),
        node("call PartitionedCall x", Tin=[F32], Tout=[F32] * 2, f=func("Up")),
    ]
    for name, feeds in (("if", {"p": False}), ("case", {"i": 0}), ("while", {}), ("call", {})):
        users = [node(f"sum AddV2 {name} {name}:1", T=F32), const(f"later ^{name}", 7)]
        yield from lowerings(
            written(
                name,
                parts + users,
                f"{name}:0 {name}:1 sum:0",
                run("all", x=3.0, **feeds),
                run("second_only", [f"{name}:1"], x=3.0, **feeds),
                run("control_edge", ["later:0"], x=3.0, **feeds),
                run("one_output_fed", ["sum:0"], x=3.0, **feeds, **{f"{name}:1": 0.5}),
            )
        )


def map_and_scan() -> Programs:
    runs = [run(f"rows{n}", x=normal(n, 3)) for n in (1, 2, 9)]
    yield from every_way(
        "map", lambda x: tf.map_fn(lambda r: (tf.cumsum(r), tf.argmax(r)), x, fn_output_signature=(F32, tf.int64)), *runs
    )
    yield from every_way(
        "map_in_map", lambda x: tf.map_fn(lambda r: tf.map_fn(lambda v: tf.cond(v > 0, lambda: v, lambda: r[0]), r), x), *runs
    )
    yield from every_way("scan", lambda x: [tf.scan(lambda a, r: 0.5 * a + r, x, reverse=back) for back in (False, True)], *runs)
    yield from every_way("fold", lambda x: [fold(lambda a, r: 0.5 * a - r, x) for fold in (tf.foldl, tf.foldr)], *runs)
    yield from every_way("map_empty", lambda x: tf.map_fn(tf.exp, x), run("rows0", x=normal(0, 3)), runs[1])


def recurrent() -> Programs:
    w, u = matrix(3, 5), matrix(5, 5)

    def rnn(x: T, lengths: T) -> tuple[T, T]:
        n = tf.shape(x)[1]
        steps = tf.TensorArray(F32, n).unstack(tf.transpose(x, [1, 0, 2]))

        def step(t: T, h: T, out: tf.TensorArray) -> tuple[T, tf.TensorArray]:
            new, live = tf.tanh(steps.read(t) @ w + h @ u), (t < lengths)[:, None]
            return tf.where(live, new, h), out.write(t, tf.where(live, new, 0.0))

        h, out = repeat(n, step, tf.zeros([tf.shape(x)[0], 5]), tf.TensorArray(F32, n))
        return h, out.stack()

    yield from every_way(
        "masked", rnn, *(run(f"batch{b}", x=normal(b, 2 * b, 3), lengths=integers(1, 2 * b + 1, b)) for b in (1, 3, 6))
    )


SUITES = by_name(
    if_basic,
    if_predicates,
    if_nested,
    if_untaken_branch,
    case_basic,
    case_nested,
    while_basic,
    while_aliasing,
    while_long,
    while_nested,
    while_with_if,
    while_shapes,
    while_parallel_iterations,
    while_predicates,
    while_resources,
    while_gradient,
    asserts,
    lowered_names,
    map_and_scan,
    recurrent,
)
