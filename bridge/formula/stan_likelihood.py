"""The likelihood in Stan: the rows are split by what is known of each, and each part gets one statement."""

from dataclasses import dataclass
from string import Formatter

import numpy as np

from bridge.arrays import Booleans
from bridge.engines.stan_writer import Writer
from bridge.formula.links import LINKS
from bridge.formula.model import Model
from bridge.formula.response import Range


def is_plain(model: Model) -> bool:
    """Whether every row adds just the log density of the family's distribution."""
    return not (model.family.zeros or model.formula.additions.keys() & {"weights", "cens", "trunc"})


def glm_function(model: Model) -> str | None:
    """Stan's function that takes the design matrix itself. Its gradient is much the fastest."""
    applies = (
        is_plain(model) and model.predictors["mu"].design.names and not model.constants.keys() - {"trials"}
    )
    return model.family.glm if applies and model.links["mu"] == model.family.links[0] else None


def is_on_link_scale(model: Model) -> bool:
    """Whether the density takes the linear predictor itself, which is both faster and more exact."""
    has_default_link = model.links["mu"] == model.family.links[0]
    return (
        model.family.on_link_scale is not None
        and has_default_link
        and model.fixed.get("disc", 1) == 1
        and "disc" not in model.predictors
    )


def needs_mu(model: Model) -> bool:
    return not is_on_link_scale(model) or bool(model.formula.additions.keys() & {"cens", "trunc"})


@dataclass
class Likelihood:
    """Writes the statements. In a template, `{name}` is a variable, indexed where it has a value per row."""

    writer: Writer
    model: Model

    def write(self) -> None:
        model, outcome = self.model, self.model.outcome
        observed = ~outcome.is_censored
        if model.thresholds and not is_on_link_scale(model):
            self._categories()
        elif zeros := model.family.zeros:
            at_zero = f"log({{{zeros}}})"
            if model.family.is_discrete:
                at_zero = f"log_mix({{{zeros}}}, 0, {self._density('0')})"
            self._add("zeros", observed & (outcome.y == 0), each=at_zero)
            self._add("positive", observed & (outcome.y > 0), self._density("{Y}"), self._not_zero)
        else:
            self._add("observed", observed, self._density("{Y}"))
        self._probability(outcome.censoring, outcome.is_censored, "censored", "+=")
        self._probability(model.bounds, np.ones_like(observed), "truncated", "-=")

    @property
    def _not_zero(self) -> str:
        return f"log1m({{{self.model.family.zeros}}})" if self.model.family.zeros else ""

    def arguments(self, on_link_scale: bool = False) -> str:
        model = self.model
        meanings = {name: f"{{{name}}}" for name in ("mu", "trials", *model.family.auxiliaries)}
        meanings |= {"thresholds": "Intercept"} | ({"mu": "{eta}"} if on_link_scale else {})
        if "rate" in model.constants:
            meanings["mu"] = "{eta} + log({rate})" if on_link_scale else "{mu} .* {rate}"
            meanings["shape"] = "{shape} .* {rate}"
        if "se" in model.constants:
            meanings["sigma"] = (
                "{se}" if model.formula.has_known_error else "sqrt(square({sigma}) + square({se}))"
            )
        return model.family.arguments.format_map(meanings)

    def _density(self, of: str) -> str:
        family, linked = self.model.family, is_on_link_scale(self.model)
        name = family.on_link_scale if linked else family.distribution
        return f"{name}_{'lpmf' if family.is_discrete else 'lpdf'}({of} | {self.arguments(linked)})"

    def _categories(self) -> None:
        y, top = self.model.outcome.y, self.model.thresholds

        def below(threshold: str) -> str:
            distance = f"Intercept[{threshold}] - {{eta}}"
            scaled = f"({distance})" if self.model.fixed.get("disc") == 1 else f"({{disc}} * ({distance}))"
            return LINKS[self.model.links["mu"]].stan.replace("({x})", "{x}").replace("{x}", scaled)

        self._add("lowest", y == 1, each=f"log({below('1')})")
        self._add("between", (y > 1) & (y <= top), each=f"log({below('{Y}')} - {below('{Y} - 1')})")
        self._add("highest", y > top, each=f"log1m({below(str(top))})")

    def _probability(self, within: Range, among: Booleans, name: str, sign: str) -> None:
        """The log probability of each row's range."""
        family, ends = self.model.family, {}
        has_lower, has_upper = among & np.isfinite(within.lower), among & np.isfinite(within.upper)
        kind = "array[N] int" if family.is_discrete else "vector[N]"
        for side, values, used, meaning in (
            ("from", within.lower, has_lower, "above"),
            ("to", within.upper, has_upper, "at or below"),
        ):
            comment = f"a {name} value lies {meaning} this"
            if used.any():
                ends[side] = self.writer.given(kind, f"{name}_{side}", np.where(used, values, 0), comment)

        def tail(suffix: str, side: str) -> str:
            return f"{family.distribution}_{suffix}({{{ends.get(side)}}} | {self.arguments()})"

        self._add(
            f"left_{name}" if sign == "-=" else f"right_{name}",
            has_lower & ~has_upper,
            tail("lccdf", "from"),
            self._not_zero,
            sign,
        )
        summed, each = tail("lcdf", "to"), ""
        if family.zeros:
            summed, each = "", f"log_mix({{{family.zeros}}}, 0, {summed})"
        self._add(
            f"right_{name}" if sign == "-=" else f"left_{name}", has_upper & ~has_lower, summed, each, sign
        )
        between = f"log_diff_exp({tail('lcdf', 'to')}, {tail('lcdf', 'from')})"
        self._add(f"interval_{name}", has_lower & has_upper, "", _total(between, self._not_zero), sign)

    def _add(self, name: str, rows: Booleans, summed: str = "", each: str = "", sign: str = "+=") -> None:
        """`summed` is a call that Stan sums over vectors; `each` must be taken row by row."""
        if not rows.any():
            return
        writer, is_all = self.writer, bool(rows.all())
        if not is_all:
            count = writer.given("int", f"n_{name}", rows.sum())
            writer.given(
                f"array[{count}] int", name, np.flatnonzero(rows) + 1, f"the {name.replace('_', '-')} rows"
            )
        minus = "-" if sign == "-=" else ""
        if "weights" in self.model.constants:
            summed, each = (
                "",
                f"{{weights}} * ({_total(summed, each)})"
                if summed and each
                else f"{{weights}} * {summed or each}",
            )
        elif minus and " + " in each:
            each = f"({each})"
        if summed:
            writer.add("model", f"target += {minus}{self._indexed(summed, '' if is_all else f'[{name}]')};")
        if each:
            term = self._indexed(each, "[n]").replace(".*", "*").replace("./", "/")
            if "[n]" in term:
                loop = f"for (n in {'1:N' if is_all else name}) {{\n  target += {minus}{term};\n}}"
                writer.add("model", loop)
            else:
                writer.add("model", f"target += {minus}{'N' if is_all else count} * {term};")

    def _indexed(self, template: str, index: str) -> str:
        scalars = {*self.model.free_auxiliaries, *self.model.fixed}
        names = {name for _, name, _, _ in Formatter().parse(template) if name}
        return template.format_map({name: name + ("" if name in scalars else index) for name in names})


def _total(*terms: str) -> str:
    return " + ".join(term for term in terms if term)
