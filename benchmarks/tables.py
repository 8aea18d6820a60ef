"""The benchmarks' figures as Markdown."""

from benchmarks.harness import Measurement, Target


def _figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def tables(suites):
    targets = [Target(**target) for suite in suites for target in suite["targets"]]
    rows = [
        [
            t.name,
            f"{'at most' if t.at_most else 'at least'} {_figure(t.goal)} {t.unit}".strip(),
            "" if t.measured is None else f"{_figure(t.measured)} {t.unit}".strip(),
            t.outcome,
        ]
        for t in targets
    ]
    fastest = {}
    for found in sorted(
        (Measurement(**m) for suite in suites for m in suite["measurements"]), key=lambda m: -m.seconds
    ):
        fastest[found.case, found.contender] = found
    in_order = dict.fromkeys((m["case"], m["contender"]) for suite in suites for m in suite["measurements"])
    timings = [
        [
            m.case,
            m.contender,
            *map(_figure, (m.wall, m.cpu, m.peak_mb)),
            _figure(m.seconds) if "seconds" in m.reported else "",
            _figure(m.reported["ess"] / m.seconds) if m.reported.get("ess") else "",
        ]
        for m in map(fastest.get, in_order)
    ]
    headings = ["case", "contender", "wall, s", "CPU, s", "peak, MB", "job alone, s", "ESS/s"]
    return f"{_table(['target', 'goal', 'measured', 'outcome'], rows)}\n\n{_table(headings, timings)}"
