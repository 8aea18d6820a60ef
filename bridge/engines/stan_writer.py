"""A Stan program and its data, as they are being written."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.arrays import Array

_BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)
_WIDTH = 100


def remark(text: str) -> str:
    """Users' text as it can stand in a comment: on one line, in ASCII, and with no directive."""
    plain = "".join(c if c.isascii() and c.isprintable() and c not in "#\\" else "?" for c in text)
    return plain if len(plain) <= 1000 else plain[:1000] + " ..."


def _comment_lines(text: str) -> list[str]:
    return textwrap.wrap(remark(text), _WIDTH, initial_indent="// ", subsequent_indent="// ")


def real(value: float) -> str:
    """A literal that loses no digit."""
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e9 else repr(float(value))


@dataclass
class Writer:
    heading: list[str]
    data: dict[str, Array] = field(default_factory=dict)
    lines: dict[str, list[str]] = field(default_factory=lambda: {block: [] for block in _BLOCKS})

    def add(self, block: str, statement: str, comment: str = "") -> None:
        """A short comment goes beside its statement, and a long one above."""
        lines = statement.split("\n") if statement else []
        if len(lines) == 1 and comment and len(statement + comment) < _WIDTH:
            self.lines[block].append(f"{statement}  // {remark(comment)}")
        else:
            self.lines[block] += _comment_lines(comment) + lines

    def given(self, declaration: str, name: str, value: Any, comment: str = "") -> str:
        """Declare data, and return their name."""
        while name in self.data:
            name += "_2"
        self.data[name] = np.asarray(value)
        self.add("data", f"{declaration} {name};", comment)
        return name

    def code(self) -> str:
        text = [line for paragraph in self.heading for line in _comment_lines(paragraph)]
        for block, lines in self.lines.items():
            text += [f"{block} {{", *(f"  {line}" for line in lines), "}"] if lines else []
        return "\n".join(text) + "\n"
