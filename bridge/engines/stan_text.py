"""The little that we need to know of a Stan program's text: its blocks and its declarations."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from bridge.errors import InputError
from bridge.files import read_text

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#include[ \t]+["<]?([^\s">]+)[">]?.*$', re.MULTILINE)
_MAX_INCLUDES = 200
_SQUARE = ("cov_matrix", "corr_matrix", "cholesky_factor_cov", "cholesky_factor_corr")


def _masked(code: str) -> str:
    """Comments and strings blanked, so that their brackets do not count."""
    return _COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), code)


def with_includes(code: str, folder: Path) -> str:
    """The program with each #include written out, so that its text alone identifies it."""
    for _ in range(_MAX_INCLUDES):
        masked = _masked(code)
        found = next((m for m in _INCLUDE.finditer(code) if "#include" in masked[m.start() : m.end()]), None)
        if found is None:
            return code
        included = read_text(folder / found[1].lstrip("/"), "included Stan file")
        code = code[: found.start()] + included + code[found.end() :]
    raise InputError(f"The program has over {_MAX_INCLUDES} #include lines, or a file includes itself.")


def blocks(code: str) -> dict[str, str]:
    """The body of each block, by its name: "data", "transformed parameters" and so on."""
    masked, bodies, depth, last_end, opened = _masked(code), {}, 0, 0, 0
    for brace in re.finditer(r"[{}]", masked):
        depth += 1 if brace[0] == "{" else -1
        if brace[0] == "{" and depth == 1:
            opened = brace.start()
        elif depth == 0:
            bodies[" ".join(masked[last_end:opened].split())] = code[opened + 1 : brace.start()]
            last_end = brace.end()
    return bodies


def program(bodies: dict[str, str]) -> str:
    return "\n".join(f"{name} {{{body}}}" for name, body in bodies.items())


def random_quantities(code: str) -> set[str]:
    """The names in the generated quantities that may depend on a random draw."""
    body = _masked(blocks(code).get("generated quantities", ""))
    statements = list(_assignments(body))
    random: set[str] = set()
    while True:
        found = {
            name
            for names, inputs in statements
            if any(word.endswith("_rng") or word in random for word in re.findall(r"\w+", inputs))
            for name in names
        }
        if found <= random:
            return random
        random |= found


def _assignments(body: str, conditions: str = "") -> Iterator[tuple[list[str], str]]:
    """The names that each statement assigns, and its text with that of the conditions which govern it."""
    chain = ""  # the conditions of the last statement, which also govern its `else`
    for statement in _statements(body):
        is_else = bool(re.match(r"else\b", statement))
        rest, own = statement[4:].lstrip() if is_else else statement, chain if is_else else ""
        while header := re.match(r"(?:if|while|for|profile)\s*\(", rest):
            end = header.end() + len(_leading_brackets(rest[header.end() :]))
            own, rest = f"{own} {rest[:end]}", rest[end + 1 :].lstrip()
        chain = own
        if own and re.search(r"\b(?:break|continue)\b", rest):
            own += rest  # any of its conditions may cut the loop short
        if rest.startswith("{"):
            yield from _assignments(rest[1:-1], f"{conditions} {own}")
        else:
            names = re.findall(
                r"([A-Za-z]\w*)[.\d]*\s*(?:\[[^=]*\])?\s*(?:[-+*/]|\.[*/])?=(?!=)", _unbounded(rest)
            )
            yield names, f"{conditions} {own} {rest}"


def _statements(body: str) -> Iterator[str]:
    """The outermost ones. A brace that follows `=` opens an array, which ends no statement."""
    start, depth, has_value = 0, 0, False
    for mark in re.finditer(r"[(){}\[\];=]", body):
        depth += (mark[0] in "({[") - (mark[0] in ")}]")
        has_value |= mark[0] == "=" and depth == 0
        if depth == 0 and (mark[0] == ";" or (mark[0] == "}" and not has_value)):
            yield body[start : mark.end()].strip()
            start, has_value = mark.end(), False


def _unbounded(statement: str) -> str:
    return re.sub(r"<\s*(?:lower|upper|offset|multiplier)\s*=[^>]*>", " ", statement)


def _leading_brackets(text: str) -> str:
    """The text up to the bracket that closes one already open."""
    depths = itertools.accumulate((character == "(") - (character == ")") for character in text)
    return text[: next((i for i, depth in enumerate(depths) if depth < 0), len(text))]


def words(code: str, block: str) -> set[str]:
    """The names and keywords in a block."""
    return set(re.findall(r"\w+", _masked(blocks(code).get(block, ""))))


def _outermost_commas(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


_SIZES = r"\[((?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*)\]"
_DECLARATION = re.compile(
    rf"\s*(?:array\s*{_SIZES})?\s*(\w+)\s*(?:<.*>)?\s*(?:{_SIZES})?\s*([\w\s,]+)", re.DOTALL
)


def declared_sizes(code: str, block: str) -> dict[str, list[str]]:
    """For each variable of the "data" or "parameters" block, the expression for each of its dimensions."""
    sizes: dict[str, list[str]] = {}
    for statement in _masked(blocks(code).get(block, "")).split(";"):
        if declared := _DECLARATION.fullmatch(statement):
            outer, kind, inner, names = declared.groups()
            own = _outermost_commas(inner) if inner else []
            dimensions = (_outermost_commas(outer) if outer else []) + own * (
                2 if kind in _SQUARE and len(own) == 1 else 1
            )
            sizes |= dict.fromkeys(_outermost_commas(names), dimensions)
    return sizes
