"""`compare`: do two runs have the same posterior?"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bridge.agreement.checks import run_checks
from bridge.agreement.comparison import Comparison
from bridge.agreement.margins import DEFAULT_MARGINS, Margin, read_margins
from bridge.agreement.matching import match
from bridge.agreement.profile import profile, tail_cuts
from bridge.errors import InputError
from bridge.result.columns import split_element
from bridge.result.result import Names, Result

__all__ = ["Comparison", "compare"]

MOST_CORRELATED = 1000


def compare(
    a: Result,
    b: Result,
    names: Names = None,
    *,
    mapping: Mapping[str, str] | None = None,
    margin: Margin = DEFAULT_MARGINS["mean"],
) -> Comparison:
    """Test whether two runs have the same means, spreads, tails and correlations."""
    margins = read_margins(margin)
    if not (isinstance(a, Result) and isinstance(b, Result)):
        raise InputError(f"compare takes two Results, not {type(a).__name__} and {type(b).__name__}.")
    matched = match(a, b, names, mapping or {})
    correlated = smallest_nodes(matched.a.names, MOST_CORRELATED)
    cuts = tail_cuts(matched.a, matched.b)
    profiles = profile(matched.a, cuts, correlated), profile(matched.b, cuts, correlated)
    notes = []
    if len(correlated) < len(matched.a.names):
        notes.append(
            f"Correlations were tested among the {len(correlated):,} quantities in the smallest nodes."
        )
    for label, side in (("a", a), ("b", b)):
        if divergent := int(np.sum(side.sample_stats.get("diverging", 0))):
            notes.append(f"{divergent} transitions diverged in {label}.")
    checks = run_checks(*profiles, margins)
    return Comparison(checks, margins, matched.only_a, matched.only_b, notes, profiles)


def smallest_nodes(names: Sequence[str], most: int) -> list[int]:
    """Positions of at most `most` quantities. Small nodes are the parameters; large ones are per patient."""
    nodes = [split_element(name)[0] for name in names]
    sizes = Counter(nodes)
    return sorted(sorted(range(len(names)), key=lambda position: sizes[nodes[position]])[:most])
