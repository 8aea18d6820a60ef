"""Fit a Stan program, and print its summary.

examples:
  bridge stan model.stan --data data.json --seed 1
  bridge stan model.stan --data patients.csv --set N=300 --engine cmdstan --out fit.nc
"""

import argparse

from bridge.cli import fit_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="PROGRAM")
    fit_options.add_sampler_options(parser, ["stan", "cmdstan"])
    fit_options.add_model_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bridge.fitting.stan import stan

    fit_options.check_out(arguments, [arguments.model, *arguments.data])
    fit = stan(arguments.model, fit_options.model_data(arguments), **fit_options.sampler_arguments(arguments))
    return fit_options.finish(fit, arguments)
