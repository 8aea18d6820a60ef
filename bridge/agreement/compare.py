"""`compare`: do two runs have the same posterior, or lead to the same decision?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bridge.agreement.checks import run_checks
from bridge.agreement.comparison import Comparison
from bridge.agreement.margins import DEFAULT_MARGINS, Margin, read_margins
from bridge.agreement.matching import Matched, is_bookkeeping, match
from bridge.agreement.mixing import doubt
from bridge.agreement.profile import Profile, profile, tail_cuts
from bridge.errors import InputError, listing
from bridge.result.columns import split_element
from bridge.result.result import Names, Result

if TYPE_CHECKING:
    from bridge.cea.analysis import CEA
    from bridge.trials.effect import Effect

__all__ = ["Comparison", "compare"]

MOST_CORRELATED = 1000


def compare(
    a: Result | CEA | Effect,
    b: Result | CEA | Effect,
    names: Names = None,
    *,
    mapping: Mapping[str, str] | None = None,
    margin: Margin = DEFAULT_MARGINS["mean"],
    wtp: float | Sequence[float] | None = None,
) -> Comparison:
    """Test whether two runs have the same means, spreads, tails and correlations.

    They differ only if both have converged, in every quantity that they hold. They agree only if they share
    a node of the model: the deviance, `lprior` and constants are not enough, unless `names` asks for them.

    Parameters
    ----------
    a, b : two Results; two CEAs, for their increments, net benefits and acceptability; or two Effects, for
        the effect and its clinical probabilities.
    names : the nodes or elements to compare; by default, all that both have.
    mapping : for nodes or elements of `a`, what `b` calls them.
    margin : how far means may differ, in posterior sds; the other margins scale with it. Or a dict with any
        of "mean", "spread", "tail", "correlation" and "probability".
    wtp : for CEAs, the thresholds at which to compare the decision; 25,000 by default.
    """
    margins = read_margins(margin)
    if isinstance(a, Result) and isinstance(b, Result):
        if wtp is not None:
            raise InputError("wtp applies to two CEAs. Compare a.cea() with b.cea().")
        first, second, events = a, b, list[str]()
        runs = [a], [b]
    else:
        from bridge.agreement.decisions import as_results, runs_behind

        first, second, events = as_results(a, b, wtp)
        runs = [*runs_behind(a), first], [*runs_behind(b), second]
    matched = match(first, second, names, mapping or {})
    correlated = smallest_nodes(matched.a.names, MOST_CORRELATED)
    cuts = tail_cuts(matched.a, matched.b)
    profiles = profile(matched.a, cuts, correlated), profile(matched.b, cuts, correlated)
    notes = []
    if len(correlated) < len(matched.a.names):
        notes.append(
            f"Correlations were tested among the {len(correlated):,} quantities in the smallest nodes."
        )
    for label, side in (("a", first), ("b", second)):
        if divergent := int(np.sum(side.sample_stats.get("diverging", 0))):
            notes.append(f"{divergent} transitions diverged in {label}.")
    checks = run_checks(*profiles, margins, events)
    gap = _gap_in_coverage(matched, profiles) if names is None else ""
    comparison = Comparison(checks, margins, matched.only_a, matched.only_b, notes, profiles, gap)
    return comparison.allowing_for(*(map(doubt, side) for side in runs))


def _gap_in_coverage(matched: Matched, profiles: tuple[Profile, Profile]) -> str:
    """Why what the runs share cannot stand for their posteriors; empty if it can."""
    telling = np.array([not is_bookkeeping(name) for name in matched.a.names])
    if matched.only_a or matched.only_b:
        telling &= np.minimum(*(side.facts["modal_share"] for side in profiles)) < 1
    if telling.any():
        return ""
    return f"the runs share only {listing(matched.a.names, most=4)}, and no node of the model that varies"


def smallest_nodes(names: Sequence[str], most: int) -> list[int]:
    """Positions of at most `most` quantities. Small nodes are the parameters; large ones are per patient."""
    nodes = [split_element(name)[0] for name in names]
    sizes = Counter(nodes)
    return sorted(sorted(range(len(names)), key=lambda position: sizes[nodes[position]])[:most])
