"""Turn JAGS's messages into errors that show the line, name the variable and offer the likely fix."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from bridge.arrays import Array
from bridge.engines.jags_console import JagsMessage
from bridge.errors import InputError, listing
from bridge.syntax.source import Source, Span

_NAME = r"[A-Za-z][\w.]*"
_COUNTS = "whole numbers from 0"
_SUPPORTS = {
    "dbeta": "values strictly between 0 and 1; exact 0s or 1s need a hurdle model",
    "dgamma": "values above 0; exact zeros need a hurdle model",
    "dlnorm": "values above 0; exact zeros need a hurdle model",
    "dweib": "values above 0",
    "dexp": "values from 0",
    "dbern": "only 0 or 1",
    "dbin": f"{_COUNTS} up to the number of trials (it is dbin(probability, trials))",
    "dcat": "categories counted from 1",
    "dpois": _COUNTS,
    "dnegbin": _COUNTS,
    "dinterval": "unobserved times whose initial values lie inside their intervals; give them in inits",
}
_FIXES = {
    "Unknown variable": "Add it to the data, or define it in the model.",
    "Cannot evaluate": "The bounds of a loop or an index must be given in the data, with no missing value.",
    "Unable to resolve": "Each value on the right of a relation needs data or a definition. "
    "A covariate with missing values needs a distribution of its own.",
    "out of range": "Indices count from 1, and must not pass the size of the data.",
    "imension mismatch": "Check the shape of the data: an (N, 1) column is not a vector.",
    "Invalid parent values": "A parameter of that distribution has left its range; a precision may be "
    "negative, say, or a probability above 1. Check the data, the priors and the inits.",
    "I(,) notation": "Write T(,) if the node is truncated, or use dinterval if it is censored.",
    "Attempt to redefine": "A node is defined once; check that the loop's index appears on the left.",
    "overwrite value of observed": "Inits of a partly observed node must be NaN in the observed cells.",
    "non-variable node": "Inits are for unobserved stochastic nodes only, and must be NaN in other cells.",
}


@contextmanager
def explaining(source: Source, data: Mapping[str, Array]) -> Iterator[None]:
    try:
        yield
    except JagsMessage as message:
        raise explain(str(message), source, data) from None


def explain(message: str, source: Source, data: Mapping[str, Array]) -> InputError:
    words = message.partition("Either supply")[0]  # our own advice follows
    words = re.sub(r"RUNTIME ERROR:|Error parsing model file:|Compilation error on line \d+\.", "", words)
    words = re.sub(r"\s*\n\s*", ": ", words.strip()).replace("::", ":").replace(".:", ".").rstrip(".: ")
    fix = _unsupported_value(words, source, data) or next(
        (f for key, f in _FIXES.items() if key in words), ""
    )
    text = " ".join(part for part in (f"JAGS says: {words}.", _about_data(words, data), fix) if part)
    span = _place(message, source)
    return span.error(text) if span else InputError(f"{source.name}: {text}")


def _relation(node: str, source: Source) -> re.Match[str] | None:
    """The first statement that defines the node; its group is the distribution, if any."""
    pattern = rf"(?<![\w.]){re.escape(node)}\s*(?:\[[^~\n]*?\])?\s*(?:~\s*({_NAME})|\)?\s*<-)"
    return re.search(pattern, source.code)


def _place(message: str, source: Source) -> Span | None:
    if line := re.search(r"line (\d+)", message):
        lines = list(re.finditer(r"^[ \t]*(.*)", source.text.rstrip(), re.MULTILINE))
        return Span(source, *lines[min(int(line[1]), len(lines)) - 1].span(1))
    node = re.search(rf"(?:node|parameter|variable) ({_NAME})", message)
    relation = _relation(node[1], source) if node else None
    return Span(source, *relation.span()) if relation else None


def _unsupported_value(words: str, source: Source, data: Mapping[str, Array]) -> str:
    """For an impossible observation, which value it is and what its distribution allows."""
    if node := re.search(rf"node ({_NAME})(?:\[([\d,]+)\])?: Node inconsistent", words):
        relation = _relation(node[1], source)
        distribution = relation[1] if relation else None
        index = tuple(int(i) - 1 for i in (node[2] or "1").split(","))
        values = np.atleast_1d(data.get(node[1], np.nan))
        observed = node[1] in data and len(index) == values.ndim and not np.isnan(values[index])
        seen = f"Its value is {values[index]:g}. " if observed else ""
        allowed = f"{distribution} needs {_SUPPORTS[distribution]}. " if distribution in _SUPPORTS else ""
        return f"{seen}{allowed}If the value is right, the initial values make it impossible: give inits."
    if "infinite density" in words:
        for name, values in data.items():
            distribution = relation[1] if (relation := _relation(name, source)) else None
            edges = {"dbeta": (0, 1), "dgamma": (0,), "dweib": (0,)}.get(distribution or "", ())
            if (cells := np.flatnonzero(np.isin(values, edges))).size:
                where = listing((f"{name}[{cell + 1}] is {values.flat[cell]:g}" for cell in cells), most=3)
                return f"{where}, and {distribution} needs {_SUPPORTS[str(distribution)]}."
        return "A beta or gamma node has reached its boundary; truncate its prior, as in T(1e-6,)."
    return ""


def _about_data(words: str, data: Mapping[str, Array]) -> str:
    """The shape, and any gaps, of the data that the message mentions."""
    facts = []
    if "inconsistent" not in words:
        for name in dict.fromkeys(re.findall(_NAME, words)):
            if name in data:
                gaps = int(np.isnan(data[name]).sum())
                size = f"has shape {data[name].shape}" if data[name].ndim else "is a single number"
                facts.append(f"In the data, {name} {size}{f', with {gaps} missing' if gaps else ''}.")
    if infinite := [name for name, values in data.items() if np.isinf(values).any()]:
        facts.append(f"There are infinite values in {listing(infinite)}.")
    return " ".join(facts)
