"""Cases for the gradients of element-wise functions."""

from __future__ import annotations

import numpy as np

from ops.base import C64, F16, F32, F64, I32, INVALID, Cases, Draw, case, label, op


@op("ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", recheck=True)
def activation_gradient(d: Draw) -> Cases:
    n = d.size(67)
    yield case("vector", d.floats(n), d.floats(n, low=-8, high=8))
    yield case("corners", d.floats(4), [0.0, -0.0, 6.0, -1.0])
    yield case("empty", d.floats(0, 2), d.floats(0, 2))
    for t in (F64, F16, *((I32,) if d.op.startswith("Relu") else ())):
        yield case(label(t), d.values(2, 7, dtype=t), d.floats(2, 7, dtype=t, low=-8, high=8))
    if d.op == "LeakyReluGrad":
        yield case("alpha", d.floats(17), d.floats(17), alpha=1.5)
    yield case("shapes_differ", d.floats(2, 3), d.floats(3), error=INVALID)


@op("TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", recheck=True)
def function_gradient(d: Draw) -> Cases:
    for t in (F32, F64, F16, C64):
        n = d.size(17) if t == F32 else 7
        yield case(label(t), d.floats(n, dtype=t, low=0.1, high=1), d.floats(n, dtype=t))
    yield case("sizes_differ", d.floats(2), d.floats(3), error=INVALID)


@op("BiasAddGrad")
def bias_gradient(d: Draw) -> Cases:
    yield case("matrix", d.floats(5, d.size(17, 5000)), atol=1e-5)
    yield case("image", d.floats(2, 3, 4, 5), atol=1e-5)
    yield case("channels_first", d.floats(2, 3, 4, 5), data_format="NCHW", atol=1e-5)
    yield case("int32", d.values(4, 3, dtype=I32))
    yield case("empty_batch", np.zeros((0, 3), F32))
    yield case("vector", d.floats(3), error=INVALID)
