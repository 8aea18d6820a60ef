"""The Result of `brm()`, with the methods that brms users call on a fit."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from bridge.arguments import check_choice, check_flag, whole_number
from bridge.arrays import Array, Floats
from bridge.data.tables import whole_table
from bridge.display import Display
from bridge.engines.memory import check_draws_fit
from bridge.errors import InputError, UnsupportedError
from bridge.fitting import brm_tables
from bridge.fitting.brm_request import Request, saved_request
from bridge.formula.columns import Column, from_pandas
from bridge.formula.draws import prior_nodes
from bridge.formula.model import Model
from bridge.formula.names import deparse, label
from bridge.formula.noise import call_stream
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

    re_formula : the group terms to use: all by default (or "NULL"), "NA" for none, or a formula such as "~ (1 | site)".
    allow_new_levels : draw the effects of levels that the fit has not seen.
    sample_new_levels : from the fitted levels, draw by draw ("uncertainty", the default) or for all draws
        ("old_levels"); or from their fitted distribution ("gaussian").
    ndraws : use only this many draws, chosen afresh at each call.
    draw_ids : use these draws, counted from 1. As in brms, they come in rising order.
    seed : for all that is random in this call, as `set.seed` before it would be. By default each call has
        noise of its own, which follows from the fit and so is the same in every run of a seeded script.
    """

    re_formula: Any
    allow_new_levels: bool
    sample_new_levels: str
    ndraws: int | None
    draw_ids: Sequence[int] | None
    seed: int | None


def _check(options: Options) -> None:
    from bridge.formula.prediction import NEW_LEVELS

    for name in options:
        check_choice("option", name, list(Options.__annotations__))
    check_flag("allow_new_levels", options.get("allow_new_levels", False))
    check_choice("sample_new_levels", options.get("sample_new_levels", NEW_LEVELS[0]), NEW_LEVELS)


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
        blocks = self._model.blocks if self.request.is_ours else []
        return brm_tables.group_effects(self, {b.group: b.members.levels for b in blocks}, prob, robust)

    def VarCorr(self, *, prob: float = 0.95, robust: bool = False) -> dict[str, pd.DataFrame]:
        """For each grouping its sds and correlations, and under "residual__" any residual sd."""
        groups = brm_tables.hyperparameters(self)
        if "sigma" in self and self["sigma"].any():  # se() holds it at 0
            groups["residual__"] = {"sigma": "sd"}
        return {
            name: brm_tables.estimates(self, list(labels), list(labels.values()), prob, robust)
            for name, labels in groups.items()
        }

    def posterior_linpred(
        self,
        newdata: Any = None,
        *,
        transform: bool = False,
        dpar: str | None = None,
        **options: Unpack[Options],
    ) -> Floats:
        """The linear predictor; with `transform`, the parameter on its own scale."""
        check_flag("transform", transform)
        if not self.request.is_ours:
            return self._in_brms("posterior_linpred", newdata, options, transform=transform, dpar=dpar)
        dpar = "mu" if dpar is None else dpar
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
        prediction = self._prediction(newdata, "mean", options, adds_noise=True)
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
        kind = ("bars" if model and model.outcome.levels else "dens_overlay") if type is None else type
        usual = min(30 if kind in predictive_plots.OVERLAYS else 1000, self.n_chains * self.n_draws)
        y, simulated = self._response(), self.posterior_predict(ndraws=usual if ndraws is None else ndraws)
        name = label(model.formula.response) if model else "response"
        if model and model.outcome.is_censored.any():
            # A censored value is filled in from its own range, or the check would see only the short times.
            prediction = self._prediction(None, "mean", {"ndraws": 1}, adds_noise=True)
            filled = prediction.outcomes(model.outcome.censoring).draw(prediction.rng)[0]
            y, name = np.where(model.outcome.is_censored, filled, y), f"{name} (censored values imputed)"
        return predictive_plots.pp_check(y, simulated, kind, name, stat, ax)

    def conditional_effects(
        self,
        effects: str | Sequence[str] | None = None,
        conditions: Any = None,
        *,
        int_conditions: Mapping[str, Any] | None = None,
        dpar: str | None = None,
        re_formula: Any = "NA",
        method: str = "posterior_epred",
        resolution: int = 100,
        prob: float = 0.95,
        robust: bool = True,
        seed: int | None = None,
    ) -> ConditionalEffects:
        """The expected response along each predictor, or along those named, such as "age" or "age:arm".

        Other numbers are at their means, other factors at their first level, and trials at 1.

        Parameters
        ----------
        conditions : other values for those, as a dict or a table. Each row gives a set of effects.
        int_conditions : the values at which to show an effect's own variables, or a function of their column.
        re_formula : with None, the group effects are those of a new group, unless `conditions` names one.
        method : "posterior_epred", "posterior_linpred" or "posterior_predict".
        resolution : the number of points along a numeric predictor.
        """
        from bridge.fitting import brm_effects
        from bridge.formula.prediction import chosen_effects

        check_choice("method", method, list(brm_effects.METHODS))
        method = brm_effects.METHODS[method]
        if dpar is not None and method == "posterior_predict":
            raise InputError('dpar cannot be given with method="posterior_predict".')
        try:
            model = self._model
        except UnsupportedError:
            raise UnsupportedError(
                "There are no conditional effects for a formula that only brms reads. Give posterior_epred "
                "the rows that you want."
            ) from None
        grids = brm_effects.Grids(
            model, chosen_effects(model, re_formula), conditions, int_conditions or {}, resolution
        )
        options: dict[str, Any] = {"re_formula": re_formula, "allow_new_levels": True, "seed": seed}
        options |= {} if dpar is None else {"dpar": dpar}
        tables = brm_effects.ConditionalEffects()
        for name, frame in grids.frames(effects).items():
            draws = getattr(self, method)(frame, **options)
            tables[name] = brm_effects.summarised(frame, draws, model, dpar, prob, robust)
        return tables

    def update(self, formula: str | None = None, newdata: Any = None, **changes: Any) -> BrmFit:
        """Fit again with another formula (". ~ . + x" edits it), other data, or other arguments of `brm`."""
        from bridge.fitting.brm import brm
        from bridge.fitting.brm_update import updated_call

        return brm(**updated_call(self.request, self.settings["call"], formula, newdata, changes))

    def effect(self, name: str | None = None, **options: Any) -> Effect:
        """A coefficient as a treatment effect. Its measure follows from the family and the link."""
        from bridge.formula.measures import slope_link, slope_measures

        slopes = (
            set(self._model.predictors["mu"].b_names) - {"b_Intercept"} if self.request.is_ours else set()
        )
        if {name, f"b_{name}"} & slopes:
            link, possible = slope_link(self._model), slope_measures(self._model)
            if link == "identity":  # whose response may itself be a log ratio
                options = {"measure": possible[0] if possible else "difference"} | options
            elif link in ("log", "logit") or (possible and link == "cloglog"):
                options = {"measure": possible and possible[0], "scale": "log"} | options
            return super().effect(name, among=possible, **options)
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

    def _prediction(
        self, newdata: Any, purpose: str, options: Options, adds_noise: bool = False
    ) -> Prediction:
        from bridge.formula.prediction import NEW_LEVELS, Prediction, chosen_effects, new_table

        _check(options)
        effects, is_open = (
            chosen_effects(self._model, options.get("re_formula")),
            options.get("allow_new_levels", False),
        )
        table = (
            self._model.table
            if newdata is None
            else new_table(self._model, whole_table(newdata), effects, purpose, is_open)
        )
        rows, rng = self._chosen_draws(options, table.columns, adds_noise)
        check_draws_fit({"predictions (give ndraws for fewer)": table.size}, len(rows), copies=4)
        return Prediction(
            self._model,
            table,
            {node: self[node][rows] for node in self},
            effects,
            options.get("sample_new_levels", NEW_LEVELS[0]) if is_open else None,
            rng,
        )

    def _chosen_draws(
        self, options: Options, rows: Mapping[str, Column], adds_noise: bool
    ) -> tuple[Array, np.random.Generator]:
        total, ndraws, ids = self.n_chains * self.n_draws, options.get("ndraws"), options.get("draw_ids")
        count = total if ndraws is None else whole_number("ndraws", ndraws, maximum=total)
        chosen = np.arange(total)
        if ids is not None:
            if ndraws is not None or not np.size(ids):
                raise InputError("Give either ndraws, or draw_ids with at least one draw.")
            chosen = np.sort([whole_number("draw_ids", one, maximum=total) - 1 for one in np.ravel(ids)])
        if (seed := options.get("seed")) is not None:
            rng = np.random.default_rng(whole_number("seed", seed, minimum=0, maximum=2**64))
        else:
            # Among the settings, so that a saved or pickled copy goes on from here.
            turn = self.settings.get("random_calls", 0)
            if adds_noise or count < total or options.get("allow_new_levels"):
                self.settings["random_calls"] = turn + 1
            rng = call_stream(self.posterior, turn, [count, chosen.tolist(), adds_noise], rows)
        return chosen if count == total else np.sort(rng.choice(total, count, replace=False)), rng

    def _in_brms(self, method: str, newdata: Any, options: Options, **more: Any) -> Floats:
        from bridge.engines import brms
        from bridge.formula.for_brms import r_code
        from bridge.formula.prediction import read_re_formula

        _check(options)
        bars = read_re_formula(options.get("re_formula"))
        groups = "NULL" if bars is None else " + ".join(["~ 1", *(f"({deparse(bar)})" for bar in bars)])
        frame = None if newdata is None else self.request.like_fitted(whole_table(newdata))
        columns = {} if frame is None else {name: from_pandas(name, frame[name]) for name in frame.columns}
        rows, rng = self._chosen_draws(options, columns, adds_noise=method == "posterior_predict")
        arguments = more | {name: value for name, value in options.items() if name.endswith("new_levels")}
        arguments |= {"draw_ids": rows + 1, "newdata": frame}
        seed = int(rng.integers(2**31))
        found = brms.apply(
            self.request.job, self.columns(), method, arguments, r_code(groups, "re_formula"), seed
        )
        return np.asarray(found, float)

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
