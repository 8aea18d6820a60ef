"""The report of a reanalysis, with what ROBUST (Sung et al. 2005) and BARG (Kruschke 2021) ask for."""

import numpy as np
from matplotlib.figure import Figure

from bridge.display import number
from bridge.files import PathLike
from bridge.report.page import Page
from bridge.trials import plots
from bridge.trials.reanalysis import Reanalysis
from bridge.trials.wording import answers_table, percent

_PANELS_A_FIGURE = 12


def write_report(fit: Reanalysis, path: PathLike, title: str) -> None:
    page, question = Page(title), fit.question
    page.text(f"Trial: {fit.trial}. {question.describe()}")
    page.heading("Answers")
    page.table(answers_table(fit.table(), question))
    page.text("Estimates are posterior medians with equal-tailed 95% credible intervals (CrI).")
    for note in fit.cautions():
        page.text(note, "caution")
    _panels(page, fit)
    if question.has_risks:
        _absolute_risks(page, fit)
    _priors(page, fit)
    _sensitivity(page, fit)
    _methods(page, fit)
    page.save(path)


def _panels(page: Page, fit: Reanalysis) -> None:
    names = list(fit.priors)
    for start in range(0, len(names), _PANELS_A_FIGURE):
        shown = names[start : start + _PANELS_A_FIGURE]
        rows, columns, size = plots.panel_layout(len(shown))
        figure = Figure(figsize=size, layout="constrained")
        fit.plot("priors", shown, ax=[figure.add_subplot(rows, columns, i + 1) for i in range(len(shown))])
        page.figure(
            figure, "Each prior, the trial's likelihood and the posterior, with medians and 95% intervals."
        )


def _absolute_risks(page: Page, fit: Reanalysis) -> None:
    effect = fit.effect(next(iter(fit.priors)))
    page.heading("Absolute risks")
    page.text(f"Under the first prior, '{effect.name}'.")
    caption = "The probability of a benefit of each size"
    caption += ", from the joint posterior of both arms' risks." if fit.question.is_joint else "."
    page.plot(lambda ax: effect.plot("risk_reduction", ax=ax), caption)
    if fit.question.measure.is_ratio:
        caption = f"The same for patients whose risk is known, if the {fit.question.measure.words} holds for them too."
        page.plot(lambda ax: effect.plot("baseline_risks", ax=ax), caption)


def _priors(page: Page, fit: Reanalysis) -> None:
    page.heading("Priors, and where they came from")
    described = {name: prior.describe() for name, prior in fit.priors.items()}
    if fit.baseline_prior:
        described["control arm" if fit.settings["baseline_on_control"] else "intercept"] = (
            fit.baseline_prior.describe()
        )
    page.facts(described)
    page.heading("Prior predictive check", 3)
    page.text(
        f"The {fit.question.measure.words} that each prior expected from a trial of this precision, and the one found. "
        "A small p-value says that the prior and the data disagree about the effect."
    )
    table = fit.prior_predictive().map(lambda value: number(value, 3))
    table["conflict p-value"] = ["<0.001" if p < 0.001 else f"{p:.2g}" for p in fit.table()["conflict"]]
    page.table(table)


def _sensitivity(page: Page, fit: Reanalysis) -> None:
    effect = fit.effect(next(iter(fit.priors)))
    page.heading("Sensitivity to the prior")
    chances = np.array([fit.effect(name).prob_benefit() for name in fit.priors])
    if len(chances) > 1:
        lowest, highest = percent(chances.min()), percent(chances.max())
        page.text(f"Across these priors, the probability of benefit runs from {lowest} to {highest}.")
    # The conclusion that a skeptic could overturn is the one that the data lean to.
    claim = "harm" if fit.trial.landmark.centre * fit.question.sign < 0 else "benefit"
    page.text(effect.tipping_point(0.95, claim).words)
    caption = "The probability of benefit under normal priors of every centre and sd."
    page.plot(lambda ax: effect.plot("sensitivity", ax=ax), caption)


def _methods(page: Page, fit: Reanalysis) -> None:
    page.heading("Model and computation")
    page.code(fit.model)
    page.text(
        "The posterior of the effect was integrated numerically. There are no Markov chains, so R-hat and "
        "effective sample sizes do not apply, and no figure for the effect has Monte Carlo error. "
        "Probabilities are right to 0.02 percentage points."
    )
    page.heading(f"Posterior of the {fit.question.measure.analysis_words}", 3)
    table = fit.summary(f"b_{fit.settings['name']}").set_axis(list(fit.priors))
    page.table(table[["mean", "sd", "2.5%", "50%", "97.5%"]])
    page.heading("Software", 3)
    page.facts(fit.versions)
