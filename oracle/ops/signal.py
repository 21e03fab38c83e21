"""Cases for Fourier transforms and audio ops."""

from __future__ import annotations

import io
import math
import wave

import numpy as np

from ops.base import C64, C128, F32, F64, I16, STRING, Cases, Const, Draw, case, op

BAD = "InvalidArgument"


def tolerance(d: Draw, *lengths: int) -> dict[str, float]:
    """Scales with the output: a forward transform grows as the root of its size, an inverse one shrinks so."""
    return {"rtol": 1e-5, "atol": 3e-5 * math.prod(lengths) ** (-0.5 if d.op.startswith("I") else 0.5)}


@op("FFT IFFT")
def fft(d: Draw) -> Cases:
    for n in (1, 2, 8, 12, 17, 100, 256):
        yield case(f"length{n}", d.floats(2, n, dtype=C64), **tolerance(d, n))
    yield case("vector", d.floats(45, dtype=C64), **tolerance(d, 45))
    yield case("rank3_complex128", d.floats(2, 3, 30, dtype=C128))
    yield case("empty_batch", d.floats(0, 8, dtype=C64))
    yield case("scalar", d.floats(dtype=C64), error=BAD)


@op("FFT2D IFFT2D")
def fft2d(d: Draw) -> Cases:
    for name, shape in {"square": (8, 8), "batch_odd": (2, 5, 7), "one_row": (1, 12), "rank4": (2, 2, 6, 16)}.items():
        yield case(name, d.floats(*shape, dtype=C64), **tolerance(d, *shape[-2:]))
    yield case("complex128", d.floats(3, 10, dtype=C128))
    yield case("vector", d.floats(4, dtype=C64), error=BAD)


@op("RFFT")
def rfft(d: Draw) -> Cases:
    for n in (1, 2, 9, 16, 17, 400, 512):
        yield case(f"length{n}", d.floats(2, n), Const([n]), **tolerance(d, n))
    yield case("cropped", d.floats(2, 3, 20), [16], **tolerance(d, 16))
    yield case("float64", d.floats(30, dtype=F64), [30], Tcomplex=C128)
    yield case("empty_batch", d.floats(0, 8), [8])
    yield case("input_too_short", d.floats(2, 6), [8], error=BAD)


@op("IRFFT")
def irfft(d: Draw) -> Cases:
    for n in (2, 9, 16, 17, 400, 512):
        yield case(f"length{n}", np.fft.rfft(d.floats(2, n) / math.sqrt(n)).astype(C64), Const([n]), **tolerance(d, n))
    yield case("edge_bins_not_real", d.floats(2, 9, dtype=C64), [16], **tolerance(d, 16))
    yield case("cropped", d.floats(2, 3, 12, dtype=C64), [10], **tolerance(d, 10))
    yield case("complex128", d.floats(16, dtype=C128), [30], Treal=F64)
    yield case("input_too_short", d.floats(2, 4, dtype=C64), [8], error=BAD)


@op("RFFT2D IRFFT2D")
def rfft2d(d: Draw) -> Cases:
    for name, shape in {"square": (8, 8), "batch_odd": (2, 5, 7), "one_row": (3, 1, 32), "mixed": (6, 10)}.items():
        x = d.floats(*shape)
        spectrum = np.fft.rfft2(x, norm="ortho").astype(C64)
        yield case(name, x if d.op == "RFFT2D" else spectrum, list(shape[-2:]), **tolerance(d, *shape[-2:]))
    if d.op == "RFFT2D":
        yield case("cropped", d.floats(2, 7, 9), Const([4, 6]), **tolerance(d, 4, 6))


def wav(samples: np.ndarray, rate: int) -> bytes:
    out = io.BytesIO()
    with wave.open(out, "wb") as writer:
        writer.setparams((samples.shape[1], samples.itemsize, rate, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return out.getvalue()


@op("DecodeWav", exact=True)
def decode_wav(d: Draw) -> Cases:
    def recording(channels: int, rate: int) -> bytes:
        samples = d.ints(40, channels, dtype=I16, low=-32768, high=32768)
        samples[0], samples[-1] = -32768, 32767  # the extremes, and no NUL byte at the end
        return wav(samples, rate)

    plain = recording(1, 16000)
    tagged = b"RIFF" + (len(plain) + 4).to_bytes(4, "little") + plain[8:36] + b"LIST\4\0\0\0INFO" + plain[36:]
    mono, stereo = np.array(plain, STRING), np.array(recording(2, 44100), STRING)
    yield case("mono", mono)
    yield case("stereo", stereo)
    yield case("first_channel_cropped", stereo, desired_channels=1, desired_samples=25)
    yield case("more_channels_padded", mono, desired_channels=2, desired_samples=64)
    yield case("extra_chunk", np.array(tagged, STRING))
    yield case("8_bits", np.array(wav(d.ints(8, 1, dtype="u1", low=1), 8000), STRING), error=BAD)
    yield case("not_a_wav", "plain text, long enough to have held a whole header", error=BAD)


@op("AudioSpectrogram")
def spectrogram(d: Draw) -> Cases:
    def audio(samples: int, channels: int = 1) -> np.ndarray:
        return d.floats(samples, channels, low=-1, high=1)

    yield case("speech", audio(d.size(1600, 16000)), window_size=480, stride=160, magnitude_squared=True, rtol=1e-4, atol=1e-3)
    close = {"rtol": 1e-4, "atol": 1e-4}
    yield case("magnitude", audio(200), window_size=64, stride=32, **close)
    yield case("stereo_odd_window", audio(100, 2), window_size=25, stride=10, **close)
    yield case("stride_beyond_window", audio(100), window_size=16, stride=30, **close)
    yield case("one_window", audio(32), window_size=32, stride=8, **close)
    yield case("shorter_than_window", audio(20), window_size=32, stride=8)
    yield case("vector", d.floats(64), window_size=32, stride=8, error=BAD)


@op("Mfcc")
def mfcc(d: Draw) -> Cases:
    def power(*shape: int) -> np.ndarray:
        return d.floats(*shape, low=0, high=3) ** 4

    close = {"rtol": 1e-4, "atol": 2e-4}
    yield case("defaults", power(1, 4, 257), 16000, **close)
    yield case("40_coefficients", power(1, 3, 513), Const(16000), dct_coefficient_count=40, **close)
    yield case(
        "stereo_custom_bank",
        power(2, 3, 129),
        22050,
        lower_frequency_limit=125.0,
        upper_frequency_limit=7500.0,
        filterbank_channel_count=20,
        dct_coefficient_count=10,
        **close,
    )
    yield case("silence", np.zeros((1, 2, 257), F32), 16000, rtol=1e-4, atol=1e-3)
    yield case("matrix", power(4, 257), 16000, error=BAD)


@op("Mfcc")
def mfcc_past_nyquist(d: Draw) -> Cases:
    spectra = d.floats(1, 2, 129, low=0, high=3) ** 4
    yield case("up_to_nyquist", spectra, 8000, rtol=1e-4, atol=2e-4)
    yield case("beyond_nyquist", spectra, 6000, rtol=1e-4, atol=2e-4)
    yield case("too_many_coefficients", spectra, 16000, dct_coefficient_count=41, error=BAD)


@op("FFT IFFT RFFT IRFFT")
def large_prime_factor(d: Draw) -> Cases:
    for n in (127, 2 * 67):
        x = d.floats(n // 2 + 1 if d.op == "IRFFT" else n, dtype=F32 if d.op == "RFFT" else C64)
        yield case(f"length{n}", x, *([[n]] if "R" in d.op else []), **tolerance(d, n))


@op("FFT3D IFFT3D RFFT3D IRFFT3D")
def fft3d(d: Draw) -> Cases:
    for name, shape in {"cube": (4, 4, 4), "batch_odd": (2, 3, 2, 5)}.items():
        x = d.floats(*shape, dtype=F32 if "R" in d.op else C64)
        if d.op == "IRFFT3D":
            x = np.fft.rfftn(x, axes=(-3, -2, -1), norm="ortho").astype(C64)
        yield case(name, x, *([list(shape[-3:])] if "R" in d.op else []), **tolerance(d, *shape[-3:]))
    yield case("matrix", d.floats(4, 4, dtype=F32 if d.op == "RFFT3D" else C64), *([[4, 4, 4]] if "R" in d.op else []), error=BAD)


@op("EncodeWav", exact=True)
def encode_wav(d: Draw) -> Cases:
    for channels in (1, 2):
        audio = d.floats(20, channels, low=-1.2, high=1.2)
        audio[-1] = 1  # no NUL byte at the end
        yield case(f"{channels}_channels", audio, 22050)
    yield case("vector", d.floats(4), 8000, error=BAD)
