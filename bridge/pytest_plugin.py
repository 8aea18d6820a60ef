"""The `posterior_snapshot` fixture. pytest loads this for every run, so it imports nothing until used."""

from __future__ import annotations

import re
import zlib
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from bridge.testing import PosteriorSnapshot


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--update-posteriors", action="store_true", help="write hta-bridge's snapshots again")


@pytest.fixture
def posterior_snapshot(request: pytest.FixtureRequest) -> PosteriorSnapshot:
    """Call it with a fit, to hold that to the reference stored in posteriors/ beside the test file."""
    from bridge.testing import PosteriorSnapshot

    test = request.node.nodeid.partition("::")[2]
    name = re.sub(r"[^a-z0-9_]+", "-", test)[:100]
    # Two tests must not come to share a file, even where file names ignore case.
    name += f"-{zlib.crc32(test.encode()):08x}" if name != test else ""
    folder = request.path.parent / "posteriors" / request.path.stem
    return PosteriorSnapshot(folder / name, request.config.getoption("--update-posteriors"))
