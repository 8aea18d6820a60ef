"""List the engines that are installed, and the command that adds each missing one.

examples:
  bridge doctor
  bridge doctor --json
"""

import argparse

from bridge.cli.common import json_text

_USES = {
    "pyjags": "jags()",
    "stanli": 'stan(), brm(), jags(engine="stan")',
    "cmdstanpy": 'engine="cmdstan"',
    "CmdStan": 'engine="cmdstan"',
    "rpy2": 'engine="r"',
    "R": 'engine="r"',
    "R2jags": 'jags(engine="r")',
    "brms": 'brm(engine="r")',
    "BCEA": 'bcea(engine="r")',
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _versions() -> dict[str, str | None]:
    from importlib.metadata import distributions

    from bridge.engines import cmdstan, r

    libraries = ("pyjags", "stanli", "cmdstanpy", "rpy2")
    found = {name: next((d.version for d in distributions(name=name)), None) for name in libraries}
    found["CmdStan"] = cmdstan.version()
    packages = [name for name in ("R2jags", "brms", "BCEA") if r.has_package(name)]
    return found | (r.versions(*packages) if r.has_package("base") else {})


def run(arguments: argparse.Namespace) -> int:
    from bridge.engines.availability import how_to_add

    versions = _versions()
    rows = {
        name: {
            "version": versions.get(name),
            "use": use,
            "to_add": None if versions.get(name) else how_to_add(name),
        }
        for name, use in _USES.items()
    }
    if arguments.json:
        print(json_text(rows))
        return 0
    for name, row in rows.items():
        advice = f"\n{'':22}to add it: {row['to_add']}" if row["to_add"] else ""
        print(f"{name:11}{row['version'] or 'missing':11}{row['use']}{advice}")
    return 0
