"""Making symbols other than by calling an operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import DTYPE_CODES, STYPE_CODES, as_dtype
from opgraft._symbol.composition import SymbolBase, symbol_of, variable

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    class Dumpable(Protocol):
        """An initializer."""

        def dumps(self) -> str: ...


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike | None = None,
    init: str | Dumpable | None = None,
    stype: str | None = None,
    **kwargs: object,
) -> Any:
    """A named input. Further keywords are attributes, spelled with two underscores on each side."""
    if not isinstance(name, str):
        raise KindError(f"a variable's name must be a string, not {name!r}")
    if plain := [key for key in kwargs if not (key.startswith("__") and key.endswith("__"))]:
        raise ArgumentError(f"an attribute must be spelled like __{plain[0]}__")
    known = {
        "__shape__": shape if shape is None else tuple(map(int, shape)),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": dtype if dtype is None else DTYPE_CODES.get(as_dtype(dtype), as_dtype(dtype)),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": stype if stype is None else STYPE_CODES[stype],
    }
    given = {key: str(value) for key, value in (known | kwargs).items() if value is not None}
    return variable(name, False, {**(attr or {}), **given})


def group(symbols: Sequence[SymbolBase]) -> Any:
    """One symbol with the outputs of several."""
    if not symbols or not all(isinstance(symbol, SymbolBase) for symbol in symbols):
        raise KindError("a group is made from a list of symbols")
    values = [value for symbol in symbols for value in symbol._values or ()]
    ports = [port for symbol in symbols for port in symbol._ports]
    return symbol_of(ports, False, values if len(values) == len(ports) else None)
