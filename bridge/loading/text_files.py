"""Draws saved as text: CmdStan's CSV files, the CODA files of JAGS and WinBUGS, and R's dput() and dump()."""

import io
import re
from collections.abc import Sequence
from os import PathLike as OsPath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.data import limits
from bridge.data.compression import first_bytes
from bridge.data.data_file import DataFile
from bridge.data.formats import is_r_code, selected
from bridge.engines.nuts import apart_from_stats
from bridge.errors import InputError, listing
from bridge.files import PathLike, decoded, existing_file
from bridge.fitting.bugs_fit import BugsFit
from bridge.result.columns import gather_nodes
from bridge.result.result import Result
from bridge.syntax.source import plain_text

_INDEX_LINE = re.compile(r"\s*\"?([^\"\s][^\"]*?)\"?\s+(\d+)\s+(\d+)\s*")
_START_BYTES = 2**16


def _in_order(files: Sequence[Path]) -> list[Path]:
    """Chain 10 comes after chain 9."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(12), file.name))


def chain_files(path: PathLike | Sequence[PathLike]) -> list[Path]:
    files = [Path(one).expanduser() for one in ([path] if isinstance(path, str | OsPath) else path)]
    if len(files) == 1 and files[0].is_dir():
        indices = [file for file in files[0].iterdir() if "index" in file.name.lower()]
        files = _in_order(indices or list(files[0].glob("*.csv")))
    if not files:
        raise InputError(f"There is no CmdStan or CODA file in {path}.")
    return files


def read_chains(files: Sequence[Path], name: str | None) -> Any:
    for file in files:
        limits.check_size(existing_file(file, "file"), limits.MAX_FILE_BYTES)
    start = decoded(first_bytes(files[0], _START_BYTES))
    first = start.partition("\n")[0]
    if len(files) == 1 and is_r_code(start):
        return _from_dump(DataFile(files[0], name=name, order="column"))
    if first.startswith(("#", "lp__")):
        return _from_cmdstan(files)
    if len(first) < 1000 and _INDEX_LINE.fullmatch(first):
        return _from_coda(files[0], list(files[1:]) or _coda_chains(files[0]))
    raise InputError(f"{files[0]} is not a saved fit, a CmdStan output file or a CODA index file.")


def _from_dump(source: DataFile) -> Any:
    from bridge.data.dumps import read_dump
    from bridge.loading.r_objects import fit_among

    objects = read_dump(source, plain_text(source.text(limits.MAX_DUMP_BYTES)))
    if source.name is not None and "" in objects:  # a list of fits
        objects = dict(objects[""].items())
    return fit_among(selected(objects, source), source.file)


def _as_utf8(file: Path) -> bytes:
    """Whatever its encoding or compression. pandas reads bytes faster than text, and in less memory."""
    return DataFile(file).text(limits.MAX_FILE_BYTES).encode()


def _cmdstan_chain(file: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    content = _as_utf8(file)
    comments = b"".join(line for line in io.BytesIO(content) if line.startswith(b"#")).decode()
    with limits.reading_as(file, "CmdStan's output"):
        table = pd.read_csv(io.BytesIO(content), comment="#", dtype=float)
    settings = dict(re.findall(r"^#\s*(\w+)\s*=\s*(\S+)", comments, re.MULTILINE))
    if "lp__" not in table or settings.get("method", "sample") != "sample":
        raise InputError(f"{file} is not the output of CmdStan's sampler.")
    if "num_samples" in settings:
        thin, has_warmup = int(settings.get("thin", 1)), settings.get("save_warmup") in ("1", "true")
        warmup, kept = (-(-int(settings.get(key, 0)) // thin) for key in ("num_warmup", "num_samples"))
        if len(table) != has_warmup * warmup + kept or "Elapsed Time" not in comments:
            raise InputError(f"{file} ends too early: its run was stopped, or the file was cut short.")
        table = table.iloc[len(table) - kept :]
    return table, settings


def _from_cmdstan(files: Sequence[Path]) -> Result:
    chains = [_cmdstan_chain(file) for file in files]
    first, settings = chains[0]
    if odd := [
        f for f, (t, _) in zip(files, chains, strict=True) if t.shape != first.shape or list(t) != list(first)
    ]:
        raise InputError(
            f"{listing(odd)} and {files[0]} are not chains of one run: their columns or lengths differ."
        )
    names = [
        re.sub(r"\.([\d.]+)$", lambda indices: f"[{indices[1].replace('.', ',')}]", str(name))
        for name in first
    ]
    nodes, labels = gather_nodes(names, np.array([table.to_numpy() for table, _ in chains]))
    nodes, stats = apart_from_stats(nodes)
    version = ".".join(settings.get(f"stan_version_{part}", "?") for part in ("major", "minor", "patch"))
    return Result(
        posterior=nodes,
        labels=labels,
        sample_stats=stats,
        engine="cmdstan",
        settings={
            "max_treedepth": int(settings.get("max_depth", 10)),
            "warmup": int(settings.get("num_warmup", 0)),
            "thin": int(settings.get("thin", 1)),
        },
        seed=int(settings["seed"]) if settings.get("seed", "").isdecimal() else None,
        versions={"CmdStan": version},
    ).checked()


def _coda_chains(index: Path) -> list[Path]:
    """JAGS writes CODAindex.txt beside CODAchain1.txt, and R2WinBUGS codaIndex.txt beside coda1.txt."""
    stem = re.escape(re.split("index", index.stem, flags=re.IGNORECASE)[0])
    found = [
        f for f in index.parent.iterdir() if re.fullmatch(rf"{stem}(chain)?[_-]?\d+", f.stem, re.IGNORECASE)
    ]
    if not (found := [file for file in found if file.suffix.lower() in (index.suffix.lower(), ".out")]):
        raise InputError(
            f"No chain file lies beside {index}. Give a list: the index, then each chain's file."
        )
    return _in_order(found)


def _from_coda(index: Path, files: Sequence[Path]) -> Result:
    with limits.reading_as(index, "a CODA index"):
        lines = [
            _INDEX_LINE.fullmatch(line)
            for line in DataFile(index).text(limits.MAX_DUMP_BYTES).splitlines()
            if line.strip()
        ]
    if None in lines:
        raise InputError(f"{index}: each line of a CODA index has a name, a first line and a last line.")
    ranges = {line[1]: slice(int(line[2]) - 1, int(line[3])) for line in lines if line}
    if (
        len({part.stop - part.start for part in ranges.values()}) > 1
        or min(p.start for p in ranges.values()) < 0
    ):
        raise InputError(f"{index}: the nodes were monitored for different numbers of iterations.")

    def chain(file: Path) -> tuple[Floats, Floats]:
        """Its iteration numbers, and its draws."""
        with limits.reading_as(file, "a CODA chain"):
            iterations, values = (
                pd.read_csv(io.BytesIO(_as_utf8(file)), sep=r"\s+", header=None, dtype=float).to_numpy().T
            )
        if len(values) != max(part.stop for part in ranges.values()):
            raise InputError(f"{file} has {len(values):,} lines, which is not what {index} says.")
        if len({iterations[part].tobytes() for part in ranges.values()}) > 1:
            raise InputError(
                f"{file}: the nodes were monitored at different iterations, so their draws do not pair up."
            )
        return iterations[next(iter(ranges.values()))], np.array([values[part] for part in ranges.values()]).T

    chains = [chain(file) for file in files]
    nodes, labels = gather_nodes(list(ranges), np.array([draws for _, draws in chains]))
    first, second = np.nan_to_num(np.resize(chains[0][0], 2), posinf=0, neginf=0)
    settings = {"warmup": int(first) - 1, "thin": max(1, int(second - first))}
    return BugsFit(posterior=nodes, labels=labels, engine="CODA", settings=settings).checked()
