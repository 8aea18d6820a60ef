"""The three verdicts, and what every object that carries one shares."""

from collections.abc import Iterable
from typing import Literal, NoReturn

from bridge.display import Shown

type Verdict = Literal["agree", "inconclusive", "differ"]

SEVERITY = {"agree": 0, "inconclusive": 1, "differ": 2}


def worst(verdicts: Iterable[str]) -> Verdict:
    found = set(verdicts)
    return "differ" if "differ" in found else "agree" if found == {"agree"} else "inconclusive"


class Judged(Shown):
    def __bool__(self) -> NoReturn:
        # Otherwise `assert compare(a, b)` would pass whatever the verdict.
        raise TypeError('There are three verdicts, not two. Test .verdict == "agree".')
