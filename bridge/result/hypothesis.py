"""Hypotheses such as `exp(b_x) > 1`, summarised as brms summarises them. The text is parsed, never run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.arguments import as_list
from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.result.expressions import ARITHMETIC, COMPARISONS, evaluate, quantity_parser
from bridge.result.summary import centre_and_spread
from bridge.syntax.tree import Binary, Expression

COLUMNS = ["Hypothesis", "Estimate", "Est.Error", "CI.Lower", "CI.Upper", "Evid.Ratio", "Post.Prob", "Star"]


@dataclass(frozen=True)
class Hypothesis:
    """`difference` is the left side minus the right, to be compared with zero."""

    difference: Expression
    sign: str  # "<", ">", "<=", ">=" or "="
    label: str


def parse_hypothesis(text: str) -> Hypothesis:
    parser = quantity_parser(text, "hypothesis", ARITHMETIC)
    left = parser.expression()
    if parser.peek().text not in ("<", ">", "<=", ">=", "=", "=="):
        raise parser.unexpected("'<', '>' or '='")
    sign = parser.advance().text.replace("==", "=")
    right = parser.expression()
    parser.expect_end()
    sides = [re.sub(r"[\s`]", "", side.span.text) for side in (left, right)]
    label = f"({sides[0]})" + ("" if sides[1] == "0" else f"-({sides[1]})")
    return Hypothesis(Binary("-", left, right, left.span.through(right.span)), sign, f"{label} {sign} 0")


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
    if isinstance(alpha, str) or not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    rows = []
    for hypothesis in map(parse_hypothesis, as_list(texts)):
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
        favourable = int(COMPARISONS[hypothesis.sign](draws, 0).sum())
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
    return np.float64(
        float(np.exp(-0.5 * (draws / bandwidth) ** 2).mean() / (bandwidth * np.sqrt(2 * np.pi)))
    )
