"""The steps of `same_model`, and the evidence that they gather."""

from collections.abc import Collection, Sequence

import numpy as np

from bridge.agreement.outputs import Outputs, PairedOutputs
from bridge.agreement.pairing import NameMapping
from bridge.agreement.probing import DEEPEST_DROP, Probe, Prober
from bridge.agreement.random_outputs import RandomComparison, compare_random
from bridge.agreement.states import unseen_states
from bridge.agreement.thresholds import crossings, extremes
from bridge.errors import listing
from bridge.result.density import NOISE_SHARE, ROUNDING_ROOM, Point, rounding_allowance, unequal_cells

_FEWEST_POINTS = 3
_MOST_CONFIRMED = 6
_SIMULATED_POINTS = 8
_POOL = 10  # the extremes are those of this many times the draws that are searched
_COARSEST = 1.0  # a log density that is known no better than this shows nothing
_FINEST_SHARE = 1e-13

type Pair = tuple[Probe, Probe]  # a point, and the one that it is held against


class Examination:
    """`findings` are differences, and `doubts` are reasons why their absence proves nothing."""

    def __init__(
        self, prober: Prober, mapping: NameMapping, names: Collection[str] | None, seed: int
    ) -> None:
        self.prober, self._mapping, self._names, self._seed = prober, mapping, names, seed
        self.findings: list[str] = []
        self.doubts: list[str] = []
        self.probes: list[Probe] = []
        self.parameters: list[str] = []
        self.unequal: list[str] = []
        self.compared: list[str] = []
        self.simulated: list[str] = []
        self.random = RandomComparison([], [], 0, np.inf)
        self.searched = 0
        self._outputs: PairedOutputs | None = None

    def run(self, count: int, searched: int) -> None:
        """With `count` draws of each side, and `searched` more for thresholds."""
        prober, size = self.prober, max(count, searched * _POOL)
        pools = [prober.a.points(size, self._seed), prober.b.points(size, self._seed + 1)]
        self.probes = prober.posterior([pool[:count] for pool in pools])
        finite = [probe for probe in self.probes if probe.is_finite]
        if not finite and self.probes:
            self.findings.append(
                "Each side finds the other's draws impossible, so their bounds or their data differ."
            )
            return
        if len(finite) < _FEWEST_POINTS and len(finite) == len(self.probes):
            self.doubts.append("Too few of the draws have a finite density.")
            return
        base = finite[0]
        if any(probe.departs_from(base) for probe in finite):
            base = min(finite, key=prober.blur)
        pairs = [(probe, base) for probe in self.probes]
        if not any(probe.departs_from(base) for probe in self.probes):
            pairs += prober.wider(finite)
        if not any(probe.is_one_sided or prober.parts(probe, origin) for probe, origin in pairs):
            pairs += [(probe, base) for probe in unseen_states(prober, base, finite)]
        sides = Outputs(prober.a, [p.a for p in finite]), Outputs(prober.b, [p.b for p in finite])
        self._outputs = outputs = PairedOutputs(*sides, self._mapping, self._names)
        self.compared = [link.name for link in outputs.fixed]
        self.unequal = list(outputs.misshapen)
        self.probes = [probe for probe, _ in pairs]
        self._compare(pairs, outputs)
        self._compare_small_cells(outputs, finite)
        others: list[Probe] = []
        if searched and not (self.findings or self.unequal):
            others = self._search(pools, count, searched, base, outputs)
        if not self.findings:
            self._test_bounds(base)
        if self.unequal:
            self.findings.append(f"These deterministic nodes differ: {listing(self.unequal)}.")
        if outputs.random:
            self._simulate(outputs, finite, others)
        if rounding_allowance(base.a.log_density, base.b.log_density) > _COARSEST:
            self.doubts.append("The log densities are so large that rounding would hide a difference.")

    def uncovered(self, names: Sequence[Collection[str]]) -> list[list[str]]:
        """Among some nodes of each side, those that were not compared."""
        if (outputs := self._outputs) is None:
            return [[], []]
        links = [*outputs.fixed, *(outputs.random if self.simulated else ())]
        found = [
            outputs.a.uncovered(names[0], [link.a for link in links]),
            outputs.b.uncovered(names[1], [link.b for link in links]),
        ]
        return [[name for name in side if name not in self.unequal] for side in found]

    def _compare_densities(self, pairs: Sequence[Pair]) -> None:
        departures = [(probe, base) for probe, base in pairs if probe.departs_from(base)]
        if not departures:
            return
        departures.sort(key=lambda pair: -abs(pair[0].gap(pair[1])))
        clear = next((pair for pair in departures if self.prober.parts(*pair)), None)
        probe, base = clear or departures[0]
        # Where rounding blurs every whole move, a node that is moved alone can still show a difference.
        involved = self.prober.involved(base, probe)
        if clear or involved:
            probe = probe if clear else next(iter(involved.values()))
            self.parameters = list(involved)
            amount = f"by up to {abs(probe.gap(base)):.3g}" if probe.is_finite else "in where they are finite"
            involving = f", and that involves {listing(involved)}" if involved else ""
            self.findings.append(f"The log densities differ {amount}{involving}.")
        elif not self.searched and len(pairs) - len(departures) < _FEWEST_POINTS:
            self.doubts.append("At most draws the log densities turn on the last digits of a parameter.")

    def _compare(self, pairs: Sequence[Pair], outputs: PairedOutputs) -> None:
        self._compare_densities(pairs)
        for probe, base in pairs:
            if nodes := [node for node in _unequal(outputs, probe, base) if node not in self.unequal]:
                self.unequal += self._beyond_rounding(outputs, probe, nodes)

    def _compare_small_cells(self, outputs: PairedOutputs, finite: Sequence[Probe]) -> None:
        """A risk may share a node with a budget. A gap at every draw is no accident, though small beside that."""
        nodes = [name for name in self.compared if name not in self.unequal]
        for probe in finite:
            found = outputs.unequal(probe.a, probe.b, share=_FINEST_SHARE) if nodes else []
            found = [node for node in nodes if node in found]
            nodes = self._beyond_rounding(outputs, probe, found, _FINEST_SHARE) if found else []
        self.unequal += nodes

    def _beyond_rounding(
        self, outputs: PairedOutputs, probe: Probe, nodes: Collection[str], share: float = NOISE_SHARE
    ) -> list[str]:
        nudged = self.prober.nudged(probe)
        a, b = outputs.a.vector(probe.a.derived), outputs.b.vector(probe.b.derived)
        found = []
        with np.errstate(invalid="ignore"):
            blur_a = np.fmax(*(np.abs(outputs.a.vector(each.a.derived) - a) for each in nudged))
            blur_b = np.fmax(*(np.abs(outputs.b.vector(each.b.derived) - b) for each in nudged))
            for link in (link for link in outputs.fixed if link.name in nodes):
                x, y, blur = a[link.a], b[link.b], blur_a[link.a] + blur_b[link.b]
                is_unequal = unequal_cells(x, y, share) | (np.isnan(x) != np.isnan(y))
                if (is_unequal & ~(np.abs(x - y) < ROUNDING_ROOM * blur)).any():
                    found.append(link.name)
        return found

    def _search(
        self, pools: Sequence[Sequence[Point]], count: int, searched: int, base: Probe, outputs: PairedOutputs
    ) -> list[Probe]:
        """Look with the quicker densities, and put what they find to the real ones. Returns the draws used."""
        quick = self.prober.quicker()
        start = quick.at(base.vector, base.kind)
        chosen = [
            [
                pool[i]
                for i in dict.fromkeys([*extremes(pool)[:searched], *range(count, len(pool))[:searched]])
            ]
            for pool in pools
        ]
        drawn = quick.posterior(chosen)
        finite = [probe for probe in drawn if probe.is_finite]
        pairs = [(probe, start) for probe in drawn]
        pairs += quick.wider(finite, factors=(2,), most=searched) if finite else ()
        seen = [start, *(probe for probe, _ in pairs if probe.is_finite)]
        pairs += [(probe, start) for probe in crossings(quick, outputs, seen)]
        self.searched = len(pairs)
        suspects = [
            (self.prober.at(probe.vector, probe.kind), self.prober.at(origin.vector, origin.kind))
            for probe, origin in [p for p in pairs if p[0].departs_from(p[1]) or _unequal(outputs, *p)][
                :_MOST_CONFIRMED
            ]
        ]
        self.probes += [probe for probe, _ in suspects]
        self._compare(suspects, outputs)
        return finite

    def _test_bounds(self, base: Probe) -> None:
        quick = self.prober.quicker()
        # With a stand-in on one side only, a translation could be held to itself.
        if quick.a is not self.prober.a and quick.b is not self.prober.b:
            start = quick.at(base.vector, base.kind)
            if start.is_finite and not any(quick.bounds(start)):
                return
        for node, probe in self.prober.bounds(base):
            moved = probe.vector[(probe.vector != base.vector) & (self.prober.nodes == node)]
            side = "a" if np.isfinite(probe.a.log_density) else "b"
            self.findings.append(f"The bounds of {node} differ: only {side} allows {moved[0]:.8g}.")
            self.parameters.append(node)
            self.probes.append(probe)

    def _simulate(self, outputs: PairedOutputs, finite: Sequence[Probe], others: Sequence[Probe]) -> None:
        spread = finite[:: -(-len(finite) // _SIMULATED_POINTS)]
        points, more = ([self.prober.points(probe.vector) for probe in probes] for probes in (spread, others))
        self.random = found = compare_random(outputs, points, more, self._seed)
        names = [link.name for link in outputs.random]
        if not found.draws:
            self.doubts.append(f"A side stops with an error when it draws {listing(names)}.")
            return
        self.simulated = names
        if found.unequal:
            self.findings.append(f"These random outputs differ in distribution: {listing(found.unequal)}.")
        if found.entangled:
            self.findings.append(
                f"These random outputs differ in their dependence: {listing(found.entangled)}."
            )
        self.unequal += [node for node in (*found.unequal, *found.entangled) if node not in self.unequal]


def _unequal(outputs: PairedOutputs, probe: Probe, base: Probe) -> list[str]:
    """Far from the posterior a node can overflow or saturate, so only indicators and ranks count there."""
    if not probe.is_finite:
        return []
    is_far = probe.kind == "wider" and probe.drop(base) >= DEEPEST_DROP
    return outputs.unequal(probe.a, probe.b, only_whole=is_far)
