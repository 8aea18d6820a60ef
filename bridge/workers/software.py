"""Digests of the software that a result depends on."""

import hashlib
import sys
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


@cache
def package_digest() -> str:
    """Of this package's source, which can change under one version number. Line ends do not count."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.glob("*/*.stan")]
    # A wheel holds the shipped studies and models inside the package, and a checkout beside it.
    texts = [
        f.read_text("utf-8")
        for f in files
        if f.relative_to(PACKAGE).parts[0] not in ("validation", "models_stan")
    ]
    return hashlib.sha256("".join(sorted(texts)).encode()).hexdigest()


def software_digest() -> str:
    """Of this package, Python, its libraries and any conda environment, whose records' names hold the versions."""
    records = [record for folder in sys.path for record in Path(folder).glob("*.dist-info")]
    names = sorted({path.name for path in [*records, *Path(sys.prefix).glob("conda-meta/*")]})
    return hashlib.sha256(repr((package_digest(), sys.version, names)).encode()).hexdigest()
