"""Cases for the gradients that heat maps need."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ops.base import C64, F16, F32, F64, I32, INVALID, Cases, Draw, case, label, op, raw, tf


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


def _gradients(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a graph of the gradients of forward's inputs, under weights that differ from place to place."""

    def graph(*inputs: Any) -> Any:
        y = forward(*inputs)
        weights = tf.reshape(tf.cast(tf.range(tf.size(y)) % 7 - 3, y.dtype), tf.shape(y))
        return tf.gradients(y, list(inputs), weights)

    return graph


@op("MaxPoolGrad MaxPoolGradV2 AvgPoolGrad MaxPool3DGrad AvgPool3DGrad")
def pool_gradient(d: Draw) -> Cases:
    forward = d.op.replace("Grad", "")
    dims = 3 if "3D" in d.op else 2
    for padding, size, stride in (("VALID", 2, 2), ("SAME", 3, 2), ("SAME", 2, 1), ("VALID", 1, 3)):
        window = {"ksize": [1, *[size] * dims, 1], "strides": [1, *[stride] * dims, 1], "padding": padding}
        graph = _gradients(partial(raw, forward, **window))
        yield case(f"{padding}_{size}_{stride}", d.floats(2, *range(4, 4 + dims), 3), graph=graph, atol=1e-5)
    window = {"ksize": [1, *[2] * dims, 1], "strides": [1] * (dims + 2), "padding": "VALID"}
    yield case("ties", np.ones((1, *[3] * dims, 2), F32), graph=_gradients(partial(raw, forward, **window)), atol=1e-5)


@op("Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter Conv3DBackpropFilterV2")
def filter_gradient(d: Draw) -> Cases:
    forward = d.op.split("Backprop")[0]
    dims = 3 if "3D" in d.op else 2
    for padding, stride in (("VALID", 1), ("SAME", 1), ("SAME", 2), ("VALID", 3)):
        graph = _gradients(partial(raw, forward, strides=[1, *[stride] * dims, 1], padding=padding))
        yield case(
            f"{padding}_{stride}", d.floats(2, *range(5, 5 + dims), 3), d.floats(*[3] * dims, 3, 2), graph=graph, atol=2e-4
        )


@op("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def batch_norm_gradient(d: Draw) -> Cases:
    spare = [np.zeros(0, F32)] if d.op.endswith("V3") else []
    for training in (False, True):
        x = d.floats(2, 3, 4, 5)
        moments = (x.mean((0, 1, 2)), x.var((0, 1, 2)))

        def graph(*inputs: Any, **attrs: Any) -> Any:
            return raw(d.op, *inputs, **attrs)[:3]

        yield case(
            f"training_{training}",
            d.floats(*x.shape),
            x,
            d.floats(5),
            *moments,
            *spare,
            graph=graph,
            is_training=training,
            atol=1e-4,
        )
