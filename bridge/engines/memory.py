"""Refuse a run whose draws cannot fit in memory, before it has taken any time."""

from collections.abc import Mapping

import psutil

from bridge.errors import InputError, listing

# Summaries and saving need room too.
_SHARE_OF_MEMORY = 0.6


def check_draws_fit(sizes: Mapping[str, int], draws: int, copies: int = 1) -> None:
    """`sizes` counts the cells of each recorded node; an engine may hold several copies at its peak."""
    needed = 8 * copies * draws * sum(sizes.values())
    allowed = _SHARE_OF_MEMORY * psutil.virtual_memory().total
    if needed > allowed:
        largest = (f"{name} ({sizes[name]:,} cells)" for name in sorted(sizes, key=lambda n: -sizes[n]))
        raise InputError(
            f"Keeping {draws:,} draws of {listing(largest, most=3)} needs {needed / 1e9:,.1f} GB, and the "
            f"limit on this machine is {allowed / 1e9:.1f} GB. Thin the draws, or record fewer nodes."
        )
