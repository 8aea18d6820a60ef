"""Fits that R saved: coda's, R2jags's, jagsUI's, rstan's, brms's and posterior's, and BCEA's analyses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Array, Floats
from bridge.data.limits import reading_as
from bridge.data.r_files import read_r_objects
from bridge.data.r_values import RValue, to_python
from bridge.engines.nuts import sampler_stats
from bridge.errors import InputError, listing
from bridge.fitting.bugs_fit import LAST_STATE, BugsFit
from bridge.loading.posterior_draws import FORMS, column_names, from_posterior
from bridge.result.columns import gather_brms_nodes, gather_nodes
from bridge.result.result import Result


def read_fit(file: Path, name: str | None) -> Any:
    return fit_among(read_r_objects(file, name), file)


def fit_among(objects: dict[str, RValue], file: Path) -> Any:
    if "" in objects and _reader(objects[""]) is None:  # a list of fits
        objects = dict(objects[""].items())
    fits = {key: (reader, value) for key, value in objects.items() if (reader := _reader(value))}
    if not fits:
        kinds = "a brmsfit, stanfit, R2jags, jagsUI, mcmc.list, posterior draws or bcea object"
        raise InputError(f"{file} holds no fit that can be read: {kinds}. For data, use read_data.")
    if len(fits) > 1:
        first = next(iter(fits))
        raise InputError(
            f"{file} holds {listing(fits)}. Choose one: load(path, {first!r}) or --name {first!r}."
        )
    reader, value = next(iter(fits.values()))
    with reading_as(file, "a saved fit"):
        fit = reader(value)
    return fit.checked() if isinstance(fit, Result) else fit


def _reader(value: RValue) -> Callable[[RValue], Any] | None:
    return next((_READERS[kind] for kind in value.classes if kind in _READERS), None)


def _from_coda(value: RValue) -> BugsFit:
    chains = value.elements or [value]
    names = column_names(chains[0])
    if any(column_names(chain) != names for chain in chains):
        raise InputError("The chains of this mcmc.list have different variables.")
    draws = np.array([chain.numbers.reshape(-1, len(names)) for chain in chains])
    nodes, labels = gather_brms_nodes(names, draws)
    start, _, thin = mcpar.numbers if (mcpar := chains[0].attribute("mcpar")) else (1, 0, 1)
    settings = {"warmup": round(start) - 1, "thin": round(thin)}
    return BugsFit(posterior=nodes, labels=labels, engine="coda", settings=settings)


def _from_array(array: RValue) -> dict[str, Any]:
    """From an array shaped (draw, chain, variable)."""
    nodes, labels = gather_brms_nodes(column_names(array), array.numbers.swapaxes(0, 1))
    return {"posterior": nodes, "labels": labels}


def _with_model(fit: BugsFit, jags_model: RValue) -> BugsFit:
    """rjags keeps the text and the data in the environment of its functions."""
    kept = jags_model["model"].variables()
    fit.model = "\n".join(kept.get("model.code", RValue()).strings)
    fit.data = {name: value.numbers for name, value in kept.get("model.data", RValue()).items()}
    # Where the first chain stopped is a place from which the model can start again.
    for state in kept.get("model.state", RValue()).elements[:1]:
        fit.extras = {
            LAST_STATE + name: value.numbers for name, value in state.items() if not name.startswith(".RNG")
        }
    return fit


def _from_bugs(value: RValue) -> BugsFit:
    # sims.list is shuffled, and has other cells' values in its holes.
    output = value["BUGSoutput"] or value
    settings = {
        key.replace(".", "_"): output[key].scalar for key in ("n.chains", "n.iter", "n.burnin", "n.thin")
    }
    fit = BugsFit(
        **_from_array(output["sims.array"]),
        engine="R2jags" if value["BUGSoutput"] else "BUGS",
        settings=settings,
    )
    return _with_model(fit, value["model"])


def _from_jagsui(value: RValue) -> BugsFit:
    fit = _with_model(_from_coda(value["samples"]), value["model"])
    fit.engine, fit.data = "jagsUI", fit.data or {name: item.numbers for name, item in value["data"].items()}
    return fit


def _stan_draws(stanfit: RValue) -> tuple[list[str], Floats, dict[str, Array]]:
    """The names, the draws after warm-up shaped (chain, draw, variable), and the sampler's records."""
    sim = stanfit.attribute("sim")
    chains = sim["samples"].elements
    if not chains:
        raise InputError("This fit holds no draws.")
    if stanfit.attribute("stan_args").elements[0]["method"].scalar not in (None, "sampling", "sample"):
        raise InputError("This fit is an approximation, not draws from the sampler.")
    warmup, names = int(sim["warmup2"].scalar), sim["fnames_oi"].strings
    draws = np.empty((len(names), len(chains), len(chains[0].elements[0].numbers) - warmup))
    for position, chain in enumerate(chains):
        for row, column in zip(draws[:, position], chain.elements, strict=True):
            row[:] = column.numbers[warmup:]
    records = [chain.attribute("sampler_params") for chain in chains]
    stats = sampler_stats(
        {
            name: np.array([record[name].numbers[-draws.shape[2] :] for record in records])
            for name in records[0].names
        }
    )
    if "lp__" in names[-1:]:
        names, draws, stats["lp"] = names[:-1], draws[:-1], draws[-1]
    return names, np.moveaxis(draws, 0, 2), stats


def _stan_lengths(stanfit: RValue) -> dict[str, int]:
    return {key: int(stanfit.attribute("sim")[key].scalar) for key in ("warmup", "thin")}


def _from_stanfit(value: RValue) -> Result:
    names, draws, stats = _stan_draws(value)
    nodes, labels = gather_nodes(names, draws)
    code = "\n".join(value.attribute("stanmodel").attribute("model_code").strings)
    return Result(
        posterior=nodes,
        labels=labels,
        sample_stats=stats,
        engine="rstan",
        model=code,
        settings=_stan_lengths(value),
    )


def _from_brmsfit(value: RValue) -> Result:
    from bridge.loading.brms_model import described_fit

    names, draws, stats = _stan_draws(value["fit"])
    nodes, labels = gather_brms_nodes(names, draws)
    stats |= {"lp": nodes.pop("lp__")} if "lp__" in nodes else {}
    fields = {
        "posterior": nodes,
        "labels": labels,
        "sample_stats": stats,
        "model": "\n".join(value["model"].strings),
    }
    fit = described_fit(value, fields | {"engine": "r"})
    fit.settings |= _stan_lengths(value["fit"])
    return fit


def _from_bcea(value: RValue) -> Any:
    from bridge.cea.inputs import bcea

    labels = np.ravel(to_python(value["interventions"])).astype(str).tolist()
    effect, cost = (np.asarray(to_python(value[name]), float) for name in ("e", "c"))
    comparators = [labels[int(position) - 1] for position in value["comp"].numbers]
    reference = labels[int(value["ref"].scalar) - 1]
    return bcea(
        effect, cost, ref=reference, interventions=labels, comparison=comparators, k=value["k"].numbers
    )


_READERS: dict[str, Callable[[RValue], Any]] = {
    "brmsfit": _from_brmsfit,
    "stanfit": _from_stanfit,
    "jagsUI": _from_jagsui,
    "bcea": _from_bcea,
    **dict.fromkeys(FORMS, from_posterior),
    **dict.fromkeys(("rjags", "bugs"), _from_bugs),
    **dict.fromkeys(("mcmc.list", "mcmc"), _from_coda),
}
