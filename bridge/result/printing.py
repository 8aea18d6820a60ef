"""How a Result prints: a heading, the start of its summary, and its notes."""

import pandas as pd

from bridge.display import Display
from bridge.result.columns import Columns
from bridge.result.result import Result
from bridge.result.summary import summarise

_MOST_ROWS = 40


def rounded_diagnostics(table: pd.DataFrame) -> pd.DataFrame:
    """A summary with ESS and R-hat as text, to the precision that they deserve."""
    formats = {"ess_bulk": "{:.0f}", "ess_tail": "{:.0f}", "rhat": "{:.3f}", "mcse": "{:.2g}"}
    texts = {name: table[name].map(form.format, na_action="ignore") for name, form in formats.items()}
    return table.assign(**texts)


def overview(result: Result) -> Display:
    columns = result.columns()
    hidden = len(columns.names) - _MOST_ROWS
    if hidden > 0:
        # Small nodes first: they are the parameters, where large ones are per-patient quantities.
        columns = result.columns(sorted(result, key=lambda name: result.posterior[name].size))
    table = summarise(Columns(columns.names[:_MOST_ROWS], columns.views[:_MOST_ROWS]))
    more = [f"... and {hidden:,} more rows in .summary()"] if hidden > 0 else []
    notes = [f"Note: {note}" for note in result.notes]
    return Display(["\n".join(result._heading()), rounded_diagnostics(table), *more, *notes])
