"""Numbers that a file's reader has left as text: how to tell them, and what would read them."""

import functools
import json
import re
import unicodedata
from collections.abc import Iterable
from itertools import filterfalse
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._columns import Array, Coded, Column, is_text, widened

# A quantity is a number with a word for its unit, and a mark stands for a missing number.
Meaning = Literal["number", "quantity", "mark", "word"]

ONLY_COUNT = "only count takes values of any kind"
_LONGEST = 40  # characters in a number
_AT_EACH_END = 1 << 15  # rows of a long column that stand for all of it
_MOST_MARKS = 4  # that are worth listing
_FEWEST_QUANTITIES = 6  # distinct whole ones, below which they may be labels such as "36 months"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBER = re.compile(
    r"""(?xi)\s*
    (?!0\d|(?:19|20)\d\d[01]\d[0-3]\d$)  # not a padded code, nor a date
    [-+−($€£¥\s]*
    (?:(?:\d{1,3}(?:(?:,\d\d)*[,.'\u2019\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?
    [-%)$€£¥\s]*(?:°[CF]?)?\s*"""
)
_MARK = re.compile(
    r"(?i)\s*(?:[-+]?(?:nan|inf|infinity)|n/?a|null|none|\#[a-z/0]+[!?]?|[-\u2013\u2014.?*]*)\s*"
)
_UNIT = re.compile(r"[%$€£¥]|°[CF]?")
_QUANTITY = re.compile(  # but no date, time of day or rank
    rf"\s*([-+]?[\d.,]*\d)\s*(?!{MONTH}|(?i:[ap]m|st|nd|rd|th)\b)([A-Za-zµ/²³]{{1,8}})\s*"
)
# Separators of thousands and of decimals, the most usual first.
_STYLES = ("", "."), (",", "."), ("", ","), (".", ","), (" ", "."), (" ", ","), ("'", ".")


@functools.lru_cache(maxsize=256)
def meaning(text: str) -> Meaning:
    if len(text) > _LONGEST:
        return "word"
    if _NUMBER.fullmatch(text) or _NUMBER.fullmatch(unicodedata.normalize("NFKC", text)):
        return "number"
    if (quantity := _QUANTITY.fullmatch(text)) and _NUMBER.fullmatch(quantity[1]):
        return "quantity"
    return "mark" if _MARK.fullmatch(text) else "word"


def are_mostly_numbers(texts: list[str]) -> bool:
    """Whether numbers outnumber words. Quantities count if they look like measurements."""
    votes = list(map(meaning, texts))
    numbers = votes.count("number")
    words = votes.count("word")
    quantities = [text for text, vote in zip(texts, votes, strict=True) if vote == "quantity"]
    if _are_measured(quantities):
        return numbers + len(quantities) > words
    return numbers > words + len(quantities)


def _are_measured(quantities: list[str]) -> bool:
    if len(_unit_words(quantities)) != 1:
        return False
    return len(set(quantities)) >= _FEWEST_QUANTITIES or any("." in text for text in quantities)


def _unit_words(texts: list[str]) -> set[str]:
    return {found[2] for found in map(_QUANTITY.fullmatch, texts) if found}


def distinct_texts(column: Column) -> list[str]:
    """A column's values as text, in order of first appearance."""
    if isinstance(column, Coded):
        return distinct_texts(column.decode(slice(None)))
    if isinstance(column, pa.ChunkedArray):
        present = column.cast(widened(column.type)).drop_null() if column.null_count else column
        ends = present[:_AT_EACH_END], present[_AT_EACH_END:][-_AT_EACH_END:]
        values = [value for end in ends for value in end.unique().to_pylist()]
    else:
        present = column[pd.notna(column)]
        values = [*present[:_AT_EACH_END], *present[_AT_EACH_END:][-_AT_EACH_END:]]
    return list(dict.fromkeys(map(as_text, values)))


def as_text(value: object) -> str:
    """A missing value is blank."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("latin-1")
    is_missing = value is None or value is pd.NA or (isinstance(value, float) and value != value)
    return "" if is_missing else str(value)


def way_to_numbers(column: Column) -> str:
    """Advice for a column that must hold numbers, and does not."""
    if isinstance(column, Coded):
        values = column.decode(slice(None))
        if _kind(values) in "fiub":
            return "convert it with .astype(float) (Arrow: .cast(pa.float64()))"
        if any(meaning(text) == "number" for text in distinct_texts(values)):
            return f"read it as text and not as categories, and {way_to_numbers(values)}"
        return ONLY_COUNT
    kind = _kind(column)
    if kind == "m":
        return "give it a unit with .dt.total_seconds()"
    if kind == "M":
        return "to decay by it, give it as times"
    if kind == "c":
        return "smooth its real and imaginary parts one by one"
    return way_to_read(distinct_texts(column)) if kind == "U" else ONLY_COUNT


def _kind(column: Column) -> str:
    """As a NumPy dtype's, with "U" for any text."""
    if isinstance(column, Coded):
        return "O"
    if isinstance(column, np.ndarray):
        return _numpy_kind(column)
    if is_text(column.type):
        return "U"
    if pa.types.is_temporal(column.type):
        return "m" if pa.types.is_duration(column.type) else "M"
    return "f" if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) else "O"


def _numpy_kind(column: Array) -> str:
    if column.dtype == object:
        inferred = pd.api.types.infer_dtype(column.ravel())
        if inferred.startswith("timedelta"):
            return "m"
        if inferred.startswith("date"):
            return "M"
    return "U" if column.dtype.kind in "OSTU" else column.dtype.kind


def way_to_read(texts: list[str]) -> str:
    """What turns these distinct texts into numbers. Each offer has been tried on all of them."""
    if not texts:  # lazy code has none yet
        return "if it holds numbers, tell the file's reader its missing-value marks and separators"
    numbers = list(filter(_is_number, texts))
    marks = list(filterfalse(_is_number, texts))
    if not numbers:
        return ONLY_COUNT
    if len(marks) > _MOST_MARKS or any(len(mark) > _LONGEST // 2 for mark in marks):
        return f"clear the cells that hold no number, such as {marks[0][:_LONGEST]!r}"
    if styles := _styles_of(numbers):
        return _reader_arguments(marks, styles) or _conversion(numbers)
    if not marks and (advice := _without_units(numbers)):
        return advice
    return "save the file with plain numbers in it"


def _without_units(numbers: list[str]) -> str:
    """A conversion that drops signs such as $ and %, or one unit, if that is all it takes."""
    signs = "".join(sorted({sign for text in numbers for sign in _UNIT.findall(text)}))
    words = sorted(_unit_words(numbers))
    if len(words) > 1:
        return ""  # which would need converting to one another
    bare = (_UNIT.sub("", text).replace("".join(words), "") for text in numbers)
    styles = _styles_of(bare)
    if not styles or styles[0][1] != ".":
        return ""
    characters = signs + styles[0][0]
    dropped = _quoted("|".join([*words, f"[{characters}]"] if characters else words))
    return (
        f'convert it with .str.replace({dropped}, "", regex=True).astype(float) '
        f'(Polars: .str.replace_all({dropped}, "").str.strip_chars().cast(float))'
    )


def _is_number(text: str) -> bool:
    """A padded code such as 007 is one too, once the column is known to hold numbers."""
    return meaning(text) in ("number", "quantity") or bool(_styles_of([text]))


def _styles_of(numbers: Iterable[str]) -> list[tuple[str, str]]:
    """The separators that would read every one of these."""
    stripped = [text.strip() for text in numbers]
    return [style for style in _STYLES if all(map(_pattern(*style).fullmatch, stripped))]


def _pattern(thousands: str, decimal: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d?\d?(?:{re.escape(thousands)}\d\d\d?)*{re.escape(thousands)}\d{{3}}"
    point = re.escape(decimal)
    return re.compile(rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def _reader_arguments(marks: list[str], styles: list[tuple[str, str]]) -> str:
    thousands, decimal = styles[0]
    pandas, polars = [], []
    if marks:
        listed = _quoted(marks[0] if len(marks) == 1 else marks)
        pandas.append(f"na_values={listed}")
        polars.append(f"null_values={listed}")
    if decimal == ",":
        pandas.append('decimal=","')
        polars.append("decimal_comma=True")
    if thousands:
        pandas.append(f"thousands={_quoted(thousands)}")
    if not pandas:
        return ""
    advice = f"read the file with {', '.join(pandas)}"
    if not thousands:
        return f"{advice} (Polars: {', '.join(polars)})"
    if thousands == "," and ("", ",") in styles:
        return f'{advice} in pandas, or with decimal="," if that is a decimal comma'
    return f"{advice} in pandas"  # Polars' reader takes no separator of thousands


def _conversion(numbers: list[str]) -> str:
    strip = ".str.strip_chars()" if any(text != text.strip() for text in numbers) else ""
    return f"convert it with pd.to_numeric (Polars: {strip}.cast(pl.Float64))"


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
