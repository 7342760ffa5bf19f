"""A symbol as a compiled function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opgraft._arrays.handle import wrap
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._operators.gate import store
from opgraft._symbol.evaluation import evaluate
from opgraft._transforms.late import LateHybrid


class CachedOp:
    """Calls a symbol on one array for each of its `list_inputs()`. No flag changes the results."""

    __module__ = "opgraft.ndarray"

    def __init__(
        self,
        sym: Symbol,
        flags: Mapping[str, object] | Iterable[tuple[str, object]] = (),
        thread_safe: bool = False,
    ) -> None:
        self._symbol, self._names = sym, list(dict.fromkeys(sym.list_inputs()))
        self._hybrid = LateHybrid(f"CachedOp({sym.name})", bool(dict(flags).get("strict")))

    def __reduce__(self) -> tuple[object, ...]:
        return CachedOp, (self._symbol, {"strict": self._hybrid.is_strict})

    def __call__(
        self,
        *args: BaseArray,
        out: BaseArray | Sequence[BaseArray] | None = None,
        default_ctx: Device | None = None,
        default_device: Device | None = None,
    ) -> Any:
        if len(args) != len(self._names):
            raise ArgumentError(
                f"CachedOp takes the inputs {self._names}, but got {len(args)} arrays"
            )
        outputs = self._hybrid.made(self._evaluate, args, {})
        if out is not None:
            return store([output._array for output in outputs], out, is_numpy=False)
        return outputs[0] if len(outputs) == 1 else outputs

    def get_optimized_symbol(self) -> Symbol:
        """The symbol that it runs. What the compiler makes of that is not a symbol."""
        return self._symbol

    def _evaluate(self, *args: BaseArray) -> list[BaseArray]:
        is_numpy = self._symbol._is_numpy or any(arg._is_numpy for arg in args)
        arrays = {name: arg._array for name, arg in zip(self._names, args, strict=True)}
        return [wrap(array, is_numpy) for array in evaluate(self._symbol, arrays)]
