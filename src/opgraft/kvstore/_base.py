"""The interface of all stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from opgraft._core.errors import UnsupportedError
from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft.optimizer._base import Optimizer

Class = TypeVar("Class", bound=type)
Key = int | str
Keys = Key | Sequence[Key]
Values = BaseArray | Sequence["Values"]  # For each key, an array or one on each device.


class KVStoreBase:
    """Sums arrays over devices. `register` a subclass, and `create` finds it by its name."""

    OPTIMIZER = "optimizer"
    kv_registry: ClassVar[dict[str, Callable[[], KVStoreBase]]] = {}

    @staticmethod
    def register(klass: Class) -> Class:
        KVStoreBase.kv_registry[klass.__name__.lower()] = klass
        return klass

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """Give a key its first value, and copy that to `out`."""
        raise self._undefined("broadcast")

    def pushpull(
        self, key: Keys, value: Values, out: Values | None = None, priority: int = 0
    ) -> None:
        """Sum the arrays in `value`, and copy the result to `out`, or else back to them."""
        raise self._undefined("pushpull")

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Take pushed sums as gradients, with which `optimizer` updates the stored values."""
        raise self._undefined("set_optimizer")

    def is_capable(self, capability: str) -> bool:
        """Whether it has a capability. The only one is `OPTIMIZER`."""
        raise self._undefined("is_capable")

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        raise self._undefined("save_optimizer_states")

    def load_optimizer_states(self, fname: Path) -> None:
        raise self._undefined("load_optimizer_states")

    @property
    def type(self) -> str:
        raise self._undefined("type")

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        raise self._undefined("rank")

    @property
    def num_workers(self) -> int:
        raise self._undefined("num_workers")

    def _undefined(self, name: str) -> UnsupportedError:
        return UnsupportedError(f"{self.__class__.__name__} does not define {name}")
