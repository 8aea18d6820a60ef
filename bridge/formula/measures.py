"""What a regression's coefficient measures, which follows from its family and link."""

from bridge.formula.model import Model

_OF_RISKS = {"logit": ("OR",), "log": ("RR", "ratio"), "cloglog": ("HR",), "identity": ("RD", "difference")}
_COUNTS = ("poisson", "neg_binomial_2")


def slope_link(model: Model) -> str:
    return "log" if model.family.distribution == "lognormal" else model.links["mu"]


def slope_measures(model: Model) -> tuple[str, ...] | None:
    """The codes of the measures that a slope can be, the usual one first. None where that is for users to say."""
    distribution, link = model.family.distribution, slope_link(model)
    if distribution in ("binomial", "bernoulli"):
        return _OF_RISKS.get(link, ("difference", "SMD"))
    if link == "log":
        # A log mean survival time runs the other way from a log hazard, so only counts give a hazard ratio.
        return ("ratio", "ROM", "IRR", "RR", "HR") if distribution in _COUNTS else ("ratio", "ROM")
    return ("OR",) if link == "logit" else None
