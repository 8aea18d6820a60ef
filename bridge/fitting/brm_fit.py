"""The Result of `brm()`, with the methods that brms users call on a fit."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from bridge.arguments import check_choice, whole_number
from bridge.arrays import Array, Floats
from bridge.data.tables import read_table
from bridge.display import Display
from bridge.engines.memory import check_draws_fit
from bridge.errors import InputError
from bridge.fitting import brm_tables
from bridge.fitting.brm_request import Request, saved_request
from bridge.formula.draws import prior_nodes
from bridge.formula.model import Model
from bridge.formula.names import label
from bridge.formula.prior_table import default_table, table_frame
from bridge.result.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bridge.fitting.brm_density import BrmDensity
    from bridge.fitting.brm_effects import ConditionalEffects
    from bridge.formula.prediction import Prediction
    from bridge.result.loo import Loo
    from bridge.trials.effect import Effect


class Options(TypedDict, total=False):
    """What every prediction takes.

    re_formula : the group terms to use: all by default, "NA" for none, or a formula such as "~ (1 | site)".
    allow_new_levels : draw the effects of levels that the fit has not seen.
    sample_new_levels : from the fitted levels, draw by draw ("uncertainty", the default) or for all draws
        ("old_levels"); or from their fitted distribution ("gaussian").
    ndraws : use only this many draws, chosen at random.
    seed : for all that is random here; by default, the fit's.
    """

    re_formula: Any
    allow_new_levels: bool
    sample_new_levels: str
    ndraws: int | None
    seed: int | None


class BrmFit(Result):
    """The Result of `brm()`, with brms's names. Predictions are shaped (draw, row), and take `Options`."""

    kind = "brm"

    @cached_property
    def request(self) -> Request:
        return saved_request(self.settings, self.data)

    def stancode(self) -> str:
        return self.model

    def standata(self) -> dict[str, Array]:
        return self.request.program_on(self.engine).data

    def prior_summary(self) -> pd.DataFrame:
        """The prior that each parameter had."""
        if not self.request.is_ours:
            from bridge.engines import brms

            return brms.prior_table(self.request.job, stated=True)
        return table_frame(self.request.prior_table, default_table(self.request.model))

    def fixef(self, *, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
        """The population-level effects."""
        labels = brm_tables.coefficients(self)
        return brm_tables.estimates(self, list(labels), list(labels.values()), prob, robust)

    def ranef(self, *, prob: float = 0.95, robust: bool = False) -> dict[str, pd.DataFrame]:
        """For each grouping, its effects by coefficient and level."""
        return brm_tables.group_effects(self, prob, robust)

    def VarCorr(self, *, prob: float = 0.95, robust: bool = False) -> dict[str, pd.DataFrame]:
        """For each grouping its sds and correlations, and under "residual__" any residual sd."""
        groups = brm_tables.hyperparameters(self) | (
            {"residual__": {"sigma": "sd"}} if "sigma" in self else {}
        )
        return {
            name: brm_tables.estimates(self, list(labels), list(labels.values()), prob, robust)
            for name, labels in groups.items()
        }

    def posterior_linpred(
        self, newdata: Any = None, *, transform: bool = False, dpar: str = "mu", **options: Unpack[Options]
    ) -> Floats:
        """The linear predictor; with `transform`, the parameter on its own scale."""
        if not self.request.is_ours:
            return self._in_brms("posterior_linpred", newdata, options, transform=transform, dpar=dpar)
        check_choice("dpar", dpar, ["mu", *self._model.family.auxiliaries])
        prediction = self._prediction(newdata, "linear", options)
        return (
            prediction.linear(dpar)
            if dpar in self._model.predictors and not transform
            else np.array(prediction.parameter(dpar))
        )

    def posterior_epred(
        self, newdata: Any = None, *, dpar: str | None = None, **options: Unpack[Options]
    ) -> Floats:
        """The expected response; for an ordinal one, the probability of each category on a third axis."""
        if dpar is not None:
            return self.posterior_linpred(newdata, transform=True, dpar=dpar, **options)
        if not self.request.is_ours:
            return self._in_brms("posterior_epred", newdata, options)
        return self._prediction(newdata, "mean", options).outcomes().mean()

    def posterior_predict(self, newdata: Any = None, **options: Unpack[Options]) -> Floats:
        """New responses, which are not censored. Categories are numbered from 1."""
        if not self.request.is_ours:
            return self._in_brms("posterior_predict", newdata, options)
        prediction = self._prediction(newdata, "mean", options)
        return prediction.outcomes().draw(prediction.rng)

    def log_lik(self, newdata: Any = None, **options: Unpack[Options]) -> Floats:
        if not self.request.is_ours:
            return self._in_brms("log_lik", newdata, options)
        return self._prediction(newdata, "likelihood", options).log_likelihood()

    def loo(self) -> Loo:
        """Leave-one-out cross-validation. `loo_compare` ranks several fits."""
        from bridge.result.loo import psis_loo

        return psis_loo(self.log_lik().reshape(self.n_chains, self.n_draws, -1), self._response())

    def pp_check(
        self,
        type: str | None = None,
        ndraws: int | None = None,
        *,
        stat: str | Callable[[Floats], float] = "mean",
        ax: Axes | None = None,
    ) -> Axes:
        """The response against simulated ones: "dens_overlay" (the default; "bars" for categories),
        "ecdf_overlay", "stat", "intervals" or "scatter_avg"."""
        from bridge.result import predictive_plots

        model = self._model if self.request.is_ours else None
        kind = type or ("bars" if model and model.outcome.levels else "dens_overlay")
        count = ndraws or min(30 if kind in predictive_plots.OVERLAYS else 1000, self.n_chains * self.n_draws)
        y, simulated = self._response(), self.posterior_predict(ndraws=count)
        name = label(model.formula.response) if model else "response"
        if model and model.outcome.is_censored.any():
            # A censored value is filled in from its own range, or the check would see only the short times.
            prediction = self._prediction(None, "mean", {"ndraws": 1})
            filled = prediction.outcomes(model.outcome.censoring).draw(prediction.rng)[0]
            y, name = np.where(model.outcome.is_censored, filled, y), f"{name} (censored values imputed)"
        return predictive_plots.pp_check(y, simulated, kind, name, stat, ax)

    def conditional_effects(
        self,
        effects: str | Sequence[str] | None = None,
        conditions: Mapping[str, Any] | None = None,
        *,
        dpar: str | None = None,
        re_formula: Any = "NA",
        prob: float = 0.95,
        robust: bool = True,
    ) -> ConditionalEffects:
        """The expected response along each predictor, or along those named, such as "age" or "age:arm".

        Other numbers are at their means and other factors at their first level, unless `conditions` sets them.
        """
        from bridge.fitting.brm_effects import conditional_effects

        def expect(frame: pd.DataFrame) -> Floats:
            return self.posterior_epred(frame, dpar=dpar, re_formula=re_formula)

        return conditional_effects(self._model, expect, effects, conditions or {}, prob, robust)

    def update(self, formula: str | None = None, newdata: Any = None, **changes: Any) -> BrmFit:
        """Fit again with another formula (". ~ . + x" edits it), other data, or other arguments of `brm`."""
        from bridge.fitting.brm import brm
        from bridge.fitting.brm_update import updated_call

        return brm(**updated_call(self.request, self.settings["call"], formula, newdata, changes))

    def effect(self, name: str | None = None, **options: Any) -> Effect:
        """A coefficient as a treatment effect. Its measure follows from the family and the link."""
        if name and self.request.is_ours and "measure" not in options:
            model = self._model
            link = "log" if model.family.distribution == "lognormal" else model.links["mu"]
            measure = {"logit": "OR", "log": "ratio", "identity": "difference"}.get(link)
            if model.family.distribution in ("binomial", "bernoulli"):
                measure = {"logit": "OR", "log": "RR", "cloglog": "HR", "identity": "RD"}.get(link)
            slopes = set(model.predictors["mu"].b_names) - {"b_Intercept"}
            if measure and {name, f"b_{name}"} & slopes:
                options = {"measure": measure, "scale": "natural" if link == "identity" else "log"} | options
        return super().effect(name, **options)

    def density(self) -> BrmDensity:
        from bridge.engines.stan_density import StanDensity
        from bridge.fitting.brm_density import BrmDensity

        _ = self.request.parameters  # raises for a model that only brms can read
        program = StanDensity(*self.request.without_prior_draws().program_on(self.engine))
        return BrmDensity(self.request, program, self.posterior, is_brms=self.engine == "r")

    @property
    def _model(self) -> Model:
        return self.request.model

    def _prediction(self, newdata: Any, purpose: str, options: Options) -> Prediction:
        from bridge.formula.prediction import NEW_LEVELS, Prediction, chosen_effects, new_table

        rows, rng = self._chosen_draws(options)
        effects, is_open = (
            chosen_effects(self._model, options.get("re_formula")),
            options.get("allow_new_levels", False),
        )
        check_choice(
            "sample_new_levels", new_levels := options.get("sample_new_levels", NEW_LEVELS[0]), NEW_LEVELS
        )
        table = (
            self._model.table
            if newdata is None
            else new_table(self._model, read_table(newdata), effects, purpose, is_open)
        )
        check_draws_fit({"predictions (give ndraws for fewer)": table.size}, len(rows), copies=4)
        return Prediction(
            self._model,
            table,
            {node: self[node][rows] for node in self},
            effects,
            new_levels if is_open else None,
            rng,
        )

    def _chosen_draws(self, options: Options) -> tuple[Array, np.random.Generator]:
        for name in options:
            check_choice("option", name, list(Options.__annotations__))
        seed, total = options.get("seed"), self.n_chains * self.n_draws
        rng = np.random.default_rng(self.seed or 0 if seed is None else seed)
        count = whole_number("ndraws", options.get("ndraws") or total, maximum=total)
        return np.arange(total) if count == total else np.sort(rng.choice(total, count, replace=False)), rng

    def _in_brms(self, method: str, newdata: Any, options: Options, **more: Any) -> Floats:
        from bridge.engines import brms

        rows, rng = self._chosen_draws(options)
        arguments = more | {name: value for name, value in options.items() if name.endswith("new_levels")}
        arguments |= {"draw_ids": rows + 1} | (
            {} if newdata is None else {"newdata": self.request.like_fitted(read_table(newdata))}
        )
        if options.get("re_formula") not in (None, "NA", False):
            raise InputError('For a model that only brms can read, re_formula is None or "NA".')
        has_groups = options.get("re_formula") is None
        return brms.apply(
            self.request.job, self.columns(), method, arguments, has_groups, int(rng.integers(2**31))
        )

    def _response(self) -> Floats:
        if self.request.is_ours:
            return self._model.outcome.y
        return np.concatenate(
            [np.ravel(v) for name, v in self.standata().items() if name.partition("_")[0] == "Y"]
        )

    def _quantity(self, name: str) -> Floats:
        return self[f"b_{name}"] if f"b_{name}" in self else self[name]

    def _prior_quantity(self, name: str) -> Floats | None:
        name = f"b_{name}" if f"b_{name}" in self else name
        candidates = [f"prior_{name}"]
        if self.request.is_ours:
            nodes = {element.name: node for element, node in prior_nodes(self.request.parameters).items()}
            candidates.append(nodes.get(name.partition("__")[0] if name.startswith("cor_") else name, ""))
        found = next((self[node] for node in candidates if node in self.posterior), None)
        # Coefficients can share one node of prior draws, yet are independent.
        return None if found is None else np.random.default_rng(zlib.crc32(name.encode())).permutation(found)

    def display(self) -> Display:
        request, heading, references = self.request, {}, {}
        if request.is_ours:
            links = "; ".join(f"{dpar} = {link}" for dpar, link in self._model.links.items())
            heading, references = (
                {"Family": self._model.formula.family.name, "Links": links},
                self._model.references,
            )
            if self._model.family.support == "binary" and self._model.outcome.levels != ("0", "1"):
                references = {label(self._model.formula.response): self._model.outcome.levels[0]} | references
        elif request.family:
            heading["Family"] = request.family
        heading["Formula"] = " ".join(request.formula.split())
        if request.is_ours:
            heading["Data"] = f"{len(self._model.kept):,} observations"
        return brm_tables.printed(self, heading | {"Draws": self._heading()[0]}, references)
