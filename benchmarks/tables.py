"""The benchmarks' figures as Markdown."""

from benchmarks.harness import Measurement, Target


def _figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _targets(suites):
    rows = [
        [
            t.name,
            f"{'at most' if t.at_most else 'at least'} {_figure(t.goal)} {t.unit}".strip(),
            "" if t.measured is None else f"{_figure(t.measured)} {t.unit}".strip(),
            t.outcome if t.outcome == "met" else f"**{t.outcome}**",
        ]
        for t in (Target(**target) for suite in suites for target in suite["targets"])
    ]
    return _table(["target", "goal", "measured", "outcome"], rows)


def _timings(suites):
    """Of repeated measurements, the fastest."""
    fastest = {}
    for found in (Measurement(**m) for suite in suites for m in suite["measurements"]):
        key = found.case, found.contender
        fastest[key] = min(fastest.get(key, found), found, key=lambda m: m.seconds)
    rows = [
        {"case": m.case, "contender": m.contender, "wall, s": m.wall, "CPU, s": m.cpu, "peak, MB": m.peak_mb}
        | {"cold, s": m.reported.get("cold"), "job, s": m.reported.get("seconds")}
        | {"ESS/s": m.reported.get("ess", 0) / m.seconds}
        for m in fastest.values()
    ]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    cells = [[row[heading] or "" for heading in headings] for row in rows]
    return _table(
        headings, [[cell if isinstance(cell, str) else _figure(cell) for cell in row] for row in cells]
    )


def tables(suites):
    """The targets, the timings beside peers, and those at three sizes. `suites` has each one's figures by name."""
    beside_peers = [figures for name, figures in suites.items() if name != "scaling"]
    at_sizes = [figures for name, figures in suites.items() if name == "scaling"]
    return "\n\n".join(
        [_targets(suites.values()), *(_timings(part) for part in (beside_peers, at_sizes) if part)]
    )
