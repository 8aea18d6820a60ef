"""Translate the classic BUGS examples, and fit each on both engines.

    python -m benchmarks.classic FOLDER [NAME...]

FOLDER is packages/nimble/inst/classic-bugs of the repository nimble-dev/nimble. Each model runs on the data
and initial values that its JAGS script names, or else on those of its folder. Prints a Markdown table.
"""

import argparse
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

import bridge as br
from bridge.bugs.statements import parse_model
from bridge.bugs.text import read_model

LONGER = 20
JAGS_ITERATIONS = 20_000


class Example(NamedTuple):
    model: Path
    data: Path | None
    inits: Path | None
    monitors: list[str]


def examples(folder):
    for model in sorted(folder.glob("*/*/*.bug")):
        scripts = [
            text for path in sorted(model.parent.glob("*.cmd")) if model.name in (text := path.read_text())
        ]
        script = scripts[0] if scripts else ""
        monitors = re.findall(r"^monitor (?:set )?([\w.]+)", script, re.MULTILINE)
        monitors = [name for name in dict.fromkeys(monitors) if name not in ("deviance", "pD")]
        yield Example(model, _file(model, script, "data"), _file(model, script, "inits|parameters"), monitors)


def _file(model, script, keyword):
    named = re.search(rf'^(?:{keyword}) in "?([\w.-]+)', script, re.MULTILINE)
    if script and (not named or (model.parent / named[1]).exists()):
        return named and model.parent / named[1]
    return next(iter(sorted(model.parent.glob(f"*-{keyword[:4]}*.R"), key=lambda path: len(path.name))), None)


def cpu_seconds():
    own = psutil.Process()
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in own.children(recursive=True))


def timed_fit(example, **options):
    """The fit, and the effective draws per CPU second of its worst quantity."""
    source = read_model(example.model)
    scalars = [s.target.name for s in parse_model(source).statements if s.is_stochastic and not s.loops]
    data, inits = br.read_data(example.data), br.read_data(example.inits) if example.inits else {}
    stochastic = {s.target.name for s in parse_model(source).statements if s.is_stochastic}
    inits = {name: value for name, value in inits.items() if name in stochastic}
    start = cpu_seconds()
    fit = br.jags(data, inits, example.monitors or scalars, example.model, seed=1, **options)
    seconds = cpu_seconds() - start
    return fit, fit.summary()["ess_bulk"].min() / seconds


def outcome(example):
    modules = ["glm", "mix"] if "normmix" in example.model.read_text() else ["glm"]
    try:
        on_jags, jags_speed = timed_fit(
            example, n_iter=JAGS_ITERATIONS, n_chains=2, n_thin=1, jags_module=modules
        )
    except br.BridgeError as error:
        return ["JAGS does not run it", "", "", "", "", _first_line(error)]
    try:
        on_stan, stan_speed = timed_fit(example, engine="stan")
    except br.UnsupportedError as error:
        return ["refused", "", "", f"{jags_speed:,.0f}", "", _first_line(error)]
    except br.BridgeError as error:
        return ["failed", "", "", f"{jags_speed:,.0f}", "", _first_line(error)]
    model, posterior = br.same_model(on_jags, on_stan), br.compare(on_jags, on_stan)
    remarks = [model.reason] * (model.verdict != "agree")
    if posterior.withheld and on_jags.problems():
        remarks.append(f"apart until JAGS ran {LONGER} times longer")
        on_jags = on_jags.update(LONGER * JAGS_ITERATIONS // 2, n_thin=LONGER)
        posterior = br.compare(on_jags, on_stan)
    remarks += [posterior.headline()] * (posterior.verdict == "differ" or bool(posterior.withheld))
    remarks += [
        f"{name}: {re.split('[:,]', fit.problems()[0])[0].lower()}"
        for name, fit in (("JAGS", on_jags), ("Stan", on_stan))
        if fit.problems()
    ]
    speeds = [f"{speed:,.0f}" if speed >= 10 else f"{speed:.2g}" for speed in (jags_speed, stan_speed)]
    return ["translated", model.verdict, posterior.verdict, *speeds, "; ".join(remarks)]


def _first_line(error):
    return re.sub(r"^.*?(line \d+: )(cannot translate to Stan: )?", r"\1", str(error).splitlines()[0])[:160]


def rows(folder, names) -> Iterator[list[str]]:
    yield ["model", "outcome", "`same_model`", "`compare`", "JAGS ESS/s", "Stan ESS/s", "remarks"]
    yield ["---"] * 7
    for example in examples(folder):
        name = f"{example.model.parent.name}/{example.model.stem}"
        if not names or example.model.stem in names:
            yield [name, *outcome(example)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", br.BridgeWarning)
    for row in rows(arguments.folder, arguments.names):
        print(f"| {' | '.join(row)} |", flush=True)
