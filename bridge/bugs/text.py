"""Model text as people have it, made into text that JAGS reads. Line numbers are kept."""

from pathlib import Path

from bridge.files import PathLike, read_text
from bridge.syntax.source import Source, plain_text


def read_model(model: PathLike) -> Source:
    """A model from its file, or from its text (a string with a brace in it)."""
    if isinstance(model, str) and "{" in model:
        return Source(plain_text(model) + "\n", "model")
    return Source(plain_text(read_text(model, "model file")) + "\n", Path(model).name)
