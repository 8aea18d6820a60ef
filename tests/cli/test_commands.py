"""The commands that fit, translate, summarise and compare."""

import json
import re
import shlex

import pytest

import bridge as br
from benchmarks.simulated_trials import Scenario
from bridge import cli


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.jags").write_text("model { for (i in 1:n) { y[i] ~ dnorm(mu, 1) } mu ~ dnorm(0, 1) }")
    (tmp_path / "m.stan").write_text(
        "data { int n; vector[n] y; } parameters { real mu; } model { y ~ normal(mu, 1); mu ~ normal(0, 1); }"
    )
    (tmp_path / "d.csv").write_text("Y;s\n1,5;1\n2,5;1\n4,0;1\n")


def run_json(command, line):
    code, out, err = command(*shlex.split(line), "--json")
    assert code == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    ("line", "node"),
    [
        ("jags m.jags --data d.csv --set n=3", "mu"),
        ("jags m.jags --data d.csv --set n=3 --engine stan --monitor mu", "mu"),
        ("stan m.stan --data d.csv --set n=3", "mu"),
        (
            "brm 'y | se(s) ~ 1' --data d.csv --prior 'prior(normal(0, k), class = Intercept)' --set k=1",
            "b_Intercept",
        ),
    ],
)
def test_each_fit_has_the_conjugate_posterior(command, line, node):
    row = run_json(command, f"{line} --seed 1")["summary"][node]
    assert (row["mean"], row["sd"]) == pytest.approx((2, 0.5), abs=0.05)


def test_a_translation_runs_from_its_files(command):
    assert (
        command(*shlex.split("translate m.jags --data d.csv --set n=3 --out t.stan --data-out t.json"))[0]
        == 0
    )
    assert run_json(command, "stan t.stan --data t.json --seed 1")["summary"]["mu"]["mean"] == pytest.approx(
        2, abs=0.05
    )


def test_saved_fits_are_summarised_and_compared_with_exit_codes(command):
    for line in (
        "3 --iter 12000 --thin 1 --out a.rds",
        "3 --engine stan --iter 8000 --out b.nc",
        "2 --out c.nc",
        "3 --iter 200 --out d.nc",
    ):
        assert command(*f"jags m.jags --data d.csv --seed 1 --set n={line}".split())[0] == 0
    assert run_json(command, "summary a.rds --nodes mu")["summary"].keys() == {"mu"}
    assert run_json(command, "summary b.nc --hypothesis 'mu > 2'")[0]["Post.Prob"] == pytest.approx(
        0.5, abs=0.03
    )
    assert [command("compare", "a.rds", other)[0] for other in ("b.nc", "c.nc", "d.nc")] == [0, 1, 4]
    assert [command("compare", "b.nc", other, "--model")[0] for other in ("d.nc", "c.nc")] == [0, 1]


def test_trial_cea_compares_models_and_writes_its_files(command, tmp_path):
    Scenario(missing=True).trial(1, 80).to_csv("p.csv", index=False)
    line = "trial-cea p.csv --effect QALY --cost cost --arm arm --ref new --cost-family gamma,lognormal"
    line += " --seed 1 --iter 400"
    found = run_json(command, f"{line} --effect-shift new=-0.1 --html r.html --out f.nc --save-model model")
    assert found["models"].keys() == {"normal-gamma", "normal-lognormal"}
    assert br.load("f.nc").settings["mnar"] == {"effect_shift": {"control": 0, "new": -0.1}}
    assert "Missing not at random" in (tmp_path / "r.html").read_text()
    assert (tmp_path / "model" / "model.jags").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("jags m.jags --data d.csv --out d.csv", "would be overwritten"),
        ("translate m.jags --data d.csv --set n=3 --out m.jags", "would be overwritten"),
        ("jags m.jags --data d.csv", "Unknown variable n"),
        ("jags m.jags --data d.csv --set n=three", "a name and a number"),
        ("stan m.jags", "Syntax error"),
        ("summary d.csv", "not a saved fit"),
        ("compare a.nc b.nc", "does not exist"),
        ("jgas", "Did you mean 'jags'"),
    ],
)
def test_bad_input_is_one_message_and_code_2(command, line, message, tmp_path):
    before = {file: file.read_text() for file in tmp_path.iterdir()}
    code, out, err = command(*line.split())
    assert (code, out) == (2, "")
    assert message in err
    assert {file: file.read_text() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_the_examples_in_each_help_parse(name, capsys):
    with pytest.raises(SystemExit):
        cli.main([name, "--help"])
    text = re.sub(r"\\\n +| (?=your own)", "  ", capsys.readouterr().out).replace("   --", " --")
    examples = [line.strip().partition("  ")[0] for line in text.splitlines() if line.startswith("  bridge ")]
    assert examples
    for example in examples:
        assert cli._parser(name).parse_args(shlex.split(example)[1:]).run


def test_doctor_lists_the_engines(command):
    found = run_json(command, "doctor")
    assert all(found[name]["version"] for name in ("pyjags", "stanli", "CmdStan", "R2jags", "brms"))
    assert found["BCEA"]["version"] or "install.packages" in found["BCEA"]["to_add"]
