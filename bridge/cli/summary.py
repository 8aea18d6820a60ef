"""Summarise a saved fit: ours, R's (.rds or .RData), CmdStan's or CODA's.

examples:
  bridge summary fit.rds
  bridge summary workspace.RData --name fit2 --nodes d,sd --json
  bridge summary CODAindex.txt --out fit.nc
  bridge summary output-1.csv output-2.csv --hypothesis "beta > 0"
"""

import argparse
from collections.abc import Mapping

from bridge.cli import fit_options
from bridge.cli.common import json_text
from bridge.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--name", help="the object in an R file that holds several")
    parser.add_argument(
        "--nodes", dest="monitor", action="append", default=[], metavar="NODES", help="with commas"
    )
    parser.add_argument(
        "--hypothesis", action="append", metavar="TEXT", help="print this in place of the summary"
    )
    fit_options.add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bridge.cli.fit_options import monitors
    from bridge.display import table_text
    from bridge.loading.load import load
    from bridge.result.result import Result

    fit_options.check_out(arguments, arguments.files)
    saved = load(arguments.files, arguments.name)
    if not isinstance(saved, Result):
        is_models = isinstance(saved, Mapping)
        if arguments.out or arguments.monitor or arguments.hypothesis:
            held = "several models of a trial" if is_models else "a cost-effectiveness analysis"
            raise InputError(f"This file holds {held}. Use: bridge cea FILE")
        if arguments.json:
            print(json_text(saved.to_frame().to_dict("index") if is_models else saved.summary().to_dict()))
        else:
            print(saved)
        return 0
    if arguments.hypothesis:
        if arguments.out:
            raise InputError("Give --out or --hypothesis, not both.")
        table = saved.hypothesis(arguments.hypothesis)
        print(json_text(table.to_dict("records")) if arguments.json else table_text(table))
        return 0
    return fit_options.finish(saved, arguments, monitors(arguments) or None)
