"""A batch's function and tasks as they travel to the workers."""

import dis
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from types import CodeType
from typing import Any

from bridge.errors import InputError
from bridge.workers.pickling import Modules, Sender, digest, own_modules


class Parcel:
    """`common` goes to every worker: the function, and each object that two tasks, or it and a task, share."""

    def __init__(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> None:
        with own_modules() as own:
            self._pack(function, _listed(function, tasks, own), own)

    def _pack(self, function: object, tasks: list[Any], own: Modules) -> None:
        in_tasks = [_objects_in(task, own) for task in tasks]
        modules: list[object] = []
        while True:  # until the modules that functions import bring no more
            met = list(chain(_objects_in((function, modules), own), *in_tasks))
            codes = {part for part in met if isinstance(part, CodeType)}
            words = {s.argval for code in codes for s in dis.get_instructions(code) if "IMPORT_" in s.opname}
            named = [f"{name}." for name in own if any(f".{name}".endswith(f".{word}") for word in words)]
            if modules == (modules := [own[m] for m in own if any(n.startswith(f"{m}.") for n in named)]):
                break
        if hiding := [code.co_name for code in codes if "globals" in code.co_names]:
            raise InputError(
                f"{hiding[0]} calls globals(), which hides what it needs. Use a dict of your own."
            )
        counts, numbers, shared = Counter(map(id, met)), dict[int, int](), list[object]()

        def number(part: object) -> int | None:
            if counts[id(part)] > 1 and not isinstance(part, str | bytes) and id(part) not in numbers:
                numbers[id(part)] = len(shared)
                shared.append(part)
            return numbers.get(id(part))

        self.contents = function, modules, tasks
        self.reads_environment = any({"environ", "getenv"}.intersection(code.co_names) for code in codes)
        self.classes = list(dict.fromkeys(part for part in met if isinstance(part, type)))
        self.tasks = [_packed(task, own, number) for task in tasks]
        self.common = _packed((function, modules, shared, self.classes), own, lambda _: None)


def _listed(function: object, tasks: Iterable[Any], own: Modules) -> list[Any]:
    """A loop runs each task before the next is made, so it would not see what making the next one changes."""
    if isinstance(tasks, Collection):
        return list(tasks)
    made = [(task, digest((function, task), own)) for task in tasks]
    if any(digest((function, task), own) != at_first for task, at_first in made):
        raise InputError(
            "The generator changes a task that it has already given, or a setting that the function reads. "
            "Have it give a new object each time, holding all that differs."
        )
    return [task for task, _ in made]


def _objects_in(value: object, own: Modules) -> list[object]:
    (sender := Sender(own, lambda _: None)).dump(value)
    return [part for _, part in sorted(sender.memo.copy().values())]


def _packed(value: object, own: Modules, number: Callable[[object], int | None]) -> bytes:
    sender = Sender(own, (buffer := io.BytesIO()).write)
    sender.persistent_id = number
    sender.dump(value)
    return buffer.getvalue()
