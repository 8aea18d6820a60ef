"""`load`: our own files and R's, as a Result or a CEA."""

import importlib
from typing import Any

from bridge.files import PathLike, existing_file

_CLASSES = {
    "draws": "result.result:Result",
    "jags": "fitting.jags_fit:JagsFit",
    "stan": "fitting.stan:StanFit",
    "translated": "fitting.translated:TranslatedFit",
    "brm": "fitting.brm_fit:BrmFit",
    "meta_analysis": "trials.meta_analysis:MetaAnalysis",
    "reanalysis": "trials.reanalysis:Reanalysis",
    "trial_cea": "trial_economics.fit:TrialFit",
}


def load(path: PathLike) -> Any:
    """Read a saved fit."""
    from bridge.result.storage import read

    kind, fields = read(existing_file(path, "file"))
    module, _, name = _CLASSES[kind].partition(":")
    return getattr(importlib.import_module(f"bridge.{module}"), name)(**fields)
