"""The manual's examples run, page by page, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bridge as br

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
VALIDATION = ROOT / "docs" / "validation.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def python(*words, folder):
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p != VALIDATION], ids=name_of)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    python("page.py", folder=tmp_path)


def test_a_papers_table_becomes_a_green_test_in_under_twenty_lines(command, tmp_path):
    [study], examples = blocks(VALIDATION, "toml"), blocks(VALIDATION, "python")
    assert len((study + examples[0]).splitlines()) < 20
    command("new", tmp_path / "paper")
    (tmp_path / "paper" / "study.toml").write_text(study)
    (tmp_path / "test_page.py").write_text("\n".join(examples))
    assert "3 passed" in python("-m", "pytest", "--update-posteriors", folder=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_names_all_that_is_public():
    text = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in br.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_the_commands_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial = br.read_table(br.shipped("validation", "gabrio_cea", "trial.csv"))
    trial.to_csv("trial.csv", index=False)
    trial.assign(cost=trial["Costs"], arm=trial["trt"], site=trial["id"] % 9).to_csv(
        "patients.csv", index=False
    )
    shutil.copy(br.shipped("models_jags", "normal_cea.jags"), "model.txt")
    Path("psa.csv").write_text("cost_old,qaly_old,cost_new,qaly_new\n10,1,500,1.2\n20,1.1,700,1.1\n")
    earlier = br.jags(
        [trial, {"n": 300}], None, ["beta1", "gamma1"], "model.txt", n_iter=20000, n_thin=1, seed=1
    )
    earlier.to_rds("from_r.rds")
    lines = [line for page in PAGES[1:] for block in blocks(page, "sh") for line in block.splitlines()]
    assert len(lines) > 5
    assert {line: code for line in lines if (code := command(*shlex.split(line)[1:])[0])} == {}
