"""Switch off the computed nodes that nothing needs."""

import re
from collections import defaultdict
from collections.abc import Collection

from bridge.bugs.statements import parse_model
from bridge.bugs.text import variable_names
from bridge.syntax.source import Source


def without_outputs(source: Source, kept: Collection[str] = ()) -> Source:
    """The model less the computed nodes that neither a distribution nor a `kept` node reads.

    JAGS samples past an output that is undefined at some draws, but will not compile it at such a point.
    """
    statements, parents = parse_model(source).statements, defaultdict[str, set[str]](set)
    for statement in statements:
        parents[statement.target.name].update(statement.names_read())
    needed, waiting = set[str](), [*kept, *(s.target.name for s in statements if s.is_stochastic)]
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += parents[name]
    counter = max(variable_names(source), key=len, default="") + ".never"
    text, code, ending = source.text, source.code, re.compile(r"(\s*;)?")
    for span in (s.span for s in reversed(statements) if s.target.name not in needed):
        # An empty loop can stand wherever a statement can, whereas deleting one may leave an empty block.
        end = next(ending.finditer(code, span.end)).end()
        text = f"{text[: span.start]}for ({counter} in 1:0) {{ {text[span.start : end]} }}{text[end:]}"
    return Source(text, source.name)
