"""Element-wise arithmetic, comparisons, casts and selection."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import inf, nan

from ops.base import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    INVALID,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Cases,
    Const,
    Draw,
    case,
    label,
    op,
    raw,
)

SPECIAL = [nan, inf, -inf, 0.0, -0.0, 1.0, -1.0]
HALVES = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997, -0.49999997, 8388607.5, 8388609, -3e9, 1e30]
ANGLES = [np.pi / 4, 3.0, -10.0, 100.0, -1000.5, 10000.25, 123456.0]

# op: (low, high, further values worth trying beside SPECIAL)
UNARY: dict[str, tuple[float, float, list[float]]] = {
    **dict.fromkeys(["Abs", "Neg", "Sign"], (-9, 9, [3e38, -3e38, 1e-30, -1e-30])),
    **dict.fromkeys(["Floor", "Ceil", "Round", "Rint"], (-9, 9, HALVES)),
    **dict.fromkeys(["IsNan", "IsInf", "IsFinite"], (-9, 9, [3.4e38, -3.4e38, -nan])),
    **dict.fromkeys(["Sqrt", "Rsqrt", "Log", "Reciprocal", "Inv"], (0.05, 9, [1e-30, 1e30, -4.0, 1.0001, 0.9999])),
    **dict.fromkeys(["Exp", "Expm1", "Sinh", "Cosh"], (-6, 6, [20.0, -20.0, 80.0, -80.0, 88.0, 100.0, -200.0, 1e30])),
    **dict.fromkeys(["Tanh", "Sigmoid", "Erf", "Erfc"], (-5, 5, [7.9, -9.1, 17.0, -17.0, 100.0, -100.0, 1e30, -1e30])),
    **dict.fromkeys(["Sin", "Cos"], (-7, 7, ANGLES)),
    **dict.fromkeys(["Asin", "Acos", "Atanh"], (-0.95, 0.95, [0.999, -0.999, 1.5, -1.5])),
    **dict.fromkeys(["Atan", "Asinh"], (-9, 9, [1e4, -1e4, 1e18, -1e18])),
    "Square": (-9, 9, [1e18, -1e30]),
    "Log1p": (-0.9, 9, [-2.0, -0.999, 1e30]),
    "Tan": (-1.4, 1.4, ANGLES),
    "Acosh": (1.1, 9, [0.5, 1.001, 1e18]),
    "Lgamma": (0.1, 20, [2.0, -0.5, -2.5, -3.0, 1e-4, 1e6]),
    "Erfinv": (-0.95, 0.95, [0.99, -0.99]),
    "Ndtri": (0.02, 0.98, [0.5, 1e-6, 0.999]),
}
WITH_COMPLEX = "Neg Sign Square Sqrt Reciprocal Exp Log Sin Cos Tanh".split()


@op("Abs Neg Sign Floor Ceil Round Rint", exact=True)
def extremes(d: Draw) -> Cases:
    for t in d.dtypes(I8, I32, I64):
        # TensorFlow's integer Round wrongly answers zero.
        if d.op != "Round":
            yield case(label(t), np.append(d.values(14, dtype=t), np.array([0, np.iinfo(t).max, -np.iinfo(t).max], t)))


@op(*UNARY, recheck=True)
def unary(d: Draw) -> Cases:
    low, high, further = UNARY[d.op]

    def draw(*shape: int, dtype: Any = F32) -> np.ndarray:
        x = d.floats(*shape, dtype=dtype, low=low, high=high)
        return np.where(d.ints(*shape, high=4), x, d.rng.choice(SPECIAL, shape).astype(dtype)) if "Is" in d.op else x

    yield case("vector", draw(d.size(67)))
    yield case("scalar", draw())
    yield case("empty", draw(3, 0))
    # Three times over, so that each value meets both a full vector and the tail.
    yield case("special", np.array((SPECIAL + further) * 3, F32))
    for t in d.dtypes(F64, F16, BF16):
        yield case(label(t), draw(d.size(1, 2000), 17 if t == F64 else 7, dtype=t))
    if d.op in WITH_COMPLEX:
        yield case("complex64", d.floats(7, dtype=C64, low=-1.2, high=1.2), rtol=1e-5, atol=1e-5)


@op("Expm1 Log1p Sin Tan Asin Atan Sinh Tanh Asinh Atanh Erf")
def near_zero(d: Draw) -> Cases:
    x = np.geomspace(1e-20, 0.1, 20, dtype=F32)
    yield case("near_zero", np.append(x, -x), atol=0)


@op("Exp Sigmoid Erfc")
def small_results(d: Draw) -> Cases:
    x = np.linspace(1, 5, 17, dtype=F32) if d.op == "Erfc" else np.linspace(-15, -3, 17, dtype=F32)
    yield case("small_results", x, rtol=1e-4, atol=0)


@op("Square")
def square(d: Draw) -> Cases:
    yield case("int32", d.values(17, dtype=I32))
    yield case("int64", np.array([3_000_000_001, -7, 0], I64))


@op("Digamma BesselI0e BesselI1e", recheck=True)
def special_unary(d: Draw) -> Cases:
    low = 0.1 if d.op == "Digamma" else -20
    yield case("vector", d.floats(d.size(67), low=low, high=20), atol=1e-5)
    yield case("float64", d.floats(17, dtype=F64, low=low, high=20))
    yield case("wide", [1e-3, 1.0, 8.0, 1e4, -0.5, -2.25, nan], atol=1e-5)
    yield case("empty", d.floats(0))


@op("Igamma Igammac Zeta Polygamma Betainc", recheck=True)
def special_nary(d: Draw) -> Cases:
    def draw(dtype: Any, first: tuple[int, ...], last: tuple[int, ...]) -> list[np.ndarray]:
        a = d.floats(*first, dtype=dtype, low=1.5, high=6)
        x = d.floats(*last, dtype=dtype, low=0.5, high=8)
        if d.op == "Betainc":
            return [a, d.floats(*first, dtype=dtype, low=0.5, high=6), np.asarray(x / 8.5, dtype)]
        return [np.floor(a) if d.op == "Polygamma" else a, x]

    yield case("vector", *draw(F32, (17,), (17,)), rtol=1e-4, atol=1e-5)
    yield case("scalar_parameter", *draw(F32, (), (2, 7)), rtol=1e-4, atol=1e-5)
    yield case("float64", *draw(F64, (7,), (7,)), rtol=1e-8)
    yield case("empty", *draw(F32, (0,), (0,)))


@op("LogicalNot")
def logical_not(d: Draw) -> Cases:
    for name, shape in {"vector": [d.size(67)], "matrix": [2, 7], "scalar": [], "empty": [0, 2]}.items():
        yield case(name, d.values(*shape, dtype=BOOL))


def any_bits(d: Draw, n: int, dtype: np.dtype) -> np.ndarray:
    return d.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype, endpoint=True)


@op("Invert PopulationCount")
def bits(d: Draw) -> Cases:
    for t in (I32, I64, I8, U8, U16, U64):
        yield case(label(t), any_bits(d, d.size(17), t))


ARITHMETIC = "Add AddV2 Sub Mul SquaredDifference MulNoNan".split()
DIVISIONS = "Div RealDiv DivNoNan Xdivy".split()
ROUNDED_DIVISIONS = "FloorDiv TruncateDiv Mod FloorMod TruncateMod".split()
COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual".split()
BITWISE = "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift".split()
LOGICAL = "LogicalAnd LogicalOr".split()
COMMON = "AddV2 Sub Mul RealDiv Maximum Equal Less LogicalAnd".split()  # these get every shape and dtype


def operands(d: Draw, left: list[int], right: list[int], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Draws a pair of operands for which the op is defined and well conditioned."""
    x, y = d.values(*left, dtype=dtype), d.values(*right, dtype=dtype)
    whole = dtype.kind in "iu"
    signs = 1 if dtype.kind == "u" else d.rng.choice([-1, 1], right)
    if d.op in COMPARISONS and dtype not in (BOOL, STRING):
        x, y = (d.ints(*shape, low=-2, high=3) / (1 if whole else 2) for shape in (left, right))
        x, y = (v.astype(I64) if whole else v for v in (x, y))
    elif d.op in ROUNDED_DIVISIONS + DIVISIONS and whole:
        y = d.ints(*right, low=1) * signs
    elif d.op in ROUNDED_DIVISIONS:
        x, y = d.ints(*left, low=-32, high=33) / 4, d.ints(*right, low=1, high=13) * signs / 4
    elif d.op in DIVISIONS and dtype.kind != "c":
        y = d.floats(*right, low=0.25) * signs
    elif d.op == "Pow":
        x = d.ints(*left, low=-3, high=4) if whole else d.floats(*left, low=0.25, high=3)
        y = d.ints(*right, high=5) if whole else y
    elif d.op in ("Xlogy", "Xlog1py"):
        y = d.floats(*right, low=0.1, high=9)
    elif "Shift" in d.op:
        y = d.ints(*right, high=8 * dtype.itemsize)
    return np.asarray(x).astype(dtype), np.asarray(y).astype(dtype)


@op("Maximum Minimum", exact=True)
@op(*ARITHMETIC, *DIVISIONS, *ROUNDED_DIVISIONS, *COMPARISONS, *BITWISE, *LOGICAL, "Pow Atan2 Xlogy Xlog1py", recheck=True)
def binary(d: Draw) -> Cases:
    main = BOOL if d.op in LOGICAL else I32 if d.op in BITWISE else F32
    n, rows = d.size(67), d.size(3, 5000)
    shapes = {
        "vector": ([n], [n]),
        "scalar_left": ([], [d.size(17)]),
        "scalar_right": ([d.size(17)], []),
        "rank5": ([2, 1, 3, 1, 2], [1, 2, 1, 7, 2]),
    }
    if d.op in COMMON:
        shapes |= {
            "row": ([rows, 17], [17]),
            "column": ([rows, 1], [rows, 17]),
            "outer": ([7, 1], [1, 1, 9]),
            "channels": ([2, 3, 2, 7], [2, 1, 1, 7]),
            "scalars": ([], []),
            "empty": ([0, 1], [3]),
        }
    for name, pair in shapes.items():
        yield case(name, *operands(d, *pair, main))
    others = (F64, F16, BF16, I8, I16, I32, I64, U8, U32, U64) if d.op in COMMON else (F64, F16, I32, I64, U8)
    for t in d.dtypes(*others) if main != BOOL else ():
        if t != main:
            yield case(label(t), *operands(d, [2, 17], [17], t))
    if d.op in COMMON:
        yield case("incompatible", *operands(d, [2, 3], [2], main), error=INVALID)


@op(*ARITHMETIC, *DIVISIONS, *COMPARISONS, "Maximum Minimum Pow Atan2 Xlogy Xlog1py FloorDiv")
def special_pairs(d: Draw) -> Cases:
    values = np.array(SPECIAL + [2.5, -3.0], F32)
    yield case("special", np.repeat(values, len(values)), np.tile(values, len(values)))


@op("AddV2 Sub Mul RealDiv Equal")
def complex_pairs(d: Draw) -> Cases:
    yield case("complex64", *operands(d, [2, 7], [7], C64))


@op("AddV2 Sub Mul Maximum Minimum FloorDiv FloorMod Equal Less Greater", *BITWISE[:3])
def full_width(d: Draw) -> Cases:
    x, y = any_bits(d, 17, I64) >> 2, any_bits(d, 17, I64) >> 40 | 1
    yield case("beyond_float_precision", x >> 24 if d.op == "Mul" else x, x + y % 3 - 1 if d.op in COMPARISONS else y)


@op("Add Equal NotEqual")
def string_pairs(d: Draw) -> Cases:
    yield case("string", *operands(d, [3, 7], [7], STRING))
    if d.op != "Add":
        yield case("bool", *operands(d, [17], [17], BOOL))
        yield case("incompatible_allowed", d.floats(2), d.floats(3), incompatible_shape_error=False)


@op("Div", *ROUNDED_DIVISIONS)
def zero_divisor(d: Draw) -> Cases:
    yield case("signs", [7, -7, 7, -7, 6, -6, 0], [2, 2, -2, -2, -3, 3, -5])
    if "Truncate" not in d.op:  # where TensorFlow reports an Internal error
        yield case("integer_by_zero", [4, 5], [2, 0], error=INVALID)
    if "Mod" in d.op:
        yield case("special", [5.0, nan, inf, 1e10, -1e10, 0.0, 6.0], [0.0, 2.0, 2.0, 7.0, 7.0, -2.0, -3.0])


@op("Pow")
def power(d: Draw) -> Cases:
    for exponent in (2.0, 3.0, 0.5, -1.0):
        yield case(f"const_{exponent}", d.floats(17), Const(exponent))
    yield case("position_scale", 10000.0, np.linspace(0, 1, 17, dtype=F32))
    yield case("negative_integer_exponent", [2, 3], [1, -1], error=INVALID)


@op("ApproximateEqual")
def approximate_equal(d: Draw) -> Cases:
    steps = np.array([0, 2e-6, -2e-6, 1e-3, -1e-3, 1, nan])
    for t in (F32, F64):
        x = d.floats(7, dtype=t)
        yield case(label(t), x, (x + steps).astype(t))
        yield case(f"{label(t)}_tolerance", x, (x + steps).astype(t), tolerance=0.01)
    yield case("shapes_differ", d.floats(2), d.floats(3), error=INVALID)


CAST_TYPES = (F32, F64, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64, BOOL, C64, C128)


@op("Cast", exact=True)
def cast(d: Draw) -> Cases:
    def to(*dtypes: np.dtype) -> Any:
        return lambda x: [raw("Cast", x, DstT=t) for t in dtypes]

    for t in CAST_TYPES:
        x = np.append(d.floats(16, low=0, high=127), 0) * (1 + 0.5j if t.kind == "c" else 1)
        yield case(f"{label(t)}_to_all", (x > 60 if t == BOOL else x).astype(t), graph=to(*CAST_TYPES))
    for t in (F32, F64, F16):
        yield case(
            f"{label(t)}_toward_zero", np.array([-0.9, -1.5, -2.5, 2.5, 0.9, -127.9, -0.0], t), graph=to(I8, I16, I32, I64, BOOL)
        )
    for t in (I8, I32, I64, U8, U32, U64):
        yield case(f"{label(t)}_full_range", any_bits(d, 17, t), graph=to(I8, I16, I32, I64, U8, U16, U32, U64, F32, F64))
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 65519.0, 65520.0, -1e10, 3.4e38]
    yield case("rounding", SPECIAL + ties, graph=to(F16, BF16, F64, BOOL))
    yield case("float64_overflow", np.array([1e300, -1e300, 1e-300, 0.1, nan]), DstT=F32)
    yield case("truncate", d.floats(17), DstT=BF16, Truncate=True)
    yield case("image", d.values(d.size(67), dtype=U8), DstT=F32)
    yield case("vector", d.floats(d.size(67), low=-1e6, high=1e6), DstT=I32)
    yield case("scalar", 7, DstT=F32)
    yield case("empty", d.floats(0, 3), DstT=I64)
    yield case("from_string", ["1"], DstT=F32, error="Unimplemented")


@op("AddN", recheck=True)
def add_n(d: Draw) -> Cases:
    n = d.size(67, 20_000)
    for count in (1, 2, 3, 10):
        yield case(f"{count}_inputs", [d.floats(n) for _ in range(count)], atol=1e-5)
    for t in (F64, F16, I32, I64, C64):
        yield case(label(t), [d.values(2, 7, dtype=t) for _ in range(3)])
    yield case("scalars", [d.floats(), Const(1.5)])
    yield case("no_broadcast", [d.floats(2, 3), d.floats(3)], error=INVALID)


@op("Select SelectV2", exact=True)
def select(d: Draw) -> Cases:
    def draw(cond: list[int], then: list[int], other: list[int], dtype: np.dtype = F32) -> list[np.ndarray]:
        return [d.values(*cond, dtype=BOOL), d.values(*then, dtype=dtype), d.values(*other, dtype=dtype)]

    n = d.size(67)
    yield case("vector", *draw([n], [n], [n]))
    yield case("scalar_condition", *draw([], [2, 7], [2, 7]))
    yield case("vector_condition", [True, False, True], d.floats(3, 3), d.floats(3, 3))
    yield case("unchosen_nan", [True, False], [1.0, nan], [inf, 2.0])
    yield case("empty", *draw([0, 2], [0, 2], [0, 2]))
    for t in (F64, F16, I32, I64, U8, BOOL, STRING):
        yield case(label(t), *draw([17], [17], [17], t))
    yield case("incompatible", *draw([4], [2, 3], [2, 3]), error=INVALID)
    if d.op == "SelectV2":
        yield case("mask", *draw([2, 1, 1, 7], [2, 3, 7, 7], []))
        yield case("scalar_branches", *draw([17], [], []))
        yield case("rank5", *draw([2, 1, 3, 1, 2], [2, 1, 2, 1], [3, 1, 2]))


@op("ClipByValue", exact=True)
def clip(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(67)), -0.5, 1.0)
    yield case("tensor_bounds", d.floats(2, 7), d.floats(2, 7, high=0), d.floats(2, 7, low=0))
    yield case("mixed_bounds", d.floats(17), Const(-1.0), d.floats(17, low=0))
    yield case("infinite", [inf, -inf, 0.0, 1e30], -1.0, 6.0)
    yield case("empty", d.floats(0), 0.0, 1.0)
    for t in (F64, F16, I32, I64, U8):
        yield case(label(t), d.values(17, dtype=t), np.array(1, t), np.array(50, t))
    yield case("no_broadcast", d.floats(2, 3), d.floats(3), 1.0, error=INVALID)


@op("Real Imag Conj Angle ComplexAbs", recheck=True)
def complex_parts(d: Draw) -> Cases:
    yield case("vector", d.floats(d.size(67), dtype=C64))
    yield case("scalar", d.floats(dtype=C64))
    yield case("empty", d.floats(0, 2, dtype=C64))
    yield case("axes_and_large", [0j, 1 + 0j, -1 + 0j, 1j, -1j, 3e30 + 4e30j, -3e-30 + 4e-30j], atol=0)
    yield case("complex128", d.floats(2, 7, dtype=C128), **({} if d.op == "Conj" else {"Tout": F64}))


@op("Complex", exact=True)
def make_complex(d: Draw) -> Cases:
    yield case("vector", *d.floats(2, d.size(67)))
    yield case("broadcast", d.floats(3, 1), d.floats(7))
    yield case("zero_imaginary", d.floats(17), Const(0.0))
    yield case("empty", d.floats(0), d.floats(0))
    yield case("complex128", *d.floats(2, 7, dtype=F64), Tout=C128)


@op("Cross")
def cross(d: Draw) -> Cases:
    yield case("vector", *d.floats(2, 3))
    for t in (F32, F64, I32):
        yield case(label(t), *d.values(2, 2, 7, 3, dtype=t))
    yield case("shapes_differ", d.floats(2, 3), d.floats(3), error=INVALID)


@op("BesselI0 BesselI1 BesselJ0 BesselJ1 BesselY0 BesselY1", recheck=True)
def bessel(d: Draw) -> Cases:
    low = 0.1 if "Y" in d.op else -25
    yield case("vector", d.floats(d.size(67), low=low, high=25), atol=1e-5)
    yield case("float64", d.floats(17, dtype=F64, low=low, high=25))
    yield case("edges", [0.0, 1e-3, 20.0, nan], atol=1e-5)


@op("NextAfter", exact=True)
def next_after(d: Draw) -> Cases:
    yield case("broadcast", d.floats(3, 7), d.floats(7))
    yield case("float64", d.floats(7, dtype=F64), np.float64(0))
    yield case("special", [1.0, inf, nan, 3.4028235e38], [1.0, 0.0, 1.0, inf])


@op("AccumulateNV2")
def accumulate(d: Draw) -> Cases:
    yield case("float32", [d.floats(2, 7) for _ in range(3)], shape=[2, 7])
    yield case("int32", [d.ints(5) for _ in range(2)], shape=[5])


@op("Rsqrt Expm1 Log1p Sigmoid Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh")
def complex_functions(d: Draw) -> Cases:
    yield case("complex128", d.floats(9, dtype=C128, low=-1.2, high=1.2))
    if d.op.startswith("A"):
        yield case("complex_large", np.array([1e18 + 1j, -1e18 + 1j, 1 + 1e9j, -3e5 - 4e5j]))


@op("SquaredDifference MulNoNan DivNoNan Xdivy Xlogy Xlog1py Pow")
def complex_operators(d: Draw) -> Cases:
    x, y = d.floats(2, 9, dtype=C128)
    if d.op != "Pow":
        (y if "NoNan" in d.op else x)[0] = 0
    yield case("complex128", x, y)


@op("Igamma Igammac Zeta Polygamma Betainc Digamma")
def domain_edges(d: Draw) -> Cases:
    first = {"Zeta": [0.5, 1, 2, 2.5, 3, nan], "Polygamma": [0, 1, 2, 1.5, nan]}.get(d.op, [-1, 0, 0.5, 3, nan])
    last = [-2.5, -1, 0, 0.25, 1, 40, nan]
    a, x = (np.ravel(grid).astype(F64) for grid in np.meshgrid(first, last))
    yield case("domain_edges", *{"Digamma": [np.array(last)], "Betainc": [a, np.float64(2), x]}.get(d.op, [a, x]), rtol=1e-8)


@op("LeftShift RightShift")
def far_shifts(d: Draw) -> Cases:
    yield case("beyond_the_width", [-5, 5, -5, 5, 7], [32, 40, -1, -9, 31])


@op("Cast")
def cast_corners(d: Draw) -> Cases:
    yield case("imaginary_to_bool", [0j, 1j, 1 + 0j], DstT=BOOL)
    for source, target in ((F64, F32), (F64, BF16), (F32, F16), (F64, F16), (C128, C64)):
        yield case(f"truncate_{label(source)}_to_{label(target)}", d.floats(9, dtype=source), DstT=target, Truncate=True)


@op("ClipByValue")
def clip_corners(d: Draw) -> Cases:
    yield case("nan", np.tile(np.float32([nan, 3, -3]), 7), -1.0, 1.0)
    yield case("crossed_bounds", [-5.0, 0.0, 5.0], 1.0, -1.0)
    yield case("complex64", d.floats(7, dtype=C64), -1 - 0.5j, 0.5 + 1j)


@op("Cross")
def cross_lengths(d: Draw) -> Cases:
    yield case("not_three_long", *d.floats(2, 4), error=True)
