"""Fit a brms formula, and print its summary.

examples:
  bridge brm "cost ~ arm + (1 | site)" --data patients.csv --family lognormal
  bridge brm "y | se(s) ~ 1 + (1 | study)" --data studies.xlsx --prior "prior(normal(0, 1), class = sd)"
  bridge brm "y ~ x" --data data.csv --stancode
"""

import argparse

from bridge.cli import fit_options
from bridge.cli.data_options import add_data_options, data_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula", metavar="FORMULA")
    parser.add_argument("--data", required=True, metavar="FILE")
    parser.add_argument("--family", help="default: gaussian")
    parser.add_argument("--prior", action="append", help="as in R; may be repeated")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=NUMBER", help="a value that a prior names"
    )
    parser.add_argument("--stancode", action="store_true", help="print the Stan program, and fit nothing")
    fit_options.add_sampler_options(parser, ["stan", "cmdstan", "r"])
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bridge.fitting.brm import brm, stancode

    fit_options.check_out(arguments, [arguments.data])
    model = (arguments.formula, data_file(arguments.data, arguments), arguments.family, arguments.prior)
    stanvars = fit_options.named_numbers(arguments.set)
    if arguments.stancode:
        print(stancode(*model, stanvars=stanvars, engine=arguments.engine), end="")
        return 0
    return fit_options.finish(
        brm(*model, stanvars=stanvars, **fit_options.sampler_arguments(arguments)), arguments
    )
