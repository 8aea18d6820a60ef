"""The validator passes the shipped studies, and fails when anything in one is altered."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import signal

import bridge as br
from bridge.studies import estimates, verdicts
from bridge.studies.printed import read_printed


@pytest.fixture
def example(tmp_path, command):
    assert command("new", tmp_path / "study")[0] == 0
    return tmp_path / "study"


def alter(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def verdicts_of(validation):
    return [claim.verdict for study in validation.studies for claim in study.claims]


def test_the_five_further_studies_validate():
    """tests/test_package.py runs the first two."""
    names = {path.name for path in br.shipped("validation").iterdir()} - {"gabrio_cea", "protected_tavr"}
    validation = br.validate(sorted(names), engines=["jags", "stan"])
    assert (len(names), validation.verdict, set(verdicts_of(validation))) == (5, "passed", {"reproduced"})


def test_the_trial_reanalysis_validates_with_its_report(tmp_path):
    validation = br.validate("protected_tavr", engines=["jags", "stan"])
    assert validation.verdict == "passed"
    validation.report(tmp_path / "report.html")
    assert all(f"Figure {number}." in (tmp_path / "report.html").read_text() for number in range(1, 8))


@pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
@pytest.mark.parametrize(("name", "size"), [("normal_cea", 1522), ("beta_gamma_cea", 2739)])
def test_graph_sizes_are_the_published_ones(name, size):
    trial = br.read_data([br.shipped("validation", "gabrio_cea", "trial.csv"), {"n": 300}])
    nudge = 0.001 * (name != "normal_cea")
    data = {"n": 300, "trt": trial["trt"], "QALYs": trial["QALYs"] - nudge, "Costs": trial["Costs"] + nudge}
    fit = br.jags(
        data,
        None,
        "s_e",
        br.shipped("models_jags", f"{name}.jags"),
        engine="r",
        n_iter=10,
        n_chains=1,
        n_adapt=0,
    )
    assert fit.settings["graph_size"] == size


@pytest.mark.parametrize(
    ("study", "file", "old", "new"),
    [
        ("protected_tavr", "validation/protected_tavr/study.toml", "normal(0, 10)", "normal(0, 0.3)"),
        (
            "protected_tavr",
            "validation/protected_tavr/trials.csv",
            "SENTINEL,device,13",
            "SENTINEL,device,31",
        ),
        ("protected_tavr", "validation/protected_tavr/study.toml", '"92.73%"', '"97.23%"'),
        (
            "liver_transplant_meta",
            "validation/liver_transplant_meta/model.jags",
            "dnorm(0, pow(4, -2))",
            "dnorm(0, 4)",
        ),
        ("protected_tavr", "validation/protected_tavr/study.toml", '"0.05%"', '"5.05%"'),
    ],
    ids=["prior", "datum", "figure", "prior in a program", "figure with an excuse"],
)
def test_an_altered_study_fails(study, file, old, new, tmp_path):
    for folder in ("validation", "models_jags", "models_stan"):
        shutil.copytree(br.shipped(folder), tmp_path / folder)
    alter(tmp_path / file, old, new)
    validation = br.validate(tmp_path / "validation" / study, engines="stan")
    assert validation.verdict == "failed"
    assert "not reproduced" in verdicts_of(validation)


def test_the_command_writes_its_files_and_one_bad_study_loses_no_other(example, command, tmp_path):
    shutil.copytree(example, tmp_path / "misspelt")
    alter(tmp_path / "misspelt" / "study.toml", "risk[2]  0.186", "rsik[2]  0.186")
    out, junit = tmp_path / "out", tmp_path / "junit.xml"
    code, printed, _ = command(
        "validate", example, tmp_path / "misspelt", "--out", out, "--junit", junit, "--no-cache"
    )
    assert code == 2
    assert "Did you mean 'risk'" in printed
    assert "10 reproduced" in printed
    assert len(json.loads((out / "results.json").read_text())["studies"]) == 2
    assert len(ElementTree.parse(junit).findall(".//error")) == 1
    alter(example / "study.toml", "0.304", "0.314")
    assert command("validate", example, "--out", out, "--no-cache")[0] == 1


def test_a_figure_too_large_to_hold_is_an_error(example):
    alter(example / "study.toml", "0.304", "1e400")
    assert "beyond the range of floating point" in br.validate(example).studies[0].error


def test_a_misspelt_key_gets_a_suggestion(example):
    alter(example / "study.toml", "published =", "publishd =")
    assert "Did you mean 'published'" in br.validate(example).studies[0].error


def test_it_samples_further_within_its_budget(example):
    alter(
        example / "study.toml",
        "published = { n_chains = 3, n_iter = 10000, n_burnin = 5000, n_thin = 5 }",
        'published = { sampler = "none" }\ndraws = 400',
    )
    short, longer = (br.validate(example, engines="jags", budget=budget) for budget in (1, 100))
    assert (short.verdict, longer.verdict) == ("inconclusive", "passed")
    assert "times longer" in longer.studies[0].notes[0]


def test_a_skipped_check_never_shows_as_passed(example, monkeypatch):
    alter(example / "study.toml", '["jags", "stan"]', '["jags", "r"]')
    monkeypatch.setattr("bridge.engines.r.has_package", lambda name: False)
    assert [(check.subject, check.verdict) for check in br.validate(example).studies[0].checks] == [
        ("live R", "not checked")
    ]


@pytest.mark.parametrize(
    "statistic", [estimates.mean, estimates.sd, lambda draws: estimates.quantile(draws, 0.975)]
)
def test_sound_figures_from_autoregressive_chains_rarely_fail(statistic):
    rng, failures = np.random.default_rng(1), 0
    for _ in range(500):
        theirs, ours = (
            statistic(chains)
            for chains in signal.lfilter([1], [1, -0.8], rng.normal(size=(2, 4, 1100)))[..., 100:]
        )
        publication = verdicts.Publication(ours.ess, measured_on=ours.ess)
        failures += (
            verdicts.judge(read_printed(f"{theirs.value:.6f}", ""), ours, publication, tests=1).verdict
            == "not reproduced"
        )
    assert failures <= 11  # 1% of 500, and its sampling error
