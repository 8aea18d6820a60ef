"""Hold a fit's engines against each other: the same draws, the same model, the same posterior."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from bridge.agreement.compare import Comparison, compare
from bridge.agreement.matching import is_bookkeeping
from bridge.agreement.same_model import same_model
from bridge.errors import BridgeError, listing
from bridge.result.columns import split_element
from bridge.result.result import Result
from bridge.studies.outcome import AGREE, DIFFER, FAILED, Check
from bridge.studies.runs import BRM, BRMS, COLUMNS, R2JAGS, SHORT_JAGS
from bridge.studies.study import Fit
from bridge.studies.verdicts import INCONCLUSIVE

# The two JAGS builds link different LAPACKs, so multivariate nodes can differ in their last digits.
_LAST_DIGITS = 1e-9


def engine_checks(fit: Fit, results: Mapping[str, Result], unmixed: Mapping[str, str]) -> Iterator[Check]:
    """`unmixed` says where each run has not converged."""

    def attempt(
        subject: str, test: Callable[..., tuple[str, str] | tuple[str, str, bool]], *arguments: object
    ) -> Check:
        try:
            return Check(fit.name, subject, *test(*arguments))
        except BridgeError as error:
            return Check(fit.name, subject, FAILED, str(error))

    if R2JAGS in results and SHORT_JAGS in results:
        yield attempt("same draws: JAGS, R2jags", _same_draws, results[SHORT_JAGS], results[R2JAGS])
    for first, second in pairwise(column for column in COLUMNS if column in results):
        a, b = results[first], results[second]
        crosses_to_brm = second in (BRM, BRMS) and first != BRM and bool(fit.jags or fit.stan)
        yield attempt(
            f"same model: {first}, {second}", _same_model, a, b, fit.brm_names if crosses_to_brm else {}
        )
        wanted = [split_element(text)[0] for text in fit.monitors] + [n for c in fit.claims for n in c.nodes]
        if shared := [node for node in dict.fromkeys(wanted) if node in a and node in b]:
            doubts = [f"{name} {unmixed[name]}" for name in (first, second) if unmixed[name]]
            yield attempt(f"same posterior: {first}, {second}", _same_posterior, a, b, shared, doubts)


def _same_draws(ours: Result, theirs: Result) -> tuple[str, str]:
    def unlike(tolerance: float) -> list[str]:
        return [
            node
            for node, draws in ours.posterior.items()
            if node not in theirs.posterior
            or draws.shape != theirs.posterior[node].shape
            or not np.allclose(draws, theirs.posterior[node], tolerance, tolerance, equal_nan=True)
        ]

    if different := unlike(_LAST_DIGITS):
        return DIFFER, listing(different)
    return AGREE, f"{ours.n_chains * ours.n_draws} draws, {'to 9 digits' if unlike(0) else 'bit for bit'}"


def _same_model(a: Result, b: Result, mapping: Mapping[str, str]) -> tuple[str, str]:
    comparison = same_model(a, b, mapping=mapping)
    return comparison.verdict, "" if comparison.verdict == AGREE else comparison.reason


def _same_posterior(a: Result, b: Result, nodes: list[str], doubts: list[str]) -> tuple[str, str, bool]:
    comparison = compare(a, b, nodes)
    if comparison.withheld:
        return INCONCLUSIVE, comparison.headline(), True
    if comparison.verdict == INCONCLUSIVE and doubts:
        return INCONCLUSIVE, "; ".join(doubts), True
    if comparison.verdict == AGREE and all(map(is_bookkeeping, nodes)):
        return INCONCLUSIVE, f"the runs share only {listing(nodes)}", False
    return comparison.verdict, _unsettled(comparison), False


def _unsettled(comparison: Comparison) -> str:
    if comparison.verdict != INCONCLUSIVE:
        return "" if comparison.verdict == AGREE else comparison.headline()
    margin = np.ceil(comparison.supported_margin * 100) / 100
    return (
        f"{listing(comparison.quantities(INCONCLUSIVE), most=4)}: the runs support a margin of {margin:g} sd"
    )
