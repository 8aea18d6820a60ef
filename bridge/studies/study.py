"""Read a study folder. All that can be checked without sampling is checked here."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from bridge.arguments import check_choice
from bridge.bugs.text import read_model, variable_names
from bridge.data.reading import read_data
from bridge.engines import stan_text
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.files import PathLike, existing_file, read_text, shipped
from bridge.result.columns import split_element
from bridge.studies import decisions, published
from bridge.studies.claims import GRAPH_COUNTS, Claim, read_claims
from bridge.studies.settings import Table, with_floats
from bridge.studies.workflow import Workflow
from bridge.syntax.source import Source

ENGINES = ("jags", "stan", "cmdstan", "r")
_STUDY_KEYS = ("title", "citation", "engines", "seed", "budget", "fits")
_FIGURE_KEYS = ("figures", "table", "cea")
_FIT_KEYS = (
    *("like", "title", "model", "stan", "formula", "family", "prior", "stanvars", "data", "inits"),
    *("parameters_to_save", "brm_names", "control", "draws", "published", *_FIGURE_KEYS),
)
_DEFAULT_BUDGET = 30


@dataclass(frozen=True, eq=False)
class Fit:
    """One published run: its model in up to three languages, and its figures."""

    name: str
    title: str
    jags: Source | None
    stan: str
    brm: dict[str, Any]  # the formula, family, prior and stanvars; empty without a formula
    brm_names: dict[str, Any]  # brms's names for the model's nodes, where they differ
    data: dict[str, Any]
    inits: Any
    monitors: list[str]
    control: dict[str, Any]
    draws: int | None  # kept in all, where our runs need more than the default
    published: published.PublishedRun
    claims: list[Claim]
    decision: decisions.Decision | None
    recorded: Path | None  # BCEA's outputs on stored draws
    exact: dict[str, float]


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    folder: Path
    title: str
    citation: str
    engines: list[str]
    seed: int
    budget: int  # the most that a run may be lengthened, as a multiple
    fits: list[Fit]
    workflow: Workflow


def shipped_studies() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(shipped("validation").glob("*/study.toml"))}


def study_file(study: PathLike) -> Path:
    """From a folder, the file itself, or the name of a study that ships with the package."""
    path, known = Path(study).expanduser(), shipped_studies()
    if path.is_file():
        return path
    if (path / "study.toml").is_file() or str(study) not in known:
        if not path.is_dir():
            raise InputError(f"{study} is not a folder or a shipped study.{suggestion(str(study), known)}")
        return existing_file(path / "study.toml", "study file")
    return known[str(study)] / "study.toml"


def read_study(file: Path, budget: int | None = None) -> Study:
    try:
        document = tomllib.loads(read_text(file, "study file"), parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        hint = 'Text, and keys such as "2.5%" or "d[2]", need straight double quotes.'
        raise InputError(f"{file} is not valid TOML: {error}. {hint}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply.") from None
    folder = file.resolve().parent
    table = Table(document, str(file), _STUDY_KEYS)
    engines = [engine.lower() for engine in table.texts("engines", ["jags", "stan"])]
    for engine in engines:
        check_choice(f"{file}: engines", engine, ENGINES)
    fits, workflow = table.table("fits"), Workflow(folder / "workflow.py")
    tables: dict[str, Table] = {}
    for name in fits.values:
        tables[name] = _with_inherited(fits.table(name, _FIT_KEYS), tables)
    seed = table.whole("seed", minimum=0)
    study = Study(
        name=folder.name,
        folder=folder,
        title=table.text("title", folder.name),
        citation=" ".join(table.text("citation").split()),
        engines=engines,
        seed=1 if seed is None else seed,
        budget=budget or table.whole("budget") or _DEFAULT_BUDGET,
        fits=[_read_fit(name, fit, folder, workflow) for name, fit in tables.items()],
        workflow=workflow,
    )
    if not any(fit.claims for fit in study.fits):
        raise table.error("there is no figure to check. `bridge new FOLDER` writes an example.")
    return study


def _with_inherited(fit: Table, earlier: Mapping[str, Table]) -> Table:
    """`like` takes all but the title and figures from an earlier fit."""
    if parent := fit.text("like"):
        if parent not in earlier:
            raise fit.error(f"like = '{parent}' names no earlier fit.{suggestion(parent, earlier)}")
        inherited = {k: v for k, v in earlier[parent].values.items() if k not in ("title", *_FIGURE_KEYS)}
        return Table(inherited | fit.values, fit.where)
    return fit


def _in_folder(value: Any, folder: Path) -> Any:
    """File names as paths from the study's folder, whatever the caller's."""
    if isinstance(value, list):
        return [_in_folder(item, folder) for item in value]
    return folder / value if isinstance(value, str) else with_floats(value)


def _read_fit(name: str, table: Table, folder: Path, workflow: Workflow) -> Fit:
    model, stan = table.text("model"), table.text("stan")
    if model.lower().endswith(".stan") and not stan:
        model, stan = "", model
    if not (model or stan or table.text("formula")):
        raise table.error("give model (a JAGS or Stan file) or formula (as in brms).")
    brm: dict[str, Any] = {key: table.text(key) for key in ("formula", "family", "prior") if key in table}
    brm |= {"stanvars": with_floats(table.table("stanvars").values)} if "stanvars" in table else {}
    if brm and "formula" not in brm:
        raise table.error(f"{next(iter(brm))} belongs with a formula, and this fit has none.")
    jags = read_model(folder / model) if model else None
    code = (
        stan_text.with_includes(read_text(folder / stan, "Stan file"), (folder / stan).parent) if stan else ""
    )
    data = dict(read_data(_in_folder(table.values["data"], folder))) if "data" in table else {}
    cea = table.table("cea", decisions.KEYS)
    decision = decisions.read_decision(cea) if "cea" in table else None
    claims = read_claims(table, decision)
    exact = {label: float(value) for label, value in workflow.call("exact", name).items()}
    _check_sources(table, claims, exact)
    return Fit(
        name=name,
        title=table.text("title", name),
        jags=jags,
        stan=code,
        brm=brm,
        brm_names=table.table("brm_names").values,
        data=workflow.call("prepare", name, data) or data,
        inits=_in_folder(table.values.get("inits"), folder),
        monitors=_monitors(table, claims, jags, workflow) if jags else [],
        control=with_floats(table.table("control").values),
        draws=table.whole("draws", minimum=100),
        published=published.read_published(table, jags is not None),
        claims=claims,
        decision=decision,
        recorded=existing_file(folder / cea.text("recorded"), "BCEA record") if "recorded" in cea else None,
        exact=exact,
    )


def _check_sources(table: Table, claims: list[Claim], exact: Mapping[str, float]) -> None:
    for label in (claim.label for claim in claims if claim.quantity is None):
        if label not in exact and label not in GRAPH_COUNTS:
            raise table.error(
                f"'{label}' has a figure but no statistic. Write it as in {{ mean = 1.5 }}, or have exact() in "
                f"workflow.py return it.{suggestion(label, [*exact, *GRAPH_COUNTS, 'DIC', 'pV'])}"
            )


def _monitors(table: Table, claims: list[Claim], jags: Source, workflow: Workflow) -> list[str]:
    """The nodes that the figures need. Names that the model lacks may yet come from `derive`."""
    known, listed = variable_names(jags), table.texts("parameters_to_save")
    needed = [node for claim in claims for node in claim.nodes]
    for node in [split_element(text)[0] for text in listed] + ([] if workflow.has("derive") else needed):
        if node not in known | {"deviance"}:
            hint = suggestion(node, sorted(known))
            raise UnknownNameError(f"{table.where}: {jags.name} has no node '{node}'.{hint}")
    monitors = list(dict.fromkeys(node for node in (*listed, *needed) if split_element(node)[0] in known))
    if not monitors:
        raise table.error("no figure names a node of the model, so give parameters_to_save.")
    return monitors
