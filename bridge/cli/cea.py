"""Cost-effectiveness analysis of simulated costs and effects.

FILE is a long table (sim, intervention, effect, cost), a wide one (cost_A, effect_A, cost_B, ...), or a
saved fit, BCEA object or R list of BCEA's arguments. With COSTS, FILE holds only the effects, and each file has
a column for each arm. Increments are the reference minus the comparator.

examples:
  bridge cea psa.csv --ref new --wtp 25000
  bridge cea psa.xlsx --effect LYs --currency £ --html report.html --excel results.xlsx
  bridge cea eff.rds cost.rds --ref 2
  bridge cea fit.nc --effect mu_e --cost mu_c --ref 2 --json
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from bridge.cli.common import check_outputs, json_text
from bridge.cli.data_options import add_data_options, data_file

if TYPE_CHECKING:
    from bridge.cea.analysis import CEA


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("costs", metavar="COSTS", nargs="?")
    parser.add_argument("--comparison", action="append", metavar="ARM", help="a comparator (default: all)")
    parser.add_argument("--interventions", nargs="+", metavar="NAME", help="the arms' names")
    for role in ("effect", "cost", "arm", "sim"):
        parser.add_argument(f"--{role}", metavar="NAME", help=f"the {role} column, if it has an unusual name")
    add_analysis_options(parser)
    parser.add_argument("--excel", metavar="FILE", help="write a workbook")
    parser.add_argument("--keep-doubtful", action="store_true", help="keep rows that only may be summaries")
    add_data_options(parser)


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref", metavar="ARM", help="the arm under assessment, by label or position")
    parser.add_argument("--wtp", type=float, help="the willingness to pay (default: 25000)")
    parser.add_argument("--kmax", type=float, help="the highest threshold of the curves (default: 50000)")
    parser.add_argument("--currency", default="", help="such as £ or EUR")
    parser.add_argument("--effect-unit", default="", metavar="UNIT", help="such as QALY")
    parser.add_argument("--html", metavar="FILE", help="write a report")
    parser.add_argument("--json", action="store_true", help="print JSON")


def as_asked(cea: CEA, arguments: argparse.Namespace) -> CEA:
    """The analysis with the reference, comparators, grid and units of the command line."""
    from dataclasses import replace

    from bridge.cea.arms import is_code
    from bridge.cea.values import Units

    def arm(text: str) -> int | str:
        return int(text) if text.isdecimal() and not any(map(is_code, cea.interventions)) else text

    comparison = getattr(arguments, "comparison", None)
    highest = arguments.kmax
    if highest is None and cea.threshold(arguments.wtp) > cea.k[-1]:
        highest = 2 * arguments.wtp
    return replace(cea, units=Units(arguments.currency, arguments.effect_unit)).update(
        ref=None if arguments.ref is None else arm(arguments.ref),
        comparison=comparison and list(map(arm, comparison)),
        Kmax=highest,
    )


def _analysis(arguments: argparse.Namespace) -> CEA:
    from bridge.cea.analysis import CEA
    from bridge.cea.inputs import bcea
    from bridge.data.data_file import file_format
    from bridge.data.tables import read_table
    from bridge.errors import InputError

    source, *costs = (
        data_file(path, arguments) for path in (arguments.file, arguments.costs) if path is not None
    )
    columns = {role: name for role in ("effect", "cost", "arm", "sim") if (name := getattr(arguments, role))}
    if not costs and (kind := file_format(source.file)) in ("R", "netCDF"):
        from bridge.loading.load import load

        try:
            saved = load(source)
        except InputError:
            if kind == "netCDF":
                raise
        else:  # otherwise an R file may hold a data frame
            if isinstance(saved, CEA):
                return saved
            nodes = columns.get("effect", "mu_e"), columns.get("cost", "mu_c")
            analysis: CEA = saved.cea(eff=nodes[0], cost=nodes[1], interventions=arguments.interventions)
            return analysis
    tables: list[Any] = [
        read_table(f, keep_doubtful=True) if arguments.keep_doubtful else f for f in (source, *costs)
    ]
    return bcea(
        tables[0], tables[1] if costs else None, interventions=arguments.interventions, columns=columns
    )


def run(arguments: argparse.Namespace) -> int:
    check_outputs(
        [arguments.html, arguments.excel], [path for path in (arguments.file, arguments.costs) if path]
    )
    cea = as_asked(_analysis(arguments), arguments)
    summary = cea.summary(arguments.wtp)
    if arguments.html:
        cea.report(arguments.html, arguments.wtp)
    if arguments.excel:
        cea.to_excel(arguments.excel, arguments.wtp)
    if arguments.json:
        print(json_text(summary.to_dict() | {"incremental": cea.incremental(arguments.wtp).to_dict("index")}))
    else:
        print(summary)
    return 0
