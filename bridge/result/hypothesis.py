"""Hypotheses such as `exp(b_x) > 1`, summarised as brms summarises them. The text is parsed, never run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.result.summary import centre_and_spread
from bridge.syntax.parser import R_GRAMMAR, Grammar, Parser
from bridge.syntax.source import Source, plain_text
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, Unary

COLUMNS = ["Hypothesis", "Estimate", "Est.Error", "CI.Lower", "CI.Upper", "Evid.Ratio", "Post.Prob", "Star"]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_GRAMMAR = Grammar(
    {key: R_GRAMMAR.binary[key] for key in _OPERATORS}, {key: R_GRAMMAR.unary[key] for key in "+-"}
)
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{
        name: getattr(np, name)
        for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "abs", "tanh")
    },
    **dict.fromkeys(("plogis", "inv_logit", "inv_logit_scaled", "ilogit"), lambda x: 1 / (1 + np.exp(-x))),
    **dict.fromkeys(("qlogis", "logit", "logit_scaled"), lambda p: np.log(p / (1 - p))),
    "pnorm": np.vectorize(NormalDist().cdf),
}
# brms's names hold colons, and its indices are labels: `x:z`, `r_study[DEFLECT-III,cepd]`.
_COMPOUND_NAME = re.compile(r"`[^`]*`|(?<![\w.])(?:[^\W\d]|\.[^\W\d])[\w.:]*(?:\s*\[[^\]]*\])?")


@dataclass(frozen=True)
class Hypothesis:
    """`difference` is the left side minus the right, to be compared with zero."""

    difference: Expression
    sign: str  # "<", ">", "<=", ">=" or "="
    label: str


def parse_hypothesis(text: str) -> Hypothesis:
    # Back quotes make each such name one token. `<-` in "x<-1" is a comparison, not an assignment.
    def quoted(name: re.Match[str]) -> str:
        return f"`{name[0]}`" if re.search(r"[:\[]|^_", name[0]) and name[0][0] != "`" else name[0]

    parser = Parser(
        Source(_COMPOUND_NAME.sub(quoted, plain_text(text)).replace("<-", "< -"), "hypothesis"), _GRAMMAR
    )
    left = parser.expression()
    if parser.peek().text not in ("<", ">", "<=", ">=", "=", "=="):
        raise parser.unexpected("'<', '>' or '='")
    sign = parser.advance().text.replace("==", "=")
    right = parser.expression()
    parser.expect_end()
    sides = [re.sub(r"[\s`]", "", side.span.text) for side in (left, right)]
    label = f"({sides[0]})" + ("" if sides[1] == "0" else f"-({sides[1]})")
    return Hypothesis(Binary("-", left, right, left.span.through(right.span)), sign, f"{label} {sign} 0")


@np.errstate(all="ignore")
def evaluate(node: Expression, lookup: Callable[[str], Floats]) -> Any:
    """The expression's value, given each name's."""
    match node:
        case Number(value):
            return np.float64(value)
        case Name("Inf"):
            return np.float64(np.inf)
        case Name(name):
            try:
                values = lookup(name)
            except UnknownNameError as error:
                raise UnknownNameError(node.span.describe(str(error))) from None
            if np.ndim(values) > 1:
                raise node.span.error(f"'{name}' has several elements. Name one, such as {name}[1].")
            return values
        case Group(inner) | Unary("+", inner):
            return evaluate(inner, lookup)
        case Unary("-", operand):
            return -evaluate(operand, lookup)
        case Binary(operator, left, right):
            return _OPERATORS[operator](evaluate(left, lookup), evaluate(right, lookup))
        case Call(function, _) if function not in _FUNCTIONS:
            raise node.span.error(f"'{function}' is not a known function.{suggestion(function, _FUNCTIONS)}")
        case Call(function, (argument,)):
            return _FUNCTIONS[function](evaluate(argument.value, lookup))
    raise node.span.error("use numbers, parameters, arithmetic and functions of one argument.")


def hypothesis_row(
    hypothesis: Hypothesis, summary: Sequence[float], ratio: float, alpha: float
) -> list[object]:
    """`summary` is the estimate, its error and the interval; `ratio` is the evidence ratio."""
    probability = 1.0 if np.isinf(ratio) else ratio / (1 + ratio)
    starred = not summary[2] <= 0 <= summary[3] if hypothesis.sign == "=" else probability > 1 - alpha
    return [hypothesis.label, *summary, ratio, probability, "*" if starred else ""]


def hypothesis_table(
    texts: str | Sequence[str],
    posterior: Callable[[str], Floats],
    prior: Callable[[str], Floats | None],
    alpha: float,
    robust: bool,
) -> pd.DataFrame:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    rows = []
    for hypothesis in map(parse_hypothesis, [texts] if isinstance(texts, str) else texts):
        draws = evaluate(hypothesis.difference, posterior)
        if np.ndim(draws) == 0:
            raise hypothesis.difference.span.error("this names no parameter.")
        if undefined := int(np.isnan(draws).sum()):
            raise hypothesis.difference.span.error(f"this is not a number in {undefined} of the draws.")
        tail = alpha / 2 if hypothesis.sign == "=" else alpha
        centre, spread = centre_and_spread(draws[None, None], robust)
        with np.errstate(invalid="ignore"):
            summary = [centre[0], spread[0], *np.quantile(draws, [tail, 1 - tail])]
        rows.append(hypothesis_row(hypothesis, summary, _evidence_ratio(hypothesis, draws, prior), alpha))
    return pd.DataFrame(rows, columns=COLUMNS)


def _evidence_ratio(hypothesis: Hypothesis, draws: Floats, prior: Callable[[str], Floats | None]) -> float:
    """The posterior odds of an inequality; the Savage-Dickey ratio of an equality."""
    if hypothesis.sign != "=":
        holds = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}[hypothesis.sign]
        favourable = int(holds(draws, 0).sum())
        return np.inf if favourable == len(draws) else favourable / (len(draws) - favourable)

    def prior_or_nan(name: str) -> Floats:
        found = prior(name)
        return np.full(1, np.nan) if found is None else found

    prior_draws = evaluate(hypothesis.difference, prior_or_nan)
    if not np.isfinite(prior_draws).all():
        return np.nan
    with np.errstate(all="ignore"):
        return float(_density_at_zero(draws) / _density_at_zero(prior_draws))


def _density_at_zero(draws: Floats) -> np.float64:
    """A Gaussian kernel estimate with R's default bandwidth. brms interpolates the same one from a grid."""
    lower, upper = np.quantile(draws, [0.25, 0.75])
    spread = min(draws.std(ddof=1), (upper - lower) / 1.34) or draws.std(ddof=1)
    bandwidth = 0.9 * spread * len(draws) ** -0.2
    return np.float64(np.exp(-0.5 * (draws / bandwidth) ** 2).mean() / (bandwidth * np.sqrt(2 * np.pi)))
