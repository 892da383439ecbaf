"""Lists that are written in one cell."""

import ast
import csv
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from enfold.corpus.advice import use
from enfold.corpus.reading import spelt
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

MOST_PARSED_ITEMS = 100_000  # Python's parser takes about a kilobyte for each.
SEPARATORS = "\n|;,"  # the least likely inside an element first
STRAY_MARKS = 0.05  # of the uses of the commonest mark: one with fewer is part of some names
SHIELD = "\uffff"  # a code point that Unicode keeps for a program's own use

_NO_ITEM = ("", "null", "NULL", "None", "nan")
_BRACKETS = ("[]", "{}", "()")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]""")
_QUOTED_ITEMS = re.compile(r"""\[\s*["']|\[\{|c\("|(frozenset|array)\([\[{]""")
# How Python, NumPy and Spark print a collection: frozenset({'a'}), array(['a'], dtype=object).
_CALL = re.compile(
    r"(?:set|frozenset|array|WrappedArray|ArraySeq|List)\((.*?)(?:,\s*dtype=[^,]+)?\)", re.DOTALL
)
_R_VECTOR = re.compile(r"(?:c|list)\((.*)\)|(?:character|integer|numeric|logical)\(0\)", re.DOTALL)
_R_ITEM = re.compile(
    r"""\s*(?:[\w.]+ = )?("(?:[^"\\]|\\.)*"|-?[0-9.]+(?=L)|[^,"\s]+)L?\s*(?:,|$)"""
)
_R_RANGE = re.compile(r"([0-9]+):([0-9]+)")


def _bracketed(depth: int) -> str:
    """A pattern for a remark such as (EC2, S3). A bracket alone, as in ":(,:)", opens none."""
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'[(\[](?![,;])(?:[^()\[\]"\n]++{inner})*+[)\]]'


_REMARK = re.compile(_bracketed(3))
_WRAPPED = re.compile(r"(?<=[|;,]) *\n")


def shielded(text: str, mark: str) -> str:
    """With `SHIELD` for each comma or semicolon that is inside brackets, and so splits nothing."""
    if mark not in ",;" or not ("(" in text or "[" in text):
        return text
    return _REMARK.sub(lambda remark: remark[0].replace(mark, SHIELD), text)


def splits(text: str, mark: str) -> bool:
    """A line that ends with another mark is only wrapped."""
    return mark in text and mark in (
        _WRAPPED.sub("", text) if mark == "\n" else shielded(text, mark)
    )


def marks_in(texts: Sequence[str], candidates: str) -> dict[str, int]:
    """How many of the texts each mark splits, without the marks that hardly any has."""
    counts = {mark: sum(splits(text, mark) for text in texts) for mark in candidates}
    return {mark: n for mark, n in counts.items() if n > STRAY_MARKS * max(counts.values())}


def unclear_mark(one: str, other: str, flag: str) -> InvalidInput:
    one, other = spelt(one), spelt(other)
    what = "cells" if flag == "delimiter" else "elements"
    return InvalidInput(
        f"either {one} or {other} could separate its {what}; "
        f"{use(flag, one)}, or {use(flag, other)}"
    )


def find_separator(texts: Sequence[str]) -> str | None:
    """The first of `SEPARATORS` that the cells use, unless a later one is twice as common."""
    counts = marks_in(texts, SEPARATORS)
    first = next(iter(counts), None)
    if first and 2 * counts[first] < counts[commonest := max(counts, key=counts.__getitem__)]:
        raise unclear_mark(first, commonest, "separator")
    return first


def _is_r_vector(text: str) -> bool:
    return _R_VECTOR.fullmatch(text) is not None


def is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in _BRACKETS or bool(_CALL.fullmatch(text)) or _is_r_vector(text)


def is_surely_list(text: str) -> bool:
    """It starts as no name does, and as lists of quoted items do."""
    return _QUOTED_ITEMS.match(text) is not None


def are_from_r(texts: Sequence[str]) -> bool:
    """R writes a vector of one item bare, so a few c(...) are enough to tell."""
    vectors = list(filter(_is_r_vector, texts))
    return any('"' in text or "," in text for text in vectors) or 2 * len(vectors) > len(texts)


def _literal(source: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(source)


def r_vector(text: str) -> list[Any]:
    """c("a", "b"), character(0), or one item alone. NA is no item."""
    text = text.strip()
    if span := _R_RANGE.fullmatch(text):
        raise ValueError(f"{shown(text)} may be R's range from {span[1]}; write out its items")
    if not (vector := _R_VECTOR.fullmatch(text)):
        if text.startswith("c("):
            raise ValueError(f"{shown(text)} is an R vector that is never closed")
        return [] if text in ("NA", "NULL") else [text.removeprefix('"').removesuffix('"')]
    inner, items, end = (vector[1] or "").strip(), [], 0
    with suppress(ValueError, SyntaxError):
        while end < len(inner) and (item := _R_ITEM.match(inner, end)):
            if item[1] not in ("NA", "NULL", "NA_character_"):
                items.append(_literal(item[1]) if item[1][0] == '"' else item[1])
            end = item.end()
    if end < len(inner):
        raise ValueError(f"{shown(text)} is not an R vector of texts or numbers")
    return items


def bracketed_list(text: str, of_numbers: bool = False) -> list[Any]:
    """A list as JSON, Python, NumPy, R or PostgreSQL writes it."""
    text = text.strip()
    if not is_bracketed(text):
        raise ValueError(f"{shown(text)} is not a list in brackets, as the others are")
    if _is_r_vector(text):
        if not of_numbers:
            return r_vector(text)
        text = text[text.index("(") :] if text.startswith(("c(", "list(")) else "[]"
    elif call := _CALL.fullmatch(text):
        text = call[1] if call[1][:1] + call[1][-1:] in _BRACKETS else f"[{call[1]}]"
    inner = text[1:-1]
    if not (of_numbers or re.search(r"""(^|,)\s*["'\[{]""", inner)):
        items = inner.split() if re.fullmatch(r"[\d\s]+", inner) else separated_list(inner, ",")
        return [item.strip() for item in items if item.strip() not in _NO_ITEM]
    with suppress(ValueError):
        if isinstance(parsed := from_json(text), list):
            return parsed
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy leaves out the commas, and Python would join such neighbours into one text.
        if not _QUOTED.sub("", inner).strip(", \n"):
            quoted = _QUOTED.findall(inner)
            return [_literal(item) if "\\" in item else item[1:-1] for item in quoted]
        if inner.count(",") < MOST_PARSED_ITEMS:
            return list(_literal(f"[{inner}]"))
    if inner.count(",") >= MOST_PARSED_ITEMS and text[0] != "{":
        raise ValueError(f"{shown(text)} is not JSON, as so long a list has to be")
    if text[0] == "{" and "'" not in inner and ":" not in inner:
        return next(csv.reader([inner], escapechar="\\"))
    raise ValueError(f"{shown(text)} is not a JSON or Python list")


def separated_list(text: str, separator: str) -> list[str]:
    """An item may hold the separator in quotes, and a comma or semicolon in brackets."""
    text = shielded(text, separator)
    items = text.split(separator)
    if '"' in text and separator != "\n":
        with suppress(csv.Error):
            [items] = csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
    return [item.replace(SHIELD, separator) for item in items] if SHIELD in text else items
