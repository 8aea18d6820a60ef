"""Cost-effectiveness analysis of a table with a row for each patient.

Several families, with commas, are fitted in every combination, compared and averaged.

examples:
  bridge trial-cea patients.csv --effect QALYs --cost Costs --arm trt --ref 1
  bridge trial-cea patients.xlsx --effect QALYs --cost Costs --arm trt --covariates baseline --cluster site
  bridge trial-cea patients.csv --effect QALYs --cost Costs --arm trt \\
      --effect-family normal,beta --cost-family gamma --html report.html
"""

import argparse
from pathlib import Path
from typing import Any

from bridge.cli import fit_options
from bridge.cli.cea import add_analysis_options, as_asked
from bridge.cli.common import check_outputs, json_text
from bridge.cli.data_options import add_data_options, data_file
from bridge.errors import InputError

_DEPARTURES = ("effect_shift", "cost_shift", "effect_scale", "cost_scale")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    for role in ("effect", "cost", "arm"):
        parser.add_argument(f"--{role}", required=True, metavar="COLUMN")
    parser.add_argument(
        "--effect-family",
        type=_names,
        default=["normal"],
        metavar="NAMES",
        help="normal, beta, gamma or bernoulli",
    )
    parser.add_argument(
        "--cost-family", type=_names, default=["normal"], metavar="NAMES", help="normal, gamma or lognormal"
    )
    parser.add_argument("--covariates", type=_names, default=[], metavar="COLUMNS", help="with commas")
    parser.add_argument("--cluster", metavar="COLUMN")
    parser.add_argument("--effect-max", type=float, metavar="NUMBER", help="the most that the effect can be")
    parser.add_argument(
        "--prior", action="append", default=[], metavar="NAME=JAGS", help='as in "slope=dnorm(0, 1)"'
    )
    for name in _DEPARTURES:
        meaning = f"{name.partition('_')[2]} that arm's missing {name.partition('_')[0]}s"
        parser.add_argument(
            f"--{name.replace('_', '-')}", action="append", default=[], metavar="ARM=NUMBER", help=meaning
        )
    parser.add_argument(
        "--engine", choices=["stan", "cmdstan", "jags", "r"], help="default: the fastest that can"
    )
    parser.add_argument("--iter", type=int, metavar="N", help="iterations a chain")
    parser.add_argument("--seed", type=int, metavar="N")
    add_analysis_options(parser)
    parser.add_argument("--out", metavar="FILE", help="save the fit (.nc); of several, the best")
    parser.add_argument("--save-model", metavar="FOLDER", help="write that fit's JAGS model and data")
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bridge.trial_economics.analysis import trial_cea
    from bridge.trial_economics.comparison import TrialModels

    check_outputs([arguments.html, arguments.out], [arguments.file])
    if arguments.save_model and Path(arguments.save_model).is_dir():
        check_outputs(
            [Path(arguments.save_model, name) for name in ("data.json", "data.rds")], [arguments.file]
        )
    if any("=" not in prior for prior in arguments.prior):
        raise InputError('--prior takes a parameter and a distribution, as in "slope=dnorm(0, 1)".')
    departures = {name: fit_options.named_numbers(getattr(arguments, name)) or None for name in _DEPARTURES}
    passed = (
        "effect",
        "cost",
        "arm",
        "effect_family",
        "cost_family",
        "covariates",
        "cluster",
        "effect_max",
        "engine",
        "seed",
    )
    options: dict[str, Any] = {name: getattr(arguments, name) for name in passed} | (
        {"n_iter": arguments.iter} if arguments.iter else {}
    )
    priors = {name.strip(): text for name, _, text in (prior.partition("=") for prior in arguments.prior)}
    found = trial_cea(data_file(arguments.file, arguments), priors=priors, **options)
    fits = found if isinstance(found, TrialModels) else {found.specification.name: found}
    fits = {name: fit.mnar(**departures) for name, fit in fits.items()}
    models = TrialModels(fits) if len(fits) > 1 else None
    best = models.best if models else next(iter(fits.values()))
    if arguments.out:
        best.save(arguments.out)
    if arguments.save_model:
        best.save_model(arguments.save_model)

    def analyse(fit: Any) -> Any:
        return as_asked(fit.cea(), arguments)

    summary = (models.averaged(analyse) if models else analyse(best)).summary(arguments.wtp)
    if arguments.html:
        from bridge.report.trial_cea import write_report

        write_report(fits, models, arguments.html, arguments.wtp, analyse)
    if arguments.json:
        means = {name: fit.summary(["mu_e", "mu_c"]).to_dict("index") for name, fit in fits.items()}
        ranking = {"models": models.to_frame().to_dict("index")} if models else {}
        print(
            json_text(summary.to_dict() | {"arm_means": means, "description": best.description()} | ranking)
        )
    else:
        print(models or best, summary, sep="\n\n")
    return 0
