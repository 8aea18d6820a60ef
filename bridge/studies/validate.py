"""`validate`: run studies on their engines, lengthen the runs that cannot decide, and judge every claim."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache as remembered
from importlib.util import find_spec
from os import PathLike as OsPath
from pathlib import Path
from typing import Any

from bridge.agreement.mixing import divergent, unconverged
from bridge.arguments import as_list, check_choice, whole_number
from bridge.engines import cmdstan, r
from bridge.errors import BridgeError, InputError, MissingEngineError, UnsupportedError
from bridge.files import PathLike
from bridge.result.result import Result
from bridge.studies.bcea_check import bcea_check
from bridge.studies.cross_checks import engine_checks
from bridge.studies.fitting import Fitter
from bridge.studies.judging import FitJudge
from bridge.studies.outcome import FAILED, Check, ClaimOutcome, StudyOutcome
from bridge.studies.runs import COLUMNS, JAGS, Run, Task, planned_runs, with_derived
from bridge.studies.study import ENGINES, Fit, read_study, shipped_studies, study_file
from bridge.studies.validation import Validation
from bridge.studies.verdicts import INCONCLUSIVE, NOT_CHECKED, UNCONVERGED_LENGTHENING

_ABSENT = {
    "jags": ("JAGS", "pyjags is not installed"),
    "cmdstan": ("CmdStan", "it is not installed, so the embedded Stan stands in"),
    "r": ("live R", "R or rpy2 is not installed"),
}


def validate(
    studies: PathLike | Iterable[PathLike] | None = None,
    *,
    engines: str | Sequence[str] | None = None,
    budget: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    progress: bool | None = None,
) -> Validation:
    """Check the published figures of one or more studies. A study that fails does not stop the others.

    Parameters
    ----------
    studies : folders that hold a study.toml, or names of shipped studies; all the shipped ones by default.
    engines : among "jags", "stan", "cmdstan" and "r"; by default, those that each study lists.
    budget : the most that a run is lengthened, as a multiple, when it is too short to decide a claim.
    workers, scheduler, progress : as in `batch`.
    cache : keep each fit, and reuse it while its model, data, initial values, settings and software are
        unchanged: True for the user's cache, or a folder.
    """
    chosen = None if engines is None else as_list(engines)
    for engine in chosen or ():
        check_choice("engines", engine, ENGINES)
    budget = None if budget is None else whole_number("budget", budget)
    names = [studies] if isinstance(studies, str | OsPath) else list(studies or shipped_studies().values())
    is_installed = remembered(_is_installed)
    sessions = [_Session(name, chosen, budget, is_installed) for name in names]
    fitter, label = Fitter(workers, scheduler, cache, progress), "Fitting"
    while pending := _longest_first([entry for session in sessions for entry in session.pending()]):
        results = fitter.fit([task for _, _, task in pending], label)
        for (session, run, _), result in zip(pending, results, strict=True):
            session.receive(run, result)
        label = "Sampling further"
    return Validation([session.finish() for session in sessions])


def _is_installed(engine: str) -> bool:
    if engine == "cmdstan":
        return cmdstan.version() is not None
    return r.has_package("base") if engine == "r" else engine == "stan" or find_spec("pyjags") is not None


def _longest_first(pending: list[tuple[_Session, Run, Task]]) -> list[tuple[_Session, Run, Task]]:
    """Long JAGS runs and one task of each program to compile, then the tasks that reuse those programs."""
    compiled: set[tuple[str, ...]] = set()

    def rank(entry: tuple[_Session, Run, Task]) -> tuple[int, float]:
        _, run, task = entry
        if task.program is None:
            return (0, -task.size) if run.column == JAGS and task.size > 1e7 else (2, 0)
        is_first = task.program not in compiled
        compiled.add(task.program)
        return (1 if is_first else 3), 0

    return sorted(pending, key=rank)


@dataclass
class _FitState:
    runs: dict[str, Run] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    unmixed: dict[str, str] = field(default_factory=dict)  # where each run has not converged
    claims: list[ClaimOutcome] | None = None  # None until the latest results are judged


class _Session:
    """One study on its way through the rounds of sampling."""

    def __init__(
        self,
        name: PathLike,
        engines: Sequence[str] | None,
        budget: int | None,
        is_installed: Callable[[str], bool],
    ) -> None:
        self.outcome = StudyOutcome(Path(name).name)
        self._fits: dict[Fit, _FitState] = {}
        self._waiting: list[Run] = []
        self._stopped: set[tuple[Fit, str]] = set()  # runs that failed, and are not tried again
        self._engines: set[str] = set()
        with self._keeping_errors():
            study = read_study(study_file(name), budget)
            self.outcome = StudyOutcome(study.name, study)
            for engine in engines or study.engines:
                if is_installed(engine):
                    self._engines.add(engine)
                else:
                    self._engines |= {"stan"} if engine == "cmdstan" else set()
                    self.outcome.checks.append(Check("", _ABSENT[engine][0], NOT_CHECKED, _ABSENT[engine][1]))
            for engine in (e for e in study.engines if engines and e not in engines and e in _ABSENT):
                self.outcome.checks.append(Check("", _ABSENT[engine][0], NOT_CHECKED, "it was not asked for"))
            self._fits = {fit: _FitState() for fit in study.fits}
            self._waiting = list(planned_runs(study, self._engines))
        # Counted before any run can fail, so that a tolerance does not depend on which did.
        self._tests = sum(len(run.fit.claims) for run in self._waiting if run.column in COLUMNS) or 1

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except (BridgeError, OSError) as error:
            self.outcome.error = self.outcome.error or str(error)
            self.outcome.is_bad_input = isinstance(error, InputError | OSError)

    def pending(self) -> list[tuple[_Session, Run, Task]]:
        with self._keeping_errors():
            runs, self._waiting = self._waiting, []
            return [(self, run, run.task()) for run in runs or self._further_runs()]
        return []

    def receive(self, run: Run, result: Result | Exception) -> None:
        state = self._fits[run.fit]
        if isinstance(result, Exception):
            self._stopped.add((run.fit, run.column))
            verdict = NOT_CHECKED if isinstance(result, UnsupportedError | MissingEngineError) else FAILED
            cause = str(result) if isinstance(result, BridgeError) else repr(result)
            self.outcome.checks.append(Check(run.fit.name, run.column, verdict, cause))
            self.outcome.is_bad_input |= verdict == FAILED and isinstance(result, InputError)
            return
        self._stopped.add((run.fit, run.column))  # until the workflow has taken it too
        with self._keeping_errors():
            state.results[run.column] = with_derived(run, result) if run.column in COLUMNS else result
            state.unmixed[run.column] = (
                unconverged(state.results[run.column]) if run.column in COLUMNS else ""
            )
            state.runs[run.column], state.claims = run, None
            self._stopped.remove((run.fit, run.column))

    def _judged(self, fit: Fit) -> list[ClaimOutcome]:
        state = self._fits[fit]
        if state.claims is None:
            reference = next((name for name, run in state.runs.items() if run.is_reference), None)
            judge, state.claims = FitJudge(fit, state.results, state.unmixed, reference, self._tests), []
            for claim in fit.claims:
                with self._keeping_errors():
                    state.claims.append(judge.outcome(claim))
        return state.claims

    def _further_runs(self) -> Iterator[Run]:
        """Each run in doubt, and for each open claim the run that would settle it with the least lengthening."""
        for fit, state in self._fits.items():
            usable = {
                name: run
                for name, run in state.runs.items()
                if run.length < run.study.budget and (fit, name) not in self._stopped
            }
            factors: dict[str, float] = {}
            for name, run in usable.items():
                if state.unmixed[name]:
                    factors[name] = UNCONVERGED_LENGTHENING
                elif run.length == 1 and divergent(state.results[name]):
                    factors[name] = 2  # once, for the smaller steps that come with it
            for claim in (claim for claim in self._judged(fit) if claim.verdict == INCONCLUSIVE):
                needs = {n: f.lengthen for n, f in claim.findings.items() if n in usable and f.lengthen > 1}
                if any(finding.blames_source for finding in claim.findings.values()):
                    # The precise value is known. All that can change is our measure of the published run.
                    needs = {
                        n: needs[n]
                        for n in needs
                        if usable[n].is_reference and not claim.findings[n].is_trusted
                    }
                if needs:
                    name = min(needs, key=lambda name: needs[name])
                    factors[name] = max(factors.get(name, 1), needs[name])
            yield from (usable[name].lengthened(factor) for name, factor in factors.items())

    def finish(self) -> StudyOutcome:
        outcome = self.outcome
        for fit, state in self._fits.items():
            outcome.claims += self._judged(fit)
            results = {name: state.results[name] for name in COLUMNS if name in state.results}
            outcome.results[fit.name] = results
            for name, result in results.items():
                notes = list(result.notes)
                if (length := state.runs[name].length) > 1:
                    notes.insert(0, f"It was made {length:.1f} times longer to reach a verdict.")
                outcome.notes += [f"{fit.name} on {name}: {note}" for note in notes]
            outcome.checks += engine_checks(fit, state.results, state.unmixed)
            with self._keeping_errors():
                check = bcea_check(fit, next(iter(results.values()), None), "r" in self._engines)
                outcome.checks += [check] if check else []
        return outcome
