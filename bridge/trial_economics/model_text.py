"""The one text of a trial's model, in JAGS, with its data and initial values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from bridge.arguments import check_choice
from bridge.arrays import Array, Booleans, Floats
from bridge.bugs.statements import parse_model
from bridge.engines.stan_writer import remark
from bridge.errors import InputError
from bridge.result.columns import AxisLabels
from bridge.syntax.source import Source, plain_text
from bridge.trial_economics.families import Family
from bridge.trial_economics.patients import Covariate
from bridge.trial_economics.specification import Specification

_CLUSTER_SCALES = {"logit": "1", "log": "0.5"}


@dataclass
class ModelText:
    specification: Specification
    own_priors: Mapping[str, str]
    data: dict[str, Array] = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)
    labels: dict[str, AxisLabels] = field(default_factory=dict)  # of every parameter
    centres: dict[str, tuple[Floats, float]] = field(
        default_factory=dict
    )  # where each starts, and within what
    imputed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        spec, patients = self.specification, self.specification.patients
        self._lines: list[str] = []
        self._prior_lines: list[str] = []
        self._has_cost = ~np.isnan(patients.cost)
        self._is_modelled = self._has_cost | ~np.isnan(patients.effect)
        self.data |= {"arm": patients.arm + 1, "arms": np.array(len(patients.arms))}
        self.data |= {name: np.array(value) for name, value in spec.scales.items()}
        for number, covariate in enumerate(patients.covariates, 1):
            self._covariate(f"x{number}", covariate)
        self._effects()
        self._costs()
        for name in self.own_priors:
            check_choice("priors", name, list(self.priors))
        self.text = "\n".join(["model {", *self._lines, "  # Priors", *self._prior_lines, "}\n"])
        used = set(re.findall(r"[\w.]+", Source(self.text, "").code))
        self.data = {name: value for name, value in self.data.items() if name in used}

    def inits(self, rng: np.random.Generator) -> dict[str, Floats]:
        """Near the data, since a currency can put them anywhere; users' own priors may exclude that."""
        own = self.own_priors
        return {
            name: at + within * rng.uniform(-1, 1, at.shape)
            for name, (at, within) in self.centres.items()
            if name not in own
        }

    def _loop(self, name: str, rows: Booleans, comment: str, *statements: str) -> None:
        if rows.any():
            self.data[name] = np.flatnonzero(rows) + 1
            self._lines += [
                f"  # {remark(comment)}",
                f"  for (i in {name}) {{",
                *(f"    {s}" for s in statements),
                "  }",
            ]

    def _parameter(
        self, name: str, labels: list[str] | None, default: str, start: Floats | float, within: float
    ) -> None:
        prior = self.priors[name] = (
            _checked_prior(name, self.own_priors[name]) if name in self.own_priors else default
        )
        self.labels[name] = [labels] if labels else []
        self.centres[name] = np.broadcast_to(start, len(labels) if labels else ()), within
        self._prior_lines.append(
            f"  for (k in 1:{len(labels)}) {{ {name}[k] ~ {prior} }}" if labels else f"  {name} ~ {prior}"
        )

    def _terms(self, coefficients: str, covariates: list[Covariate]) -> str:
        names = {
            covariate.name: f"x{n}[i]"
            for n, covariate in enumerate(self.specification.patients.covariates, 1)
        }
        columns = [
            column
            for c in covariates
            for column in [f"equals({names[c.name]}, {k})" for k in range(2, len(c.levels) + 1)]
            or [names[c.name]]
        ]
        return "".join(f" + {coefficients}[{k}] * {column}" for k, column in enumerate(columns, 1))

    def _predictor(self, part: str, link: str, values: Floats, scale: str, has_clusters: bool) -> str:
        """Declare one part's parameters. `values` are what it describes, and NaN in other rows."""
        patients, is_linear = self.specification.patients, link == "identity"
        unit = self.specification.scales[f"{scale}_sd"] if is_linear else 1.0
        means = np.array([np.nanmean(values[patients.arm == arm]) for arm in range(len(patients.arms))])
        if is_linear:
            intercept, start = f"dnorm({scale}_mean, pow(10 * {scale}_sd, -2))", means
        elif link == "log":
            self.data[f"log_mean_{part}"] = np.array(np.log(np.nanmean(values)))
            intercept, start = f"dnorm(log_mean_{part}, pow(2.5, -2))", np.log(means)
        else:
            intercept, start = "dnorm(0, pow(2.5, -2))", logit(np.clip(means, 0.02, 0.98))
        self._parameter(f"a_{part}", patients.arms, intercept, start, 0.1 * unit)
        if patients.covariates:
            self._parameter(f"b_{part}", patients.coefficients, _slope_prior(link, scale), 0.0, 0.05 * unit)
        text = f"a_{part}[arm[i]]{self._terms(f'b_{part}', patients.covariates)}"
        if not (has_clusters and patients.clusters):
            return text
        spread = f"{scale}_sd" if is_linear else _CLUSTER_SCALES[link]
        self._parameter(
            f"cluster_sd_{part}", None, f"dnorm(0, pow({spread}, -2)) T(0, )", 0.2 * unit, 0.1 * unit
        )
        self.data |= {"cluster": patients.cluster + 1, "clusters": np.array(len(patients.clusters))}
        self.labels[f"u_{part}"] = [patients.clusters]
        self.centres[f"u_{part}"] = np.zeros(len(patients.clusters)), 0.05 * unit
        self._prior_lines.append(
            f"  for (k in 1:clusters) {{ u_{part}[k] ~ dnorm(0, pow(cluster_sd_{part}, -2)) }}"
        )
        return f"{text} + u_{part}[cluster[i]]"

    def _outcome(self, part: str, family: Family, predictor: str, node: str) -> list[str]:
        name, unit = f"{family.dispersion}_{part}", self.specification.scales[f"{part}_sd"]
        if family.dispersion != "sd":
            prior, start = "dlnorm(1, pow(2, -2))", 3.0
        elif family.link == "identity":
            prior, start = f"dt(0, pow(2.5 * {part}_sd, -2), 3) T(0, )", unit
        else:
            prior, start = "dt(0, pow(2.5, -2), 3) T(0, )", 1.0
        self._parameter(name, self.specification.patients.arms, prior, start, 0.2 * start)
        left = f"{family.link}(mean_{part}[i])" if "{mean}" in family.jags else f"eta_{part}[i]"
        statements, dispersion = [f"{left} <- {predictor}"], f"{name}[arm[i]]"
        if name == "shape_c":
            # 0 keeps the coefficient of variation the same for all patients, and 2 the standard deviation.
            self._parameter("shape_power", None, "dnorm(0, 1)", 0.0, 0.1)
            statements[0] = f"eta_c[i] <- {predictor}"
            statements += [
                f"{left} <- eta_c[i]",
                f"own_shape[i] <- {dispersion} * exp(shape_power * (eta_c[i] - a_c[arm[i]]))",
            ]
            dispersion = "own_shape[i]"
        distribution = family.jags.format(eta=f"eta_{part}[i]", mean=f"mean_{part}[i]", d=dispersion)
        return [*statements, f"{node}[i] ~ {distribution}"]

    def _covariate(self, name: str, covariate: Covariate) -> None:
        self.data[name] = covariate.values
        coding = f"levels {', '.join(covariate.levels)}" if covariate.levels else "standardised"
        self._lines.append(f"  # {name} is {remark(f'{covariate.name} ({coding})')}")
        if not len(covariate.gaps):
            return
        if covariate.levels:
            self.labels[f"share_{name}"] = [list(covariate.levels)]
            self._prior_lines.append(f"  share_{name} ~ ddirch(rep(1, {len(covariate.levels)}))")
            distribution = f"dcat(share_{name})"
        else:
            complete = [other for other in self.specification.patients.covariates if not len(other.gaps)]
            self._parameter(f"a_{name}", None, "dnorm(0, pow(2.5, -2))", 0.0, 0.1)
            if complete:
                self._parameter(
                    f"b_{name}",
                    [n for c in complete for n in c.coefficients],
                    "dnorm(0, pow(2.5, -2))",
                    0.0,
                    0.1,
                )
            self._parameter(f"sd_{name}", None, "dt(0, pow(2.5, -2), 3) T(0, )", 1.0, 0.1)
            distribution = f"dnorm(a_{name}{self._terms(f'b_{name}', complete)}, pow(sd_{name}, -2))"
        self._loop(
            "everyone",
            np.ones(len(covariate.values), bool),
            "It has gaps, so it needs a distribution.",
            f"{name}[i] ~ {distribution}",
        )
        self._keep_imputed(name, np.isnan(covariate.values))

    def _keep_imputed(self, name: str, rows: Booleans) -> None:
        if rows.any():
            self.data[f"gaps_{name}"] = np.flatnonzero(rows) + 1
            self._lines.append(
                f"  for (k in 1:length(gaps_{name})) {{ imputed_{name}[k] <- {name}[gaps_{name}[k]] }}"
            )
            self.imputed.append(f"imputed_{name}")

    def _effects(self) -> None:
        spec, is_missing = self.specification, np.isnan(self.specification.patients.effect)
        self.data["effect_max"] = np.array(spec.top)
        if spec.has_top:
            top = self.data["top"] = np.where(is_missing, np.nan, spec.is_top)
            predictor = self._predictor("top", "logit", top, "e", has_clusters=spec.of_effect is None)
            comment = (
                "Whether the effect is at its maximum. A patient with neither outcome says nothing of either."
            )
            self._loop(
                "with_an_outcome",
                self._is_modelled,
                comment,
                f"logit(p_top[i]) <- {predictor}",
                "top[i] ~ dbern(p_top[i])",
            )
        if spec.of_effect is None:
            self._loop(
                "with_cost", self._has_cost, "The effect that the cost depends on", "effect[i] <- top[i]"
            )
        else:
            self.data["y"] = spec.modelled_effect
            predictor = self._predictor(
                "e", spec.of_effect.link, spec.modelled_effect, "e", has_clusters=True
            )
            value = {"beta": "effect_max * y[i]", "gamma": "effect_max - y[i]"}.get(
                spec.effect_family, "y[i]"
            )
            statements = self._outcome("e", spec.of_effect, predictor, "y")
            either = f"top[i] * effect_max + (1 - top[i]) * ({value})" if spec.has_top else value
            self._loop("off_the_top", self._is_modelled & ~spec.is_top, "Effects", *statements)
            self._loop(
                "effect_seen",
                self._has_cost & ~spec.is_top & ~is_missing,
                "The effect that the cost depends on",
                f"effect[i] <- {value}",
            )
            self._loop(
                "at_the_top",
                self._has_cost & spec.is_top,
                "The same, at the maximum",
                "effect[i] <- effect_max",
            )
            self._loop(
                "effect_unseen",
                self._has_cost & is_missing,
                "The same, where it is missing",
                f"effect[i] <- {either}",
            )
            typical = np.where(self._has_cost & is_missing, np.nanmedian(spec.modelled_effect), np.nan)
            self.centres["y"] = typical, 0.0
        self._keep_imputed("effect", self._has_cost & is_missing)

    def _costs(self) -> None:
        spec, patients = self.specification, self.specification.patients
        if spec.has_zeros:
            zero = self.data["zero"] = np.where(self._has_cost, spec.is_zero, np.nan)
            predictor = self._predictor("zero", "logit", zero, "c", has_clusters=False)
            if spec.has_top:
                self._parameter("zero_at_top", None, "dnorm(0, pow(2.5, -2))", 0.0, 0.1)
                predictor += " + zero_at_top * top[i]"
            statements = [f"logit(p_zero[i]) <- {predictor}", "zero[i] ~ dbern(p_zero[i])"]
            self._loop("with_cost", self._has_cost, "Whether the cost is zero", *statements)
        cost = self.data["cost"] = np.where(spec.is_zero, np.nan, patients.cost)
        link = spec.of_cost.link
        predictor = self._predictor("c", link, cost, "c", has_clusters=True)
        self._parameter(
            "slope",
            patients.arms,
            _slope_prior(link, "c"),
            0.0,
            0.05 * (spec.scales["c_sd"] if link == "identity" else 1),
        )
        statements = self._outcome(
            "c", spec.of_cost, f"{predictor} + slope[arm[i]] * (effect[i] - e_mean) / e_sd", "cost"
        )
        self._loop(
            "off_zero",
            ~np.isnan(cost),
            "Costs, given effects. A missing cost says nothing of the parameters.",
            *statements,
        )


def _slope_prior(link: str, scale: str) -> str:
    return f"dnorm(0, pow(2.5 * {scale}_sd, -2))" if link == "identity" else "dnorm(0, pow(1.5, -2))"


def _checked_prior(name: str, text: object) -> str:
    """One distribution and any bounds, and nothing that could close its loop."""
    source = Source(f"model {{ {name} ~ {plain_text(str(text))}\n}}", f"priors['{name}']")
    model = parse_model(source)
    if len(model.statements) != 1:
        raise InputError(f"priors['{name}'] must be one JAGS distribution, such as dnorm(0, 0.01).")
    return model.statements[0].text.partition("~")[2].strip()
