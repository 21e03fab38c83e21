"""Cases for convolution, pooling, normalization, activation, ranking and recurrent ops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ops.base import BF16, F16, F32, F64, I32, I64, U8, Cases, Const, Draw, Spec, case, label, op, raw

BAD = "InvalidArgument"
CONV = {"rtol": 1e-4, "atol": 2e-4}  # outputs reach about 5; this admits Winograd and any order of summation
APPROX = {"rtol": 2e-5, "atol": 1e-5}  # admits polynomial exp and tanh, and reciprocal square roots


def weights(d: Draw, *shape: int, dtype: Any = F32, fan_in: int = 0) -> np.ndarray:
    """Draws a filter that keeps its output on the scale of its input."""
    return (d.floats(*shape, dtype=F64) / math.sqrt(fan_in or math.prod(shape[:-1]))).astype(dtype)


def volume(d: Draw, batch: int, *space: int, channels: int, dtype: Any = F32) -> np.ndarray:
    """Draws channels-last activations whose spatial sizes grow under --large."""
    most = 72 if len(space) == 2 else 20
    return d.floats(batch, *(max(n, d.size(n, most)) if n > 1 else n for n in space), channels, dtype=dtype)


def window(*steps: int) -> list[int]:
    return [1, *steps, 1]


def explicit(top: int, bottom: int, left: int, right: int) -> dict[str, Any]:
    return {"padding": "EXPLICIT", "explicit_paddings": [0, 0, top, bottom, left, right, 0, 0]}


@op("Conv2D")
def conv2d(d: Draw) -> Cases:
    def conv(
        name: str,
        shape: tuple[int, ...],
        kernel: tuple[int, int],
        out: int,
        stride: tuple[int, int] = (1, 1),
        groups: int = 1,
        const: bool = True,
        padding: str = "SAME",
        **attrs: Any,
    ) -> Spec:
        w = weights(d, *kernel, shape[3] // groups, out)
        return case(
            name,
            volume(d, *shape[:3], channels=shape[3]),
            Const(w) if const else w,
            strides=window(*stride),
            padding=padding,
            **attrs,
            **CONV,
        )

    for padding in ("SAME", "VALID"):
        for k in (1, 2, 3, 5):
            for s in (1, 2):
                yield conv(f"{k}x{k}_{padding.lower()}_stride{s}", (1, 9, 8, 5), (k, k), 7, (s, s), padding=padding)
        yield conv(f"dilated_{padding.lower()}", (1, 11, 10, 6), (3, 3), 9, padding=padding, dilations=window(2, 2))
    yield conv("stem_3x3", (1, 24, 24, 3), (3, 3), 32, (2, 2))
    yield conv("stem_7x7", (1, 23, 22, 3), (7, 7), 24, (2, 2), **explicit(3, 3, 3, 3))
    yield conv("stem_11x11_stride4", (1, 27, 31, 3), (11, 11), 8, (4, 4), padding="VALID")
    yield conv("patches_8x8", (2, 16, 24, 3), (8, 8), 20, (8, 8), padding="VALID")
    yield conv("3x3_17_to_67", (1, 7, 9, 17), (3, 3), 67)
    yield conv("3x3_67_to_17", (2, 6, 5, 67), (3, 3), 17)
    yield conv("3x3_64_to_64", (1, 14, 14, 64), (3, 3), 64)
    yield conv("3x3_32_to_48_valid", (2, 11, 13, 32), (3, 3), 48, padding="VALID")
    yield conv("3x3_32_to_32_explicit", (1, 10, 9, 32), (3, 3), 32, **explicit(2, 0, 0, 1))
    yield conv("3x3_fed_filter", (3, 8, 7, 17), (3, 3), 19, const=False)
    yield conv("1x1_67_to_131", (1, 7, 7, 67), (1, 1), 131)
    yield conv("1x1_deep", (1, 3, 3, 523), (1, 1), 19)
    yield conv("1x1_fed_filter", (2, 5, 6, 16), (1, 1), 24, const=False)
    yield conv("1x1_explicit", (1, 4, 5, 8), (1, 1), 8, **explicit(1, 2, 0, 1))
    yield conv("1x1_one_pixel", (4, 1, 1, 96), (1, 1), 24)
    yield conv("1x7", (1, 6, 12, 8), (1, 7), 12)
    yield conv("7x1", (1, 12, 6, 8), (7, 1), 12)
    yield conv("conv1d", (2, 1, 50, 13), (1, 5), 16, (1, 2), padding="VALID")
    yield conv("one_channel_in", (2, 12, 12, 1), (5, 5), 16)
    yield conv("one_channel_out", (1, 9, 10, 16), (3, 3), 1)
    yield conv("unequal_strides", (1, 11, 13, 4), (3, 4), 6, (3, 2))
    yield conv("stride_beyond_filter", (1, 11, 12, 4), (2, 2), 6, (4, 3))
    yield conv("filter_covers_input", (3, 5, 4, 6), (5, 4), 10, padding="VALID")
    yield conv("filter_beyond_input", (1, 2, 3, 4), (5, 5), 6)
    yield conv("padding_beyond_filter", (1, 4, 4, 3), (2, 2), 5, (2, 1), **explicit(3, 4, 2, 3))
    yield conv("dilated_unequal", (1, 9, 14, 4), (2, 3), 5, dilations=window(3, 2))
    yield conv("dilated_strided", (1, 12, 13, 4), (3, 3), 5, (2, 2), dilations=window(2, 2))
    yield conv("dilated_beyond_input", (1, 5, 5, 8), (3, 3), 8, dilations=window(6, 6))
    yield conv("groups2", (2, 7, 6, 8), (3, 3), 10, groups=2)
    yield conv("groups4_stride2", (1, 9, 8, 32), (3, 3), 32, (2, 2), groups=4, const=False)
    yield conv("groups3_1x1", (1, 5, 5, 9), (1, 1), 15, groups=3)
    yield conv("groups_as_depthwise", (1, 9, 9, 17), (7, 7), 17, groups=17)
    yield conv("empty_batch", (0, 5, 5, 3), (3, 3), 4)
    same = {"strides": window(1, 1), "padding": "SAME"}
    for dtype in (F16, BF16, F64):
        yield case(
            label(dtype),
            d.floats(1, 5, 6, 3, dtype=dtype),
            weights(d, 2, 2, 3, 4, dtype=dtype),
            **same,
            atol={F16: 0.02, BF16: 0.1}.get(dtype),
        )
    yield case("int32", d.ints(1, 5, 6, 3), d.ints(3, 3, 3, 4, low=-5), **same)
    yield case("wrong_channels", d.floats(1, 5, 5, 4), weights(d, 3, 3, 3, 2), **same, error=BAD)
    yield case("no_batch_axis", d.floats(5, 5, 3), weights(d, 3, 3, 3, 2), **same, error=BAD)
    yield case("input_too_small", d.floats(1, 2, 2, 3), weights(d, 5, 5, 3, 2), strides=window(1, 1), padding="VALID", error=BAD)


@op("DepthwiseConv2dNative")
def depthwise(d: Draw) -> Cases:
    def conv(
        name: str,
        shape: tuple[int, ...],
        kernel: tuple[int, int],
        stride: int = 1,
        multiplier: int = 1,
        const: bool = True,
        padding: str = "SAME",
        **attrs: Any,
    ) -> Spec:
        w = weights(d, *kernel, shape[3], multiplier, fan_in=math.prod(kernel))
        return case(
            name,
            volume(d, *shape[:3], channels=shape[3]),
            Const(w) if const else w,
            strides=window(stride, stride),
            padding=padding,
            **attrs,
            **CONV,
        )

    for padding in ("SAME", "VALID"):
        for k in (3, 5):
            for s in (1, 2):
                yield conv(f"{k}x{k}_{padding.lower()}_stride{s}", (1, 10, 9, 17), (k, k), s, padding=padding)
    for channels in (1, 3, 8, 32, 67):
        yield conv(f"channels{channels}", (2, 6, 7, channels), (3, 3))
    yield conv("7x7", (1, 9, 9, 24), (7, 7))
    yield conv("1x1", (1, 4, 5, 9), (1, 1), multiplier=2)
    yield conv("conv1d", (2, 1, 40, 12), (1, 9))
    yield conv("even_filter_stride3", (1, 10, 11, 5), (2, 4), 3)
    yield conv("multiplier2", (1, 7, 7, 5), (3, 3), multiplier=2)
    yield conv("multiplier8_stride2", (2, 9, 8, 3), (7, 7), 2, multiplier=8)
    yield conv("fed_filter", (2, 7, 6, 19), (3, 3), multiplier=3, const=False)
    yield conv("explicit", (1, 8, 8, 16), (3, 3), 2, **explicit(0, 1, 2, 1))
    yield conv("filter_beyond_input", (1, 2, 2, 16), (5, 5))
    yield conv("empty_batch", (0, 5, 5, 3), (3, 3))
    same = {"strides": window(1, 1), "padding": "SAME"}
    yield case("float64", d.floats(1, 5, 6, 3, dtype=F64), weights(d, 3, 3, 3, 2, dtype=F64), **same)
    yield case("float16", d.floats(1, 5, 6, 3, dtype=F16), weights(d, 3, 3, 3, 2, dtype=F16), **same, atol=0.01)
    yield case("wrong_channels", d.floats(1, 5, 5, 4), weights(d, 3, 3, 3, 1), **same, error=BAD)


def transposed(
    d: Draw,
    name: str,
    shape: tuple[int, ...],
    kernel: tuple[int, ...],
    strides: tuple[int, ...],
    depth: int,
    padding: str = "SAME",
    const: bool = True,
    **attrs: Any,
) -> Spec:
    """Declares a transposed convolution from `depth` channels to an output of about the given shape."""
    space = volume(d, 0, *shape[1:-1], channels=0).shape[1:-1]
    pads = np.reshape(attrs.get("explicit_paddings", [0] * 2 * len(shape)), (-1, 2)).sum(1)[1:-1]
    reach = (np.array(kernel) - 1) * (padding != "SAME")
    small = -((reach - pads - space) // strides)
    sizes, w = [shape[0], *space, shape[-1]], weights(d, *kernel, shape[-1], depth, fan_in=math.prod(kernel) * depth)
    return case(
        name,
        *((Const(sizes), Const(w)) if const else (sizes, w)),
        d.floats(shape[0], *small, depth),
        strides=window(*strides),
        padding=padding,
        **attrs,
        **CONV,
    )


@op("Conv2DBackpropInput")
def conv2d_transpose(d: Draw) -> Cases:
    for padding in ("SAME", "VALID"):
        for k, s in ((3, 1), (2, 2), (3, 2), (4, 2)):
            yield transposed(d, f"{k}x{k}_{padding.lower()}_stride{s}", (1, 10, 9, 5), (k, k), (s, s), 7, padding)
    yield transposed(d, "67_to_17", (2, 8, 8, 17), (3, 3), (2, 2), 67)
    yield transposed(d, "1x1", (1, 5, 6, 9), (1, 1), (1, 1), 4)
    yield transposed(d, "fed_filter", (2, 12, 7, 3), (5, 3), (3, 2), 8, const=False)
    yield transposed(d, "stride_beyond_filter", (1, 9, 10, 3), (2, 1), (3, 3), 4)
    yield transposed(d, "conv1d", (1, 1, 48, 6), (1, 8), (1, 4), 12)
    yield transposed(d, "explicit", (1, 8, 9, 4), (3, 3), (2, 2), 6, **explicit(1, 1, 2, 0))
    yield transposed(d, "empty_batch", (0, 6, 6, 3), (3, 3), (2, 2), 4)
    w, x, attrs = weights(d, 3, 3, 2, 4), d.floats(1, 3, 3, 4), {"strides": window(2, 2), "padding": "SAME"}
    yield case("spatial_sizes_only", [6, 5], w, x, **attrs, **CONV)
    yield case("sizes_disagree", [1, 9, 9, 2], w, x, **attrs, error=BAD)


@op("DepthwiseConv2dNativeBackpropInput")
def depthwise_transpose(d: Draw) -> Cases:
    for name, multiplier, stride, padding, side in (("same", 1, 1, "SAME", 7), ("multiplier2_stride2", 2, 2, "VALID", 3)):
        w, x = weights(d, 3, 3, 5, multiplier, fan_in=9), d.floats(2, side, side, 5 * multiplier)
        yield case(name, [2, 7, 7, 5], w, x, strides=window(stride, stride), padding=padding, **CONV)


@op("Conv3DBackpropInputV2")
def conv3d_transpose(d: Draw) -> Cases:
    yield transposed(d, "2x2x2_stride2", (1, 4, 6, 4, 3), (2, 2, 2), (2, 2, 2), 5, "VALID")
    yield transposed(d, "3x3x3_same", (2, 3, 4, 5, 2), (3, 3, 3), (1, 1, 1), 3)
    yield transposed(d, "3x3x3_same_stride2", (1, 5, 6, 4, 3), (3, 3, 3), (2, 2, 2), 9)
    yield transposed(d, "unequal_fed_filter", (1, 4, 7, 8, 2), (1, 3, 2), (1, 2, 3), 4, "VALID", const=False)


@op("Conv3D")
def conv3d(d: Draw) -> Cases:
    for name, kernel, strides, padding, channels, out in (
        ("3x3x3_same", (3, 3, 3), (1, 1, 1), "SAME", 3, 8),
        ("3x3x3_valid", (3, 3, 3), (1, 1, 1), "VALID", 17, 5),
        ("stride2", (3, 3, 3), (2, 2, 2), "SAME", 4, 19),
        ("1x1x1", (1, 1, 1), (1, 1, 1), "SAME", 9, 7),
        ("spatial", (1, 3, 3), (1, 2, 2), "SAME", 3, 6),
        ("temporal", (3, 1, 1), (1, 1, 1), "SAME", 6, 6),
        ("unequal", (2, 3, 4), (3, 1, 2), "VALID", 2, 3),
    ):
        yield case(
            name,
            volume(d, 2, 4, 5, 6, channels=channels),
            Const(weights(d, *kernel, channels, out)),
            strides=window(*strides),
            padding=padding,
            **CONV,
        )
    w, same = weights(d, 2, 2, 2, 3, 4), {"strides": window(1, 1, 1), "padding": "SAME"}
    yield case("fed_filter", d.floats(1, 3, 4, 3, 3), w, **same, **CONV)
    yield case("empty_batch", d.floats(0, 3, 3, 3, 3), w, **same)
    yield case("wrong_channels", d.floats(1, 3, 3, 3, 2), w, **same, error=BAD)


@op("FusedPadConv2D", "FusedResizeAndPadConv2D")
def fused_pad_conv(d: Draw) -> Cases:
    size, pads = [Const([9, 11])] if "Resize" in d.op else [], Const([[0, 0], [1, 2], [2, 1], [0, 0]])
    for mode in ("REFLECT", "SYMMETRIC"):
        for stride, padding in ((1, "VALID"), (2, "SAME")):
            yield case(
                f"{mode}_{padding}".lower(),
                d.floats(1, 5, 6, 3),
                *size,
                pads,
                Const(weights(d, 3, 3, 3, 5)),
                mode=mode,
                strides=window(stride, stride),
                padding=padding,
                **CONV,
            )


@op("MaxPool MaxPoolV2", exact=True)
@op("AvgPool")
def pool2d(d: Draw) -> Cases:
    def pool(name: str, x: np.ndarray, ksize: list[int], strides: list[int], padding: str, **more: Any) -> Spec:
        if d.op == "MaxPoolV2":
            return case(name, x, ksize, Const(strides), padding=padding, **more)
        return case(name, x, ksize=ksize, strides=strides, padding=padding, **more)

    for padding in ("SAME", "VALID"):
        for k, s in ((2, 2), (3, 2)) if d.op == "MaxPoolV2" else ((2, 2), (3, 2), (3, 1), (2, 1), (1, 2), (5, 3)):
            x = volume(d, 1, 9, 8, channels=5)
            yield pool(f"{k}x{k}_{padding.lower()}_stride{s}", x, window(k, k), window(s, s), padding)
    usual = (window(3, 3), window(2, 2), "SAME")
    yield pool("unequal", volume(d, 2, 7, 11, channels=3), window(2, 4), window(3, 2), "SAME")
    yield pool("all_negative", d.floats(1, 5, 5, 9, low=-9, high=-1), *usual)
    yield pool("empty_batch", d.floats(0, 5, 5, 3), *usual)
    yield pool("no_batch_axis", d.floats(5, 5, 3), *usual, error=BAD)
    if d.op == "MaxPoolV2":
        return
    for channels in (1, 17, 32, 67):
        yield pool(f"channels{channels}", volume(d, 2, 6, 7, channels=channels), *usual)
    yield pool("global", d.floats(2, 7, 7, 35), window(7, 7), window(1, 1), "VALID")
    yield pool("window_beyond_input", d.floats(1, 3, 2, 8), window(5, 5), window(1, 1), "SAME")
    yield pool("pool1d", volume(d, 2, 21, 1, channels=6), window(4, 1), window(4, 1), "VALID")
    for dtype in (F16, F64) if d.op == "AvgPool" else (F16, BF16, F64, I32, U8):
        yield pool(label(dtype), d.values(1, 5, 6, 3, dtype=dtype), *usual)
    if d.op == "MaxPool":
        yield pool("across_channels", d.floats(2, 3, 3, 12), [1, 1, 1, 3], [1, 1, 1, 3], "VALID")
        yield pool("explicit", d.floats(1, 6, 7, 4, high=0), window(3, 3), window(2, 2), **explicit(1, 1, 2, 0))


@op("MaxPool3D", exact=True)
@op("AvgPool3D")
def pool3d(d: Draw) -> Cases:
    for name, batch, ksize, strides, padding in (
        ("2x2x2_valid", 2, (2, 2, 2), (2, 2, 2), "VALID"),
        ("2x2x2_same", 1, (2, 2, 2), (2, 2, 2), "SAME"),
        ("3x3x3_same", 1, (3, 3, 3), (1, 1, 1), "SAME"),
        ("spatial", 1, (1, 3, 3), (1, 2, 2), "SAME"),
        ("unequal", 1, (2, 3, 4), (3, 1, 2), "VALID"),
        ("empty_batch", 0, (2, 2, 2), (2, 2, 2), "SAME"),
    ):
        yield case(name, volume(d, batch, 5, 6, 7, channels=3), ksize=window(*ksize), strides=window(*strides), padding=padding)


@op("MaxPoolWithArgmax", exact=True)
def pool_argmax(d: Draw) -> Cases:
    x, halve = volume(d, 2, 5, 6, channels=3), {"ksize": window(2, 2), "strides": window(2, 2)}
    yield case("valid", x, **halve, padding="VALID")
    yield case("batch_in_index", x, **halve, padding="SAME", include_batch_in_index=True)
    yield case("overlapping", x, ksize=window(3, 3), strides=window(1, 2), padding="SAME")
    yield case("uint8", d.values(1, 5, 6, 3, dtype=U8), **halve, padding="SAME")
    yield case("ties", d.ints(1, 4, 4, 2, dtype=F32, high=2), **halve, padding="SAME")


@op("Dilation2D", "ExtractImagePatches", exact=True)
def sliding_windows(d: Draw) -> Cases:
    for name, kernel, strides, rates, padding in (
        ("same", (3, 3), (1, 1), (1, 1), "SAME"),
        ("tiles", (4, 4), (4, 4), (1, 1), "VALID"),
        ("unequal", (2, 3), (3, 2), (1, 1), "SAME"),
        ("rates_valid", (2, 3), (1, 1), (3, 2), "VALID"),
        ("rates_same", (3, 2), (2, 2), (2, 3), "SAME"),
    ):
        x = volume(d, 2, 8, 9, channels=3)
        attrs = {"strides": window(*strides), "rates": window(*rates), "padding": padding}
        if d.op == "Dilation2D":
            yield case(name, x, d.floats(*kernel, 3), **attrs)
        else:
            yield case(name, x, ksizes=window(*kernel), **attrs)


@op("BiasAdd BiasAddV1")
def bias_add(d: Draw) -> Cases:
    for shape in ((3, d.size(67, 5000)), (2, 5, 16), (2, 3, d.size(4, 900), 17), (1, 2, 3, 2, 3), (5, 1), (0, 4)):
        yield case(f"rank{len(shape)}_batch{shape[0]}", d.floats(*shape), Const(d.floats(shape[-1])))
    yield case("wrong_length", d.floats(2, 3), d.floats(4), error=BAD)
    if d.op == "BiasAdd":
        for dtype in (F16, BF16, F64, I32):
            yield case(label(dtype), d.values(3, 9, dtype=dtype), d.values(9, dtype=dtype))
        for shape in ((2, 3), (2, 3, 9), (2, 3, 5, d.size(3, 900)), (1, 3, 2, 2, 4)):
            yield case(f"nchw_rank{len(shape)}", d.floats(*shape), d.floats(3), data_format="NCHW")


@op("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(d: Draw) -> Cases:
    def norm(
        name: str,
        x: np.ndarray,
        *,
        const: bool = True,
        moments: bool = True,
        channels: int = 0,
        is_training: bool = False,
        data_format: str = "NHWC",
        **more: Any,
    ) -> Spec:
        n = channels or x.shape[data_format.index("C")]
        stats = [d.floats(n), d.floats(n), d.floats(n * moments), d.floats(n * moments, low=0.05)]
        fetched = 3 if is_training else 1  # the other outputs are scratch space
        return case(
            name,
            x,
            *(map(Const, stats) if const else stats),
            is_training=is_training,
            data_format=data_format,
            graph=lambda *t, **attrs: raw(d.op, *t, **attrs)[:fetched],
            **{**APPROX, **more},
        )

    x = volume(d, 2, 4, 5, channels=17)
    yield norm("inference", x, epsilon=1e-3)
    yield norm("default_epsilon", volume(d, 1, 3, 3, channels=67), const=False)
    yield norm("large_epsilon", volume(d, 1, 5, 5, channels=3), epsilon=0.5)
    yield norm("nchw", d.floats(2, 3, 4, 5), data_format="NCHW")
    yield norm("training", x, moments=False, is_training=True, epsilon=1e-3)
    yield norm("empty_batch", d.floats(0, 2, 2, 3))
    yield norm("wrong_channels", x, const=False, channels=4, error=BAD)
    if d.op != "FusedBatchNorm":
        yield norm("float16", d.floats(1, 3, 3, 8, dtype=F16), rtol=4e-3, atol=1e-2)
    if d.op == "FusedBatchNormV3":
        yield norm("as_layer_norm", d.floats(1, 6, 32, 1), moments=False, is_training=True, data_format="NCHW")
        yield norm("training_off_centre", x + 30, moments=False, is_training=True, atol=1e-4)
        yield norm("training_one_value", d.floats(1, 1, 1, 4), moments=False, is_training=True, epsilon=0.1)
        yield norm("training_running_average", x, is_training=True, exponential_avg_factor=0.1)
        yield norm("ndhwc", d.floats(2, 2, 3, 2, 5), data_format="NDHWC")
        yield norm("ncdhw", d.floats(2, 5, 3, 2, 2), data_format="NCDHW")


@op("LRN")
def local_response_norm(d: Draw) -> Cases:
    x = volume(d, 2, 3, 4, channels=17)
    yield case("defaults", x, **APPROX)
    yield case("alexnet", x * 50, depth_radius=2, bias=2.0, alpha=1e-4, beta=0.75, **APPROX)
    yield case("beta1", x, depth_radius=1, alpha=0.3, beta=1.0, **APPROX)
    yield case("radius0", x, depth_radius=0, **APPROX)
    yield case("radius_beyond_depth", d.floats(1, 2, 2, 3), depth_radius=4, beta=0.6, **APPROX)
    yield case("rank3", d.floats(2, 2, 3), error=BAD)


@op("Relu Relu6", exact=True)
@op("Elu Selu LeakyRelu Softplus Softsign")
def activation(d: Draw) -> Cases:
    yield case("tail", d.floats(3, d.size(67, 30_000), low=-8, high=8))
    yield case("extremes", [0.0, 6.0, 1e-8, -1e-8, 1e-3, -1e-3, 15.0, -15.0, 89.0, -89.0, 1e4, -1e4, 1e30, -1e30])
    yield case("nan", np.tile(np.float32([np.nan, 1, -1]), 7))
    if d.op != "Softsign":
        yield case("infinities", np.tile(np.float32([np.inf, -np.inf, 1]), 7))
    yield case("scalar", -0.5)
    yield case("empty", d.floats(0, 3))
    for dtype in (F16, BF16, F64, *((I32, I64) if d.op.startswith("Relu") else ())):
        yield case(label(dtype), d.floats(19, dtype=dtype, low=-8, high=8))
    if d.op == "LeakyRelu":
        for alpha in (0.0, 0.01, 1.5, -0.5):
            yield case(f"alpha{alpha}", d.floats(19), alpha=alpha)


@op("Softmax LogSoftmax")
def softmax(d: Draw) -> Cases:
    close = {"rtol": 3e-5, "atol": 1e-9 if d.op == "Softmax" else 1e-5}
    for name, shape in (
        ("vector", (5,)),
        ("one_class", (3, 1)),
        ("two_classes", (d.size(33, 9000), 2)),
        ("classes", (2, d.size(1001, 5000))),
        ("attention", (2, 3, 5, d.size(17, 500))),
        ("empty_batch", (0, 4)),
    ):
        yield case(name, d.floats(*shape, low=-6, high=6), **close)
    x = d.floats(4, 19)
    hidden = np.arange(19) > np.array([[0], [3], [8], [17]])
    yield case("far_from_zero", x + np.float32([[1000], [-1000], [90], [-110]]), **{**close, "rtol": 2e-4})
    yield case("wide_range", x * 100, **close)
    for name, mask in (("minus_inf", -np.inf), ("minus_1e9", -1e9), ("lowest_float", np.finfo(F32).min)):
        yield case(f"masked_{name}", np.where(hidden, np.float32(mask), x), **close)
    for dtype in (F16, BF16, F64):
        yield case(label(dtype), d.floats(3, 9, dtype=dtype))
    yield case("scalar", 1.0, error=BAD)


@op("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def cross_entropy(d: Draw) -> Cases:
    def labels(batch: int, classes: int, dtype: Any = F32) -> np.ndarray:
        if d.op.startswith("Sparse"):
            return d.ints(batch, high=classes, dtype=I64 if dtype == F32 else I32)
        return d.rng.dirichlet(np.ones(classes), batch).astype(dtype)

    classes = d.size(37, 3000)
    yield case("batch", d.floats(5, classes), labels(5, classes), **APPROX)
    yield case("large_logits", d.floats(3, 9) * 200, labels(3, 9), **APPROX)
    yield case("float64", d.floats(3, 4, dtype=F64), labels(3, 4, F64))
    yield case("empty_batch", d.floats(0, 4), labels(0, 4))
    yield case("batches_differ", d.floats(3, 4), labels(2, 4), error=BAD)
    if d.op.startswith("Sparse"):
        yield case("label_out_of_range", d.floats(2, 4), [1, 4], error=BAD)
    else:
        yield case("shared_labels", d.floats(3, 4), labels(1, 4), **APPROX)


@op("L2Loss")
def l2_loss(d: Draw) -> Cases:
    yield case("matrix", d.floats(7, d.size(19, 500)), rtol=1e-4)
    yield case("scalar", 3.0)
    yield case("float64", d.floats(9, dtype=F64))
    yield case("empty", d.floats(0, 2))


@op("TopKV2", exact=True)
def top_k(d: Draw) -> Cases:
    x = d.floats(3, d.size(101, 9000))
    for k in (0, 1, 5):
        yield case(f"k{k}", x, Const(k))
    yield case("rank3", d.floats(2, 3, 9), 4)
    yield case("whole_row", d.floats(2, 37), 37)
    for k in (1, 7, 40):
        yield case(f"ties_k{k}", d.ints(3, 40, dtype=F32, high=4), k)
    yield case("infinities", [1.0, -np.inf, np.inf, -np.inf, 0.0], 4)
    for dtype in (F16, F64, I32, I64, U8):
        yield case(label(dtype), d.values(2, 11, dtype=dtype), 3)
    yield case("int64_indices", d.floats(2, 9), np.int64(3), index_type=I64)
    yield case("int16_indices", d.floats(2, 9), np.int16(3), index_type=np.int16)
    yield case("empty_batch", d.floats(0, 5), 2)
    yield case("k_too_large", d.floats(2, 3), 4, error=BAD)
    yield case("k_negative", d.floats(2, 3), -1, error=BAD)


@op("InTopK InTopKV2")
def in_top_k(d: Draw) -> Cases:
    def ask(name: str, scores: Any, targets: np.ndarray, k: int, **more: Any) -> Spec:
        if d.op == "InTopK":
            return case(name, scores, targets, k=k, **more)
        return case(name, scores, targets, targets.dtype.type(k), **more)

    yield ask("top1", d.floats(16, 3), d.ints(16, high=3), 1)
    yield ask("top5_int64", d.floats(16, 10), d.ints(16, dtype=I64), 5)
    yield ask("ties", [[1.0, 2.0, 2.0, 2.0]] * 4, np.int32([0, 1, 2, 3]), 2)
    yield ask("bad_targets", [[np.nan, 1.0], [np.inf, 1.0], [0.0, 1.0], [0.0, 1.0]], np.int32([0, 0, 2, 1]), 2)
    yield ask("batches_differ", d.floats(3, 4), d.ints(2, high=4), 1, error=BAD)


@op("NthElement", exact=True)
def nth_element(d: Draw) -> Cases:
    yield case("median", d.floats(3, 11), 5)
    yield case("reverse", d.floats(2, 2, d.size(9, 900)), 1, reverse=True)
    yield case("int32_ties", d.ints(20, high=4), 7)
    yield case("n_too_large", d.floats(3), 3, error=BAD)


@op("CTCGreedyDecoder")
def ctc_greedy(d: Draw) -> Cases:
    x, lengths = d.floats(12, 3, 4), [12, 7, 0]
    yield case("repeats_kept", x, lengths, **APPROX)
    yield case("repeats_merged", x, lengths, merge_repeated=True, **APPROX)
    yield case("blank_first", x, lengths, merge_repeated=True, blank_index=0, **APPROX)
    yield case("only_blanks", x + np.float32([0, 0, 0, 9]), lengths, **APPROX)
    yield case("length_too_long", x, [13, 1, 1], error="FailedPrecondition")


@op("CTCBeamSearchDecoder")
def ctc_beam_search(d: Draw) -> Cases:
    x, wide = d.floats(5, 3, 3), {"beam_width": 100, **APPROX}  # the beam holds every prefix, so none is pruned
    yield case("best_path", x, [5, 3, 4], top_paths=1, merge_repeated=False, **wide)
    yield case("three_paths", x, [5, 5, 2], top_paths=3, merge_repeated=False, **wide)
    yield case("repeats_merged", 4 * np.eye(3, dtype=F32)[[0, 2, 0, 1, 1], None], [5], top_paths=1, **wide)
    long = d.floats(20, 2, 6, dtype=F64) * 2  # TensorFlow adds probabilities in float32 even so
    for width in (1, 3, 10):
        beam = {"beam_width": width, "top_paths": min(width, 2), **APPROX}
        yield case(f"pruned_to_{width}", long, [20, 11], merge_repeated=False, **beam)
    yield case("no_steps", x, [0, 1, 0], top_paths=1, **wide)
    yield case("too_few_paths", x, [0, 1, 0], top_paths=2, **wide, error=BAD)


@op("BlockLSTM BlockLSTMV2 LSTMBlockCell")
def lstm(d: Draw) -> Cases:
    def run(name: str, batch: int, width: int, units: int, **attrs: Any) -> Spec:
        state = [d.floats(batch, units), d.floats(batch, units)]
        learned = [weights(d, width + units, 4 * units), *d.floats(3, units), d.floats(4 * units)]
        lead = [d.floats(batch, width)] if d.op == "LSTMBlockCell" else [np.int64(5), d.floats(5, batch, width)]
        return case(name, *lead, *state, *map(Const, learned), **attrs, rtol=1e-4, atol=5e-5)

    yield run("defaults", 2, 5, 3)
    yield run("unclipped", 1, d.size(19, 200), d.size(17, 100), cell_clip=-1.0)
    yield run("clipped", 3, 4, 8, cell_clip=0.5)
    yield run("peephole", 2, 3, 5, use_peephole=True)
    yield run("whole_vectors", 20, 32, 16, use_peephole=True)
    if d.op != "BlockLSTMV2":
        yield run("no_forget_bias", 2, 3, 4, forget_bias=0.0)


@op("GRUBlockCell")
def gru(d: Draw) -> Cases:
    for name, batch, width, units in (("small", 2, 3, 4), ("odd", 3, d.size(19, 200), 17), ("one_row", 1, 8, 8)):
        learned = [weights(d, width + units, 2 * units), weights(d, width + units, units), d.floats(2 * units), d.floats(units)]
        yield case(name, d.floats(batch, width), d.floats(batch, units), *map(Const, learned), **APPROX)
