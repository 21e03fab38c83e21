"""Cases for string ops and lookup tables."""

from __future__ import annotations

import base64
import gzip
import re
import string
import unicodedata
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ops.base import BOOL, C64, F16, F32, F64, I8, I16, I32, I64, STRING, U8, U16, Cases, Const, Draw, Spec, case, label, op, raw

BAD = "InvalidArgument"
NO_STRINGS = np.empty(0, STRING)
PHRASES = ["Hello, World!", "", "  two  spaces ", "tab\tand\nnewline\r\n", "Ünïcödé ÉCOLE", "日本語 text", "a😀b", "x"]


def binary(value: Any) -> np.ndarray:
    """Makes a string tensor whose bytes need not be text."""
    return np.array(value, STRING)


def every_length(d: Draw, most: int) -> np.ndarray:
    """Draws one string of each length up to most, with bytes from 1 to 255."""
    return binary([d.ints(n, dtype=U8, low=1, high=256).tobytes() for n in range(most + 1)])


@op("StringLower StringUpper")
def change_case(d: Draw) -> Cases:
    yield case("ascii_only", PHRASES)
    yield case("utf8", [*PHRASES, "Привет МИР", "ΑβΓδ"], encoding="utf-8")
    yield case("every_ascii", string.printable)
    yield case("utf8_changes_length", binary(["ßŉ ΟΔΟΣ İ".encode(), b"a\xe6\x97B"]), encoding="utf-8")
    yield case("matrix_with_raw_bytes", binary([[b"A\xffb", b"\xc9e"], [b"a\0B", b""]]))
    yield case("empty", NO_STRINGS)


@op("StringStrip")
def strip(d: Draw) -> Cases:
    yield case("phrases", np.reshape(PHRASES, (2, 4)))
    yield case("every_space", [" \t\n\v\f\rx y\r\f\v\n\t ", " \t ", "\x1cx\x1f"])
    yield case("unicode_spaces_stay", "\u00a0\u0085x\u2003\u3000")
    yield case("empty", NO_STRINGS)


@op("StringLength")
def length(d: Draw) -> Cases:
    yield case("bytes", np.reshape(PHRASES, (2, 4)))
    yield case("characters", PHRASES, unit="UTF8_CHAR")
    yield case("nul_bytes", Const(binary(b"a\0b\0\0")))
    yield case("empty", NO_STRINGS)


@op("StringJoin")
def join(d: Draw) -> Cases:
    a, b, scalar = d.values(2, 3, dtype=STRING), d.values(2, 3, dtype=STRING), binary(b"<s>")
    yield case("plain", [a, b])
    yield case("scalars_broadcast", [Const(scalar), a, scalar, b], separator=", ")
    yield case("only_scalars", [scalar, scalar], separator="/")
    yield case("one_input", [a], separator="-")
    yield case("empty", [NO_STRINGS, scalar])
    yield case("shapes_differ", [a, b[0]], error=BAD)


@op("ReduceJoin")
def reduce_join(d: Draw) -> Cases:
    x = np.reshape(list("abcdefghijk") + [""], (2, 3, 2))
    yield case("last_axis", x, Const(-1), separator=" ")
    yield case("first_axis_kept", x, [0], keep_dims=True)
    yield case("axes_ascending", x, [0, 2], separator="-")
    yield case("axes_descending", x, [2, 1, 0], separator="-")
    yield case("no_axes", x, d.ints(0))
    yield case("empty_axis", np.empty((2, 0), STRING), 1, separator=",")
    yield case("bad_axis", x, 3, error="OutOfRange")
    yield case("repeated_axis", x, [1, -2], error=BAD)


@op("UnsortedSegmentJoin")
def segment_join(d: Draw) -> Cases:
    yield case("rows", d.values(6, 2, dtype=STRING), d.ints(6, high=3), 4, separator=", ")
    yield case("matrix_of_ids", d.values(3, 4, dtype=STRING), d.ints(3, 4, dtype=I64, high=2), np.int64(2))
    yield case("leading_blanks", ["", "a", "", "b"], [0, 0, 0, 0], 1, separator="-")
    yield case("empty", NO_STRINGS, d.ints(0), 2)
    yield case("negative_id", ["a"], [-1], 2, error=BAD)


@op("StringFormat")
def string_format(d: Draw) -> Cases:
    cube = np.arange(84, dtype=I32).reshape(3, 4, 7)
    for summarize in (-1, 0, 1, 3):
        yield case(f"summarize{summarize}", [cube], summarize=summarize)
    for dtype in (F16, F32, F64, I8, U8, I64, BOOL, STRING):
        yield case(label(dtype), [d.values(2, 3, dtype=dtype)])
    yield case("short_floats", [np.float32([0.5, 1e-7, 16777216, 1e5, 1e6, -np.inf, np.nan])], summarize=-1)
    yield case("template", [binary(b"a'\"\n\x01\xc3\xa9"), np.array(2.5)], template="{} and {}%s", placeholder="{}")
    yield case("empty", [d.floats(0)])


@op("StringSplit")
def split(d: Draw) -> Cases:
    fields = ["a,b;c", ",a,,b,", "", ";", "abc"]
    yield case("spaces", PHRASES, Const(" "))
    yield case("any_of_the_bytes", fields, ",;")
    yield case("empty_kept", fields, ",", skip_empty=False)
    yield case("any_of_the_bytes_empty_kept", fields, ",;", skip_empty=False)
    yield case("into_bytes", ["abc", "", "né"], "")
    yield case("empty", NO_STRINGS, " ")
    yield case("matrix", [["a b"]], " ", error=BAD)


@op("StringSplitV2")
def split_v2(d: Draw) -> Cases:
    fields = ["a,b,c", ",a,,b,", "", ",", "abc"]
    yield case("whitespace", [*PHRASES, " \v\f ", "no\u00a0break"], Const(""))
    yield case("one_space", PHRASES, " ")
    yield case("comma", fields, ",")
    yield case("long_separator", ["1<>2<><>3", "<>", "<1>", "<<>>"], "<>")
    yield case("maxsplit", fields, ",", maxsplit=1)
    yield case("whitespace_maxsplit", ["  a  b  c d ", "a b", "a"], "", maxsplit=2)
    yield case("no_tokens", ["", " "], "")
    yield case("maxsplit_zero", [" a b ", ""], "", maxsplit=0)
    yield case("maxsplit_before_trailing_space", ["a ", "a"], "", maxsplit=1)
    yield case("empty", NO_STRINGS, "")
    yield case("matrix", [["a b"]], " ", error=BAD)


@op("Substr")
def substr(d: Draw) -> Cases:
    words = ["hello", "wörld", "日本語です"]
    yield case("scalar_range", words, 1, 3)
    yield case("from_the_end", words, -3, 2)
    yield case("past_the_end", words, np.int64(5), np.int64(99))
    yield case("negative_length", words, 2, -1)
    yield case("per_element", words, [0, 1, 3], [2, 0, 6])
    yield case("broadcast", [words, words[::-1]], [0, 1, 3], [2, 3, 3])
    yield case("one_string_many_ranges", "thirteen", [1, 5, 7], [3, 2, 1])
    yield case("characters", words, 1, 2, unit="UTF8_CHAR")
    yield case("characters_from_the_end", words, -2, 5, unit="UTF8_CHAR")
    yield case("start_out_of_range", words, 6, 1, error=BAD)
    yield case("characters_negative_length", words, 1, -1, unit="UTF8_CHAR")
    yield case("characters_out_of_range", words, -6, 1, unit="UTF8_CHAR", error=BAD)


@op("RegexReplace StaticRegexReplace")
def regex_replace(d: Draw) -> Cases:
    def replace(name: str, text: Any, pattern: str, rewrite: str, **more: Any) -> Spec:
        if d.op == "RegexReplace":
            return case(name, text, pattern, Const(rewrite), **more)
        return case(name, text, pattern=pattern, rewrite=rewrite, **more)

    yield replace("strip_punctuation", [*PHRASES, string.punctuation], f"[{re.escape(string.punctuation)}]", "")
    yield replace("squeeze_spaces", np.reshape(PHRASES, (2, 4)), r"\s+", " ")
    yield replace("first_only", ["banana", "x"], "an", "_", replace_global=False)
    yield replace("groups", ["ann@host bob@node", "none"], r"(\w+)@(\w+)", r"\2:\1x (\0)")
    yield replace("unmatched_group", "ab", "(a)|(b)", r"[\1|\2]")
    yield replace("dollar_and_backslash", "a1", r"(\d)", r"$1\\${1}")
    yield replace("empty_matches", ["baaac", "", "né"], "a*", "-")
    yield replace("unicode_classes", PHRASES, r"\p{Han}|\p{P}|[[:upper:]]", r" \0 ")
    yield replace("anchors_and_flags", ["The the\nthe", "<br />THE"], r"(?i)^the\b|<br\s*/>", "*")
    yield replace("empty", NO_STRINGS, "a", "b")
    yield replace("class_with_whole_match", PHRASES, "[^ -z]+", r"<\0>")
    yield replace("class_first_only", PHRASES, "[aeiouï]", "_", replace_global=False)
    yield replace("class_and_stray_bytes", binary([b"a\xffb"]), "[^a]", "-")
    yield replace("missing_group", "ab", "a", r"\1")
    if d.op == "RegexReplace":
        yield replace("bad_pattern", "a", "(a", "", error=BAD)


@op("RegexFullMatch StaticRegexFullMatch")
def regex_match(d: Draw) -> Cases:
    def match(name: str, text: Any, pattern: str, **more: Any) -> Spec:
        if d.op == "RegexFullMatch":
            return case(name, text, pattern, **more)
        return case(name, text, pattern=pattern, **more)

    yield match("whole_string", [["123", "12a"], ["", "123\n"]], r"\d+")
    yield match("longer_alternative", ["a", "ab", "abc", "b"], "a|ab")
    yield match("dot_is_one_character", ["é", "😀", "ab", "\n"], ".")
    yield match("scalar", "s3://bucket/model", "^s3://.*")
    yield match("empty", NO_STRINGS, "a")
    if d.op == "RegexFullMatch":
        yield match("bad_pattern", "a", "[a", error=BAD)


@op("StringToNumber", exact=True)
def to_number(d: Draw) -> Cases:
    reals = ["0", "-1.5", "+2", "1e3", "2.5E-3", ".5", "7.", " 3.25 ", "0.1", "16777217"]
    yield case("float32", np.reshape(reals, (2, 5)))
    yield case("float64", reals, out_type=F64)
    yield case("not_finite", ["inf", "-inf", "nan", "Infinity", "NaN", "1e50", "1e-50"])
    yield case("int32", ["0", "-7", " 42 ", "007", "2147483647", "-2147483648"], out_type=I32)
    yield case("int64", ["9223372036854775807", "-9223372036854775808", "010"], out_type=I64)
    yield case("empty", NO_STRINGS)
    yield case("uint32", ["+7", "4294967295"], out_type=np.dtype("u4"))
    yield case("as_c_reads", ["0x10", "-0x1p3", "-nan", "nan(1)"])
    for name, text, dtype in (
        ("word", "12abc", F32),
        ("blank", "", F32),
        ("underscore", "1_000", F32),
        ("fraction_as_int", "1.5", I32),
        ("int32_overflow", "2147483648", I32),
    ):
        yield case(name, [text], out_type=dtype, error=BAD)


@op("AsString")
def as_string(d: Draw) -> Cases:
    reals = np.array([0, 1, -2.5, 3.14159265, 1e-5, 123456.789, 1e10, 100000, 1e6])
    for dtype in (I8, I32, I64, U8, BOOL):
        yield case(label(dtype), d.values(2, 4, dtype=dtype))
    yield case("int64_limits", np.int64([-(2**63), 2**63 - 1]))
    yield case("float64", reals)
    formats: dict[str, dict[str, Any]] = {
        "float32": {},
        "precision": {"precision": 2},
        "scientific": {"scientific": True},
        "shortest": {"shortest": True},
        "width": {"width": 9, "precision": 1, "fill": "0"},
    }
    for name, attrs in formats.items():
        yield case(name, reals.astype(F32), **attrs)
    yield case("not_finite", [np.inf, -np.inf, np.nan])
    yield case("zero_filled", [7, -7, 123456], width=4, fill="0")
    yield case("space_filled", [7, -7, 123456], width=4)
    for name, fill in {"plus": "+", "minus": "-", "space": " ", "hash": "#", "zero": "0"}.items():
        yield case(f"{name}_flag_int", [7, -7, 123456], width=4, fill=fill)
        yield case(f"{name}_flag_float", [5.0, -0.0, 1e-7, -np.inf, np.nan], width=8, precision=0, fill=fill)
    yield case("shortest_with_precision", reals, shortest=True, precision=3)
    yield case("complex64", d.floats(3, dtype=C64), precision=2, width=6)
    yield case("float16", d.floats(3, dtype=F16))
    yield case("string", ["ab", "longer"], width=4)


@op("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong")
def hash_bucket(d: Draw) -> Cases:
    key = {"key": [0x0123456789ABCDEF, 133]} if d.op.endswith("Strong") else {}
    yield case("every_length", every_length(d, 300 if d.op.endswith("Fast") else 70), num_buckets=2**63 - 1, **key)
    yield case("phrases", np.reshape(PHRASES, (2, 4)), num_buckets=1000, **key)
    yield case("long_scalar", binary(b"0123456789abc" * 400), num_buckets=2**31 + 11, **key)
    yield case("nul_bytes", Const(binary([b"\0", b"\0\0", b"a\0"])), num_buckets=99991, **key)
    yield case("one_bucket", PHRASES, num_buckets=1, **key)
    yield case("empty", NO_STRINGS, num_buckets=3, **key)


@op("Fingerprint")
def fingerprint(d: Draw) -> Cases:
    yield case("every_length", every_length(d, 300), Const("farmhash64"))
    yield case("string_rows", np.reshape(PHRASES, (2, 4)), "farmhash64")
    for dtype in (U8, I64, F32):
        yield case(label(dtype), d.values(3, 2, 5, dtype=dtype), "farmhash64")
    yield case("unknown_method", ["a"], "md5", error=BAD)


@op("StringNGrams")
def ngrams(d: Draw) -> Cases:
    def grams(name: str, widths: list[int], pad: int = 0, short: bool = False, dtype: Any = I64) -> Spec:
        return case(
            name,
            list("abcdefg"),
            np.array([0, 4, 4, 5, 7], dtype),
            separator=" ",
            ngram_widths=widths,
            left_pad="<" if pad else "",
            right_pad=">" if pad else "",
            pad_width=pad,
            preserve_short_sequences=short,
        )

    yield grams("bigrams", [2])
    yield grams("several_widths", [1, 2, 3])
    yield grams("int32_splits", [3, 1], dtype=I32)
    yield grams("fully_padded", [2, 3], pad=-1)
    yield grams("padded_by_one", [4], pad=1)
    yield grams("short_rows_kept", [3], short=True)
    yield grams("short_rows_padded", [5], pad=1, short=True)
    yield grams("no_widths", [], short=True)
    yield grams("wide_padding", [1, 2], pad=3)
    yield case(
        "no_tokens",
        NO_STRINGS,
        np.int64([0, 0, 0]),
        separator=" ",
        ngram_widths=[1, 2],
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
    )


@op("UnicodeDecode UnicodeDecodeWithOffsets")
def unicode_decode(d: Draw) -> Cases:
    broken, utf8 = binary([b"a\xffb", b"\x80", b"ok"]), {"input_encoding": "UTF-8"}
    yield case("phrases", PHRASES, **utf8)
    yield case("scalar", "né😀", input_encoding="utf8")
    yield case("replaced", broken, **utf8)
    yield case("replaced_by_question_mark", broken, **utf8, replacement_char=63)
    yield case("ignored", broken, **utf8, errors="ignore")
    yield case("control_characters", ["a\x01b\x1f c"], **utf8, replace_control_characters=True)
    yield case("empty", NO_STRINGS, **utf8)
    yield case("strict", broken, **utf8, errors="strict", error=BAD)
    yield case("cut_short", binary([b"a\xe6\x97b", b"\xf0\x9f\x98", b"\xed\xa0\x80z", b"\xc0\x80"]), **utf8)
    yield case("control_characters_ignored", ["a\x01b"], **utf8, errors="ignore", replace_control_characters=True)
    for encoding in ("UTF-16", "UTF-16-LE", "UTF-32", "UTF-32-BE"):
        # One string, because TensorFlow looks for a byte order mark only in the first.
        yield case(encoding.lower(), Const(binary("".join(PHRASES).encode(encoding))), input_encoding=encoding)
    yield case("lone_surrogates", Const(binary([b"\xd8\0\0a\0", b"\xdc\0\0a", b"\xd8\0a"])), input_encoding="UTF-16-BE")
    for encoding in ("latin1", "US-ASCII", "windows-1252", "KOI8-R"):
        yield case(encoding.lower(), binary(bytes(range(1, 256))), input_encoding=encoding)


@op("UnicodeScript")
def unicode_script(d: Draw) -> Cases:
    yield case("phrases", [ord(c) for c in "".join(PHRASES) + "Привет ΑβΓδ ไทย 한글 かな עברית"])
    # New versions of Unicode give scripts to code points that had none.
    yield case("assigned", [int(n) for n in d.ints(400, high=0x20000) if unicodedata.category(chr(n)) != "Cn"])
    yield case("no_character", [-1, 0x110000, 0xD800, 0x378])


@op("UnicodeEncode")
def unicode_encode(d: Draw) -> Cases:
    points, broken, utf8 = [72, 105, 0xE9, 0x65E5, 0x1F601], [97, 0xD800, 0x110000, 98], {"output_encoding": "UTF-8"}
    yield case("rows", points, np.int64([0, 2, 2, 5]), **utf8)
    yield case("int32_splits", points, [0, 1, 5], **utf8)
    yield case("utf16", points, np.int64([0, 5]), output_encoding="UTF-16-BE")
    yield case("replaced", broken, np.int64([0, 4]), **utf8)
    yield case("ignored", [*broken, -1, 0xFFFE], np.int64([0, 6]), **utf8, errors="ignore")
    yield case("noncharacters_utf32", [0xFFFE, 0xFDD0, 97], np.int64([0, 3]), output_encoding="UTF-32-BE")
    yield case("strict", broken, np.int64([0, 4]), **utf8, errors="strict", error=BAD)


@op("UnicodeTranscode")
def unicode_transcode(d: Draw) -> Cases:
    utf8 = {"input_encoding": "UTF-8", "output_encoding": "UTF-8"}
    yield case("unchanged", np.reshape(PHRASES, (2, 4)), **utf8)
    yield case("replaced", binary([b"a\xffb"]), **utf8)
    yield case("ignored", binary([b"a\xffb"]), **utf8, errors="ignore")
    yield case("from_utf16", binary("né😁".encode("utf-16-be")), input_encoding="UTF-16-BE", output_encoding="UTF-8")


@op("EncodeBase64")
def encode_base64(d: Draw) -> Cases:
    yield case("unpadded", every_length(d, 20))
    yield case("padded", every_length(d, 20), pad=True)
    yield case("web_safe_scalar", binary(b"\xfb\xff\xfe"))


@op("DecodeBase64")
def decode_base64(d: Draw) -> Cases:
    padded = [base64.urlsafe_b64encode(s) for s in every_length(d, 20)]
    yield case("padded", padded)
    yield case("unpadded", [s.rstrip(b"=") for s in padded])
    yield case("standard_alphabet", "+//+", error=BAD)
    yield case("bad_length", "YWJjZ", error=BAD)


@op("DecodeRaw", exact=True)
def decode_raw(d: Draw) -> Cases:
    for dtype in (U8, I16, U16, I32, I64, F16, F32, F64, C64):
        yield case(label(dtype), Const(binary([row.tobytes() for row in d.values(2, 3, dtype=dtype)])), out_type=dtype)
    yield case("big_endian_scalar", "abcdefgh", out_type=I32, little_endian=False)
    yield case("blank_strings", ["", ""], out_type=F32)
    yield case("lengths_differ", ["ab", "abcd"], out_type=U8, error=BAD)
    yield case("partial_element", "abcde", out_type=I32, error=BAD)


@op("DecodePaddedRaw")
def decode_padded_raw(d: Draw) -> Cases:
    yield case("bytes", PHRASES, 8, out_type=U8)
    yield case("int16", [["abcd", ""], ["ab", "abcdefgh"]], 6, out_type=I16)
    yield case("partial_element", ["abcd"], 3, out_type=I16, error=BAD)


@op("DecodeCSV", exact=True)
def decode_csv(d: Draw) -> Cases:
    defaults = [np.int32([-1]), np.float32([0.5]), binary([b"none"])]
    yield case("typed_columns", ["1,2.5,abc", "-7,1e3, spaced ", " 3 , 4 ,é"], defaults)
    yield case("defaults", [[",,"], ["1,,x"]], [Const(x) for x in defaults])
    yield case("quotes", ['"1","2","a,b"', '1,2,"say ""hi"""', '1,2,""'], defaults)
    yield case("quotes_are_text", ['1,2,"a"'], defaults, use_quote_delim=False)
    yield case("tabs_and_na", "NA\tNA\ta,b", defaults, field_delim="\t", na_value="NA")
    yield case("selected_columns", ["x,9000000000,y,0.1,z"], [np.int64([0]), np.float64([0])], select_cols=[1, 3])
    yield case("empty", NO_STRINGS, defaults)
    yield case("required_field_missing", ["1,"], [d.ints(0), d.ints(0)], error=BAD)
    yield case("too_few_fields", ["1,2"], defaults, error=BAD)
    yield case("not_a_number", ["one,2,x"], defaults, error=BAD)
    yield case("line_breaks", ['\n1,2,"a\nb"'], defaults)
    yield case("unended_quote", ['1,2,"a'], defaults, error=BAD)
    yield case("stray_quote", ['1,2,a"b'], defaults, error=BAD)


@op("DecodeCompressed")
def decompress(d: Draw) -> Cases:
    texts = [b"", b"abc" * 500, "né".encode()]
    yield case("none", PHRASES)
    yield case("zlib", Const(binary([zlib.compress(s) for s in texts])), compression_type="ZLIB")
    yield case("gzip", Const(binary([b"", *(gzip.compress(s, mtime=0) for s in texts)])), compression_type="GZIP")
    yield case("damaged", ["plain text"], compression_type="ZLIB", error="DataLoss")


def in_turn(*steps: Callable[[], Any]) -> list[tf.Tensor]:
    """Adds each step's nodes so that they run after the previous step's; returns the tensors that steps gave."""
    results: list[tf.Tensor] = []
    before: list[Any] = []
    for step in steps:
        with tf.control_dependencies(before):
            before = tf.nest.flatten(step())
        results += [t for t in before if isinstance(t, tf.Tensor)]
    return results


def distinct_keys(d: Draw, count: int, dtype: Any) -> np.ndarray:
    numbers = d.rng.permutation(count) * 7 - 20
    return binary([b"word%d" % n for n in numbers]) if dtype == STRING else numbers.astype(dtype)


@op("HashTableV2 InitializeTableV2", exact=True)
def static_table(d: Draw) -> Cases:
    fill = "LookupTableImportV2" if d.op == "HashTableV2" else d.op

    def look_up(keys: Any, values: Any, query: Any, default: Any, fills: int = 1, shared_name: str = "") -> Any:
        def handle() -> tf.Tensor:
            return raw("HashTableV2", key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=shared_name)

        table = handle()
        reader = handle() if shared_name else table
        return in_turn(
            *[lambda: raw(fill, table, keys, values)] * fills,
            lambda: [raw("LookupTableFindV2", reader, query, default), raw("LookupTableSizeV2", reader)],
        )

    pairs = [(STRING, I64), (I64, STRING), (I64, I64), (STRING, F32), (STRING, STRING), (I32, I32), (STRING, I32)]
    for key, value in pairs if d.op == "HashTableV2" else pairs[:2]:
        known = distinct_keys(d, 30, key)
        yield case(
            f"{label(key)}_to_{label(value)}",
            Const(known[:20]),
            Const(d.values(20, dtype=value)),
            d.rng.choice(known, (3, 5)),
            d.values(dtype=value),
            graph=look_up,
        )
    words, ids, unknown = ["a", "", "né"], np.int64([4, 5, 6]), np.int64(-1)
    yield case("scalar_query", words, ids, "", unknown, graph=look_up)
    yield case("empty_query", words, ids, np.empty((2, 0), STRING), unknown, graph=look_up)
    yield case("shared_by_name", words, ids, ["né", "A"], unknown, graph=look_up, shared_name="vocabulary")
    yield case("filled_twice", words, ids, ["a"], unknown, graph=look_up, fills=2)
    yield case("repeated_pair", ["a", "b", "a"], np.int64([1, 2, 1]), ["a", "b"], unknown, graph=look_up)
    yield case("conflicting_pair", ["a", "b", "a"], ids, ["a"], unknown, graph=look_up, error="FailedPrecondition")
    yield case("never_filled", words, ids, ["a"], unknown, graph=look_up, fills=0, error="FailedPrecondition")
    yield case("lengths_differ", words, ids[:2], ["a"], unknown, graph=look_up, error=BAD)


@op("MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2", exact=True)
def mutable_table(d: Draw) -> Cases:
    row = () if d.op == "MutableHashTableV2" else (3,)

    def new_table(keys: Any, values: Any) -> tf.Tensor:
        attrs = {"value_dtype": values.dtype, **({"value_shape": row} if row else {})}
        if "Dense" not in d.op:
            return raw(d.op, key_dtype=keys.dtype, **attrs)
        reserved = ("<empty>", "<deleted>") if keys.dtype == tf.string else (-1000, -1001)
        return raw(d.op, *(tf.constant(k, keys.dtype) for k in reserved), initial_num_buckets=4, **attrs)

    def edit(keys: Any, values: Any, query: Any, default: Any, last: str = "LookupTableInsertV2") -> Any:
        table = new_table(keys, values)

        def read() -> list[tf.Tensor]:
            return [raw("LookupTableFindV2", table, query, default), raw("LookupTableSizeV2", table)]

        return in_turn(
            read,
            lambda: raw("LookupTableInsertV2", table, keys[:6], values[:6]),
            read,
            lambda: raw("LookupTableRemoveV2", table, query[:3]),
            read,
            lambda: raw(last, table, keys[4:], values[:-4]),
            read,
        )

    def copy(keys: Any, values: Any, query: Any, default: Any) -> Any:
        source, target = new_table(keys, values), new_table(keys, values)
        return in_turn(
            lambda: raw("LookupTableInsertV2", source, keys, values),
            lambda: raw(
                "LookupTableImportV2", target, *raw("LookupTableExportV2", source, Tkeys=keys.dtype, Tvalues=values.dtype)
            ),
            lambda: raw("LookupTableFindV2", target, query, default),
        )

    for key, value in ((STRING, I64), (I64, F32)):
        known, name = distinct_keys(d, 12, key), f"{label(key)}_to_{label(value)}"
        inputs = known[:9], d.values(9, *row, dtype=value), d.rng.permutation(known), d.values(*row, dtype=value)
        yield case(f"{name}_insert_remove_overwrite", *inputs, graph=edit)
        yield case(f"{name}_export_and_import", *inputs, graph=copy)
        if "Dense" not in d.op:
            yield case(f"{name}_import_replaces", *inputs, graph=edit, last="LookupTableImportV2")


@op("MutableDenseHashTableV2")
def dense_table(d: Draw) -> Cases:
    def look_up(keys: Any, values: Any, query: Any) -> Any:
        table = raw(d.op, np.int64([0, 0]), np.int64([0, 1]), value_dtype=values.dtype)
        return in_turn(
            lambda: raw("LookupTableInsertV2", table, keys, values), lambda: raw("LookupTableFindV2", table, query, -1.0)
        )

    pairs = np.int64([[1, 2], [2, 1], [0, 2]])
    yield case("vector_keys", pairs, d.floats(3), np.int64([[2, 1], [2, 2], [0, 2]]), graph=look_up)
    yield case("reserved_key", pairs, d.floats(3), np.int64([[0, 1]]), graph=look_up, error=BAD)


@op("HashTable AnonymousHashTable", exact=True)
def other_static_tables(d: Draw) -> Cases:
    suffix = "" if d.op == "HashTable" else "V2"

    def look_up(keys: Any, values: Any, query: Any, fill: str) -> Any:
        table = raw(d.op, key_dtype=keys.dtype, value_dtype=values.dtype)
        return in_turn(
            lambda: raw(fill + suffix, table, keys, values),
            lambda: [raw("LookupTableFind" + suffix, table, query, "?"), raw("LookupTableSize" + suffix, table)],
        )

    known = distinct_keys(d, 8, I64)
    for fill in ("InitializeTable", "LookupTableImport"):
        yield case(fill, known[:5], d.values(5, dtype=STRING), known, graph=look_up, fill=fill)


@op("MutableHashTable MutableHashTableOfTensors", exact=True)
@op("AnonymousMutableHashTable AnonymousMutableHashTableOfTensors AnonymousMutableDenseHashTable", exact=True)
def other_mutable_tables(d: Draw) -> Cases:
    suffix, row = "V2" if "Anonymous" in d.op else "", (2,) if "OfTensors" in d.op else ()

    def look_up(keys: Any, values: Any, query: Any, default: Any) -> Any:
        attrs = {"value_dtype": values.dtype, **({"value_shape": row} if row else {})}
        if "Dense" in d.op:
            table = raw(d.op, "<empty>", "<deleted>", **attrs)
        else:
            table = raw(d.op, key_dtype=keys.dtype, **attrs)
        return in_turn(
            lambda: raw("LookupTableInsert" + suffix, table, keys, values),
            lambda: [raw("LookupTableFind" + suffix, table, query, default), raw("LookupTableSize" + suffix, table)],
        )

    known = distinct_keys(d, 8, STRING)
    yield case("one_default", known[:5], d.floats(5, *row), known, d.floats(*row), graph=look_up)
    if suffix and "Dense" not in d.op:
        yield case("default_per_key", known[:5], d.floats(5, *row), known, d.floats(8, *row), graph=look_up)
