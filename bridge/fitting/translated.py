"""The fit of a JAGS model on Stan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Array, Floats
from bridge.bugs.text import variable_names
from bridge.bugs.translation import Translation
from bridge.engines.nuts import NutsSettings, StanRun
from bridge.engines.stan_starts import NoStartError
from bridge.errors import BridgeError, EngineError, InputError
from bridge.fitting.bugs_fit import BugsFit
from bridge.fitting.censored_deviance import CensoredDeviance
from bridge.fitting.centring import better_centred
from bridge.fitting.jags_pilot import short_jags_run
from bridge.fitting.jags_request import JagsRequest
from bridge.fitting.monitors import check_ranges, monitored_nodes, parse_monitors, select_monitored
from bridge.fitting.stan_sampling import nuts_settings, run_stan
from bridge.fitting.translated_density import TranslatedDensity
from bridge.fitting.translation_check import check_against_jags
from bridge.result.density import chosen_draws, covers
from bridge.syntax.source import Source

_CAREFUL_ADAPT_DELTA = 0.98


class TranslatedFit(BugsFit):
    """The Result of `jags()` on Stan. `model` is the JAGS text, and `stancode()` the program that ran."""

    kind = "translated"

    @cached_property
    def translation(self) -> Translation:
        source = Source(self.model, self.settings["model_name"])
        monitored = monitored_nodes(
            parse_monitors(self.settings["parameters_to_save"], variable_names(source))
        )
        return Translation.of(source, self.data, monitored, self.settings["DIC"], self.settings["centred"])

    def stancode(self) -> str:
        return self.translation.code

    def standata(self) -> dict[str, Array]:
        return self.translation.data

    def density(self) -> TranslatedDensity:
        def points(count: int, seed: int) -> list[dict[str, Floats]]:
            if covers(self.posterior, density.free):
                return chosen_draws({node: self.posterior[node] for node in density.free}, count, seed)
            # Not all were monitored. A short run comes near enough: any point in the support will do.
            whole = replace(self.translation, monitored=tuple(density.free), deviance=False)
            inits = _starts(whole, [{name: draws[0, -1] for name, draws in self.posterior.items()}])
            short = NutsSettings(
                seed, chains=1, draws=2 * count, thin=2, inits=inits, is_pilot=True, progress=False
            )
            return chosen_draws(
                whole.nodes(run_stan(whole.code, whole.data, "stan", short).posterior), count, seed
            )

        density = TranslatedDensity(self.translation, points)
        return density


def fit_translated(request: JagsRequest) -> TranslatedFit:
    censored = CensoredDeviance.where_known(request.source, request.data) if request.deviance else None
    nodes = list(dict.fromkeys([*request.nodes, *(censored.parents if censored else [])]))
    translation = Translation.of(request.source, request.data, nodes, request.deviance)
    variables = translation.graph.variables
    check_ranges(request.monitors, {node: variables[node].node_shape for node in request.nodes})
    for name, value in ((name, value) for start in request.inits for name, value in start.items()):
        if name in variables and np.size(value) != variables[name].size:
            raise InputError(
                f"The initial {name} has shape {np.shape(value)}, not {variables[name].node_shape}."
            )
    if request.n_iter is not None and (request.n_burnin or 0) >= request.n_iter:
        raise InputError(
            f"n_burnin ({request.n_burnin}) must be less than n_iter ({request.n_iter}), which includes it."
        )
    settings = nuts_settings(
        chains=request.n_chains,
        iter=request.n_iter or (2000 if request.n_burnin is None else request.n_burnin + 1000),
        warmup=request.n_burnin,
        thin=request.n_thin or 1,
        seed=request.seed,
        control=request.control,
        cores=request.cores,
        progress=request.progress,
    )
    try:
        translation, run = _sample_in_best_form(translation, request, settings, request.inits)
    except NoStartError:
        if not (starts := _jags_starts(translation, request)):
            raise
        translation, run = _sample_in_best_form(translation, request, settings, starts)
    notes = request.notes + check_against_jags(translation, request.data, run.posterior)
    if request.deviance and not translation.graph.has_observations:
        notes.append("The model has no observed node, so these draws are from the prior.")
    record = {
        "model_name": request.source.name,
        "parameters_to_save": [monitor.text for monitor in request.monitors],
        "DIC": request.deviance,
        "centred": sorted(translation.centred),
    }
    draws = translation.nodes(run.posterior)
    fit = TranslatedFit(
        posterior=select_monitored(draws, request.monitors),
        extras=censored.extras(draws) if censored else {},
        sample_stats=run.sample_stats,
        engine=run.engine,
        model=request.source.text,
        data=dict(request.data),
        settings=record | run.settings,
        seed=request.seed,
        versions=run.versions,
        notes=[*notes, *run.notes],
    )
    fit.translation = translation
    return fit.checked()


def _sample_in_best_form(
    translation: Translation,
    request: JagsRequest,
    settings: NutsSettings,
    inits: Sequence[Mapping[str, Array]],
) -> tuple[Translation, StanRun]:
    bare = replace(translation, monitored=(), deviance=False)
    if centred := better_centred(bare, replace(settings, inits=_starts(bare, inits))):
        translation = translation.centring(centred)
    return translation, _sample(translation, request, replace(settings, inits=_starts(translation, inits)))


def _jags_starts(translation: Translation, request: JagsRequest) -> list[dict[str, Floats]]:
    """JAGS starts each node in the middle of its prior, which is often in order where no random point is."""
    try:
        draws = short_jags_run(translation, request.data, request.inits)
    except BridgeError:
        return []
    return [{name: values[chain, -1] for name, values in draws.items()} for chain in range(request.n_chains)]


def _sample(translation: Translation, request: JagsRequest, settings: NutsSettings) -> StanRun:
    name = f"the translation of {request.source.name}"
    run = run_stan(translation.code, translation.data, request.engine, settings, name=name)
    if np.any(run.sample_stats.get("diverging", False)) and "adapt_delta" not in (request.control or {}):
        careful = replace(settings, adapt_delta=_CAREFUL_ADAPT_DELTA)
        run = run_stan(translation.code, translation.data, request.engine, careful, name=name)
    recorded = translation.nodes(run.posterior).values()
    is_lost = np.all(
        [np.isnan(draws).reshape(*draws.shape[:2], -1).all(axis=2) for draws in recorded], axis=0
    )
    if is_lost.any():
        raise EngineError(
            f"In {is_lost.sum():,} draws of {name}, a node that no datum depends on has a distribution with "
            "invalid parameters, such as a precision of 0. Tighten the priors above it, or do not monitor it."
        )
    return run


def _starts(
    translation: Translation, inits: Sequence[Mapping[str, Array]]
) -> tuple[dict[str, Array], ...] | None:
    """JAGS's initial values as Stan's. JAGS may start on a bound; Stan cannot, and chooses for itself."""
    starts = []
    for start in inits:
        values, usable = translation.sampled_values(start)[0], {}
        for parameter in translation.lowered.parameters:
            value, (least, most) = values[parameter.sampled.variable], parameter.limits
            inside = np.where((value > least) & (value < most), value, np.nan)
            if not (np.isnan(inside).all() if parameter.kind == "real" else np.isnan(inside).any()):
                usable[translation.written.names[parameter.sampled.variable]] = inside
        starts.append(usable)
    return tuple(starts) if any(starts) else None
