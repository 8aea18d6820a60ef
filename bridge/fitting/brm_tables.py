"""A formula fit's tables in brms's layout. They go by the nodes' names, so they serve any brms model."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bridge.display import Display
from bridge.formula.names import level_name
from bridge.result.columns import axis_names
from bridge.result.result import Result

_HEADINGS = {
    "Smoothing Spline Hyperparameters": r"(sds_.*)",
    "Gaussian Process Hyperparameters": r"((?:sdgp|lscale)_.*)",
    "Regression Coefficients": r"(?:b|bs|bsp|bcs|bme|bmi|bmo)_(.*)",
    "Monotonic Simplex Parameters": r"simo_(.*)",
}
_HIDDEN = re.compile(r"(lprior|Intercept)($|_|\[)|(r|z|s|zs|zgp|L|prior|Xme|Ymi|err|zerr)_")


def estimates(
    fit: Result, names: Sequence[str], labels: Sequence[str], prob: float, robust: bool
) -> pd.DataFrame:
    """As fixef() gives them."""
    table = fit.summary(names, prob=prob, robust=robust).iloc[:, [0, 1, 2, 4]]
    lower, upper = (f"Q{heading.removesuffix('%')}" for heading in table.columns[2:])
    return table.set_axis(["Estimate", "Est.Error", lower, upper], axis="columns").set_axis(list(labels))


def coefficients(fit: Result) -> dict[str, str]:
    """The label of each population-level coefficient, by its name."""
    return _matching(fit, _HEADINGS["Regression Coefficients"])


def _matching(fit: Result, pattern: str) -> dict[str, str]:
    names = fit.columns([node for node in fit if re.fullmatch(pattern, node)]).names
    return {name: re.sub(f"^{pattern}$", r"\1", name) for name in names}


def group_effects(
    fit: Result, typed: Mapping[str, Sequence[str]], prob: float, robust: bool
) -> dict[str, pd.DataFrame]:
    """`typed` has the levels as the data spell them, where the draws' names have dots for spaces."""
    parts = defaultdict(list)
    for node in (node for node in fit if node.startswith("r_")):
        group, _, dpar = node[2:].partition("__")
        levels, coefs = axis_names(fit.posterior[node].shape[2:], fit.labels.get(node))
        spelling = {level_name(level): level for level in typed.get(group, ())}
        levels = [spelling.get(level, level) for level in levels]
        index = pd.MultiIndex.from_product(
            [[f"{dpar}_{c}" if dpar else c for c in coefs], levels], names=["coef", "level"]
        )
        parts[group].append(estimates(fit, [node], list(map(str, index)), prob, robust).set_axis(index))
    return {group: pd.concat(tables) for group, tables in parts.items()}


def hyperparameters(fit: Result) -> dict[str, dict[str, str]]:
    """For each grouping, the labels of its sds and correlations."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for node in fit:
        if found := re.fullmatch(r"(sd|cor)_(.+?)__(.+)", node):
            groups[found[2]][node] = f"{found[1]}({found[3].replace('__', ',')})"
    return groups


def printed(fit: Result, heading: Mapping[str, str], references: Mapping[str, str]) -> Display:
    sections = {title: _matching(fit, pattern) for title, pattern in _HEADINGS.items()}
    before: dict[str, dict[str, str]] = {}
    for group, labels in hyperparameters(fit).items():
        effects = next(
            (fit.posterior[n] for n in fit if n == f"r_{group}" or n.startswith(f"r_{group}__")), None
        )
        levels = "" if effects is None else f" (Number of levels: {effects.shape[2]})"
        before[f"{'Multilevel Hyperparameters:\n' * (not before)}~{group}{levels}"] = labels
    sections = before | {f"{title}:": labels for title, labels in sections.items()}
    shown = {name.partition("[")[0] for labels in sections.values() for name in labels}
    others = fit.columns([node for node in fit if node not in shown and not _HIDDEN.match(node)]).names
    sections["Further Distributional Parameters:"] = {name: name for name in others}
    width = max(map(len, heading))
    blocks: list[str | pd.DataFrame] = ["\n".join(f"{key:>{width}}: {text}" for key, text in heading.items())]
    for title, labels in sections.items():
        if labels:
            blocks += [title, _section(fit, labels)]
    if references:
        blocks.append(
            "Reference levels: " + "; ".join(f"{name} = {level}" for name, level in references.items())
        )
    return Display([*blocks, *(f"Note: {note}" for note in fit.notes)])


def _section(fit: Result, labels: Mapping[str, str]) -> pd.DataFrame:
    summary = fit.summary(list(labels)).set_axis(list(labels.values()))
    columns = {"Estimate": "mean", "Est.Error": "sd", "l-95% CI": "2.5%", "u-95% CI": "97.5%"}
    # Two decimals, as in brms, but more where those would hide the estimate.
    decimals = np.clip(1 - np.floor(np.log10(summary["sd"].where(summary["sd"] > 0, 1))), 2, 10).astype(int)
    table = {
        new: [f"{x:.{d}f}" for x, d in zip(summary[old], decimals, strict=True)]
        for new, old in columns.items()
    }
    for new, old, digits in (("Rhat", "rhat", 2), ("Bulk_ESS", "ess_bulk", 0), ("Tail_ESS", "ess_tail", 0)):
        table[new] = ["NA" if np.isnan(x) else f"{x:.{digits}f}" for x in summary[old]]
    return pd.DataFrame(table, summary.index)
