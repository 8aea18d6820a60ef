import os
import sys

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
# Two test processes and their workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def command(capsys):
    """Run `bridge WORDS...` in this process; give its exit code, output and errors."""
    from bridge.cli import main

    def run(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run
