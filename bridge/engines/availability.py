"""Which engines are installed, and the command that adds each missing one."""

from importlib.util import find_spec

from bridge.errors import MissingEngineError

_HOW_TO_ADD = {
    "pyjags": "pip install pyjags (on macOS install JAGS first; on Windows use WSL)",
    "stanli": "pip install stanli",
    "cmdstanpy": "pip install cmdstanpy && install_cmdstan",
    "CmdStan": "install_cmdstan (it needs make and a C++ compiler)",
    "rpy2": "install R, then: pip install rpy2",
    "R": "install R, and put it on the PATH or set R_HOME",
}


def how_to_add(name: str) -> str:
    """Any other name is that of an R package."""
    return _HOW_TO_ADD.get(name, f"Rscript -e 'install.packages(\"{name}\")'")


def missing(name: str) -> MissingEngineError:
    return MissingEngineError(f"{name} is not installed. To add it: {how_to_add(name)}")


def require(module: str) -> None:
    if find_spec(module) is None:
        raise missing(module)
