"""A double as R prints it."""

import math


def r_number(value: float, scipen: int = 0) -> str:
    """15 significant digits, with an exponent only where that is shorter by over `scipen`: 0.001, 1e-04, 1e+05."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    mantissa, _, exponent = f"{value + 0.0:.14e}".partition("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    fixed, scientific = f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) + scipen else scientific
