"""Reanalyse a published two-arm trial under one prior or several.

examples:
  bridge reanalyse --treated 34/1501 --control 43/1499 --mcid 0.011
  bridge reanalyse --treated 34/1501 --control 43/1499 --prior "earlier trials=normal(-0.02, 0.35)"
  bridge reanalyse --measure HR --estimate 0.76 --interval 0.55 1.04 --mcid-ratio 0.8 --report trial.html
  bridge reanalyse --treated 12.1 4.3 80 --control 14 4.6 82 --better lower --mcid 1.5 --json
  bridge reanalyse --treated 12.1 4.3 80 --control 14 4.6 82 --better lower --measure SMD
  bridge reanalyse --treated 61/1204.5 --control 88/1187 --measure IRR

With an important difference, the default priors are skeptical, non-informative, enthusiastic and pessimistic.
A prior for a ratio is on the log scale. Risks are proportions: 0.011 is 1.1 points.
"""

import argparse
import re

from bridge.cli.common import check_outputs, json_text
from bridge.errors import InputError

_PASSED_ON = (
    "estimate log_estimate se interval level measure intercept_prior control_prior better mcid mcid_ratio "
    "baseline_risk"
)


def _number(text: str) -> float:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        hint = "; write a percentage as a proportion" if "%" in text else ""
        raise argparse.ArgumentTypeError(f"'{text}' is not a number such as 0.25{hint}") from None


def configure(parser: argparse.ArgumentParser) -> None:
    trial = parser.add_argument_group("the trial", "Either both arms, or an estimate.")
    for arm in ("--treated", "--control"):
        trial.add_argument(
            arm, nargs="+", metavar="ARM", help="EVENTS/PATIENTS, MEAN SD PATIENTS, or for IRR EVENTS/TIME"
        )
    trial.add_argument(
        "--measure",
        help="OR for counts; difference, SMD or ROM for means; IRR for events in a time at risk; "
        "an estimate may also be RR, HR, ratio or RD",
    )
    trial.add_argument("--estimate", type=_number, help="as printed")
    trial.add_argument("--log-estimate", type=_number, metavar="LOG", help="the logarithm of a ratio")
    trial.add_argument("--interval", type=_number, nargs=2, metavar=("LOWER", "UPPER"))
    trial.add_argument("--level", type=_number, default=0.95, help="of the interval (default: 0.95)")
    trial.add_argument("--se", type=_number, help="for a ratio, of its logarithm")
    question = parser.add_argument_group("the question")
    question.add_argument("--better", choices=["lower", "higher"], help="for events, lower by default")
    question.add_argument(
        "--mcid", type=_number, help="the minimal important difference, in risk or the outcome's units"
    )
    question.add_argument("--mcid-ratio", type=_number, metavar="RATIO", help="the same as a ratio")
    question.add_argument(
        "--baseline-risk",
        type=_number,
        metavar="RISK",
        help="take this risk as known; by default counts estimate it",
    )
    priors = parser.add_argument_group("priors")
    priors.add_argument(
        "--prior",
        action="append",
        metavar="[NAME=]PRIOR",
        help='"normal(0, 0.35)" or a stance; may be repeated',
    )
    priors.add_argument("--intercept-prior", metavar="PRIOR", help="for the average of the arms' log odds")
    priors.add_argument("--control-prior", metavar="PRIOR", help="in its place, for the control arm")
    output = parser.add_argument_group("output")
    output.add_argument("--report", metavar="FILE", help="write an HTML report")
    output.add_argument("--title", default="Bayesian reanalysis", help="of the report")
    output.add_argument("--out", metavar="FILE", help="save the result, for `bridge summary` or br.load")
    output.add_argument("--json", action="store_true", help="print JSON in place of the table")


def _arm(option: str, words: list[str] | None, has_time: bool) -> list[float] | None:
    if words is None:
        return None
    parts = re.split(r"\s*/\s*|\s+", " ".join(words).strip())
    if len(parts) == 2:
        # A comma before three digits separates thousands in a count, but in a time it may be a decimal mark.
        grouped = r"[1-9]\d{0,2}(,\d{3})+"
        forms = grouped, (rf"{grouped}(,\d{{3}}|\.\d+)" if has_time else grouped)
        parts = [
            part.replace(",", "") if re.fullmatch(form, part) else part
            for part, form in zip(parts, forms, strict=True)
        ]
    try:
        numbers = list(map(_number, parts))
    except argparse.ArgumentTypeError:
        numbers = []
    if len(numbers) not in (2, 3):
        raise InputError(
            f"{option} takes counts such as 34/1501, events and time such as 61/1204.5, or a mean, sd and size, "
            f"not '{' '.join(words)}'."
        )
    return numbers


def _priors(texts: list[str]) -> dict[str, str]:
    """Named where the text has a name before an equals sign."""
    matches = [re.fullmatch(r"([^=(]+)=(.*)", text) for text in texts]
    pairs = [(m[1].strip(), m[2]) if m else (text, text) for m, text in zip(matches, texts, strict=True)]
    if len(dict(pairs)) < len(pairs):
        raise InputError("Two priors have the same name.")
    return dict(pairs)


def run(arguments: argparse.Namespace) -> int:
    from bridge.trials.measures import find_measure
    from bridge.trials.reanalyse import reanalyse

    check_outputs([arguments.report, arguments.out], [])
    has_time = arguments.measure is not None and find_measure(arguments.measure).code == "IRR"
    fit = reanalyse(
        _arm("--treated", arguments.treated, has_time),
        _arm("--control", arguments.control, has_time),
        prior=_priors(arguments.prior) if arguments.prior else None,
        **{name: getattr(arguments, name) for name in _PASSED_ON.split()},
    )
    if arguments.report:
        fit.report(arguments.report, arguments.title)
    if arguments.out:
        fit.save(arguments.out)
    if arguments.json:
        answers = fit.table().to_dict("index")
        rows = [
            {"prior": name, "source": prior.describe()} | answers[name] for name, prior in fit.priors.items()
        ]
        print(
            json_text(
                {"trial": fit.data, **fit.settings["question"], "answers": rows, "notes": fit.cautions()}
            )
        )
    else:
        print(fit)
    return 0
