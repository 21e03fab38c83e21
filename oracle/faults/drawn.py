"""Draws picture files of every form at random, whole and damaged, each with a way to decode it."""

from __future__ import annotations

import struct
import subprocess
import tempfile
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from faults.images import ADOBE, DHT, TOOLS, chunk, encoded, gamma, picture, without
from PIL import Image
from recording import integers, uniform
from sklearn.datasets import load_sample_images

T = TypeVar("T")
JFIF = 0xE0
SAMPLINGS = """1x1 2x1 2x2 2x2 2x2 1x2 4x1 4x2 2x4 1x4 3x1 1x3 3x2 2x3 2x2,2x1,1x2 1x1,2x2,2x2 2x1,2x1,2x1 4x1,2x1,1x1
    1x4,1x2,1x2 2x2,2x2,1x1 1x2,2x1,1x1 3x1,3x1,1x1""".split()
# Scripts for cjpeg: sequential files of several scans, and progressive ones that end early or refine often.
SCRIPTS = [
    "0;1;2;",
    "0;1,2;",
    "0,1,2:0-0,0,0;",
    "0:0-0,0,1;1,2:0-0,0,0;0:1-2,0,2;1:1-63,0,0;",
    "0,1,2:0-0,0,2;0:1-63,0,3;0,1,2:0-0,2,1;0:1-20,3,2;0:21-63,3,2;0:1-63,2,1;0:1-63,1,0;1:1-63,0,0;2:1-63,0,1;",
]


class Decoding(NamedTuple):
    """A call of a decoder. `form` says how the file was made."""

    form: list[str]
    op: str
    file: bytes
    attributes: dict[str, Any]
    window: list[int] | None = None


def below(limit: int) -> int:
    return int(integers(0, limit))


def one_of(choices: Sequence[T]) -> T:
    return choices[below(len(choices))]


def one_in(count: int) -> bool:
    return below(count) == 0


def noise(size: int) -> bytes:
    return integers(0, 256, size, dtype=np.uint8).tobytes()


def damaged(file: bytes, start: int) -> bytes:
    """Overwrites, drops or inserts a few bytes from start on."""
    at = start + below(max(len(file) - start - 6, 1))
    return file[:at] + noise(below(3)) + file[at + below(4) :]


def cut_short(file: bytes, end: int) -> bytes:
    """Cuts a JPEG, but not inside a scan's header, whose rest TensorFlow makes up, nor after 0xff, where it can hang."""
    scan = file.rindex(b"\xff\xda", 0, end)
    return file[: max(end, scan + 2 + file[scan + 3])].rstrip(b"\xff")


class Pictures:
    """Gives pixels: our own, or with `photographs` also parts of the two that come with scikit-learn."""

    def __init__(self, side: int, photographs: bool) -> None:
        self.side = side
        self.photographs = load_sample_images().images if photographs else []

    def size(self) -> tuple[int, int]:
        return 1 + below(one_of([6, self.side, self.side])), 1 + below(one_of([6, self.side, self.side]))

    def rgb(self) -> np.ndarray:
        height, width = self.size()
        if self.photographs and one_in(2):
            return one_of(self.photographs)[below(200) :, below(200) :][:height, :width]
        if one_in(8):  # the harshest contrast, which overflows the fast transform
            return 255 * integers(0, 2, height, width, one_of([1, 3]), dtype=np.uint8) * np.ones(3, np.uint8)
        return picture(height, width)


def cjpeg(pixels: np.ndarray, form: list[str]) -> bytes:
    flags = ["-quality", str(one_of([1, 10, 40, 75, 90, 97, 100])), "-sample", one_of(SAMPLINGS)]
    flags += one_of([[], [], [], [], ["-grayscale"], ["-rgb"]])
    flags += one_of([[], [], ["-optimize"], ["-progressive"], ["-arithmetic"], ["-arithmetic", "-progressive"]])
    flags += one_of([[], [], ["-restart", "1"], ["-restart", f"{1 + below(7)}B"]])
    form += [flag.lstrip("-") for flag in flags]
    with tempfile.NamedTemporaryFile("w") as script:
        if "-grayscale" not in flags and one_in(5):
            index = below(len(SCRIPTS))
            print(SCRIPTS[index], file=script, flush=True)
            flags += ["-scans", script.name]
            form.append(f"script{index}")
        source = encoded(Image.fromarray(pixels), "PPM")
        return subprocess.run([TOOLS / "cjpeg", *flags], input=source, capture_output=True, check=False).stdout


def inks(pixels: np.ndarray, form: list[str]) -> bytes:
    image = Image.frombytes("CMYK", pixels.shape[1::-1], np.dstack([pixels, pixels[::-1, ::-1, 0]]).tobytes())
    file = encoded(image, "JPEG", subsampling=below(3), progressive=one_in(3))
    transform = one_of([0, 2])
    form.append("ycck" if transform else "cmyk")
    at = file.index(b"Adobe") + 11
    return file[:at] + bytes([transform]) + file[at + 1 :]


def jpeg(pictures: Pictures) -> Decoding:
    form: list[str] = []
    pixels = pictures.rgb()
    file = b""
    while not file.endswith(b"\xff\xd9"):  # cjpeg refuses an MCU of too many blocks
        form.clear()
        file = inks(pixels, form) if one_in(10) else cjpeg(pixels, form)
    if one_in(6):
        marker = one_of([DHT, ADOBE, JFIF])
        form.append(f"without_{marker:x}")
        file = without(marker, file)
    ratio = one_of([1, 1, 1, 2, 4, 8])
    attributes = {
        "channels": one_of([0, 0, 1, 3]),
        "ratio": ratio,
        "fancy_upscaling": not one_in(3),
        "dct_method": one_of(["", "INTEGER_ACCURATE"]),
    }
    scan = file.index(b"\xff\xda")
    match below(8):
        case 0 | 1:
            height, width = (-(-side // ratio) for side in pixels.shape[:2])
            top, left = below(height), below(width)
            window = [top, left, 1 + below(height - top), 1 + below(width - left)]
            return Decoding([*form, "crop"], "DecodeAndCropJpeg", file, attributes, window)
        case 2:
            form.append("cut")
            file = cut_short(file, scan + 2 + below(len(file) - scan - 2))
            attributes |= {"try_recover_truncated": not one_in(4), "acceptable_fraction": float(uniform(0, 0.5))}
        case 3:
            form.append("damaged")
            file = damaged(file, scan)
    return Decoding(form, "DecodeJpeg", file, attributes)


def filtered(rows: np.ndarray, distance: int) -> bytes:
    """Stores each row of bytes with a filter of its own."""
    padded = np.pad(rows.astype(int), ((1, 0), (distance, 0)))
    left, above, corner = padded[1:, :-distance], padded[:-1, distance:], padded[:-1, :-distance]
    neighbours = np.stack([left, above, corner])
    paeth = np.take_along_axis(neighbours, abs(left + above - corner - neighbours).argmin(0)[None], 0)[0]
    predictions = [0 * left, left, above, (left + above) // 2, paeth]
    kinds = integers(0, len(predictions), len(rows))
    return b"".join(bytes([kind]) + (rows[y] - predictions[kind][y]).astype(np.uint8).tobytes() for y, kind in enumerate(kinds))


def scanlines(samples: np.ndarray, depth: int, interlaced: bool) -> bytes:
    grids = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
    data = b""
    for left, top, across, down in grids if interlaced else [(0, 0, 1, 1)]:
        part = samples[top::down, left::across]
        if part.size:
            bits = part[..., None] >> np.arange(depth)[::-1] & 1
            data += filtered(np.packbits(bits.reshape(len(part), -1), axis=1), max(1, depth * part.shape[2] // 8))
    return data


def ancillary_chunk(samples: int, depth: int) -> tuple[str, bytes]:
    power = one_of([0, 0.00001, 0.1, 0.45455, 0.45, 0.5, 0.7, 0.95, 0.951, 1, 1.052, 2.2, 20])
    return one_of(
        [
            (f"gamma{power}", gamma(power)),
            (f"gamma{power}", gamma(power)),
            ("srgb", chunk(b"sRGB", b"\0")),
            ("srgb_bad_intent", chunk(b"sRGB", b"\7")),
            ("srgb_bad_crc", chunk(b"sRGB", b"\0", good_crc=False)),
            ("sbit", chunk(b"sBIT", bytes(1 + below(depth) for _ in range(samples)))),
            ("chrm", chunk(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000))),
            ("iccp", chunk(b"iCCP", b"profile\0\0" + zlib.compress(noise(200)))),
            ("cicp", chunk(b"cICP", bytes([1, 13, 0, 1]))),
            ("private", chunk(b"prIv", noise(5), good_crc=one_in(2))),
        ]
    )


def png(pictures: Pictures) -> Decoding:
    kind, count, depths = one_of(
        [(0, 1, [1, 2, 4, 8, 16]), (2, 3, [8, 16]), (2, 3, [8, 16]), (3, 1, [1, 2, 4, 8]), (4, 2, [8, 16]), (6, 4, [8, 16])]
    )
    depth, interlaced = one_of(depths), one_in(3)
    height, width = pictures.size()
    samples = integers(0, 1 << depth, height, width, count)
    samples[::3] = samples[::3, :, :1]  # some pixels are grey
    chunks = [ancillary_chunk(count, depth) for _ in range(below(4))]
    colours = 1 + below(one_of([min(1 << depth, 256), 256]))
    if kind == 3 or one_in(8):
        chunks.insert(one_of([len(chunks), below(len(chunks) + 1)]), ("plte", chunk(b"PLTE", noise(3 * colours))))
    if one_in(3):
        transparency = noise(1 + below(colours + 1)) if kind == 3 else samples[0, 0].astype(">u2").tobytes()
        chunks.insert(one_of([len(chunks), below(len(chunks) + 1)]), ("trns", chunk(b"tRNS", transparency)))
    data = zlib.compress(scanlines(samples, depth, interlaced) + noise(one_of([0, 0, 0, 9]))) + noise(one_of([0, 0, 0, 3]))
    split = below(len(data) + 1)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced))
    before, after = b"".join(body for _, body in chunks), ancillary_chunk(count, depth)[1]
    end = chunk(b"IEND", b"", good_crc=not one_in(8)) + noise(one_of([0, 4]))
    file = b"\x89PNG\r\n\x1a\n" + header + before + chunk(b"IDAT", data[:split]) + chunk(b"IDAT", data[split:]) + after + end
    form = [f"type{kind}", f"depth{depth}", *["interlaced"] * interlaced, *(name for name, _ in chunks)]
    attributes = {"channels": one_of([0, 1, 1, 3, 4]), "dtype": one_of(["uint8", "uint8", "uint16", "float32"])}
    return Decoding(form, "DecodeImage", file, attributes)


def gif_frame(pictures: Pictures) -> bytes:
    """Returns a frame that Pillow has compressed, at any place, with or without a palette and transparency."""
    source = encoded(Image.fromarray(pictures.rgb()).quantize(2 + below(255)), "GIF", interlace=one_in(2))
    start = 13 + (3 << (source[10] & 7) + 1)
    palette, size, flags = source[13:start], source[start + 5 : start + 9], source[start + 9]
    if one_in(2):
        palette = b""
    else:
        flags |= 0x80 | source[10] & 7
    control = b"!\xf9\x04" + bytes([below(16), 0, 0, below(8), 0])
    before = one_of([b"", control, control, b"!\xfe\x02hi\0" + control])
    place = struct.pack("<HH", one_of([0, 0, below(12)]), one_of([0, 0, below(12)]))
    return before + b"," + place + size + bytes([flags]) + palette + source[start + 10 : -1]


def gif(pictures: Pictures) -> Decoding:
    header = b"GIF89a" + struct.pack("<HHBBB", below(40), below(40), 0x87, 0, 0) + noise(3 * 256)
    frames = 1 + below(4)
    file = header + b"".join(gif_frame(pictures) for _ in range(frames)) + one_of([b";", b";", b"", b"\0;", b";more"])
    form, expands = [f"frames{frames}"], not one_in(4)
    if one_in(4):
        form.append("cut")
        file = file[: len(header) + below(len(file) - len(header))]
    elif expands and one_in(3):
        form.append("short_frame")
        frame = gif_frame(pictures)
        file = header + frame + b",\0\0\0\0\x32\0\x32\0\0\x07\x03\x80\x01\x81\0" + file[len(header) :]  # one pixel of 50×50
    return Decoding(form, "DecodeImage", file, {"expand_animations": expands, "dtype": one_of(["uint8", "uint16", "float32"])})


def bmp(pictures: Pictures) -> Decoding:
    mode = one_of(["L", "P", "RGB", "RGBA"])
    file = encoded(Image.fromarray(pictures.rgb()).convert(mode), "BMP")
    if top_down := one_in(2):
        file = file[:22] + struct.pack("<i", -struct.unpack("<i", file[22:26])[0]) + file[26:]
    dtype = "uint8" if top_down else one_of(["uint8", "uint16", "float32"])  # TensorFlow aborts on the others
    return Decoding([mode.lower()], "DecodeImage", file, {"channels": one_of([0, 3, 4]), "dtype": dtype})
