"""A summary pasted as R2jags, jagsUI, coda, rstan, brms or OpenBUGS prints it: its figures, and its run."""

import re
from typing import Any

from bridge.errors import InputError, suggestion
from bridge.studies.printed import read_printed
from bridge.syntax.source import plain_text

PERCENTILE = re.compile(r"\d{1,2}(\.\d+)?%")
# Those that map to nothing are passed over. R2jags's n.eff is too crude to use.
_HEADINGS = {
    **{name: name for name in ("mean", "sd", "median", "ess", "mcse", "probability")},
    **{"mu.vect": "mean", "sd.vect": "sd", "estimate": "mean", "est.error": "sd"},
    **{"val2.5pc": "2.5%", "val97.5pc": "97.5%"},
    **{"n_eff": "ess", "ess_bulk": "ess", "bulk_ess": "ess", "mc_error": "mcse", "time-series_se": "mcse"},
    **dict.fromkeys(("rhat", "n.eff", "se_mean", "ess_tail", "tail_ess", "naive_se"), ""),
    **dict.fromkeys(("start", "sample", "overlap0", "f"), ""),
}
_FIGURE = re.compile(r"[-+<>£$€]*\.?\d\S*|NA|NaN|TRUE|FALSE")
_COUNT = r"(\d[\d.e+]*)"
_JAGS_RUN = re.compile(
    rf"{_COUNT} chains, each with {_COUNT} iterations \(first {_COUNT} discarded\)(?:, n\.thin = {_COUNT})?"
)
_STAN_RUN = re.compile(rf"{_COUNT} chains, each with iter ?= ?{_COUNT}; warmup ?= ?{_COUNT}; thin ?= ?(\d+)")
_DIC = re.compile(r"var\(deviance\)/2\)\s*p[VD] = ([-\d.]*\d) and DIC = ([-\d.]*\d)")


def _unprefixed(text: str) -> str:
    """Less the marks that knitr puts before output."""
    return re.sub(r"^[ \t]*(##|#>)", "", plain_text(text), flags=re.MULTILINE)


def _cells(line: str) -> list[str]:
    """Split at spaces, other than those within an index or a heading."""
    line = re.sub(r",\s+(?=[^\[]*\])", ",", line)
    line = re.sub(r"\b(Naive|Time-series|MC) (SE|error)\b", r"\1_\2", line)

    def percentile(end: re.Match[str]) -> str:
        return f"{50 + float(end[2]) / (2 if end[1] == 'u' else -2):g}%"

    return re.sub(
        r"\bQ(\d[\d.]*)\b(?=\s+Q|\s*$)", r"\1%", re.sub(r"\b([lu])-(\d\d)% CI", percentile, line)
    ).split()


def _key(heading: str) -> str | None:
    return heading if PERCENTILE.fullmatch(heading) else _HEADINGS.get(heading.lower())


def _is_row(cells: list[str]) -> bool:
    # 2.5% may be a heading or a figure, so the first cell decides.
    if cells and cells[0].lower() in ("node", "parameter", "variable") and None not in map(_key, cells[1:]):
        return False
    if len(cells) < 2 or "=" in cells or cells[0].endswith(":") or None not in map(_key, cells):
        return False
    has_heading = any(cell.lower() in _HEADINGS for cell in cells[1:])
    return not has_heading and 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in cells[1:]) >= len(cells) - 1


def _keys(headings: list[str], width: int, where: str) -> list[str]:
    if len(headings) - width not in (0, 1):
        raise InputError(
            f"{where}: give a line of headings, then a node and one figure for each on each line."
        )
    for heading in (heading for heading in headings[-width:] if _key(heading) is None):
        raise InputError(f"{where}: '{heading}' is not a known heading.{suggestion(heading, _HEADINGS)}")
    return [str(_key(heading)) for heading in headings[-width:]]


def _brms_name(label: str, section: str) -> str:
    """brms prints `sd(Intercept)` under `~site` for sd_site__Intercept, and `x` for the coefficient b_x."""
    if (group := re.match(r"~(\S+)", section)) and (inner := re.fullmatch(r"(sd|cor)\((.*)\)", label)):
        return f"{inner[1]}_{group[1]}__{inner[2].replace(',', '__')}"
    return f"b_{label}" if section.startswith(("Regression Coefficients", "Population-Level")) else label


def pasted_rows(text: str, where: str) -> dict[str, dict[str, Any]]:
    """Each node's figures. Words may stand above and below the tables, but a table ends only at an empty line,
    so that a spoilt row is never passed over."""
    text = _unprefixed(text)
    rows: dict[str, dict[str, Any]] = {}
    above: list[str] = []  # the lines since the last row
    keys: list[str] = []
    section, is_in_table = "", False
    for line in map(str.strip, text.splitlines()):
        cells = _cells(line)
        if not _is_row(cells):
            # R prints a wide table in parts, each under its own headings.
            if is_in_table and cells and None in map(_key, cells):
                raise InputError(f"{where}: '{line[:60]}' is not a node and its figures.")
            above, is_in_table = above + [line] * bool(cells), False
            continue
        if above or not keys:
            keys, section = _keys(_cells("".join(above[-1:])), len(cells) - 1, where), "".join(above[-2:-1])
        (name, *figures), above, is_in_table = cells, [], True
        if len(figures) != len(keys):
            raise InputError(
                f"{where}: '{name}' has {len(figures)} figures, not {len(keys)}. Write NA for a gap."
            )
        row = rows.setdefault(_brms_name(name, section), {})
        for key, cell in zip(keys, figures, strict=True):
            if key in row:
                raise InputError(f"{where}: the {key} of '{name}' is given twice.")
            if key and cell not in ("NA", "NaN"):
                row[key] = read_printed(cell, where).centre if key in ("ess", "mcse") else cell
    if text.strip() and not rows:
        raise InputError(f"{where}: give a line of headings, then a node and its figures on each line.")
    # Stan's log density depends on the constants that a program drops.
    rows.pop("lp__", None)
    dic = _DIC.search(text)
    return rows | ({"pV": {"value": dic[1]}, "DIC": {"value": dic[2]}} if dic else {})


def pasted_run(text: str) -> dict[str, Any]:
    """The run that the printout's own heading describes, in the keys of `published`."""
    text = _unprefixed(text)
    if found := _JAGS_RUN.search(text):
        sampler = {"sampler": "other"} if re.search("fit using (Win|Open)BUGS", text) else {}
        return sampler | dict(
            zip(("n_chains", "n_iter", "n_burnin", "n_thin"), map(float, found.groups("1")), strict=True)
        )
    if found := _STAN_RUN.search(text):
        return dict(zip(("chains", "iter", "warmup", "thin"), map(float, found.groups()), strict=True))
    return {}
