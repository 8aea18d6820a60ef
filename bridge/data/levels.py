"""The labels of categories, and the order in which R puts them."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

# The Unicode collation order of ASCII's symbols, which all sort before digits and letters.
_SYMBOL_RANKS = {symbol: rank for rank, symbol in enumerate("\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}
_INVISIBLE = str.maketrans("", "", "\u200b\u2060\ufeff")
_SPELT_OUT = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335"})


def _collation_key(text: str) -> tuple[object, ...]:
    """Letters first, then accents, then case with lower before upper, as ICU compares English."""
    folded = unicodedata.normalize("NFD", text.casefold().translate(_SPELT_OUT))
    letters = [c for c in folded if not unicodedata.combining(c)]
    primary = [
        (2, ord(c)) if c.isalnum() else (0, _SYMBOL_RANKS[c]) if c in _SYMBOL_RANKS else (1, ord(c))
        for c in letters
    ]
    accents = [0 if not unicodedata.combining(c) else 1 if c == "\u0301" else ord(c) for c in folded]
    return primary, accents, [c.isupper() for c in text], text


def r_levels(values: Iterable[Any]) -> list[Any]:
    """The distinct values in the order of R's `factor()` in an English locale: active, placebo, Treatment."""
    distinct = {value for value in values if not is_missing(value)}
    if any(isinstance(value, str) for value in distinct):
        return sorted(distinct, key=lambda value: _collation_key(str(value)))
    return sorted(distinct)


def tidy_label(label: str) -> str:
    """Without stray white space of any kind, and with accents composed."""
    return " ".join(unicodedata.normalize("NFC", label).translate(_INVISIBLE).split())


def alike(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """Each set of two or more labels that share a key."""
    by_key = defaultdict(list)
    for label in labels:
        by_key[key(label)].append(label)
    return sorted(sorted(same) for same in by_key.values() if len(same) > 1)


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if (
        value is None
        or value is np.ma.masked
        or (pandas is not None and (value is pandas.NA or value is pandas.NaT))
    ):
        return True
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def label_of(value: object) -> str:
    """A label's text. A spreadsheet's 1.0 is the code 1."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
