"""What the commands share: exit codes, JSON output, and the guard that keeps outputs off inputs."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from bridge.errors import InputError
from bridge.files import PathLike, destination

CHECK_FAILED = 1
BAD_INPUT = 2
ENGINE_FAILED = 3
INCONCLUSIVE = 4
INTERRUPTED = 130


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would overwrite another file."""
    taken = {Path(path).expanduser().resolve(): "an input" for path in inputs if path}
    for output in (Path(path).expanduser() for path in outputs if path):
        for other, role in taken.items():
            if output.resolve() == other or (output.exists() and other.exists() and output.samefile(other)):
                raise InputError(f"{output} is also {role}, and would be overwritten. Choose another name.")
        taken[destination(output)] = "another output"


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(value: object) -> str:
    """Strict JSON: NumPy values become plain ones, and NaN and infinity null."""
    return json.dumps(_plain(value), indent=2, ensure_ascii=False, allow_nan=False)
