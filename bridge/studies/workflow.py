"""A study's optional workflow.py: the steps that study.toml cannot say."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bridge.errors import InputError


class Workflow:
    """Its functions are `prepare`, `derive`, `exact` and `plots`; docs/validation.md describes them."""

    def __init__(self, file: Path) -> None:
        self._file = file.resolve()
        with self._explaining():
            self._names = runpy.run_path(str(self._file), run_name="workflow") if file.is_file() else {}

    def has(self, step: str) -> bool:
        return callable(self._names.get(step))

    def call(self, step: str, *arguments: Any) -> dict[str, Any]:
        """The step's answer; empty where the workflow has no such step, or it returned None."""
        with self._explaining():
            answer = self._names[step](*arguments) if self.has(step) else None
        if answer is not None and not hasattr(answer, "items"):
            raise InputError(f"{self._file}: {step}() must return a dict, not {type(answer).__name__}.")
        return {} if answer is None else {str(name): value for name, value in answer.items()}

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self._file)]
            raise InputError(f"{self._file}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
