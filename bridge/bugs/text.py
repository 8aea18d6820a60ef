"""Model text as people have it, made into text that JAGS reads. Line numbers are kept."""

import re
from pathlib import Path

from bridge.files import PathLike, read_text
from bridge.syntax.source import Source, Span, plain_text

# Each pattern is matched outside comments, and becomes its replacement, padded to the same length.
_RESPELT = {
    r"\A\s*+(?:[\w.]+\s*(?:<-|=)\s*)?function\s*\(\s*\)": "model",  # as R2jags takes it
    r"%_%": "",  # R's parser needs this before T(,)
    r"(?<=\})\s*+;": "",
    r"(?<![\w.])model\s*+;": "model",
}
_WINBUGS_ONLY = {
    r"\bdflat\s*\(": "JAGS has no dflat(). Use a wide proper prior, such as dnorm(0, 1.0E-6).",
    r"\bcut\s*\(": "JAGS has no cut(). Fit the two parts one after the other.",
    r"(?<=\))\s*+C\s*\(": "C(,) is censoring in OpenBUGS. In JAGS write: is.censored ~ dinterval(t, limit).",
    r"\branked\s*\(": "in JAGS write: sorted <- sort(x), and take sorted[k].",
    r"\brank\s*\((?:[^(),\[\]]|\[[^\]]*\])*,": "in JAGS write: ranks <- rank(x), and take ranks[k].",
    r"\bcumulative\s*\(": "in JAGS use the distribution's own function, such as pnorm(x, mu, tau).",
    r"\b(?:car\.normal|car\.l1|car\.proper|spatial\.exp)\s*\(": "JAGS has no GeoBUGS distributions.",
    r"\bdloglik\s*\(": "in JAGS use the zeros trick: zeros[i] ~ dpois(constant - loglik[i]).",
    r"(?<=\})\s*+list\s*\(": "data follow the model here. Move them to a file of their own, and give that as data.",
}


def read_model(model: PathLike) -> Source:
    """A model from its file, or from its text (a string with a brace in it)."""
    is_text = isinstance(model, str) and "{" in model
    text = plain_text(str(model) if is_text else read_text(model, "model file"))
    source = Source(text if text.endswith("\n") else text + "\n", "model" if is_text else Path(model).name)
    for pattern, advice in _WINBUGS_ONLY.items():
        if found := re.search(pattern, source.code):
            raise Span(source, found.end() - len(found[0].lstrip()), found.end()).error(advice)
    for pattern, replacement in _RESPELT.items():
        characters = list(source.text)
        for found in re.finditer(pattern, source.code):
            characters[found.start() : found.end()] = _padded(replacement, found[0])
        source = Source("".join(characters), source.name)
    return source


def _padded(replacement: str, original: str) -> str:
    return (replacement + "\n" * original.count("\n")).ljust(len(original))


def variable_names(source: Source) -> set[str]:
    """Every name in the model that is not called as a function or distribution."""
    counters = set(re.findall(r"\bfor\s*\(\s*([\w.]+)\s+in\b", source.code))
    names = set(re.findall(r"(?<![\w.])([A-Za-z][\w.]*+)(?!\s*\()", source.code))
    # A counter hides a variable of its name only inside its loop; such a variable is indexed or defined.
    shadowed = set(re.findall(r"(?<![\w.])([A-Za-z][\w.]*+)\s*(?:\[|~|<-)", source.code))
    bounds = {
        name for bound in re.findall(r"\bin\b([^{]*)", source.code) for name in re.findall(r"[\w.]+", bound)
    }
    return names - {"model", "data", "var", "in"} - (counters - shadowed - bounds) | (shadowed - {"in"})
