"""Assertions for regression tests. Only "agree" passes: a run too short to tell fails, and says so."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.agreement.compare import compare
from bridge.agreement.margins import DEFAULT_MARGINS, Margin
from bridge.agreement.matching import named_columns
from bridge.agreement.same_model import same_model
from bridge.agreement.snapshot import compare_with_snapshot, snapshot_text
from bridge.errors import InputError
from bridge.files import make_folder, replacing
from bridge.result.result import Names, Result

__all__ = ["PosteriorSnapshot", "assert_same_model", "assert_same_posterior"]
__tracebackhide__ = True  # pytest then points at the user's own line

_ADVICE = "If that is intended, run pytest --update-posteriors and review the change."


def assert_same_posterior(a: Any, b: Any, names: Names = None, **options: Any) -> None:
    """The arguments are those of `compare`."""
    if (comparison := compare(a, b, names, **options)).verdict != "agree":
        raise AssertionError(repr(comparison))


def assert_same_model(a: Result, b: Result, **options: Any) -> None:
    """The arguments are those of `same_model`."""
    if (comparison := same_model(a, b, **options)).verdict != "agree":
        raise AssertionError(repr(comparison))


@dataclass
class PosteriorSnapshot:
    """What the `posterior_snapshot` fixture gives. Each call in a test has a file of its own."""

    stem: Path
    is_updating: bool
    calls: int = 0

    def __call__(self, fit: Result, names: Names = None, *, margin: Margin = DEFAULT_MARGINS["mean"]) -> None:
        """Assert that the fit's posterior is the stored one."""
        if not isinstance(fit, Result):
            raise InputError(f"A snapshot is of a Result, not {type(fit).__name__}.")
        self.calls += 1
        path = self.stem.with_name(f"{self.stem.name}{f'.{self.calls}' if self.calls > 1 else ''}.toml")
        columns = named_columns(fit, names, "the fit")
        if self.is_updating:
            make_folder(path.parent)
            # A run that is too short to agree with itself must not replace a good reference.
            with replacing(path) as scratch:
                scratch.write_text(snapshot_text(fit, columns), encoding="utf-8")
                if (own := compare_with_snapshot(fit, columns, scratch, margin)).verdict != "agree":
                    raise AssertionError(
                        f"This run is too short for a snapshot, even against itself.\n{own!r}"
                    )
            return
        if not path.exists():
            raise AssertionError(
                f"There is no snapshot {path}. Run pytest --update-posteriors, and commit it."
            )
        try:
            comparison = compare_with_snapshot(fit, columns, path, margin)
        except InputError as error:
            raise AssertionError(f"{error} {_ADVICE}") from None
        if comparison.verdict != "agree":
            advice = f"\n\n{_ADVICE}" * (comparison.verdict == "differ")
            raise AssertionError(f"a is {path.name}, and b this run.\n{comparison!r}{advice}")
