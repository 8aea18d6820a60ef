"""`load`: our own files and R's, as a Result or a CEA."""

import importlib
from collections.abc import Sequence
from typing import Any

from bridge.data.data_file import DataFile, file_format
from bridge.errors import InputError
from bridge.files import PathLike, existing_file

_CLASSES = {
    "draws": "result.result:Result",
    "bugs": "fitting.bugs_fit:BugsFit",
    "jags": "fitting.jags_fit:JagsFit",
    "stan": "fitting.stan:StanFit",
    "translated": "fitting.translated:TranslatedFit",
    "brm": "fitting.brm_fit:BrmFit",
    "meta_analysis": "trials.meta_result:MetaAnalysis",
    "reanalysis": "trials.reanalysis:Reanalysis",
    "trial_cea": "trial_economics.fit:TrialFit",
}


def load(path: PathLike | Sequence[PathLike], name: str | None = None) -> Any:
    """Read a saved fit as a Result, or a saved bcea object as a CEA. No code in the file is run.

    Parameters
    ----------
    path : one of our own files, or ArviZ's; an .rds or .RData file that holds a brmsfit, stanfit, R2jags,
        jagsUI, coda, posterior or bcea object; a CODA index file; or CmdStan's CSV files, as a list or a folder.
    name : the object to take, where an R file holds several.
    """
    from bridge.loading.text_files import chain_files, read_chains

    files = chain_files(path)
    kind = file_format(existing_file(files[0], "file"))
    if kind == "text":
        return read_chains(files)
    if len(files) > 1 or kind not in ("R", "netCDF"):
        raise InputError(
            f"{files[0]} is not a saved fit." if len(files) == 1 else "Load these files one at a time."
        )
    if kind == "R":
        from bridge.loading.r_objects import read_fit

        return read_fit(files[0], path.name if name is None and isinstance(path, DataFile) else name)
    from bridge.result.storage import read

    kind, fields = read(files[0])
    if kind not in _CLASSES:
        raise InputError(f"{files[0]} holds a result of the kind '{kind}'. Upgrade hta-bridge to read it.")
    module, _, class_name = _CLASSES[kind].partition(":")
    return getattr(importlib.import_module(f"bridge.{module}"), class_name)(**fields)
