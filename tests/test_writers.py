"""Every writer, when the disk takes no more: our own error, the old file whole, and nothing left behind."""

import contextlib
import errno
import gc
import os
import resource
from pathlib import Path

import numpy as np
import pytest

import bridge as br
from bridge.files import write_files, write_text
from bridge.studies.validation import Validation
from bridge.testing import PosteriorSnapshot
from bridge.trial_economics.comparison import TrialModels

pytestmark = [
    pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning"),
    # openpyxl's temporary files fail once more as they are collected.
    pytest.mark.filterwarnings("ignore:.*Exception ignored:pytest.PytestUnraisableExceptionWarning"),
]
SAVED = Path(__file__).parent / "loading" / "format_1"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def room_for(size):
    """Python ignores SIGXFSZ, so a write past the limit fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def trial():
    return br.load(SAVED / "trial_cea.nc")


def snapshot():
    fit = br.Result(posterior={"x": np.random.default_rng(1).normal(size=(4, 2000))})
    return lambda path: PosteriorSnapshot(Path(path).with_suffix(""), is_updating=True)(fit)


WRITERS = {
    "fit.nc": lambda: trial().save,
    "fit.rds": lambda: trial().to_rds,
    "models.nc": lambda: TrialModels({"only": trial()}).save,
    "cea.nc": lambda: trial().cea(ref="1").save,
    "cea.rds": lambda: trial().cea(ref="1").to_rds,
    "cea.xlsx": lambda: trial().cea(ref="1").to_excel,
    "validation.html": lambda: Validation([]).report,
    "junit.xml": lambda: Validation([]).to_junit,
    "snapshot.toml": snapshot,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_leaves_what_was_there(name):
    (write := WRITERS[name]())(name)
    size = Path(name).stat().st_size
    Path(name).write_text("precious")
    for room in (10, size // 2):
        with room_for(room):
            with pytest.raises(br.WriteError, match=f"Cannot write {name}: File too large"):
                write(name)
            gc.collect()
        assert [(file.name, file.read_text()) for file in Path().iterdir()] == [(name, "precious")]


def test_files_that_belong_together_are_replaced_together():
    fit = trial()
    Path("model.jags").write_text("precious")
    Path("data.rds").mkdir()
    with pytest.raises(br.InputError, match="it is a folder"):
        fit.save_model(".")
    with room_for(100), pytest.raises(br.WriteError, match="Cannot write large"):
        write_files({"model.jags": "short", "large": "x" * 200})
    assert Path("model.jags").read_text() == "precious"
    assert sorted(file.name for file in Path().iterdir()) == ["data.rds", "model.jags"]


def test_commands_report_a_failed_write(command):
    with room_for(200):
        saving = command("summary", SAVED / "jags.nc", "--out", "fit.nc")
        starting = command("new", "study")
    assert (saving[0], saving[2]) == (2, "error: Cannot write fit.nc: File too large.\n")
    assert (starting[0], [path.name for path in Path().rglob("*")]) == (2, ["study"])
    assert command("new", "study")[0] == 0


def test_brm_returns_a_fit_that_it_cannot_save(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(br.BridgeWarning, match="No space left on device. The fit is returned unsaved"):
        fit = br.brm("y ~ 1", {"y": [1.0, 2.0, 4.0, 3.0]}, chains=1, iter=200, seed=1, file="fit")
    assert (fit.n_draws, list(Path().iterdir())) == (100, [])


def test_a_private_file_stays_private_and_a_pipe_stays_a_pipe():
    Path("private").touch(0o600)
    write_text("private", "new")
    assert Path("private").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with pytest.raises(br.InputError, match="device or pipe"):
        write_text("pipe", "new")
    assert Path("pipe").is_fifo()
