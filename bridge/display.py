"""Lines and tables that read well both in a terminal and in a notebook."""

import html
import math
from dataclasses import dataclass

import pandas as pd


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant figures, with no exponent in the everyday range."""
    if math.isnan(value):
        return "NA"
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def _shows_index(table: pd.DataFrame) -> bool:
    return not isinstance(table.index, pd.RangeIndex)


def table_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format=number, na_rep="NA", index=_shows_index(table))


def table_html(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(float_format=number, na_rep="NA", index=_shows_index(table), border=0)


@dataclass(frozen=True)
class Display:
    """Paragraphs and tables in order. Text is always escaped in HTML."""

    blocks: list[str | pd.DataFrame]

    def text(self) -> str:
        return "\n\n".join(block if isinstance(block, str) else table_text(block) for block in self.blocks)

    def html(self) -> str:
        return "\n".join(
            f'<p style="white-space: pre-wrap">{html.escape(block)}</p>'
            if isinstance(block, str)
            else table_html(block)
            for block in self.blocks
        )

    __repr__ = text
    _repr_html_ = html


class Shown:
    """Prints its `display()` in a terminal and in a notebook."""

    def display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.display().text()

    def _repr_html_(self) -> str:
        return self.display().html()
