"""The `bridge` command.

Each command is a module with `configure(parser)` and `run(arguments) -> exit code`, and a docstring whose
text after the first paragraph is shown below its help. Only the module called is imported, and it imports
its libraries inside `run`, so that help is instant.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence

from bridge.cli.common import BAD_INPUT, ENGINE_FAILED, INTERRUPTED
from bridge.errors import BridgeError, EngineError, suggestion

COMMANDS = {
    "validate": "check a study's published figures",
    "new": "write a study folder to start from",
    "jags": "fit a JAGS model",
    "stan": "fit a Stan program",
    "brm": "fit a brms formula",
    "translate": "translate a JAGS model to Stan",
    "summary": "summarise a saved fit, ours or R's",
    "compare": "test whether two fits have the same posterior",
    "cea": "cost-effectiveness analysis of simulated costs and effects",
    "trial-cea": "cost-effectiveness analysis of a patient table",
    "reanalyse": "Bayesian reanalysis of a trial under several priors",
    "doctor": "list the engines found, and how to add the others",
}


def _parser(called: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bridge",
        description="JAGS, brms and BCEA analyses in Python, with proof that they agree with R.",
        epilog="Exit codes: 0 done, 1 a check failed, 2 bad input, 3 an engine failed, 4 inconclusive.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )
        if name == called:
            module = importlib.import_module(f"bridge.cli.{name.replace('-', '_')}")
            command.description, _, command.epilog = str(module.__doc__).partition("\n\n")
            command.set_defaults(run=module.run)
            module.configure(command)
    return parser


def _print_warning(message: Warning | str, *_where: object, **_named: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _dispatch(words: Sequence[str]) -> int:
    called = words[0] if words and not words[0].startswith("-") else None
    if called is not None and called not in COMMANDS:
        raise BridgeError(f"There is no command '{called}'.{suggestion(called, COMMANDS)}")
    parser = _parser(called)
    arguments = parser.parse_args(words)
    if called is not None:
        with warnings.catch_warnings():
            warnings.showwarning = _print_warning
            return int(arguments.run(arguments))
    if arguments.version:
        from importlib.metadata import version

        print(version("hta-bridge"))
    else:
        parser.print_help()
    return 0


def main(words: Sequence[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if words is None else words)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (BridgeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return ENGINE_FAILED if isinstance(error, EngineError) else BAD_INPUT
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
