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
_EDGES = {"dbeta": (0, 1), "dgamma": (0,), "dlnorm": (0,), "dweib": (0,)}
_COUNTED = ("dbern", "dbin", "dcat", "dpois", "dnegbin")
_FIXES = {
    "Unknown variable": "Add it to the data, or define it in the model.",
    "Cannot evaluate": "The bounds of a loop or an index must be given in the data, with no missing value.",
    "Unable to resolve": "Each value on the right of a relation needs data or a definition.",
    "out of range": "An index must lie between 1 and the size of its array.",
    "discrete-valued parameters in distribution dbin": "It is dbin(probability, trials), with whole trials.",
    "Invalid parent values": "A parameter of that distribution has left its range; a precision may be "
    "negative, say, or a probability above 1. Check the data, the priors and the inits.",
    "I(,) notation": "Write T(,) if the node is truncated, or use dinterval if it is censored.",
    "Attempt to redefine": "A node is defined once. In a loop, its counter must appear on the left.",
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


def _relations(node: str, source: Source) -> Iterator[re.Match[str]]:
    """The statements that define the node; the group is the distribution, if any."""
    pattern = rf"(?<![\w.]){re.escape(node)}\s*(?:\[[^~\n]*?\])?\s*(?:~\s*({_NAME})|\)?\s*<-)"
    return re.finditer(pattern, source.code)


def _place(message: str, source: Source) -> Span | None:
    if line := re.search(r"line (\d+)", message):
        lines = list(re.finditer(r"^[ \t]*(.*)", source.text.rstrip(), re.MULTILINE))
        return Span(source, *lines[min(int(line[1]), len(lines)) - 1].span(1))
    node = re.search(rf"(?:node|parameter|variable) ({_NAME})", message)
    relation = next(_relations(node[1], source), None) if node else None
    return Span(source, *relation.span()) if relation else None


def _distribution(node: str, source: Source) -> str:
    """Empty unless all the statements that define the node give it the same one."""
    found = {relation[1] for relation in _relations(node, source)}
    return found.pop() or "" if len(found) == 1 else ""


def _unsupported_value(words: str, source: Source, data: Mapping[str, Array]) -> str:
    """For an impossible observation, which value it is, and why where the value itself shows that."""
    if node := re.search(rf"node ({_NAME})(?:\[([\d,]+)\])?: Node inconsistent", words):
        distribution = _distribution(node[1], source)
        index = tuple(int(i) - 1 for i in (node[2] or "1").split(","))
        values = np.atleast_1d(data.get(node[1], np.nan))
        value = values[index] if node[1] in data and len(index) == values.ndim else np.nan
        seen = "" if np.isnan(value) else f"Its value is {value:g}. "
        if value in _EDGES.get(distribution, ()):
            return f"{seen}That is on the edge of {distribution}'s range, and needs a hurdle model."
        if distribution in _COUNTED and value % 1 > 0:
            return f"{seen}{distribution} needs whole numbers."
        if distribution == "dinterval":
            return f"{seen}Give inits that put each censored value inside its interval."
        return f"{seen}Its bounds, or the initial values of its parents, rule that out. Check both, and give inits."
    if "infinite density" in words:
        for name, values in data.items():
            distribution = _distribution(name, source)
            if (cells := np.flatnonzero(np.isin(values, _EDGES.get(distribution, ())))).size:
                where = listing((f"{name}[{cell + 1}] is {values.flat[cell]:g}" for cell in cells), most=3)
                return f"{where}: on the edge of {distribution}'s range, which needs a hurdle model."
        if re.search(r"~\s*d(beta|gamma)\b", source.code):
            return "A beta or gamma node may have reached its boundary; truncate its prior, as in T(1e-6,)."
    return ""


def _about_data(words: str, data: Mapping[str, Array]) -> str:
    """The shape, and any gaps, of the data that the message mentions."""
    facts = []
    if "inconsistent" not in words:
        for name in dict.fromkeys(re.findall(_NAME, words)):
            if name in data:
                gaps, shape = int(np.isnan(data[name]).sum()), data[name].shape
                size = f"has shape {shape}" if shape else "is a single number"
                facts.append(f"In the data, {name} {size}{f', with {gaps} missing' if gaps else ''}.")
                if gaps and "Unable to resolve" in words:
                    facts.append("A covariate with missing values needs a distribution of its own.")
                if len(shape) == 2 and 1 in shape and "imension mismatch" in words:
                    facts.append("A single column or row is not a vector.")
    if infinite := [name for name, values in data.items() if np.isinf(values).any()]:
        facts.append(f"There are infinite values in {listing(infinite)}.")
    return " ".join(facts)
