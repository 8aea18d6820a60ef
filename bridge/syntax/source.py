"""Users' text, and places in it, so that even a late error can underline what was typed."""

import re
from dataclasses import dataclass, field

from bridge.errors import InputError

# What a PDF or a word processor puts in place of plain characters. Each maps to one, so columns hold.
_PLAIN = str.maketrans(
    dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\ufeff\f", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u02dc\u223c", "~")
    | {"\u2217": "*", "\u02c6": "^", "\r": "\n"}
)
_EXCERPT_WIDTH = 100


def plain_text(text: str) -> str:
    """Undo typesetting (no-break spaces, minus signs, curly quotes) and foreign line ends."""
    return text.replace("\r\n", "\n").translate(_PLAIN)


@dataclass(frozen=True, slots=True)
class Source:
    text: str = field(repr=False)
    name: str  # a file name, or what the text is: "formula", "prior"

    @property
    def code(self) -> str:
        """The text with its comments blanked, so that positions hold."""
        return re.sub(
            r"#[^\n]*|/\*.*?(?:\*/|\Z)", lambda found: " " * len(found[0]), self.text, flags=re.DOTALL
        )


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    def through(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end)

    def describe(self, message: str) -> str:
        """The place, the message, and the line with this span underlined."""
        text = self.source.text
        line_start = text.rfind("\n", 0, self.start) + 1
        line = text[line_start:].partition("\n")[0].replace("\t", " ")
        column = self.start - line_start
        skipped = max(0, column - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        excerpt = line[skipped : skipped + _EXCERPT_WIDTH]
        width = max(1, min(self.end - self.start, len(excerpt) - (column - skipped)))
        place = f"{self.source.name}, line {self.line}" if "\n" in text.strip() else self.source.name
        return f"{place}: {message}\n    {excerpt}\n    {' ' * (column - skipped)}{'^' * width}"

    def error(self, message: str) -> InputError:
        return InputError(self.describe(message))
