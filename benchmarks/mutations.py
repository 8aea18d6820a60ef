"""Measure `same_model` on seeded mutations and harmless rewrites of real models.

    python -m benchmarks.mutations [FOLDER] [--seed N] [--only NAME...] [--changes NAME...] [--log FILE]

FOLDER adds the classic BUGS examples, as in benchmarks.classic. Prints a Markdown table, and each wrong or
inconclusive verdict. Exits with 1 if a material mutation agrees or a harmless rewrite differs. FILE gets a line
for each trial, and the trials that it holds are not run again.

A mutation is material if it changes what the sampler gives: with one seed, some draw of some node moves by more
than 1% of that node's sd. `same_model` has no part in that. Rewrites are harmless by construction.
"""

import argparse
import itertools
import json
import os
import re
import sys
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import bridge as br
from benchmarks.classic import cpu_seconds, examples
from bridge.bugs.statements import parse_model
from bridge.bugs.text import read_model, variable_names
from bridge.fitting.model_data import model_data
from bridge.studies.study import read_study, shipped_studies
from bridge.syntax.tree import Binary, walk

ITERATIONS = 200
MATERIAL_SDS = 0.01
MOST_CLASSIC_CELLS = 700
CLASSIC_SHARE = 0.3
VERDICTS = ("differ", "inconclusive", "agree")
KINDS = ("material", "no draw moved", "harmless")
WRONG = (("material", "agree"), ("harmless", "differ"))


@dataclass(frozen=True)
class Model:
    language: str  # "jags", "stan" or "brm"
    text: str
    data: dict
    options: dict = field(default_factory=dict)

    def fit(self, seed):
        if self.language == "brm":
            return br.brm(self.text, self.data, chains=1, iter=ITERATIONS, seed=seed, **self.options)
        if self.language == "stan":
            return br.stan(self.text, self.data, chains=1, iter=ITERATIONS, seed=seed)
        nodes = {s.target.name for s in self.statements if s.is_stochastic and not self.is_observed(s)}
        nodes = {node for node in nodes if node != "out_z"} | set(re.findall(r"\b(out_\w\w+) <-", self.text))
        lengths = {"n_chains": 1, "n_iter": ITERATIONS, "seed": seed, "DIC": False}
        return br.jags(
            self.data, parameters_to_save=sorted(nodes), model_file=self.text, **lengths | self.options
        )

    @property
    def statements(self):
        return parse_model(read_model(self.text)).statements

    def is_observed(self, statement):
        made = {s.target.name for s in parse_model(read_model(self.text)).data_block}
        return statement.target.name in self.data.keys() | made

    def edited(self, span, new):
        return replace(self, text=self.text[: span.start] + new + self.text[span.end :])

    def replacing(self, old, new):
        assert old in self.text, old
        return replace(self, text=self.text.replace(old, new))


def pick(rng, options):
    options = list(options)
    return options[rng.integers(len(options))] if options else None


def factor(rng):
    return pick(rng, (0.5, 0.8, 0.95, 1.05, 1.25, 2))


# Few published models compute a decision, so each is given these outputs of its parameter X, standardised.
OUTPUTS = {
    "jags": """out_x <- X
      out_gain <- 20000 * out_x - 500
      out_better <- step(out_x - CUT); out_capped <- min(out_x, CUT + 0.5)
      out_paid <- ifelse(out_x > CUT - 0.3, out_x + 2, out_x)
      out_utility ~ dbeta(8, 2); out_events ~ dbin(out_utility, 20); out_cost ~ dgamma(2, 0.01)
      out_new ~ dnorm(out_x, pow(1.5, -2)); out_qaly <- out_utility * out_new""",
    "stan": """real out_x = X;
      real out_gain = 20000 * out_x - 500;
      real out_better = step(out_x - CUT); real out_capped = fmin(out_x, CUT + 0.5);
      real out_paid = out_x > CUT - 0.3 ? out_x + 2 : out_x;
      real out_utility = beta_rng(8, 2); int out_events = binomial_rng(20, out_utility);
      real out_cost = gamma_rng(2, 0.01);
      real out_new = normal_rng(out_x, 1.5); real out_qaly = out_utility * out_new;""",
}
NON_CENTRED = "out_new ~ dnorm(out_x, pow(1.5, -2))", "out_z ~ dnorm(0, 1); out_new <- out_x + 1.5 * out_z"


def with_outputs(model, quantity, cut):
    lines = OUTPUTS[model.language].replace("X", quantity).replace("CUT", f"({cut:.3f})")
    text = model.text
    if model.language == "stan" and "generated quantities" not in text:
        text += "generated quantities {}"
    end = read_model(text).code.rindex("}") if model.language == "jags" else text.rindex("}")
    return replace(model, text=f"{text[:end]}\n{lines}\n{text[end:]}")


def fixed_output(model, rng, fit):
    return model.replacing(
        *pick(rng, [("20000 *", "20100 *"), ("- 500", "+ 500"), ("out_x + 2", "out_x + 2.1")])
    )


def random_output(model, rng, fit):
    """In JAGS the prediction is non-centred too, so that only its distribution can give the change away."""
    shared = [
        ("(8, 2)", "(8, 2.3)"),
        ("(2, 0.01)", "(2, 0.011)"),
        ("(2, 0.01)", "(3, 0.015)"),
        ("1.5", "1.7"),
    ]
    shared.append(("out_utility * out_new", "0.8 * out_new"))
    if model.language == "stan":
        own = [("(20, out_utility)", "(20, beta_rng(8, 2))"), ("rng(out_x,", "rng(out_x + 0.2,")]
    else:
        model = model.replacing(*NON_CENTRED)
        own = [
            ("dbin(out_utility, 20)", "dbin(out_w, 20); out_w ~ dbeta(8, 2)"),
            ("out_x + 1.5", "0.2 + out_x + 1.5"),
        ]
    old, new = pick(rng, shared + own)
    head, start, tail = model.text.partition("out_gain")
    return replace(model, text=head + start + tail.replace(old, new))


def threshold(model, rng, fit):
    old = pick(rng, ("step(out_x", "min(out_x", "out_x >"))
    return model.replacing(old, old.replace("out_x", f"out_x + {pick(rng, (-0.3, -0.03, 0.01, 0.1))}"))


def jags_argument(model, rng, is_observed):
    chosen = pick(
        rng, (s for s in model.statements if s.is_stochastic and model.is_observed(s) == is_observed)
    )
    if chosen is None:
        return None
    arguments = chosen.value.arguments
    if chosen.value.function == "dnorm" and rng.random() < 0.3:
        return model.edited(chosen.value.span, f"dt({', '.join(a.value.span.text for a in arguments)}, 10)")
    span = (arguments[0] if chosen.value.function == "dbin" else pick(rng, arguments)).value.span
    return model.edited(
        span, "0.5" if span.text in ("0", "0.0") else f"{min(factor(rng), 0.9)} * ({span.text})"
    )


def stan_argument(model, rng, is_observed):
    found = [
        m
        for m in re.finditer(r"(\w+)\]? ~ \w+\(.*, (.*)\);", model.text)
        if (m[1] in model.data) == is_observed
    ]
    if (chosen := pick(rng, found)) is None:
        return None
    start, end = chosen.span(2)
    return replace(model, text=f"{model.text[:start]}{factor(rng)} * ({chosen[2]}){model.text[end:]}")


def prior(model, rng, fit):
    if model.language == "brm":
        changed = model.options["prior"].replace("(0, 5)", f"(0, {5 * factor(rng)})")
        return replace(model, options=model.options | {"prior": changed})
    return (jags_argument if model.language == "jags" else stan_argument)(model, rng, False)


def likelihood(model, rng, fit):
    if model.language == "brm":
        return pick(
            rng,
            [
                model.replacing(" ~ ", " ~ offset(0.05 * z) + "),
                replace(model, data=model.data | {"x": model.data["z"]}),
            ],
        )
    if model.language == "stan":
        return stan_argument(model, rng, True)
    sums = [n for s in model.statements for n in walk(s.value) if isinstance(n, Binary) and n.operator == "+"]
    if sums and rng.random() < 0.5:
        chosen = pick(rng, sums)
        return model.edited(chosen.span, f"{chosen.left.span.text} - {chosen.right.span.text}")
    return jags_argument(model, rng, True)


def bound(model, rng, fit):
    """A limit on one parameter, from inside the posterior to far outside it."""
    if model.language == "brm":
        node = "b_x"
    elif model.language == "stan":
        node = pick(
            rng, re.findall(r"real (\w+);", model.text.partition("parameters {")[2].partition("}")[0])
        )
    else:
        normals = (
            s
            for s in model.statements
            if s.is_stochastic and s.value.function in ("dnorm", "dgamma", "dunif")
        )
        chosen = pick(rng, (s for s in normals if s.bounds == (None, None) and s.target.span.text in fit))
        node = chosen and chosen.target.span.text
    if node is None:
        return None
    limit = f"{fit[node].mean() + pick(rng, (1, 2, 3, 6)) * fit[node].std():.6g}"
    if model.language == "brm":
        changed = model.options["prior"].replace("class = b", f"class = b, ub = {limit}")
        return replace(model, options=model.options | {"prior": changed})
    if model.language == "stan":
        return model.replacing(f"real {node};", f"real<upper={limit}> {node};")
    inits = {
        name: value
        for name, value in (model.options.get("inits") or {}).items()
        if name != chosen.target.name
    }
    return replace(model.edited(chosen.span, f"{chosen.span.text} T(, {limit})"), options={"inits": inits})


def data_row(model, rng, fit):
    """One value copied from another row, or in JAGS lost."""
    names = [
        name for name, values in model.data.items() if np.size(values) > 1 and len(np.unique(values)) > 1
    ]
    outcomes = (
        {s.target.name for s in model.statements if s.is_stochastic} if model.language == "jags" else ()
    )
    if (
        name := pick(rng, (name for name in names if np.asarray(model.data[name]).dtype.kind in "if"))
    ) is None:
        return None
    values = np.array(model.data[name], float)
    cell = pick(rng, np.flatnonzero(~np.isnan(values)))
    other = pick(rng, values[(values != values.flat[cell]) & ~np.isnan(values)])
    values.flat[cell] = np.nan if other is None or (name in outcomes and rng.random() < 0.4) else other
    return replace(model, data=model.data | {name: values})


def reordered(model, rng, fit):
    if model.language == "brm":
        order = rng.permutation(len(model.data["x"]))
        return replace(model, data={name: values[order] for name, values in model.data.items()})
    if model.language == "stan":
        lines = model.text.splitlines()
        places = [i for i, line in enumerate(lines) if re.match(r"  \S.* ~ ", line)]
        shuffled = dict(zip(places, rng.permutation(places), strict=True))
        return replace(model, text="\n".join(lines[shuffled.get(i, i)] for i in range(len(lines))))
    lines = [
        "".join(f"for ({loop.counter} in {loop.over.span.text}) {{ " for loop in s.loops)
        + s.text
        + " }" * len(s.loops)
        for s in model.statements
    ]
    head = model.text[: re.search(r"(?<![\w.])model\s*\{", read_model(model.text).code).end()]
    return replace(model, text="\n".join([head, *rng.permutation(lines), "}"]))


def renamed_indices(model, rng, fit):
    if model.language != "jags":
        return None
    counters = {loop.counter for s in model.statements for loop in s.loops} - variable_names(
        read_model(model.text)
    )
    pattern = rf"(?<![\w.])({'|'.join(map(re.escape, counters))})(?![\w.(])"
    return replace(model, text=re.sub(pattern, r"\1.index", model.text)) if counters else None


def algebra(model, rng, fit):
    if model.language == "brm":
        return model.replacing(" ~ x", " ~ 1 + x + x")
    if model.language == "stan":
        return replace(
            model,
            text=re.sub(r"(\w+) ~ (\w+)\((.+)\);", r"target += \2_lpdf(\1 | \3);", model.text).replace(
                "logit_lpdf", "logit_lpmf"
            ),
        )
    nodes = (
        n for s in model.statements for n in walk(s.value) if isinstance(n, Binary) and n.operator in "*/"
    )
    if (chosen := pick(rng, nodes)) is None:
        return None
    return model.edited(chosen.span, f"((0.7 * {chosen.span.text} + 0.3 * {chosen.span.text}))")


EQUIVALENTS = {
    "dgamma": "dgen.gamma({}, {}, 1)",
    "dbern": "dbin({}, 1)",
    "dexp": "dweib(1, {})",
    "dunif": "dunif({}, 2 * ({}) / 2)",
    "dnorm": "dnorm({}, exp(log({})))",
}


def reparameterised(model, rng, fit):
    if model.language != "jags":
        return None
    chosen = pick(
        rng, (s.value for s in model.statements if s.is_stochastic and s.value.function in EQUIVALENTS)
    )
    return chosen and model.edited(
        chosen.span, EQUIVALENTS[chosen.function].format(*(a.value.span.text for a in chosen.arguments))
    )


def translated(model, rng, fit):
    return replace(model, options=model.options | {"engine": "stan"}) if model.language == "jags" else None


def rewritten_outputs(model, rng, fit):
    if model.language == "stan":
        return model.replacing("normal_rng(out_x, 1.5)", "out_x - 1.5 * std_normal_rng()").replacing(
            "beta_rng(8, 2)", "1 - beta_rng(2, 8)"
        )
    return model.replacing(*NON_CENTRED).replacing("step(out_x - ", "1 - step(-out_x + ")


MUTATIONS = (prior, likelihood, bound, data_row, fixed_output, random_output, threshold)
REWRITES = (reordered, renamed_indices, algebra, reparameterised, translated, rewritten_outputs)
CHANGES = (*MUTATIONS, *REWRITES)
ON_OUTPUTS = (fixed_output, random_output, threshold, rewritten_outputs)


def subjects(folder):
    """Each has a name, the model that is held fixed, and the one that is changed."""
    seen = set()
    for file in shipped_studies().values():
        for fit in read_study(file / "study.toml" if file.is_dir() else file).fits:
            if fit.jags and fit.jags.text not in seen:
                seen.add(fit.jags.text)
                data = dict(model_data(fit.data, variable_names(fit.jags))[0])
                model = Model("jags", fit.jags.text, data)
                name = f"{file.stem if file.is_dir() else file.parent.name}/{fit.name}"
                yield name, model, model
                if fit.stan:
                    yield f"{name} in Stan", model, Model("stan", fit.stan, data)
    trial = pd.read_csv(br.shipped("validation", "gabrio_cea", "trial.csv")).head(60)
    data = {
        "cost": trial["Costs"] / 1000,
        "well": 1 * (trial["QALYs"] > 0.6),
        "x": trial["trt"],
        "z": trial["QALYs"],
    }
    data = {name: column.to_numpy() for name, column in data.items()} | {
        "site": np.array(list("ABCDEF") * 10)
    }
    for formula, family in (
        ("cost ~ x + z", "gaussian"),
        ("cost ~ x + (1 | site)", "lognormal"),
        ("cost ~ x + (1 + z | site)", "student"),
        ("well ~ x + (1 | site)", "bernoulli"),
    ):
        model = Model("brm", formula, data, {"family": family, "prior": "prior(normal(0, 5), class = b)"})
        yield f"brm/{family}", model, model
    for example in examples(folder) if folder else ():
        try:
            source = read_model(example.model)
            data = dict(model_data(br.read_data(example.data), variable_names(source))[0])
            stochastic = {s.target.name for s in parse_model(source).statements if s.is_stochastic}
        except br.BridgeError:
            continue
        inits = br.read_data(example.inits) if example.inits else {}
        if sum(map(np.size, data.values())) <= MOST_CLASSIC_CELLS:
            model = Model(
                "jags", source.text, data, {"inits": {n: v for n, v in inits.items() if n in stochastic}}
            )
            yield f"classic/{example.model.stem}", model, model


def is_material(before, after):
    return any(
        after.posterior[node].shape != draws.shape
        or (np.abs(after.posterior[node] - draws) > MATERIAL_SDS * draws.std(axis=(0, 1)) + 1e-12).any()
        for node, draws in before.posterior.items()
        if node in after.posterior
    )


class Subject:
    """A model with its fits, each made when a trial first needs it."""

    def __init__(self, name, reference, model, seed):
        self.name, self.seed, self._plain = name, seed, (reference, model)

    def rng(self, purpose):
        """A stream of its own for each trial, so that one can be repeated alone."""
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.name} {purpose}".encode())])

    def _fitted(self, reference, model):
        return model, reference.fit(self.seed + 1), model.fit(self.seed)

    @cached_property
    def plain(self):
        return self._fitted(*self._plain)

    @cached_property
    def decided(self):
        """With the outputs of a decision, if it has a parameter to compute them from."""
        model, fit, _ = self.plain
        rng = self.rng("outputs")
        scalars = [n for n, draws in fit.posterior.items() if draws.ndim == 2 and len(np.unique(draws)) > 20]
        if model.language == "brm" or (node := pick(rng, scalars)) is None:
            return None
        quantity, cut = f"({node} - ({fit[node].mean():.4g})) / {fit[node].std():.4g}", rng.uniform(-2, 2)
        return self._fitted(*(with_outputs(each, quantity, cut) for each in self._plain))

    def trial(self, change):
        """The kind of the change, and the verdict on it."""
        rng = self.rng(change.__name__)
        # The classic models are many, so each gets some of the changes.
        if self.name.startswith("classic") and rng.random() > CLASSIC_SHARE:
            return {"kind": "not made"}
        try:
            start = self.decided if change in ON_OUTPUTS else self.plain
        except br.BridgeError as error:
            return {"kind": "not made", "reason": str(error)}
        if start is None or (changed := change(start[0], rng, start[2])) is None:
            return {"kind": "not made"}
        model, original, unchanged = start
        try:
            fit = changed.fit(self.seed)
        except br.BridgeError as error:
            return {"kind": "does not run", "reason": str(error)}
        if change is random_output and model.language == "jags":
            unchanged = model.replacing(*NON_CENTRED).fit(self.seed)
        kind = "harmless" if change in REWRITES else KINDS[not is_material(unchanged, fit)]
        began = cpu_seconds()
        found = br.same_model(*(original, fit)[:: pick(rng, (1, -1))], seed=int(rng.integers(10**6)))
        seconds = round(cpu_seconds() - began, 2)
        return {"kind": kind, "verdict": found.verdict, "reason": found.reason, "seconds": seconds}


def trials(arguments):
    lines = arguments.log.read_text().splitlines() if arguments.log.exists() else []
    done = {(row["model"], row["change"], row["seed"]): row for row in map(json.loads, lines)}
    changes = [each for each in CHANGES if not arguments.changes or each.__name__ in arguments.changes]
    for name, reference, model in subjects(arguments.folder):
        if arguments.only and not any(part in name for part in arguments.only):
            continue
        subject = Subject(name, reference, model, arguments.seed)
        for change in changes:
            label = {"model": name, "change": change.__name__, "seed": arguments.seed}
            if (row := done.get(tuple(label.values()))) is None:
                row = label | subject.trial(change)
                with arguments.log.open("a") as log:
                    print(json.dumps(row), file=log)
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="*", help="models whose names hold one of these")
    parser.add_argument("--changes", nargs="*", choices=[change.__name__ for change in CHANGES])
    parser.add_argument("--log", type=Path, default=Path(os.devnull))
    warnings.simplefilter("ignore", br.BridgeWarning)
    rows = list(trials(parser.parse_args()))
    judged = [row for row in rows if "verdict" in row]
    wrong = [row for row in judged if (row["kind"], row["verdict"]) in WRONG]
    for row in (row for row in judged if row in wrong or row["verdict"] == "inconclusive"):
        print("{model}, {change}, {kind}: {verdict}. {reason}".format_map(row), file=sys.stderr)
    counts = Counter((row["change"], row["kind"], row["verdict"]) for row in judged)
    print(f"| change | kind | {' | '.join(VERDICTS)} |\n{'| --- ' * 5}|")
    for kind, name in itertools.product(KINDS, (change.__name__ for change in CHANGES)):
        if any(cells := [counts[name, kind, verdict] for verdict in VERDICTS]):
            print(f"| {name.replace('_', ' ')} | {kind} | {' | '.join(map(str, cells))} |")
    seconds = [row["seconds"] for row in judged]
    print(
        f"\n{len({row['model'] for row in judged})} models, {len(wrong)} wrong verdicts; "
        f"{sum(row['kind'] == 'does not run' for row in rows)} changed models did not run. "
        f"CPU seconds of a comparison, at the median, 90% and most: {np.quantile(seconds, [0.5, 0.9, 1]).round(2)}."
    )
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
