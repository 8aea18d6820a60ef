"""Test whether two saved fits have the same posterior, such as one from R and one from Python.

The exit code is 0 if they agree, 1 if they differ, and 4 if the runs cannot tell: they are too short, one
has not converged, or they share no node of the model.

examples:
  bridge compare from_r.rds from_python.nc
  bridge compare old.nc new.nc --nodes d,sd --margin 0.1 --map beta=b_x
  bridge compare jags.nc stan.nc --model
"""

import argparse

from bridge.cli.common import CHECK_FAILED, INCONCLUSIVE, json_text
from bridge.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")
    for side in "ab":
        parser.add_argument(
            f"--name-{side}", metavar="NAME", help=f"the object in {side.upper()}, if it holds several"
        )
    parser.add_argument(
        "--nodes", dest="monitor", action="append", default=[], metavar="NODES", help="with commas"
    )
    parser.add_argument("--map", action="append", default=[], metavar="IN_A=IN_B", help="pair two names")
    parser.add_argument("--margin", type=float, default=0.15, help="in posterior sds (default: %(default)s)")
    parser.add_argument("--model", action="store_true", help="compare the log densities, not the draws")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    from bridge.agreement.compare import compare
    from bridge.agreement.same_model import same_model
    from bridge.cli.fit_options import monitors
    from bridge.loading.load import load

    for pair in (pair for pair in arguments.map if pair.count("=") != 1):
        raise InputError(f"--map takes two names, as in beta=b_x, not '{pair}'.")
    mapping = {a.strip(): b.strip() for a, b in (pair.split("=") for pair in arguments.map)}
    a, b = load(arguments.a, arguments.name_a), load(arguments.b, arguments.name_b)
    comparison = (
        same_model(a, b, mapping=mapping)
        if arguments.model
        else compare(a, b, monitors(arguments) or None, mapping=mapping, margin=arguments.margin)
    )
    print(json_text(comparison.to_dict()) if arguments.json else comparison)
    return {"agree": 0, "differ": CHECK_FAILED, "inconclusive": INCONCLUSIVE}[comparison.verdict]
