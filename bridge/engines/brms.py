"""The real brms. A program is compiled once, and kept in the user's cache for later calls and sessions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock

from bridge.arrays import Array, Floats
from bridge.engines import r
from bridge.engines.nuts import NutsSettings, StanRun, apart_from_stats
from bridge.errors import InputError
from bridge.files import cache_folder
from bridge.result.columns import AxisLabels, Columns, gather_brms_nodes

# Each R function below starts with this. `job` holds text that has been parsed and checked, and values.
_PRELUDE = """
    suppressMessages(library(brms))
    notes <- character()
    noted <- function(work) withCallingHandlers(work, warning = function(warning) {
        notes <<- c(notes, conditionMessage(warning))
        invokeRestart("muffleWarning")
    })
    from_text <- function(text) eval(str2lang(text), globalenv())
    for (name in names(job$contrasts)) {
        coding <- job$contrasts[[name]]
        attr(job$data[[name]], "contrasts") <- `dimnames<-`(coding[[2]], list(levels(job$data[[name]]), coding[[1]]))
    }
    arguments <- list(formula = from_text(job$formula), data = job$data, sample_prior = job$sample_prior)
    if (!is.null(job$family)) arguments$family <- from_text(job$family)
    arguments$prior <- Reduce(`+`, lapply(job$priors, function(prior) do.call(set_prior, prior)))
    arguments$stanvars <- Reduce(`+`, Map(stanvar, job$stanvars, names(job$stanvars)))
    empty_fit <- function(...) noted(do.call(brm, c(arguments, list(empty = TRUE, ...))))
    # A brmsfit with the given (draw, chain, variable) array, on which all brms's methods work.
    with_draws <- function(draws, names) {
        fit <- empty_fit(backend = "rstan")
        count <- dim(draws)[1]
        chains <- seq_len(dim(draws)[2])
        chain <- function(k) setNames(lapply(seq_along(names), function(j) draws[, k, j]), names)
        samples <- lapply(chains, chain)
        sim <- list(samples = samples, chains = length(chains), iter = count, warmup = 0, thin = 1,
                    n_save = rep(count, length(chains)), warmup2 = 0 * chains, fnames_oi = names,
                    pars_oi = names, dims_oi = sapply(names, function(name) integer(), simplify = FALSE),
                    n_flatnames = length(names), permutation = lapply(chains, function(k) seq_len(count)))
        stanfit <- methods::getClass("stanfit", where = asNamespace("rstan"))
        fit$fit <- methods::new(stanfit, sim = sim, mode = 0L)
        fit
    }
"""

_DESCRIBE = """
    fit <- empty_fit(backend = "rstan")
    data <- lapply(unclass(standata(fit)), function(values) array(as.numeric(values), dim(as.array(values))))
    is_scalar <- vapply(standata(fit), function(values) is.null(dim(values)) && length(values) == 1, TRUE)
    list(code = as.character(stancode(fit)), data = data, is_scalar = unname(is_scalar), notes = notes)
"""

_PRIORS = """
    table <- if (stated) validate_prior else default_prior
    if (!stated) arguments$prior <- NULL
    if (stated && is.null(arguments$prior)) arguments$prior <- empty_prior()
    if (!stated) names(arguments)[1] <- "object"
    as.list(as.data.frame(do.call(table, arguments)))
"""

_DEFAULT_BACKEND = """function() {
    has_cmdstan <- requireNamespace("cmdstanr", quietly = TRUE) &&
        !is.null(cmdstanr::cmdstan_version(error_on_NA = FALSE))
    if (has_cmdstan) c("cmdstanr", cmdstanr::cmdstan_path()) else c("rstan", "")
}"""

# cmdstanr names a program's file by its content, and compiles only where no executable lies beside it.
_COMPILE = """
    options(cmdstanr_write_stan_file_dir = folder)
    compiled <- do.call(brm, c(arguments, list(backend = backend, chains = 0, silent = 2)))
    saveRDS(compiled$fit, file.path(folder, "unfinished.rds"))
    file.rename(file.path(folder, "unfinished.rds"), file.path(folder, "compiled.rds"))
"""

_SAMPLE = """
    fit <- empty_fit(backend = backend)
    fit$fit <- readRDS(file.path(folder, "compiled.rds"))
    fit <- do.call(brm, c(list(fit = fit, silent = 2, refresh = 0), sampler))
    draws <- posterior::as_draws_array(fit)
    records <- rstan::get_sampler_params(fit$fit, inc_warmup = FALSE)
    list(draws = unclass(draws), names = posterior::variables(draws),
         records = simplify2array(lapply(records, as.matrix)), record_names = colnames(records[[1]]),
         stan = if (backend == "rstan") rstan::stan_version() else cmdstanr::cmdstan_version())
"""


@dataclass(frozen=True)
class Job:
    """A model as brms takes it. The formula, the family and the priors must have been checked."""

    formula: str
    family: str | None
    priors: list[dict[str, str]]
    stanvars: dict[str, Floats]
    data: pd.DataFrame
    contrasts: dict[str, tuple[list[str], Floats]]  # for a factor, its matrix's column names and the matrix
    sample_prior: str


class Described(NamedTuple):
    code: str
    data: dict[str, Array]
    notes: list[str]


def run(job: Job, body: str, **values: Any) -> Any:
    """Run our own R code, which can use `arguments`, `empty_fit()` and `with_draws()`."""
    return r.call(f"function({', '.join(['job', *values])}) {{{_PRELUDE}{body}}}", job=vars(job), **values)


def describe(job: Job) -> Described:
    """brms's program and data, which need no compiler."""
    try:
        found = run(job, _DESCRIBE)
    except r.RError as error:
        raise InputError(str(error).replace("R says", "brms refuses this model", 1)) from None
    pairs = zip(found["data"].items(), found["is_scalar"], strict=True)
    data = {name: values.reshape(()) if is_scalar else values for (name, values), is_scalar in pairs}
    return Described(
        str(found["code"][0]), data, [f"brms says: {note}" for note in dict.fromkeys(found["notes"])]
    )


def prior_table(job: Job, stated: bool) -> pd.DataFrame:
    """brms's default priors, or those that the model ends up with."""
    return pd.DataFrame(run(job, _PRIORS, stated=stated)).drop(columns="tag")


def apply(
    job: Job, columns: Columns, method: str, options: Mapping[str, Any], re_formula: str, seed: int
) -> Any:
    """One of brms's methods, such as posterior_epred, on the given draws. `re_formula` is checked R code."""
    body = """
        fit <- with_draws(draws, names)
        kept <- from_text(re_formula)
        # brms passes over a term that the model lacks, and so predicts with no group effects.
        for (term in if (!is.null(kept)) sprintf("(%s)", labels(terms(kept)))) {
            if (is.null(standata(fit, re_formula = reformulate(term))[["N_1"]])) {
                stop("re_formula has ", term, ", but the model has no such effects.")
            }
        }
        set.seed(seed)
        do.call(getExportedValue("brms", method), c(list(fit, re_formula = kept), options))
    """
    values = {"method": method, "options": dict(options), "re_formula": re_formula, "seed": seed}
    return run(job, body, draws=columns.stack().T, names=np.array(columns.names), **values)


def sample(
    job: Job, code: str, settings: NutsSettings, backend: str | None
) -> tuple[StanRun, dict[str, AxisLabels]]:
    """The run, under brms's names, and the labels of its nodes."""
    default, cmdstan = map(str, r.call(_DEFAULT_BACKEND))
    backend = backend or default
    versions = r.versions("brms", backend)
    identity = hashlib.sha256(repr([code, versions, cmdstan]).encode()).hexdigest()[:32]
    folder = cache_folder("brms", identity)
    with FileLock(folder / "lock"):
        if not (folder / "compiled.rds").exists():
            run(job, _COMPILE, folder=folder, backend=backend)
    warmup = settings.draws if settings.warmup is None else settings.warmup
    control: dict[str, Any] = {"adapt_delta": settings.adapt_delta, "max_treedepth": settings.max_treedepth}
    control |= {} if settings.metric == "auto" else {"metric": settings.metric}
    if settings.step_size is not None:
        control["stepsize" if backend == "rstan" else "step_size"] = settings.step_size
    sampler: dict[str, Any] = {"chains": settings.chains, "iter": warmup + settings.draws, "warmup": warmup}
    sampler |= {"thin": settings.thin, "seed": settings.seed, "control": control}
    # rstan would fork, which R inside Python does not survive.
    sampler["cores"] = 1 if backend == "rstan" else settings.cores or settings.chains
    sampler |= {} if settings.inits is None else {"init": list(settings.inits)}
    sampler |= {"sig_figs": 17} if backend == "cmdstanr" else {}
    fit = run(job, _SAMPLE, folder=folder, backend=backend, sampler=sampler)
    nodes, labels = gather_brms_nodes(fit["names"].tolist(), fit["draws"].swapaxes(0, 1))
    nodes, stats = apart_from_stats(
        nodes | dict(zip(fit["record_names"], fit["records"].transpose(1, 2, 0), strict=True))
    )
    record: dict[str, object] = {"chains": settings.chains, "warmup": warmup, "draws": settings.draws}
    record |= {"thin": settings.thin, "backend": backend, "metric": "diag_e"} | control
    return StanRun(nodes, stats, record, versions | {"Stan": str(fit["stan"][0])}), labels
