"""Rows of a table of studies that pool its other rows, as under a forest plot."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.data.coincidence import last_place
from bridge.data.row_labels import Rows
from bridge.data.summaries import CERTAIN, DOUBTFUL, Match
from bridge.data.summary_rows import Verdict, find_summaries
from bridge.trials.trial import Study, to_row

_EXACT = 1e-4  # of a standard error: no study comes so near by chance
_COARSE = 0.15  # a standard error that is rounded by more than this share matches too easily to be enough
_LARGEST_SUBGROUP = 100

# For a row and the run that it may pool: 0 if it must, CERTAIN if it may, and 1 if it does not.
type _Test = Callable[[int, list[int]], float]


def pooled_rows(studies: Mapping[str, Study], rounding: Floats | None = None) -> Verdict:
    """Judged from the numbers that the analysis uses, whatever else the table holds.

    For estimates, `rounding` holds how far each of them, and each standard error, may be from its true value.
    """
    table, labels = pd.DataFrame(map(to_row, studies.values())), list(studies)
    means = table.filter(like="mean")
    if rounding is None and means.empty:
        verdict = find_summaries(table.assign(study=labels))
        known = {match.row for match in (*verdict.certain, *verdict.doubtful)}
        verdict.doubtful += [Match(row, "sum", CERTAIN) for row in _exact_sums(table.to_numpy()) - known]
        return verdict
    named = Rows(pd.DataFrame({"study": labels}))
    oddities = np.array([named.oddity(row) for row in range(len(labels))])
    is_study = oddities > 1
    if rounding is None:
        test = _of_means(means.to_numpy(), table.filter(like="patients").to_numpy())
    else:
        test = _of_estimates(table["estimate"].to_numpy(), table["se"].to_numpy(), rounding, oddities)
    verdict = Verdict(labels.__getitem__)
    for row, odds in _matching(test, len(labels)).items():
        (verdict.doubtful if odds or is_study[row] else verdict.certain).append(
            Match(row, "pooled result", odds)
        )
    return verdict


def _exact_sums(counts: Floats) -> set[int]:
    """Studies whose events and sizes in both arms are those of a run beside them, however small and round."""
    if counts.shape[1] < 4:
        return set()
    running = np.vstack([0 * counts[0], counts.cumsum(axis=0)])
    places = {tuple(sums): place for place, sums in enumerate(running.round(6))}
    return {
        row
        for row, own in enumerate(counts)
        if own.all()  # rare events, at 0 or 1 in equal arms, do add up by chance
        and len(set(own)) > 2
        and (
            places.get(tuple((running[row] - own).round(6)), row) < row - 1
            or places.get(tuple((running[row + 1] + own).round(6)), row) > row + 2
        )
    }


def _matching(test: _Test, count: int) -> dict[int, float]:
    """A subgroup's row follows its studies, and those for the whole table come first or last."""
    found: dict[int, float] = {}
    studies: list[int] = []
    subgroup: list[int] = []
    for row in range(count):
        runs = [subgroup] if len(subgroup) <= _LARGEST_SUBGROUP else []
        runs += [studies] if row >= count - 4 and runs != [studies] else []
        if (odds := min((test(row, run) for run in runs if len(run) > 1), default=1)) < 1:
            found[row] = odds
        else:
            subgroup = [row] if row - 1 in found else [*subgroup, row]
            studies.append(row)
    if len(studies) > 2 and (odds := test(0, studies[1:])) < 1:
        found[0] = odds
    # Within a table there are many chances to match, so there a rounded row needs another to bear it out.
    return {} if len(found) == 1 and 0 < (row := min(found)) < count - 2 and found[row] else found


def _of_means(means: Floats, patients: Floats) -> _Test:
    def test(row: int, run: list[int]) -> float:
        if (patients[row] != patients[run].sum(axis=0)).any():
            return 1
        places = last_place(means[[row, *run]]).min(axis=0)
        averages = np.array([np.average(means[run], 0, patients[run]), means[run].mean(axis=0)])
        if not (np.abs(averages - means[row]) <= places + 1e-9 * np.abs(averages)).all(axis=1).any():
            return 1
        return 0 if len(run) > 2 and (100 * places < np.ptp(means[run], axis=0)).all() else CERTAIN

    return test


def _of_estimates(values: Floats, errors: Floats, rounding: Floats, oddities: Floats) -> _Test:
    """Only an exact match puts in doubt a row that is named as studies are."""
    blur, is_study = rounding[1] / errors, oddities > 1
    is_apart = oddities < DOUBTFUL
    is_apart[-1] |= is_study[:-1].all()

    def test(row: int, run: list[int]) -> float:
        widest = 10 * (errors[run].max() ** 2 + values[run].var()) / len(run)
        if errors[row] ** 2 > widest or np.ptp(values[run]) == 0:
            return 1
        means, pooled_errors = _pools(values[run], errors[run])
        gaps = np.abs([means - values[row], pooled_errors - errors[row]]) / errors[row]
        if blur[row] < _EXACT and (gaps < _EXACT).all(axis=0).any():
            return 0
        if is_study[row]:
            return 1
        # There are more ways to pool than these, Bayesian ones among them, and all come out near one of these.
        if (
            is_apart[row]
            and ((gaps[0] < 0.5) & (gaps[1] < 0.35)).any()
            and errors[row] < np.median(errors[run])
        ):
            return CERTAIN
        # A coarse row must also stand at an end, and be more precise than studies are.
        is_at_end = row == 0 or row >= len(values) - 3
        is_precise = errors[row] < max(errors[run].min(), np.median(errors[run]) / 2)
        if blur[row] > _COARSE and not (is_apart[row] or (is_at_end and is_precise)):
            return 1
        allowed = np.array([rounding[0, row] / errors[row], blur[row]]) + 0.002
        allowed += [rounding[0, run].mean() / errors[row], blur[run].mean()]
        is_near = (gaps <= allowed[:, None]).all(axis=0)
        # Mantel and Haenszel's or Peto's estimate cannot be had from these rows, but is close to the fixed one.
        is_near[0] |= row == len(values) - 1 and len(run) > 2 and gaps[0, 0] < 0.25 and gaps[1, 0] < 0.05
        return CERTAIN if is_near.any() else 1

    return test


def _pools(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The pooled estimates and standard errors: fixed, DerSimonian-Laird, REML, and Knapp-Hartung's of both."""
    variances = errors**2
    weights = 1 / variances
    q = weights @ (values - np.average(values, weights=weights)) ** 2
    moment = max((q - len(values) + 1) / (weights.sum() - weights @ weights / weights.sum()), 0)
    restricted = moment
    for _ in range(50):  # Viechtbauer 2005, J Educ Behav Stat 30:261
        weights = 1 / (variances + restricted)
        excess = (values - weights @ values / weights.sum()) ** 2 - variances
        before, restricted = restricted, max(weights**2 @ excess / (weights @ weights) + 1 / weights.sum(), 0)
        if abs(restricted - before) <= 1e-7 * before:
            break
    weights = 1 / (variances + np.array([[0], [moment], [restricted]]))
    totals = weights.sum(axis=1)
    means = weights @ values / totals
    scatter = (weights * (values - means[:, None]) ** 2).sum(axis=1) / (len(values) - 1)
    return np.append(means, means[1:]), np.sqrt(np.append(1 / totals, (scatter / totals)[1:]))
