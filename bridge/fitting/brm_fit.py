"""The Result of `brm()`."""

from functools import cached_property

from bridge.arrays import Floats
from bridge.fitting.brm_request import Request, saved_request
from bridge.result.result import Result


class BrmFit(Result):
    """The Result of `brm()`, with brms's names and methods."""

    kind = "brm"

    @cached_property
    def request(self) -> Request:
        return saved_request(self.settings, self.data)

    def _quantity(self, name: str) -> Floats:
        return self[f"b_{name}"] if f"b_{name}" in self else self[name]
