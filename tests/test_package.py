"""The package, installed by pip alone, does its main job outside the checkout with no R and no compiler."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_and_a_git_install_validate_on_the_embedded_engines(tmp_path):
    """One test, so that both share one installation of the dependencies."""
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "bridge/py.typed" in names
    assert any(name.endswith("licenses/LICENSE") for name in names)

    call(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    bare = {"PATH": str(programs), "HOME": str(tmp_path), "LANG": os.environ.get("LANG", "C.UTF-8")}

    def validate(*studies):
        call(programs / "bridge", "validate", *studies, "--out", "out", cwd=tmp_path, env=bare)
        results = json.loads((tmp_path / "out" / "results.json").read_text())
        assert results["verdict"] == "passed"
        assert "not checked" in {
            check["verdict"] for study in results["studies"] for check in study["checks"]
        }
        return [claim["verdict"] for study in results["studies"] for claim in study["claims"]]

    call(programs / "pip", "install", "--no-compile", wheel)
    verdicts = validate("gabrio_cea", "protected_tavr")
    assert set(verdicts) == {"reproduced", "error in the source", "not checked"}
    assert verdicts.count("not checked") == 6  # the graph counts, which only R2jags passes on

    if not (ROOT / ".git").exists():
        pytest.skip("an install from git needs a clone")
    call(programs / "pip", "install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    assert set(validate("liver_transplant_meta")) == {"reproduced"}
