"""The clinical question: which way is better, from what risk, and by how much."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.trials import checks
from bridge.trials.measures import MEASURES, Link, Measure, find_measure


@dataclass(frozen=True)
class Question:
    """What counts as benefit. `mcid` is absolute: a difference in risk, or in the outcome's own units.

    `baseline_risk` is taken as known. `control_risk` marks one that is estimated along with the effect; its
    value only sets scales, such as that of a skeptical prior.
    """

    measure: Measure
    better: str | None = None
    baseline_risk: float | None = None
    mcid: float | None = None
    mcid_ratio: float | None = None
    control_risk: float | None = None

    @classmethod
    def checked(
        cls,
        measure: str | None,
        better: str | None = None,
        baseline_risk: float | None = None,
        mcid: float | None = None,
        mcid_ratio: float | None = None,
        control_risk: float | None = None,
    ) -> Question:
        found = find_measure(measure)
        if better is not None:
            check_choice("better", better, ("lower", "higher"))
        elif found.is_of_events:
            better = "lower"  # events are harms, unless the user says otherwise
        if baseline_risk is not None:
            if found.risk_link is None:
                raise InputError(f"baseline_risk has no meaning for a {found.words}.")
            baseline_risk = checks.proportion("baseline_risk", baseline_risk)
        if mcid is not None and mcid_ratio is not None:
            raise InputError("Give mcid (an absolute difference) or mcid_ratio, not both.")
        if mcid is not None:
            mcid = _checked_mcid(found, mcid)
        if mcid_ratio is not None:
            mcid_ratio = _checked_mcid_ratio(found, mcid_ratio, better)
        return cls(found, better, baseline_risk, mcid, mcid_ratio, control_risk)

    def to_settings(self) -> dict[str, Any]:
        return vars(self) | {"measure": self.measure.code}

    def revised(self, **changes: Any) -> Question:
        """With the changes that are not None. A new important difference replaces either kind."""
        for name in changes:
            check_choice("option", name, ("better", "baseline_risk", "mcid", "mcid_ratio"))
        given = {name: value for name, value in changes.items() if value is not None}
        cleared = {"mcid": None, "mcid_ratio": None} if given.keys() & {"mcid", "mcid_ratio"} else {}
        return Question.checked(**self.to_settings() | cleared | given)

    @property
    def sign(self) -> int:
        """The sign of a beneficial effect on the analysis scale."""
        if self.measure.code == "proportion":
            raise InputError(
                "A single arm's proportion has no benefit or harm. Use prob_below or prob_above."
            )
        if self.better is None:
            raise InputError(f'Say which way the {self.measure.words} is good: better="lower" or "higher".')
        return -1 if self.better == "lower" else 1

    def check_answerable(self) -> None:
        """Raise now what every table of answers would raise later."""
        if self.sign and self.rules_out_important_benefit and self.mcid and self.mcid >= 0.1:
            raise InputError(
                f"mcid is {self.mcid_words()}, which is impossible. If it is {self.mcid:g}%, "
                f"write {self.mcid / 100:g}."
            )

    @property
    def has_mcid(self) -> bool:
        return self.mcid is not None or self.mcid_ratio is not None

    @property
    def has_risks(self) -> bool:
        return self.baseline_risk is not None or self.is_joint or self.measure.code == "RD"

    @property
    def is_joint(self) -> bool:
        """Whether absolute risks come from the joint posterior of the effect and the control arm's risk."""
        return self.baseline_risk is None and self.control_risk is not None

    def at_control_risk(self) -> Question:
        """As if the estimated risk were known, so that an important difference is one effect."""
        return replace(self, baseline_risk=self.control_risk) if self.is_joint else self

    def joint_margin(self, claim: str) -> tuple[float, int] | None:
        """The change in risk beyond which a claim holds, and the side; None if the effect alone settles it."""
        if not (self.is_joint and self.mcid and claim in ("important benefit", "important harm")):
            return None
        side = self.sign if claim.endswith("benefit") else -self.sign
        return side * self.mcid, side

    @property
    def rules_out_important_benefit(self) -> bool:
        return self.has_mcid and not self.is_joint and math.isinf(self.margins()[0])

    def margins(self) -> tuple[float, float]:
        """The effects at which benefit and harm become important; infinite where they cannot."""
        if self.mcid_ratio is not None:
            size = self.sign * abs(math.log(self.mcid_ratio))
            return size, -size
        if self.mcid is None:
            raise InputError("Give the minimal important difference, as mcid (absolute) or mcid_ratio.")
        if self.measure.risk_link is None:
            return self.sign * self.mcid, -self.sign * self.mcid
        benefit, harm = self.effect_for(np.array([self.mcid, -self.mcid]))
        return float(benefit), float(harm)

    def effect_for(self, gains: Floats) -> Floats:
        """The effects that move the baseline risk by `gains` in the better direction."""
        if self.measure.code == "RD" and self.baseline_risk is None:
            return self.sign * gains
        link, baseline = self._risk_scale()
        # Rounded, so that a reduction of 0.03 in a risk of 0.1 * 0.3 is as impossible as one of 0.04.
        risk = np.round(baseline + self.sign * gains, 15)
        possible = (risk > 0) & (risk < 1)
        effect = link.apply(np.where(possible, risk, 0.5)) - link.apply(baseline)
        return np.where(gains == 0, 0, np.where(possible, effect, np.where(risk <= 0, -np.inf, np.inf)))

    def gain_from(self, effects: Floats) -> Floats:
        """How far the effects move the baseline risk in the better direction."""
        if self.measure.code == "RD" and self.baseline_risk is None:
            return self.sign * effects
        return self.sign * self.change_from(self._risk_scale()[1], effects)

    def change_from(self, risks: Floats, effects: Floats) -> Floats:
        """The risks on treatment, less these risks without it."""
        link = self._risk_link
        with np.errstate(over="ignore"):
            return np.asarray(np.clip(link.invert(link.apply(risks) + effects), 0, 1) - risks)

    def grid(self, baseline_risks: ArrayLike | None, differences: ArrayLike | None) -> tuple[Floats, Floats]:
        """Baseline risks and differences in risk, checked; by default ranges that suit this baseline risk."""
        if baseline_risks is None:
            steps = [*(10.0**power for power in range(-10, -1)), 0.05]
            step = next((step for step in steps if self._typical <= 5 * step), None)
            risks = np.arange(1, 10) / 10 if step is None else np.round(step * np.arange(1, 11), 10)
        else:
            risks = checks.each(checks.proportion, "baseline risk", baseline_risks)
        if differences is None:
            return risks, np.round(np.linspace(0, risks.max() / 2, 51), 12)
        gains = checks.each(checks.finite, "difference", differences)
        MEASURES["RD"].analysed("a difference", gains[np.abs(gains).argmax()])
        return risks, gains

    @property
    def _typical(self) -> float:
        return self.baseline_risk or self.control_risk or 0.05

    @property
    def _risk_link(self) -> Link:
        if self.measure.risk_link is None:
            raise InputError(f"A {self.measure.words} says nothing of risks. That takes an OR, RR, HR or RD.")
        return self.measure.risk_link

    def _risk_scale(self) -> tuple[Link, Floats]:
        link = self._risk_link
        if self.baseline_risk is None:
            raise InputError(
                f"To turn the {self.measure.words} into a difference in risk, give baseline_risk: "
                "the risk without treatment, as a proportion."
            )
        return link, np.asarray(self.baseline_risk)

    def mcid_words(self) -> str:
        if self.mcid_ratio is not None:
            return f"{self.measure.words} {self.mcid_ratio:.4g}"
        if self.mcid is None or self.measure.risk_link is None:
            return f"a difference of {abs(self.margins()[0]):.4g}"
        words = f"{100 * self.mcid:.4g} percentage points"
        if self.baseline_risk is not None:
            words += f" from a risk of {100 * self.baseline_risk:.3g}%"
        if self.measure.is_ratio and not self.is_joint and math.isfinite(margin := self.margins()[0]):
            words += f", {self.measure.words} {math.exp(margin):.3g}"
        return words

    def describe(self) -> str:
        sentences = [f"{self.better.capitalize()} is better."] if self.better else []
        if self.has_mcid and self.better:
            sentences.append(f"Important difference: {self.mcid_words()}.")
            if self.rules_out_important_benefit:
                sentences.append("The risk cannot move that far, so important benefit has probability 0.")
        if self.baseline_risk is not None:
            sentences.append(f"The baseline risk of {100 * self.baseline_risk:.3g}% is taken as known.")
        elif self.is_joint:
            sentences.append("Absolute risks allow for uncertainty in the control risk.")
        return " ".join(sentences)


def _checked_mcid(measure: Measure, mcid: object) -> float:
    if measure.risk_link is not None:
        return checks.proportion("mcid, an absolute difference in risk,", mcid)
    if not measure.is_difference:
        raise InputError(
            f"mcid is an absolute difference, which a {measure.words} does not give. Give mcid_ratio."
        )
    return checks.positive("mcid, the size of an important difference,", mcid)


def _checked_mcid_ratio(measure: Measure, mcid_ratio: object, better: str | None) -> float:
    if not measure.is_ratio:
        raise InputError(f"mcid_ratio has no meaning for a {measure.words}. Give mcid.")
    ratio = checks.positive("mcid_ratio", mcid_ratio)
    if ratio == 1 or (better is not None and (ratio < 1) != (better == "lower")):
        side = "above" if better == "higher" else "below"
        raise InputError(
            f"mcid_ratio is {ratio:g}, but with better={better!r} a benefit is a ratio {side} 1."
        )
    return ratio
