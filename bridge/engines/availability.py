"""Which engines are installed, and the command that adds each missing one."""

from importlib.util import find_spec

from bridge.errors import MissingEngineError

HOW_TO_ADD = {
    "pyjags": "pip install pyjags (Linux or Apple-silicon macOS; on Windows use WSL)",
    "stanli": "pip install stanli",
    "cmdstanpy": "pip install cmdstanpy && install_cmdstan",
    "CmdStan": "install_cmdstan (it needs make and a C++ compiler)",
    "rpy2": "install R, then: pip install rpy2",
    "R": "install R, and put it on the PATH or set R_HOME",
} | {name: f"Rscript -e 'install.packages(\"{name}\")'" for name in ("R2jags", "brms", "BCEA")}


def missing(name: str) -> MissingEngineError:
    command = HOW_TO_ADD.get(name, f"Rscript -e 'install.packages(\"{name}\")'")
    return MissingEngineError(f"{name} is not installed. To add it: {command}")


def require(module: str) -> None:
    if find_spec(module) is None:
        raise missing(module)
