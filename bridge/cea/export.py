"""An analysis as an Excel workbook, or as the arguments of R's BCEA."""

import re

import numpy as np
import pandas as pd

from bridge.cea import tables
from bridge.cea.decision import Decision
from bridge.cea.summary import summarise
from bridge.files import PathLike, replacing


def write_workbook(decision: Decision, path: PathLike, wtp: float | None) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    summary = summarise(decision, wtp)
    facts = {
        "Draws": decision.n_sim,
        "Reference": summary.ref,
        "Currency": decision.units.currency,
        "Willingness to pay": summary.wtp,
        "Optimal intervention": summary.optimal,
        "EVPI per person": summary.evpi,
        "Decision": summary.decision,
    } | {f"Note {i}": note for i, note in enumerate(summary.notes, 1)}
    sheets = {
        "Summary": pd.DataFrame({"value": facts}).rename_axis("item"),
        "Arms": summary.arms,
        "Comparisons": summary.comparisons,
        "Incremental": tables.incremental_table(decision, wtp, 0.95),
        "Quadrants": tables.quadrants_table(decision),
        "Curves": tables.curves_table(decision),
    }
    book = Workbook(write_only=True)

    def cell(value: object, bold: bool = False) -> object:
        if isinstance(value, float) and not np.isfinite(value):
            value = None if np.isnan(value) else str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, re.sub(r"[\x00-\x08\x0b-\x1f]", " ", value))
        text.data_type = "s"  # or a label that starts with "=" would be a formula
        text.font = Font(bold=bold)
        return text

    with replacing(path) as scratch:
        for name, indexed in sheets.items():
            sheet, table = book.create_sheet(name), indexed.reset_index()
            sheet.freeze_panes = "B2"
            for position, heading in enumerate(table.columns, 1):
                sheet.column_dimensions[get_column_letter(position)].width = max(
                    len(heading) + 2, 14 if position > 1 else 26
                )
            sheet.append([cell(heading, bold=True) for heading in table.columns])
            for row in table.itertuples(index=False):
                sheet.append([cell(value) for value in row])
        book.save(scratch)


def write_arguments(decision: Decision, path: PathLike) -> None:
    """BCEA has no weights, so a model average goes as a sample of its draws."""
    from bridge.result.rds import write_rds

    rows = decision.draws.sample(decision.n_sim)
    chosen = np.add(decision.comparator_positions, 1)
    arguments = {
        "eff": decision.eff[rows],
        "cost": decision.cost[rows],
        "ref": decision.ref_position + 1,
        "interventions": decision.interventions,
        "k": decision.k,
    }
    write_rds(arguments | ({".comparison": chosen} if decision.arms != decision.interventions else {}), path)
