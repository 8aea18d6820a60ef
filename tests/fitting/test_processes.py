"""Workers: R's failures, Ctrl-C, the CmdStan cache, and what an import loads."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import bridge as br
from bridge.engines import r


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("stop('no such arm')", "no such arm"),
        ("quit('no')", "ended suddenly"),
        ("tools::pskill(Sys.getpid(), 11)", "ended suddenly"),
    ],
)
def test_r_fails_with_an_exception_and_the_next_call_works(body, message):
    with pytest.raises(br.EngineError, match=message):
        r.call(f"function() {body}")
    assert r.call("function(x) x + 1", x=1.0)[0] == 2


def test_values_cross_to_r_and_back_in_their_places():
    matrix = np.arange(6.0).reshape(2, 3)
    frame = pd.DataFrame({"k": pd.Categorical([10, 2], [2, 10]), "n": pd.array([1, None], "Int64")})
    found = r.call(
        "function(m, d) list(cell = m[1, 2], t = t(m), code = as.integer(d$k), gap = is.na(d$n))",
        m=matrix,
        d=frame,
    )
    assert (found["cell"][0], found["code"].tolist(), found["gap"].tolist()) == (1, [2, 1], [False, True])
    np.testing.assert_array_equal(found["t"], matrix.T)


@pytest.mark.parametrize("engine", ["jags", "r", "stan"])
def test_ctrl_c_stops_a_fit_and_leaves_no_process(engine, tmp_path):
    (tmp_path / "m.jags").write_text("model { for (i in 1:300) { y[i] ~ dgamma(a, 1) } a ~ dunif(0, 9) }")
    (tmp_path / "y.csv").write_text("y\n" + "1.5\n2.5\n" * 150)
    words = [
        "bridge",
        "jags",
        "m.jags",
        "--data",
        "y.csv",
        "--iter",
        "100000000",
        "--thin",
        "100000",
        "--engine",
        engine,
    ]
    process = psutil.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while sum(sum(p.cpu_times()[:2]) for p in [process, *process.children(recursive=True)]) < 4:
        time.sleep(0.1)
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=30)[1].strip() == "interrupted"
    assert process.returncode == 130
    assert not [p for p in psutil.wait_procs(family, timeout=10)[1] if p.status() != psutil.STATUS_ZOMBIE]


def test_two_processes_build_one_cmdstan_program(tmp_path):
    script = """import bridge as br
fit = br.stan("parameters { real x; } model { x ~ normal(3, 1); }", engine="cmdstan", seed=1)
print(round(fit["x"].mean()))"""
    environment = os.environ | {"BRIDGE_CACHE_DIR": str(tmp_path)}
    racers = [
        subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    assert [racer.communicate()[0] for racer in racers] == ["3\n", "3\n"]
    assert len([file for file in (tmp_path / "cmdstan").iterdir() if file.suffix != ".lock"]) == 1


def test_importing_the_package_its_help_and_its_plugin_loads_no_library():
    script = """import sys, bridge, bridge.pytest_plugin, bridge.cli as cli
for command in cli.COMMANDS: cli._parser(command)
print([name for name in ("numpy", "pandas", "matplotlib", "pyjags", "stanli", "rpy2") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_every_public_name_exists():
    assert all(getattr(br, name) is not None for name in br.__all__)
