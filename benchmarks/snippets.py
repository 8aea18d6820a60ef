"""Pieces of the contenders' programs."""

import textwrap


def timed(setup, job, ess=None, clock="perf_counter", **more):
    """Python that reports the seconds of `job` alone, any effective draws, and the expressions in `more`."""
    figures = {"seconds": "seconds", **({"ess": ess} if ess else {}), **more}
    report = f"dict({', '.join(f'{name}=float({value})' for name, value in figures.items())})"
    lines = [
        "import json, time, warnings",
        'warnings.simplefilter("ignore")',
        textwrap.dedent(setup),
        f"start = time.{clock}()",
    ]
    return "\n".join(
        [*lines, textwrap.dedent(job), f"seconds = time.{clock}() - start", f"print(json.dumps({report}))"]
    )


def timed_in_r(setup, job, ess="0"):
    return f"""{setup}
start <- proc.time()[["elapsed"]]
{job}
seconds <- proc.time()[["elapsed"]] - start
cat(sprintf('\\n{{"seconds": %f, "ess": %f}}\\n', seconds, {ess}))"""
