"""Expressions and numbers written as R writes them, and the names that brms makes of those."""

import json
import re

from bridge.data.r_number import r_number
from bridge.syntax.tree import Binary, Call, Expression, Group, Index, Name, Number, String, Unary

_RENAMED = str.maketrans(
    dict.fromkeys(" ()[],\"'?", "")
    | {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}
)
_SYNTACTIC = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")


def brms_name(column: str) -> str:
    """The coefficient's name for a column of R's model matrix: `I(x^2)` gives `IxE2`."""
    return column.translate(_RENAMED)


def level_name(level: str) -> str:
    """A group's level as it appears in `r_group[level,coef]`."""
    return re.sub(r"[ \t\r\n]", ".", level)


def r_name(name: str) -> str:
    if _SYNTACTIC.fullmatch(name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def deparse(node: Expression) -> str:
    """The expression as R code on one line, with no comments."""
    match node:
        case Number(value):
            return r_number(value) + ("L" if node.span.text.endswith("L") else "")
        case String(value):
            return json.dumps(value, ensure_ascii=False)
        case Name(name):
            return r_name(name)
        case Group(inner):
            return f"({deparse(inner)})"
        case Unary(operator, operand):
            return operator + deparse(operand)
        case Binary(operator, left, right):
            return (operator if operator in ":^/" else f" {operator} ").join([deparse(left), deparse(right)])
        case Call(function, arguments):
            texts = [(f"{r_name(a.keyword)} = " if a.keyword else "") + deparse(a.value) for a in arguments]
            return f"{r_name(function)}({', '.join(texts)})"
        case Index(name, indices):
            return f"{r_name(name)}[{', '.join('' if i is None else deparse(i) for i in indices)}]"


def label(node: Expression) -> str:
    """What a variable is called in the names of coefficients."""
    return node.name if isinstance(node, Name) else deparse(node)
