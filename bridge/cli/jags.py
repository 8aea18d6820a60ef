"""Fit a JAGS model, with R2jags's defaults, and print its summary.

examples:
  bridge jags model.txt --data data.csv --set n=300 --monitor beta0,beta1 --seed 1
  bridge jags nma.bug --data data.txt --inits inits1.txt --inits inits2.txt --out fit.nc
  bridge jags model.txt --data data.RData --engine stan --json
"""

import argparse

from bridge.cli import fit_options
from bridge.cli.data_options import data_file
from bridge.cli.fit_options import add_monitor_option, monitors


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    add_monitor_option(parser)
    parser.add_argument(
        "--inits", action="append", default=[], metavar="FILE", help="one for all chains, or one each"
    )
    fit_options.add_sampler_options(parser, ["jags", "stan", "cmdstan", "r"])
    fit_options.add_model_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bridge.bugs.statements import parse_model
    from bridge.bugs.text import read_model, variable_names
    from bridge.fitting.jags import jags
    from bridge.fitting.model_data import model_data

    fit_options.check_out(arguments, [arguments.model, *arguments.data, *arguments.inits])
    source, data, nodes = read_model(arguments.model), fit_options.model_data(arguments), monitors(arguments)
    if not nodes:
        model, given = parse_model(source), model_data(data, variable_names(source))[0]
        made = {statement.target.name for statement in model.data_block}
        nodes = [
            s.target.name
            for s in model.statements
            if s.is_stochastic and s.target.name not in given.keys() | made
        ]
    renamed = {"chains": "n_chains", "iter": "n_iter", "warmup": "n_burnin", "thin": "n_thin"}
    options = {
        renamed.get(name, name): value for name, value in fit_options.sampler_arguments(arguments).items()
    }
    inits = [data_file(path, arguments) for path in arguments.inits]
    if len(inits) > 1:
        options.setdefault("n_chains", len(inits))
    return fit_options.finish(
        jags(data, inits[0] if len(inits) == 1 else inits or None, nodes, source, **options), arguments
    )
