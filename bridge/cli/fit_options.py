"""What the commands that fit or read a model share: their options, and how they print and save a Result."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bridge.cli.common import check_outputs, json_text
from bridge.cli.data_options import add_data_options, data_file
from bridge.errors import InputError

if TYPE_CHECKING:
    from bridge.result.result import Result


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", help="save the fit (.nc), or its draws for R (.rds)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_model_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", action="append", default=[], metavar="FILE", help="a data file; may be repeated"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=NUMBER", help="a single datum, such as n=20"
    )
    add_data_options(parser)


def add_sampler_options(parser: argparse.ArgumentParser, engines: list[str]) -> None:
    parser.add_argument("--engine", choices=engines, default=engines[0], help="default: %(default)s")
    parser.add_argument("--chains", "--n-chains", type=int, metavar="N")
    parser.add_argument(
        "--iter",
        "--n-iter",
        type=int,
        metavar="N",
        help="iterations a chain, warm-up included (default: 2000)",
    )
    parser.add_argument("--warmup", "--burnin", "--n-burnin", type=int, metavar="N")
    parser.add_argument("--thin", "--n-thin", type=int, metavar="N")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument(
        "--adapt-delta", type=float, metavar="P", help="on Stan; raise it against divergences"
    )
    add_output_options(parser)


def sampler_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, under rstan's names."""
    given = {
        name: getattr(arguments, name) for name in ("engine", "chains", "iter", "warmup", "thin", "seed")
    }
    given["control"] = None if arguments.adapt_delta is None else {"adapt_delta": arguments.adapt_delta}
    return {name: value for name, value in given.items() if value is not None}


def named_numbers(settings: Iterable[str]) -> dict[str, float]:
    numbers = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        try:
            numbers[name.strip()] = float(text)
        except ValueError:
            raise InputError(f"Expected a name and a number, such as n=20, not {setting!r}.") from None
    return numbers


def model_data(arguments: argparse.Namespace) -> list[Any]:
    return [*(data_file(path, arguments) for path in arguments.data), named_numbers(arguments.set)]


def check_out(arguments: argparse.Namespace, inputs: Iterable[str | None]) -> None:
    check_outputs([arguments.out], inputs)
    if arguments.out and not arguments.out.lower().endswith((".nc", ".rds")):
        raise InputError(f"--out must end in .nc or .rds, unlike {arguments.out}.")


def finish(fit: Result, arguments: argparse.Namespace, names: list[str] | None = None) -> int:
    if arguments.out:
        fit.to_rds(arguments.out) if arguments.out.lower().endswith(".rds") else fit.save(arguments.out)
    if arguments.json:
        described = {
            name: getattr(fit, name)
            for name in ("engine", "seed", "versions", "notes", "n_chains", "n_draws")
        }
        dic = {
            name: getattr(fit, name)
            for name in ("DIC", "pV")
            if "deviance" in fit and hasattr(type(fit), name)
        }
        print(json_text(described | dic | {"summary": fit.summary(names).to_dict("index")}))
    elif names:
        from bridge.display import table_text
        from bridge.result.printing import rounded_diagnostics

        print(table_text(rounded_diagnostics(fit.summary(names))))
    else:
        print(fit)
    return 0


def add_monitor_option(parser: argparse.ArgumentParser) -> None:
    default = "default: the stochastic nodes that are not in the data"
    parser.add_argument(
        "--monitor", action="append", default=[], metavar="NODES", help=f"with commas ({default})"
    )


def monitors(arguments: argparse.Namespace) -> list[str]:
    return [
        node.strip() for text in arguments.monitor for node in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", text)
    ]
