"""`load`: our own files and R's, as a Result or a CEA."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bridge.data.data_file import DataFile, file_format
from bridge.errors import InputError
from bridge.files import PathLike, existing_file

if TYPE_CHECKING:
    from bridge.result.storage import Record

# Each takes the fits that the record holds, if any, and then its fields.
_BUILDERS = {
    "draws": "result.result:Result",
    "bugs": "fitting.bugs_fit:BugsFit",
    "jags": "fitting.jags_fit:JagsFit",
    "stan": "fitting.stan:StanFit",
    "translated": "fitting.translated:TranslatedFit",
    "brm": "fitting.brm_fit:BrmFit",
    "meta_analysis": "trials.meta_result:MetaAnalysis",
    "reanalysis": "trials.reanalysis:Reanalysis",
    "trial_cea": "trial_economics.fit:TrialFit",
    "trial_models": "trial_economics.comparison:restored",
    "cea": "cea.saving:restored",
}


def load(path: PathLike | Sequence[PathLike], name: str | None = None) -> Any:
    """Read a saved fit, analysis or set of trial models, ours or R's. No code in the file is run.

    Parameters
    ----------
    path : one of our own files, or ArviZ's; an .rds or .RData file that holds a brmsfit, stanfit, R2jags,
        jagsUI, coda, posterior or bcea object; a dput() of draws; a CODA index file; or CmdStan's CSV files,
        as a list or a folder.
    name : the object to take, where an R file holds several.
    """
    from bridge.loading.text_files import chain_files, read_chains

    name = path.name if name is None and isinstance(path, DataFile) else name
    files = chain_files(path)
    kind = file_format(existing_file(files[0], "file"))
    if kind == "text":
        return read_chains(files, name)
    if len(files) > 1 or kind not in ("R", "netCDF"):
        raise InputError(
            f"{files[0]} is not a saved fit." if len(files) == 1 else "Load these files one at a time."
        )
    if kind == "R":
        from bridge.loading.r_objects import read_fit

        return read_fit(files[0], name)
    from bridge.result.storage import read

    return _rebuilt(read(files[0]), files[0])


def _rebuilt(record: Record, file: PathLike) -> Any:
    if record.kind not in _BUILDERS:
        raise InputError(f"{file} holds a result of the kind '{record.kind}'. Upgrade hta-bridge to read it.")
    build = pkgutil.resolve_name(f"bridge.{_BUILDERS[record.kind]}")
    return build(*(_rebuilt(part, file) for part in record.parts), **record.fields)
