"""The validation report: one self-contained page."""

import math
from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.errors import InputError
from bridge.plotting import colour, literal
from bridge.report.page import Page
from bridge.studies import tables
from bridge.studies.outcome import AGREE, DIFFER, FAILED, StudyOutcome
from bridge.studies.runs import COLUMNS
from bridge.studies.study import Study
from bridge.studies.verdicts import (
    FALSE_ALARMS,
    INCONCLUSIVE,
    NOT_CHECKED,
    NOT_REPRODUCED,
    REPRODUCED,
)

_TONES = (
    dict.fromkeys((REPRODUCED, AGREE), "good")
    | dict.fromkeys((NOT_REPRODUCED, DIFFER, FAILED), "bad")
    | dict.fromkeys((INCONCLUSIVE, NOT_CHECKED), "caution")
)
_METHOD = (
    "A figure is reproduced when ours lies within its printed rounding plus the Monte Carlo error of both "
    f"runs, sized so that a sound study raises a false alarm at most {FALSE_ALARMS:.0%} of the time. A figure "
    "that the published run was too short to pin down is inconclusive, and our best value is given. Each "
    "engine has its own tolerance; the tables give that of the engine that came nearest to it. For an error "
    "in the source, the engines' columns repeat the source's own calculation."
)
_FARTHEST_SHOWN = 3


def validation_page(outcomes: Sequence[StudyOutcome], conclusion: str) -> Page:
    page = Page("Validation of published analyses")
    page.text(conclusion, {"Passed": "good", "Failed": "bad"}.get(conclusion.partition(".")[0], "caution"))
    page.text(_METHOD)
    for outcome in outcomes:
        page.heading(outcome.title)
        if outcome.study and outcome.study.citation:
            page.text(outcome.study.citation)
        page.text(tables.tally([outcome]), "bad" if outcome.has_failed else "")
        if outcome.error:
            page.code(outcome.error)
        _add_findings(page, outcome)
        if outcome.study and outcome.claims:
            _add_plots(page, outcome, outcome.study)
            _add_runs(page, outcome, outcome.study)
    return page


def _add_findings(page: Page, outcome: StudyOutcome) -> None:
    if outcome.claims:
        page.heading("Claims", 3)
        slips = {
            tables.verdict_text(claim): "caution" for claim in outcome.claims if claim.intended is not None
        }
        page.table(tables.claims_table(outcome), _TONES | slips)
    if outcome.checks:
        page.heading("Cross-checks", 3)
        page.table(tables.checks_table(outcome), _TONES)
    for remark in tables.remarks(outcome):
        page.code(remark) if "\n" in remark else page.text(remark)


def _add_plots(page: Page, outcome: StudyOutcome, study: Study) -> None:
    page.heading("Plots", 3)
    caption = "Ours minus published, as a share of each engine's tolerance. Inside the band is reproduced."
    page.plot(partial(_plot_gaps, outcome), caption, (7, 1.2 + 0.2 * len(outcome.claims)))
    for fit in study.fits:
        for engine, result in list(outcome.results[fit.name].items())[:1]:
            if fit.decision and not outcome.error:
                cea = fit.decision.analyse(*fit.decision.draws(result))
                figure = Figure(figsize=(10, 4.2), layout="constrained")
                left, right = figure.subplots(1, 2)
                cea.plot_plane(wtp=fit.decision.wtp, ax=left)
                cea.plot_ceac(ax=right)
                page.figure(figure, f"{fit.title}, on {engine}: cost-effectiveness plane and acceptability.")
    try:
        for caption, drawn in study.workflow.call("plots", outcome.results).items():
            if callable(drawn):
                page.plot(drawn, caption)
            else:
                page.figure(drawn.get_figure(root=True), caption)
    except InputError as error:
        page.text(f"The study's own plots failed: {error}", "bad")


def _plot_gaps(outcome: StudyOutcome, ax: Axes) -> None:
    ax.axvspan(-1, 1, color="0.93")
    ax.axvline(0, color="0.6", linewidth=0.8)
    for position, engine in enumerate(COLUMNS):
        points = [
            (math.copysign(min(found.strain, _FARTHEST_SHOWN), found.value - claim.printed.centre), row)
            for row, claim in enumerate(outcome.claims)
            if (found := claim.findings.get(engine))
        ]
        if points:
            ax.scatter(
                [x for x, _ in points],
                [y for _, y in points],
                s=18,
                color=colour(position),
                alpha=0.8,
                label=engine,
            )
    labels = [literal(f"{claim.fit}: {claim.label}") for claim in outcome.claims]
    ax.set_yticks(range(len(labels)), labels, fontsize=8)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_xlabel("gap / tolerance")
    ax.spines[["top", "right"]].set_visible(False)
    if ax.collections:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)


def _add_runs(page: Page, outcome: StudyOutcome, study: Study) -> None:
    page.heading("Runs", 3)
    facts = {}
    for fit in study.fits:
        results = outcome.results[fit.name].items()
        ours = (
            f"{name}, {result.n_chains * result.n_draws:,} (seed {result.seed})" for name, result in results
        )
        facts[fit.title] = f"Published: {fit.published.describe()}. Ours: {'; '.join(ours) or 'none'}."
    page.facts(facts | {"Software": ", ".join(f"{name} {v}" for name, v in outcome.versions.items())})
