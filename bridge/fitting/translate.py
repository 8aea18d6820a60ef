"""`translate()`: a JAGS model as a Stan program."""

from collections.abc import Iterable
from typing import Any

from bridge.arguments import as_list
from bridge.bugs.text import read_model, variable_names
from bridge.bugs.translation import Translation
from bridge.files import PathLike
from bridge.fitting.model_data import model_data
from bridge.fitting.monitors import monitored_nodes, parse_monitors


def translate(
    model_file: PathLike,
    data: Any = None,
    parameters_to_save: str | Iterable[str] | None = None,
    *,
    DIC: bool = True,
    centred: Iterable[str] = (),
) -> Translation:
    """A JAGS model as a Stan program, in `.code`, with its data, in `.data`.

    Parameters
    ----------
    model_file, data : as in `jags`. The program depends on which values are missing.
    parameters_to_save : the nodes that a draw must hold; by default, the unobserved stochastic ones.
    DIC : also compute the deviance.
    centred : hierarchical nodes to leave as they are written. The others are non-centred.
    """
    source = read_model(model_file)
    names = variable_names(source)
    monitored = (
        None if parameters_to_save is None else monitored_nodes(parse_monitors(parameters_to_save, names))
    )
    kept = as_list(centred)
    translation = Translation.of(source, model_data(data, names)[0], monitored, DIC, kept)
    _ = translation.written  # so that a refusal comes now
    return translation
