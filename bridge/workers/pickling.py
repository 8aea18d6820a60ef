"""Pickles that hold the user's own modules by value, settings and all, and digests of such pickles."""

import hashlib
import io
import pickle
import re
import sys
import sysconfig
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, NewType, TypeAliasType

import cloudpickle
from isal.isal_zlib import crc32

from bridge.errors import InputError
from bridge.workers.software import PACKAGE

type Modules = Mapping[str, ModuleType]

_LIBRARIES = PACKAGE, Path(sysconfig.get_path("stdlib")).resolve()
_MACHINERY = ("__builtins__", "__loader__", "__spec__", "__annotate__", "__warningregistry__")
RECEIVED: dict[str, ModuleType] = {}  # in a worker; one can be imported there only once it has come whole


@cache
def _is_own(file: str) -> bool:
    path = Path(file).resolve()
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return path.suffix == ".py" and not (is_installed or any(map(path.is_relative_to, _LIBRARIES)))


@contextmanager
def own_modules() -> Iterator[Modules]:
    """The user's loaded modules, the running script aside. Meanwhile, cloudpickle takes their code by value."""
    # Through the namespace, since a lazy module would load itself to answer getattr.
    spaces = [(name, getattr(module, "__dict__", {})) for name, module in sys.modules.copy().items()]
    names = [n for n, space in spaces if space.get("__name__") == n and _is_own(str(space.get("__file__")))]
    bare_packages = [n for n, space in spaces if "__path__" in space and not space.get("__file__")]
    names += [bare for bare in bare_packages if any(name.startswith(f"{bare}.") for name in names)]
    own = {name: sys.modules[name] for name in sorted(names) if name != "__main__"}
    with ExitStack() as registered:
        for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(own[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, own[name])
        yield own


def variables(module: ModuleType) -> dict[str, Any]:
    return {k: list(v) if k == "__path__" else v for k, v in vars(module).items() if k not in _MACHINERY}


def _received(name: str, is_whole: bool) -> object:
    module = RECEIVED.setdefault(name, ModuleType(name))
    return sys.modules.setdefault(name, module) if is_whole else vars(module)


def _memoised(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)


class _Globals(NamedTuple):
    """Keeps a module and its functions on one namespace, where cloudpickle would give them two."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.name, False)


class Sender(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no type hints
    def __init__(self, own: Modules, write: Callable[[bytes], object]) -> None:
        super().__init__(SimpleNamespace(write=write))
        self.own = {*own, "__main__"}
        self.globals_ref.update({id(vars(sys.modules[name])): _Globals(name) for name in self.own})

    def dump(self, value: object) -> None:
        try:
            super().dump(value)
        except Exception as error:
            places = [note for note in getattr(error, "__notes__", ()) if re.search("item '[^_]", note)]
            cause = " ".join([str(error), *places[-3:]])
            raise InputError(
                f"The function and its tasks must be sent to other processes, but: {cause}. "
                "Make that inside the function."
            ) from None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__name__ in self.own - {"__main__"}:
            return _received, (value.__name__, True), variables(value)
        if isinstance(value, FunctionType) and value.__module__ in self.own:
            try:
                get_annotations(value)
            except NameError:  # imported under TYPE_CHECKING, and cloudpickle would evaluate it
                value.__annotations__ = get_annotations(value, format=Format.STRING)
        # SciPy's distributions hold NumPy's global generator, and a copy would not hear of np.random.seed.
        if (mtrand := sys.modules.get("numpy.random.mtrand")) and value is mtrand._rand:
            return resolve_name, ("numpy.random.mtrand:_rand",)
        # Pickle can only name an alias, or a function under functools.cache.
        if isinstance(value, TypeAliasType | NewType) and value.__module__ in self.own:
            return type(value), (value.__name__, object)
        if type(value) is type(_is_own) and value.__module__ in self.own:
            return _memoised, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class _Digester(Sender):
    """Leaves out what varies between runs of a script, and what objects work out at first use."""

    def persistent_id(self, value: Any) -> object:
        return sorted(value) if type(value) in (set, frozenset) and {str} == set(map(type, value)) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # a notebook's file names hold the number of its process
            return super().reducer_override(value.replace(co_filename="", co_firstlineno=1))
        if isinstance(value, type) and (value.__module__ in self.own or value.__module__ in RECEIVED):
            parts = {k: v for k, v in vars(value).items() if callable(v) or not k.startswith(("__", "_abc"))}
            return str, (value.__qualname__,), (value.__bases__, parts)
        if pandas := sys.modules.get("pandas"):  # merely reading a table merges its blocks, and fills caches
            if isinstance(value, pandas.DataFrame):
                return str, (), (value.columns, value.index, value.attrs, [c.array for _, c in value.items()])
            if isinstance(value, pandas.api.typing.DataFrameGroupBy | pandas.api.typing.SeriesGroupBy):
                return str, (), {k: v for k, v in vars(value).items() if k not in ("_cache", "_grouper")}
            if isinstance(value, pandas.api.extensions.ExtensionArray | pandas.api.extensions.ExtensionDtype):
                vars(value)["_cache"] = {}
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(
            value
        ):  # reading sorts its indices
            (rows := value.tocsr(copy=True)).sum_duplicates()
            return str, (), (rows.shape, rows.data, rows.indices, rows.indptr)
        if type(value).__module__.startswith("bridge.") and getattr(value, "__dict__", None):
            build, arguments, state, *items = (*value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), None)[:5]
            lazy = {k for k in vars(value) if isinstance(getattr(type(value), k, None), cached_property)}
            kept = {k: v for k, v in state.items() if k not in lazy} if isinstance(state, dict) else state
            return build, arguments, kept, *items
        return super().reducer_override(value)


def digest(value: object, own: Modules) -> str:
    _Digester(own, (found := hashlib.sha256()).update).dump(value)
    return found.hexdigest()


def checksums(parts: Mapping[str, object], own: Modules) -> dict[str, int]:
    """Quicker than `digest`. An object counts where it is first met, so the first to differ holds the change."""
    found: dict[str, int] = {}

    def write(content: bytes) -> None:
        found[name] = crc32(pickle.PickleBuffer(content).raw(), found[name])

    digester = _Digester(own, write)
    for name, part in parts.items():
        found[name] = 0
        with suppress(InputError):  # a task made it unsendable, which shows as a change
            digester.dump(part)
    return found


def unpacked(content: bytes, known: Any) -> Any:
    """`known` holds the objects that `content` only refers to, by their numbers."""
    unpickler = pickle.Unpickler(io.BytesIO(content))
    unpickler.persistent_load = known.__getitem__  # type: ignore[method-assign]
    return unpickler.load()
