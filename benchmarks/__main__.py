"""Run the benchmarks: python -m benchmarks [SUITE...] [--full]

Prints the tables of docs/benchmarks.md, from the latest run of each suite.
"""

import argparse
import dataclasses
import importlib
import json
import tempfile
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.tables import tables

HERE = Path(__file__).parent


def main() -> None:
    suites = sorted(path.stem for path in (HERE / "suites").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=suites, metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--full", action="store_true", help="also run the sizes that take minutes")
    arguments = parser.parse_args()
    (HERE / "results").mkdir(exist_ok=True)
    for suite in arguments.suites or suites:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), arguments.full)
            importlib.import_module(f"benchmarks.suites.{suite}").run(bench)
        figures = {key: dataclasses.asdict(bench)[key] for key in ("measurements", "targets")}
        (HERE / "results" / f"{suite}.json").write_text(json.dumps(figures, indent=1))
    print(
        tables(
            {file.stem: json.loads(file.read_text()) for file in sorted((HERE / "results").glob("*.json"))}
        )
    )


main()
