import os

import matplotlib
import pytest

matplotlib.use("Agg")
# Two test processes and their workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def command(capsys):
    """Run `bridge WORDS...` in this process; give its exit code, output and errors."""
    from bridge.cli import main

    def run(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run
