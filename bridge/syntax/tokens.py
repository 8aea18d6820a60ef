"""Split R-like text into tokens. BUGS shares R's numbers, names, operators and comments."""

import re
from typing import NamedTuple

from bridge.syntax.source import Source, Span

_TOKEN = re.compile(
    r"""
      (?P<skip>     \s+ | \#[^\n]* | /\*.*?\*/ )
    | (?P<number>   (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][+-]?[0-9]+)? L? )
    | (?P<name>     (?:[^\W\d_]|\.)[\w.]* | `[^`\n]+` )
    | (?P<string>   "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' )
    | (?P<symbol>   <- | <= | >= | == | != | && | \|\| | :: | \*\* | %[^%\s]*% | /(?!\*)
                  | [-+*^~:<>=!&|$(),;\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL,
)
_UNCLOSED = {'"': "string", "'": "string", "`": "name", "/": "comment"}


class Token(NamedTuple):
    kind: str  # "number", "name", "string", "symbol" or "end"
    text: str
    span: Span


def tokenize(source: Source) -> list[Token]:
    """Every token, then one of kind "end"."""
    tokens, position, text = [], 0, source.text
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            found = text[position]
            unclosed = f"this {_UNCLOSED[found]} is never closed." if found in _UNCLOSED else None
            raise Span(source, position, position + 1).error(unclosed or f"unexpected character {found!r}.")
        if match.lastgroup != "skip":
            tokens.append(Token(str(match.lastgroup), match.group(), Span(source, position, match.end())))
        position = match.end()
    end = tokens[-1].span.end if tokens else 0
    return [*tokens, Token("end", "", Span(source, end, end))]
