"""Fit each study on its engines, and check every published figure against them.

examples:
  bridge validate                          all the shipped studies
  bridge validate protected_tavr           one of them
  bridge validate my_study --junit out.xml your own folder; `bridge new` writes an example
  bridge validate --engines jags,stan      with no R and nothing to compile

A study's workflow.py is run as Python, so read it first if the folder is not yours.
"""

import argparse
import sys
from pathlib import Path

from bridge.cli.common import BAD_INPUT, CHECK_FAILED, INCONCLUSIVE, check_outputs, json_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("studies", nargs="*", metavar="STUDY", help="a folder, or a shipped study's name")
    parser.add_argument("--engines", help="among jags, stan, cmdstan and r (default: those each study lists)")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("validation-results"),
        metavar="FOLDER",
        help="for results.json and report.html (default: %(default)s)",
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    parser.add_argument("--budget", type=int, metavar="TIMES", help="the most that a run is lengthened")
    parser.add_argument("--workers", type=int, metavar="N", help="fits to run at once (default: one a core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")
    parser.add_argument("--no-cache", action="store_true", help="fit again what an earlier run has fitted")


def run(arguments: argparse.Namespace) -> int:
    from bridge.files import make_folder, write_text
    from bridge.studies.validate import validate

    folder = make_folder(arguments.out)
    results, report = folder / "results.json", folder / "report.html"
    check_outputs([results, report, arguments.junit], _inputs(arguments.studies))
    validation = validate(
        arguments.studies,
        engines=arguments.engines.lower().replace(",", " ").split() if arguments.engines else None,
        budget=arguments.budget,
        workers=arguments.workers,
        scheduler=arguments.scheduler,
        cache=not arguments.no_cache,
        progress=True,
    )
    document = json_text(validation.to_dict())
    write_text(results, document + "\n")
    if arguments.junit:
        validation.to_junit(arguments.junit)
    validation.report(report)
    print(document if arguments.json else validation, flush=True)
    print(f"Wrote {results} and {report}", file=sys.stderr)
    if any(study.is_bad_input for study in validation.studies):
        return BAD_INPUT
    return {"passed": 0, "failed": CHECK_FAILED, "inconclusive": INCONCLUSIVE}[validation.verdict]


def _inputs(studies: list[str]) -> list[Path]:
    """Each study's own file and workflow, and every file that it names."""
    import re

    from bridge.files import read_text

    given = [Path(study).expanduser() for study in studies]
    files = [
        file for file in (path / "study.toml" if path.is_dir() else path for path in given) if file.is_file()
    ]
    texts = {file: read_text(file, "study file") for file in files}
    names = {file: re.findall(r"[\"']([^\"'\n\0]{1,200})[\"']", text) for file, text in texts.items()}
    return files + [file.parent / name for file in files for name in ("workflow.py", *names[file])]
