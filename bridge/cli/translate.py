"""Translate a JAGS model to Stan, and print the program.

examples:
  bridge translate model.txt --data data.csv --set n=300
  bridge translate nma.bug --data data.txt --monitor d,sd --out nma.stan --data-out nma.json
"""

import argparse

from bridge.cli import fit_options
from bridge.cli.common import check_outputs, json_text
from bridge.cli.fit_options import add_monitor_option, monitors


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    add_monitor_option(parser)
    parser.add_argument(
        "--centred", action="append", default=[], metavar="NODE", help="leave this node centred"
    )
    parser.add_argument("--out", metavar="FILE", help="write the program there")
    parser.add_argument("--data-out", metavar="FILE", help="write its data there, as JSON for CmdStan")
    parser.add_argument("--json", action="store_true", help="print the program and its data as JSON")
    fit_options.add_model_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    import json

    from bridge.engines.stan_program import stan_values
    from bridge.files import write_files
    from bridge.fitting.translate import translate

    check_outputs([arguments.out, arguments.data_out], [arguments.model, *arguments.data])
    translation = translate(
        arguments.model,
        fit_options.model_data(arguments),
        monitors(arguments) or None,
        centred=arguments.centred,
    )
    # Stan reads "Infinity" and "NaN" as numbers, which strict JSON has no other way to hold.
    document = json.dumps({name: value.tolist() for name, value in stan_values(translation.data).items()})
    data = json.loads(document, parse_constant=str)
    outputs = {arguments.data_out: json.dumps(data) + "\n", arguments.out: translation.code}
    write_files({path: text for path, text in outputs.items() if path})
    if arguments.json:
        print(json_text({"code": translation.code, "data": data}))
    elif not arguments.out:
        print(translation.code, end="")
    return 0
