"""Visit the values of discrete parameters that a few draws miss.

A state with a probability of 1 in 1,000 can hold most of the expected cost, and no other state shows what a model
does there.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bridge.agreement.probing import DEEPEST_DROP, Probe, Prober, is_constrained

HIGHEST_STATE = 30
_MOST_SPLITS = 16  # for each node


def unseen_states(prober: Prober, base: Probe, probes: Sequence[Probe]) -> Iterator[Probe]:
    """`base` with the cells of one discrete node at a value that they have in none of the probes."""
    vectors = np.array([probe.vector for probe in probes])
    is_state = ((vectors == np.round(vectors)) & (vectors <= HIGHEST_STATE)).all(axis=0)
    for node, values in prober.points(base.vector)[0].items():
        if not is_state[is_own := prober.nodes == node].all() and is_constrained(values):
            is_state &= ~is_own  # a share that is always 0, as for a transition that cannot happen
    if not is_state.any():
        return
    limits = prober.limits(base)
    lowest, highest = np.fmin(*limits[:, 0]), np.fmax(*limits[:, 1])
    for node in dict.fromkeys(prober.nodes[is_state].tolist()):
        is_own = is_state & (prober.nodes == node)
        seen, splits = vectors[:, is_own], _MOST_SPLITS
        for value in range(HIGHEST_STATE + 1):
            is_unseen = is_own & (vectors != value).all(axis=0) & ~(value < lowest) & ~(value > highest)
            groups = [np.flatnonzero(is_unseen)] if is_unseen.any() else []
            is_remote = bool(groups)
            # All cells move at once. Where that proves nothing, each half is tried alone.
            while groups:
                cells = groups.pop()
                vector = base.vector.copy()
                vector[cells] = value
                probe = prober.attempt(vector, "state")
                drop = np.inf if probe is None else probe.drop(base)
                is_remote &= drop > DEEPEST_DROP * len(cells)
                if probe and (drop < DEEPEST_DROP or (probe.is_finite and not probe.departs_from(base))):
                    yield probe
                elif len(cells) > 1 and splits and (np.isfinite(drop) or (seen == value).any()):
                    groups += np.array_split(cells, 2)
                    splits -= 1
            if is_remote and value > seen.max():
                break
