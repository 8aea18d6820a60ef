"""WinBUGS's rectangular format, and its column headings (`n[]`, `r[,1]`) in any table."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.data.numbers import parse_number
from bridge.data.r_values import check_distinct
from bridge.data.values import numeric_array
from bridge.errors import InputError

_HEADING = re.compile(r"([A-Za-z][\w.]*+) ?\[((?: *, *[0-9]{1,9})*+) *\]")
BLOCK_START = re.compile(rf"^[ \t]*+(?:{_HEADING.pattern}[ \t]*+)++(?:#.*)?$", re.MULTILINE)
_BLOCK_END = re.compile(r"^[ \t]*+END\b.*", re.MULTILINE)


def split_blocks(text: str, origin: object) -> tuple[list[dict[str, Any]], str]:
    """The variables of each rectangular block, and the rest of the text with its line numbers kept."""
    blocks, rest, position, line = [], [], 0, 1
    while start := BLOCK_START.search(text, position):
        end = _BLOCK_END.search(text, start.end())
        body = text[start.end() : end.start() if end else None]
        line += text.count("\n", position, start.start())
        headings = [heading[0] for heading in _HEADING.finditer(start[0].partition("#")[0])]
        check_distinct(headings, f"{origin}, line {line},")
        values = _rows(body, len(headings), line, origin)
        blocks.append(gather_matrices(dict(zip(headings, values.T, strict=True))))
        rest += [text[position : start.start()], "\n" * body.count("\n")]
        position, line = end.end() if end else len(text), line + body.count("\n")
    return blocks, "".join([*rest, text[position:]])


def _rows(body: str, width: int, first_line: int, origin: object) -> Floats:
    rows = []
    for line, text in enumerate(body.split("\n"), first_line):
        words = text.partition("#")[0].split()
        if words and len(words) != width:
            raise InputError(
                f"{origin}, line {line}: it has {len(words)} values, but there are {width} names."
            )
        row = [
            math.nan if word == "NA" else None if "," in word else parse_number(word, ".") for word in words
        ]
        if None in row:
            raise InputError(f"{origin}, line {line}: '{words[row.index(None)][:60]}' is not a number or NA.")
        rows += [row] if row else []
    if not rows:
        raise InputError(f"{origin}, line {first_line}: no rows of data follow the column names.")
    return np.array(rows, dtype=float)


def gather_matrices(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Join the columns `r[,1]` and `r[,2]` into the matrix `r`, and call `n[]` plain `n`."""
    variables: dict[str, Any] = {}
    parts: dict[str, dict[tuple[int, ...], Floats]] = {}
    for heading, column in columns.items():
        if match := _HEADING.fullmatch(heading):
            index = tuple(int(number) - 1 for number in match[2].split(",")[1:])
            if index in parts.setdefault(match[1], {}):
                raise InputError(f"The data repeat the column {heading}. Keep one.")
            parts[match[1]][index] = numeric_array(heading, column)
        else:
            variables[heading] = column
    check_distinct([*variables, *parts], "The table")
    for name, slices in parts.items():
        shape = [max(positions) + 1 for positions in zip(*slices, strict=False)]
        is_regular = all(len(index) == len(shape) < 32 and -1 not in index for index in slices)
        if not is_regular or math.prod(shape) != len(slices):
            raise InputError(
                f"The columns of '{name}' do not fill an array: number them from 1, with no gap."
            )
        variables[name] = np.stack([slices[index] for index in sorted(slices)], axis=1).reshape(-1, *shape)
    return variables
