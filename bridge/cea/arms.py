"""Arms by label or by position, and the matching of one list of labels with another."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

from bridge.data.levels import label_of
from bridge.errors import InputError, UnknownNameError, listing, suggestion

type Arm = int | str
type Interventions = Iterable[object] | Mapping[object, object] | None

_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?")


def folded(label: str) -> str:
    return " ".join(label.split()).casefold()


def is_code(label: str) -> bool:
    return _NUMBER.fullmatch(label) is not None


def arm_position(labels: Sequence[str], arm: object, argument: str) -> int:
    """The position from 0 of an arm given by its label, or by its position from 1."""
    if isinstance(arm, str):
        if arm in labels:
            return labels.index(arm)
        matches = [i for i, label in enumerate(labels) if folded(label) == folded(arm)]
        if len(matches) != 1:
            raise UnknownNameError(f"{argument}={arm!r} is not one of the arms.{suggestion(arm, labels)}")
        return matches[0]
    if isinstance(arm, bool) or not isinstance(arm, Real) or not float(arm).is_integer():
        raise InputError(f"{argument} must be an arm's label or its position from 1, not {arm!r}.")
    position = int(float(arm))
    if codes := [label for label in labels if is_code(label)]:
        example = str(position) if str(position) in codes else codes[0]
        raise InputError(
            f"{argument}={position} could be a position or a label, as the arms are {listing(labels)}. "
            f'Give the label as text, such as {argument}="{example}".'
        )
    if not 1 <= position <= len(labels):
        raise InputError(
            f"{argument}={position} is not an arm. They are numbered from 1, as in R, to {len(labels)}: "
            f"{listing(labels)}."
        )
    return position - 1


def chosen_comparators(labels: Sequence[str], ref: int, comparison: Arm | Iterable[Arm] | None) -> list[int]:
    if comparison is None:
        return [arm for arm in range(len(labels)) if arm != ref]
    several = isinstance(comparison, Iterable) and not isinstance(comparison, str)
    given = comparison if several and isinstance(comparison, Iterable) else [comparison]
    chosen = list(dict.fromkeys(arm_position(labels, arm, "comparison") for arm in given))
    if not chosen:
        raise InputError("comparison is empty. Name at least one arm, or leave it out to compare with all.")
    if ref in chosen:
        raise InputError(f"'{labels[ref]}' is the reference, so it cannot also be a comparator.")
    return chosen


def check_distinct(labels: Sequence[str], what: str) -> None:
    if "" in labels:
        raise InputError(f"Name {list(labels).index('') + 1} in {what} is blank.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"Each arm needs a name of its own, but {what} repeat {listing(repeated)}.")


def matching_order(wanted: Sequence[str], found: Sequence[str]) -> list[int] | None:
    """Where each wanted label is among those found, if they are the same labels but for letter case."""
    for key in (str, folded):
        positions = {key(label): i for i, label in enumerate(found)}
        if len(positions) == len(found) == len(wanted) and positions.keys() == set(map(key, wanted)):
            return [positions[key(label)] for label in wanted]
    return None


def mismatch(first: Sequence[str], first_is: str, second: Sequence[str], second_is: str) -> InputError:
    sides = []
    for labels, others, side in ((first, second, first_is), (second, first, second_is)):
        known = set(map(folded, others))
        if alone := [f"'{label}'" for label in labels if folded(label) not in known]:
            sides.append(f"only in {side}: {listing(alone)}")
    return InputError(f"The arms of {first_is} and {second_is} do not match ({'; '.join(sides)}).")


def named_arms(
    found: Sequence[str] | None, count: int, interventions: Interventions, ordered: bool = True
) -> tuple[list[str], list[int]]:
    """The arms' final labels, and the columns that they stand for.

    `found` are the labels that the data carry, and `ordered` is whether their order means anything.
    """
    in_place = list(range(count))
    own = list(found or (f"intervention {i + 1}" for i in in_place))
    if interventions is None:
        return own, in_place
    if isinstance(interventions, Mapping):
        for old, new in interventions.items():
            known = found or [str(i + 1) for i in in_place]
            own[arm_position(known, label_of(old), "interventions")] = label_of(new)
        check_distinct(own, "interventions")
        return own, in_place
    if isinstance(interventions, str | set | frozenset) or not isinstance(interventions, Iterable):
        raise InputError(f"interventions must be a list with one name for each arm, not {interventions!r}.")
    names = [label_of(name) for name in interventions]
    check_distinct(names, "interventions")
    if len(names) != count:
        raise InputError(f"interventions has {len(names)} names, but there are {count} arms: {listing(own)}.")
    if found is None:
        return names, in_place
    if (order := matching_order(names, found)) is not None:
        return names, order
    positions = {folded(label): i for i, label in enumerate(found)}
    if not ordered or any(positions.get(folded(name), i) != i for i, name in enumerate(names)):
        raise InputError(
            f"{mismatch(names, 'interventions', found, 'the data')} To rename arms, give interventions as "
            "a dict from the old names to the new."
        )
    return names, in_place
