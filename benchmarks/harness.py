"""Time whole processes side by side, and keep the figures.

A suite is a module in suites/ with `run(bench)`. It starts each contender through `bench`, which records
wall time, CPU time and peak memory over the whole process tree. A contender may print one JSON object as
its last line to report more: "seconds" (the part that it timed itself), "cold" (a first call before
that, imports included) and "ess" (its worst bulk ESS).
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from bridge.files import cache_folder

PEER_PACKAGES = ["bambi>=0.21,<1", "nutpie>=0.15,<1", "heormodel>=0.7,<1"]


@dataclass(frozen=True)
class Measurement:
    case: str
    contender: str
    wall: float
    cpu: float
    peak_mb: float
    reported: dict[str, float]

    @property
    def seconds(self) -> float:
        """The time that the contender reported for the job itself, or else that of the process."""
        return self.reported.get("seconds", self.wall)


@dataclass(frozen=True)
class Target:
    name: str
    goal: float
    measured: float | None  # None where the peer is not installed
    unit: str
    at_most: bool

    @property
    def outcome(self) -> str:
        if self.measured is None:
            return "not measured"
        met = self.measured <= self.goal if self.at_most else self.measured >= self.goal
        return "met" if met else "missed"


@dataclass
class Bench:
    folder: Path  # scratch space, and the working directory of every contender
    full: bool = False  # also run the sizes that take minutes
    measurements: list[Measurement] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def python(self, case: str, code: str, contender: str = "bridge") -> Measurement:
        return self.command(case, [sys.executable, "-c", code], contender)

    def cli(self, case: str, *words: str | Path) -> Measurement:
        return self.command(case, ["bridge", *map(str, words)], "bridge (command)")

    def r(self, case: str, code: str, contender: str) -> Measurement:
        script = self.folder / "contender.R"
        script.write_text(code, encoding="utf-8")
        return self.command(case, ["Rscript", str(script)], contender)

    def peer(self, case: str, code: str, contender: str) -> Measurement:
        """Python code in the peers' own environment, which is built at first use."""
        home = cache_folder("benchmark-peers")
        python = home / "bin" / "python"
        if not python.exists():
            subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, home], check=True)
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", str(python)]
        subprocess.run([*install, *PEER_PACKAGES], check=True)
        return self.command(case, [str(python), "-c", code], contender)

    def has_r_package(self, name: str) -> bool:
        return subprocess.run(["Rscript", "-e", f"library({name})"], capture_output=True).returncode == 0

    def target(
        self, name: str, goal: float, measured: float | None, unit: str = "x", at_most: bool = False
    ) -> None:
        self.targets.append(target := Target(name, goal, measured, unit, at_most))
        print(f"target {name}: {measured} {unit} against {goal}, {target.outcome}", file=sys.stderr)

    def command(self, case: str, words: list[str], contender: str) -> Measurement:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            before, start = os.times(), time.perf_counter()
            process = subprocess.Popen(words, cwd=self.folder, stdout=out, stderr=err)
            peak, polled_cpu = _watch(process)
            wall, after = time.perf_counter() - start, os.times()
            out.seek(0)
            err.seek(0)
            if process.returncode:
                raise RuntimeError(f"{case}: {contender} failed\n{out.read()[-2000:]}\n{err.read()[-4000:]}")
            last_line = out.read().strip().rpartition("\n")[2]
        # The kernel's count misses workers that were killed unreaped; polling misses the last moments.
        reaped_cpu = (
            after.children_user + after.children_system - before.children_user - before.children_system
        )
        reported = json.loads(last_line) if last_line.startswith("{") else {}
        result = Measurement(case, contender, wall, max(reaped_cpu, polled_cpu), peak / 2**20, reported)
        self.measurements.append(result)
        print(result, file=sys.stderr)
        return result


def _watch(process: subprocess.Popen[bytes]) -> tuple[int, float]:
    """Wait for the process; return the peak summed resident memory of its tree, and its polled CPU time."""
    root, peak, cpu = psutil.Process(process.pid), 0, {}
    while True:
        with contextlib.suppress(psutil.Error):
            tree = [root, *root.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in tree))
            cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in tree}
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
            return peak, sum(cpu.values())
