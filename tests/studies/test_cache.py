"""`validate` reuses a fit only while all that the fit read is unchanged."""

import numpy as np

import bridge as br
from bridge.studies import fitting


def test_a_fit_is_reused_until_its_model_data_inits_or_software_change(tmp_path, command, monkeypatch):
    study, cache = tmp_path / "study", tmp_path / "cache"
    command("new", study)

    def alter(name, old, new):
        text = (study / name).read_text()
        assert old in text
        (study / name).write_text(text.replace(old, new))

    def run():
        """The draws, and whether they were fitted."""
        before = {file: file.stat().st_ino for file in cache.glob("*")}
        [outcome] = br.validate(study, engines="jags", budget=1, cache=cache).studies
        return outcome.results["main"]["JAGS"]["risk"], before != {
            f: f.stat().st_ino for f in cache.glob("*")
        }

    (study / "inits.json").write_text('{"risk": [0.5, 0.5]}')
    alter("study.toml", 'model = "model.jags"', 'model = "model.jags"\ninits = "inits.json"')
    first, _ = run()
    alter("study.toml", "mean = 0.118", "mean = 0.12")
    again, was_fitted = run()
    assert np.array_equal(again, first) and not was_fitted

    [file] = cache.iterdir()
    file.write_bytes(file.read_bytes()[:5000])
    again, was_fitted = run()
    assert np.array_equal(again, first) and was_fitted

    alter("inits.json", "0.5]", "0.4]")
    assert run()[1]
    alter("model.jags", "dbeta(1, 1)", "dbeta(100, 1)")
    assert run()[0].mean() > 0.5
    alter("data.csv", ",100", ",1000")
    assert run()[0].mean() < 0.2
    monkeypatch.setattr(fitting, "software_digest", lambda: "another release")
    assert run()[1]
