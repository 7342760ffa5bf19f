"""The private names of MXNet's `Parameter` that GluonCV and GluonNLP use."""

from __future__ import annotations

from typing import Any

from opgraft._arrays.handle import wrap
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._interface.base_array import BaseArray


def _follows_from_data(_parameter: object, _value: object) -> None:
    """A copy of a parameter is given this along with `_data`, whose arrays carry it here."""


class ParameterInternals:
    _arrays: dict[Device, Array]
    _pending: Any
    _ctx_map = _trainer = _var = None

    @property
    def _data(self) -> list[BaseArray] | None:
        return [wrap(array) for array in self._arrays.values()] or None

    @_data.setter
    def _data(self, arrays: list[BaseArray] | None) -> None:
        self._arrays = {x.device: x._array for x in arrays or ()}

    @property
    def _deferred_init(self) -> Any:
        return self._pending or ()

    @_deferred_init.setter
    def _deferred_init(self, pending: Any) -> None:
        self._pending = pending or None

    def _gradients(self) -> list[BaseArray] | None:
        return [wrap(x.variable.grad) for x in self._arrays.values() if x.variable] or None

    _grad = property(_gradients, _follows_from_data)
    _ctx_list = property(lambda self: list(self._arrays) or None, _follows_from_data)

    def _check_and_get(self: Any, _arrays: object, ctx: Device | None) -> BaseArray:
        """The one of `_data` that is on `ctx`."""
        return wrap(self._array(ctx))

    def _reduce(self: Any) -> BaseArray:
        return wrap(self._array(self.list_ctx()[0])).copyto(Device("cpu"))
