"""Cases for resizing, cropping, box suppression, image decoding and colour ops. Needs Pillow."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from ops.base import F16, F32, F64, I32, STRING, U8, U16, Cases, Const, Draw, Spec, case, label, op, raw

BAD = "InvalidArgument"
SAMPLED = {"rtol": 1e-5, "atol": 1e-4}  # admits coordinates computed in either precision
ENCODER_LEVELS = 10  # JPEG encoders differ in their DCT and in how they shrink the chroma planes


def pixels(d: Draw, batch: int, height: int, width: int, channels: int) -> np.ndarray:
    return d.floats(batch, d.size(height, 80), d.size(width, 80), channels, low=0, high=1)


@op("ResizeNearestNeighbor", exact=True)
@op("ResizeBilinear ResizeBicubic ResizeArea")
def resize(d: Draw) -> Cases:
    # TensorFlow rounds a bicubic offset to a multiple of 1/1024; the tolerance admits the exact kernel too.
    close = {"ResizeNearestNeighbor": {}, "ResizeBicubic": {"atol": 2e-3}}.get(d.op, SAMPLED)
    modes = {"legacy": {}, "corners": {"align_corners": True}}
    if d.op != "ResizeArea":
        modes["half_pixel"] = {"half_pixel_centers": True}
    for mode, attrs in modes.items():
        x = pixels(d, 1, 4, 5, 17)
        yield case(f"{mode}_double", x, Const([2 * x.shape[1], 2 * x.shape[2]]), **attrs, **close)
        yield case(f"{mode}_up", pixels(d, 2, 5, 4, 3), [d.size(13, 160), d.size(11, 160)], **attrs, **close)
        yield case(f"{mode}_down", pixels(d, 1, 17, 12, 3), [d.size(5, 24), d.size(6, 24)], **attrs, **close)
        yield case(f"{mode}_up_and_down", d.floats(1, 3, 9, 1, low=0, high=1), Const([5, 5]), **attrs, **close)
        yield case(f"{mode}_to_one_pixel", d.floats(1, 4, 5, 2, low=0, high=1), [1, 1], **attrs, **close)
    usual = attrs if d.op != "ResizeArea" else {}
    yield case("from_one_pixel", d.floats(2, 1, 1, 8), [3, 4], **usual, **close)
    yield case("same_size", d.floats(1, 4, 5, 3), [4, 5], **usual, **close)
    for dtype in (U8, I32, F16, F64):
        scale = 255 if dtype.kind != "f" else 1
        scaled = {**close, "atol": close["atol"] * scale, "rtol": 1e-5} if close else {}
        yield case(label(dtype), d.floats(1, 4, 5, 3, dtype=dtype, low=0, high=scale), [7, 6], **usual, **scaled)
    yield case("empty_batch", d.floats(0, 4, 4, 3), [2, 2])
    yield case("zero_size", d.floats(1, 4, 4, 3), [0, 2], error=BAD)
    yield case("no_batch_axis", d.floats(4, 4, 3), [2, 2], error=BAD)


@op("ScaleAndTranslate")
def scale_and_translate(d: Draw) -> Cases:
    def fit(name: str, x: np.ndarray, size: list[int], shift: tuple[float, float] = (0, 0), **attrs: Any) -> Spec:
        return case(name, x, size, np.float32(size) / np.float32(x.shape[1:3]), np.float32(shift), **attrs, **SAMPLED)

    for kernel in ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"):
        # Shrinking by 3 and growing by 2 keep every sample clear of the jumps in the box and Gaussian kernels.
        yield fit(kernel, d.floats(1, 12, 5, 3, low=0, high=1), [4, 10], (0.1, 0.1), kernel_type=kernel)
    x = pixels(d, 2, 13, 11, 3)
    yield fit("antialiased_bilinear", x, [5, 7], kernel_type="triangle")
    yield fit("no_antialias", x, [5, 7], antialias=False)
    yield fit("shifted_out_of_frame", x, [9, 8], (2.25, -3.25), kernel_type="keyscubic")
    yield fit("uint8", d.ints(1, 6, 6, 1, dtype=U8), [4, 9])
    yield case("negative_scale", x, [4, 4], [-1.0, 1.0], [0.0, 0.0], error=BAD)


@op("CropAndResize")
def crop_and_resize(d: Draw) -> Cases:
    x, which = pixels(d, 2, 9, 11, 3), [0, 1, 1]
    inside = [[0.11, 0.23, 0.83, 0.73], [0.02, 0.04, 0.47, 0.97], [0.42, 0.41, 0.45, 0.43]]
    outside = [[-0.31, -0.22, 0.63, 0.71], [0.52, 0.43, 1.37, 1.23], [1.5, 1.5, 2.0, 2.0]]
    for method in ("bilinear", "nearest"):
        yield case(method, x, inside, which, Const([4, 5]), method=method, **SAMPLED)
        yield case(f"{method}_outside", x, outside, which, [5, 4], method=method, extrapolation_value=-7.0, **SAMPLED)
        yield case(f"{method}_one_pixel", x, inside, which, [1, 1], method=method, **SAMPLED)
    yield case("whole_image", d.floats(1, 5, 9, 17), [[0.0, 0.0, 1.0, 1.0]], [0], [9, 5], **SAMPLED)
    yield case("flipped", x, [[0.9, 0.8, 0.1, 0.3]], [1], [3, 4], **SAMPLED)
    yield case("uint8", d.values(2, 6, 6, 1, dtype=U8), inside, which, [3, 3], atol=1e-3)
    yield case("no_boxes", x, d.floats(0, 4), d.ints(0), [3, 3])
    yield case("bad_box_index", x, inside, [0, 1, 2], [3, 3], error="OutOfRange")


@op("ImageProjectiveTransformV3")
def projective_transform(d: Draw) -> Cases:
    x = d.floats(2, 6, 7, 2, low=0, high=1)
    moves = [[0.871, -0.493, 1.3173, 0.493, 0.871, -2.1137, 0, 0], [1.713, 0.117, -3.219, 0.07, 1.331, -1.41, 0.01, 0.02]]
    for fill in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
        yield case(f"bilinear_{fill.lower()}", x, moves, [6, 7], 0.5, interpolation="BILINEAR", fill_mode=fill, **SAMPLED)
    yield case("nearest_shared_transform", x, moves[:1], [5, 9], 0.0, interpolation="NEAREST")
    yield case("uint8", d.values(2, 6, 7, 1, dtype=U8), moves, [4, 4], 9.0, interpolation="NEAREST", fill_mode="REFLECT")


@op("ImageProjectiveTransformV2")
def projective_transform_v2(d: Draw) -> Cases:
    move = [[0.871, -0.493, 1.3173, 0.493, 0.871, -2.1137, 0, 0]]
    for dtype in (F32, F64):
        yield case(label(dtype), d.floats(2, 6, 7, 2, dtype=dtype), move, [5, 8], interpolation="BILINEAR", **SAMPLED)


def clustered_boxes(d: Draw, *shape: int) -> np.ndarray:
    """Draws boxes around a few centres, so that many overlap and some cross the unit square."""
    centre = d.ints(*shape, 2, high=3) * 0.4 + d.floats(*shape, 2, low=0.04, high=0.16)
    half = d.floats(*shape, 2, low=0.08, high=0.2)
    return np.concatenate([centre - half, centre + half], -1).astype(F32)


@op("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5")
def suppress(d: Draw) -> Cases:
    version = int(d.op.partition("V")[2] or 1)

    def nms(
        name: str, boxes: Any, scores: Any, most: int, iou: float = 0.5, floor: float = -np.inf, sigma: float = 0.0, **more: Any
    ) -> Spec:
        if version == 1:
            return case(name, boxes, scores, most, iou_threshold=iou, **more)
        return case(name, boxes, scores, most, *[iou, floor, sigma][: {2: 1, 5: 3}.get(version, 2)], **more)

    n = d.size(60, 2000)
    boxes, scores = clustered_boxes(d, n), d.floats(n, low=0, high=1)
    yield nms("clusters", boxes, scores, 100)
    yield nms("limited", boxes * 300, scores - 0.9, 4, 0.3)
    yield nms("flipped_corners", np.where(d.ints(n, 1, high=2), boxes, boxes[:, [2, 3, 0, 1]]), scores, 100, 0.3)
    yield nms("tied_scores", boxes, np.round(scores * 3), 100, 0.4)
    yield nms("no_boxes", d.floats(0, 4), d.floats(0), 5)
    yield nms("lengths_differ", boxes, scores[1:], 5, error=BAD)
    if version >= 3:
        yield nms("iou_at_threshold", np.float32([[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 1.5]]), [0.9, 0.8, 0.7], 3)
        yield nms("zero_area", np.float32([[0, 0, 2, 2], [1, 1, 1, 1], [1, 1, 1, 1]]), [0.9, 0.8, 0.7], 3)
        yield nms("score_at_threshold", boxes, np.round(scores * 4) / 4, 100, floor=0.5)
        yield nms("all_below_threshold", boxes, scores, 10, floor=2.0)
    if version >= 4:
        yield nms("padded", boxes, scores, 30, 0.2, 0.6, pad_to_max_output_size=True)
    if version == 5:
        yield nms("soft", boxes[:60], scores[:60], 20, 1.0, 0.1, 0.5, rtol=1e-4)
        yield nms("soft_with_iou_threshold", boxes[:60], scores[:60], 40, 0.4, 0.05, 0.25, rtol=1e-4)


@op("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(d: Draw) -> Cases:
    n = d.size(20, 300)
    overlaps, scores = d.floats(n, n, low=0, high=1), d.floats(n, low=0, high=1)
    yield case("unsymmetric", overlaps, scores, 10, 0.8, 0.1)
    yield case("not_square", overlaps[1:], scores, 10, 0.8, 0.1, error=BAD)


@op("CombinedNonMaxSuppression", exact=True)
def combined_suppress(d: Draw) -> Cases:
    n = d.size(30, 600)
    shared, scores = clustered_boxes(d, 2, n, 1), d.floats(2, n, 3, low=0, high=1)
    yield case("shared_boxes", shared, scores, 5, 10, 0.5, 0.1)
    yield case("boxes_per_class", clustered_boxes(d, 2, n, 3), scores, 4, 20, 0.3, 0.2)
    yield case("unclipped", shared * 100, scores, 10, 12, 0.5, 0.0, clip_boxes=False)
    yield case("pad_per_class", shared, scores, 3, 50, 0.5, 0.9, pad_per_class=True)
    yield case("all_below_threshold", shared, scores, 3, 5, 0.5, 2.0)
    yield case("lengths_differ", shared, scores[:, 1:], 3, 5, 0.5, 0.0, error=BAD)


def noise(d: Draw, mode: str) -> Image.Image:
    return Image.fromarray(d.values(d.size(7, 200), d.size(9, 200), 4, dtype=U8)).convert(mode)


def gradient(height: int = 35, width: int = 43) -> Image.Image:
    """Returns a picture smooth enough that all JPEG encoders agree on it closely."""
    y, x = np.mgrid[:height, :width]
    planes = [60 + 2 * x + y, 130 + 50 * np.sin((x + y) / 22), 200 - 2 * y - x]
    return Image.fromarray(np.stack(planes, -1).astype(U8))


def encoded(image: Image.Image, kind: str, **options: Any) -> np.ndarray:
    out = io.BytesIO()
    image.save(out, kind, **options)
    return np.array(out.getvalue(), STRING)


def animation(d: Draw) -> np.ndarray:
    first, *rest = (Image.fromarray(d.ints(5, 6, 3, dtype=U8, high=4) * 80).quantize() for _ in range(3))
    return encoded(first, "GIF", save_all=True, append_images=rest, optimize=False)


@op("DecodePng")
def decode_png(d: Draw) -> Cases:
    for mode, counts in {"RGB": (0, 4), "RGBA": (0, 3), "L": (0, 3), "LA": (0,), "P": (0, 3), "1": (1,)}.items():
        for channels in counts:
            image = noise(d, "RGB").quantize(13) if mode == "P" else noise(d, mode)
            yield case(f"{mode.lower()}_channels{channels}", encoded(image, "PNG"), channels=channels)
    rgb, deep = encoded(noise(d, "RGB"), "PNG"), encoded(Image.fromarray(d.ints(5, 6, dtype=U16, high=65536)), "PNG")
    yield case("rgb_to_grey", rgb, graph=lambda t: tf.cast(raw(d.op, t, channels=1), tf.float32), rtol=0, atol=1)
    yield case("16_bits", deep, dtype=U16)
    yield case("transparent_palette", encoded(noise(d, "RGB").quantize(5), "PNG", transparency=2))
    yield case("transparent_colour", encoded(Image.new("RGB", (2, 2), (1, 2, 3)), "PNG", transparency=(1, 2, 3)))
    yield case("rgb_to_grey_as_16", rgb, channels=1, dtype=U16)
    yield case("grey_alpha_to_rgba", encoded(noise(d, "LA"), "PNG"), channels=4)
    yield case("16_bits_as_8", deep)
    yield case("8_bits_as_16", rgb, dtype=U16)
    yield case("given_a_jpeg", encoded(gradient(), "JPEG", quality=90), channels=3)
    yield case("truncated", np.array(rgb.item()[:60].rstrip(b"\0"), STRING), error=BAD)


@op("DecodeJpeg")
def decode_jpeg(d: Draw) -> Cases:
    for sampling in ("4:4:4", "4:2:2", "4:2:0"):
        data = encoded(gradient(), "JPEG", quality=90, subsampling=sampling)
        yield case("chroma" + sampling.replace(":", ""), data)
    colour, grey = (encoded(gradient().convert(mode), "JPEG", quality=90) for mode in ("RGB", "L"))
    yield case("progressive", encoded(gradient(), "JPEG", quality=90, progressive=True), channels=3)
    yield case("grey", grey)
    yield case("grey_to_rgb", grey, channels=3)
    yield case("rgb_to_grey", colour, channels=1)
    yield case("accurate_plain_upscaling", colour, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
    yield case("ratio2", encoded(gradient(34, 42), "JPEG", quality=90, subsampling="4:4:4"), ratio=2)
    yield case("given_a_png", encoded(noise(d, "RGB"), "PNG"), channels=3)
    yield case("sharp_chroma", encoded(noise(d, "RGB"), "JPEG", subsampling="4:2:0"), dct_method="INTEGER_ACCURATE")
    yield case("cmyk", encoded(gradient().convert("CMYK"), "JPEG", quality=90))
    yield case("not_an_image", "plain text", error=BAD)
    yield case("empty_string", "", error=BAD)


@op("DecodeAndCropJpeg")
def decode_and_crop(d: Draw) -> Cases:
    data = encoded(gradient(), "JPEG", quality=90)
    yield case("middle", data, [5, 17, 20, 13], channels=3)
    yield case("whole_grey", data, [0, 0, 35, 43], channels=1)
    yield case("beyond_the_edge", data, [20, 20, 20, 20], error=BAD)


@op("ExtractJpegShape")
def jpeg_shape(d: Draw) -> Cases:
    yield case("colour", encoded(gradient(), "JPEG"))
    yield case("grey_int64", encoded(noise(d, "L"), "JPEG"), output_type=tf.int64)
    yield case("not_an_image", "plain text", error=BAD)


@op("DecodeBmp")
def decode_bmp(d: Draw) -> Cases:
    yield case("rgb", Const(encoded(noise(d, "RGB"), "BMP")))
    yield case("rgb_unpadded_rows", Const(encoded(noise(d, "RGB").resize((8, 3)), "BMP")), channels=3)
    yield case("rgba", Const(encoded(noise(d, "RGBA"), "BMP")))
    yield case("not_an_image", "plain text", error=BAD)


@op("DecodeGif")
def decode_gif(d: Draw) -> Cases:
    yield case("still", encoded(noise(d, "RGB").quantize(16), "GIF"))
    yield case("animated", animation(d))
    yield case("not_an_image", "plain text", error=BAD)


@op("DecodeImage", exact=True)
def decode_image(d: Draw) -> Cases:
    png, gif = encoded(noise(d, "RGBA"), "PNG"), animation(d)
    yield case("png", png)
    yield case("png_channels3", png, channels=3, expand_animations=False)
    yield case("png_float32", png, channels=3, dtype=F32)
    yield case("png_uint16", png, dtype=U16)
    yield case("jpeg", encoded(gradient(), "JPEG", quality=90), channels=3)
    yield case("jpeg_float32", encoded(gradient(), "JPEG", quality=90), dtype=F32)
    yield case("bmp", Const(encoded(noise(d, "RGB"), "BMP")))
    yield case("gif", gif)
    yield case("gif_uint16", gif, dtype=U16)
    yield case("gif_first_frame", gif, channels=3, expand_animations=False)
    yield case("not_an_image", "plain text", error=BAD)
    yield case("not_a_scalar", np.stack([png, png]), error=BAD)


@op("EncodePng")
def encode_png(d: Draw) -> Cases:
    def round_trip(x: tf.Tensor, **attrs: Any) -> tf.Tensor:
        return raw("DecodePng", raw(d.op, x, **attrs), dtype=x.dtype)

    for channels in (1, 2, 3, 4):
        yield case(f"channels{channels}", d.values(5, 7, channels, dtype=U8), graph=round_trip)
    yield case("16_bits_uncompressed", d.ints(3, 4, 3, dtype=U16, high=65536), graph=round_trip, compression=0)
    yield case("five_channels", d.values(2, 2, 5, dtype=U8), error=BAD)


@op("EncodeJpeg EncodeJpegVariableQuality")
def encode_jpeg(d: Draw) -> Cases:
    def round_trip(x: tf.Tensor) -> tf.Tensor:
        contents = raw(d.op, x, quality=90, xmp_metadata="<x/>") if d.op == "EncodeJpeg" else raw(d.op, x, 90)
        return tf.cast(raw("DecodeJpeg", contents), tf.float32)

    for mode in ("RGB", "L"):
        yield case(mode.lower(), np.atleast_3d(gradient().convert(mode)), graph=round_trip, rtol=0, atol=ENCODER_LEVELS)


@op("RGBToHSV HSVToRGB")
def colour_space(d: Draw) -> Cases:
    yield case("batch", pixels(d, 2, 5, 7, 3), atol=1e-5)
    yield case("cube_corners_and_greys", (np.indices((3, 3, 3)).reshape(3, -1).T / 2).astype(F32), atol=1e-5)
    yield case("float64_one_pixel", d.floats(3, dtype=F64, low=0, high=1))
    yield case("empty", d.floats(0, 3))
    yield case("four_channels", d.floats(2, 4), error="FailedPrecondition")


@op("AdjustContrastv2 AdjustHue AdjustSaturation")
def adjust(d: Draw) -> Cases:
    for amount in (-0.3, 0.0, 0.45) if d.op == "AdjustHue" else (0.0, 0.4, 2.5):
        yield case(f"by{amount}", pixels(d, 2, 4, 5, 3), amount, atol=2e-5)
    yield case("one_image", pixels(d, 1, 3, 3, 3)[0], 0.2, atol=2e-5)


@op("DrawBoundingBoxes DrawBoundingBoxesV2", exact=True)
def draw_boxes(d: Draw) -> Cases:
    boxes = np.concatenate([d.floats(2, 12, 2, low=-0.3, high=0.7), d.floats(2, 12, 2, low=0.3, high=1.3)], -1)
    colours = [d.floats(3, 4)] if d.op.endswith("V2") else []
    for channels in (1, 3, 4):
        yield case(f"channels{channels}", pixels(d, 2, 11, 13, channels), boxes, *colours)
    yield case("two_channels", pixels(d, 2, 3, 3, 2), boxes, *colours, error=BAD)
