"""The Python numbers that a function can see besides its arguments, and what it does with them."""

from __future__ import annotations

import dis
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

SCALARS = (bool, int, float, str, type(None))
_UNSET = object()


def outer_scalars(function: FunctionType) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each global or enclosed variable that it reads and that holds a scalar, with a getter."""
    code, loads = function.__code__, _uses(function.__code__)
    getters: dict[str, Callable[[], Any]] = {
        name: functools.partial(function.__globals__.get, name, _UNSET)
        for kind, name in loads
        if kind == "LOAD_GLOBAL"
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        getters[name] = functools.partial(_contents, cell)
    return ((name, get) for name, get in getters.items() if type(get()) in SCALARS)


def is_only_counted(name: str, functions: Iterable[FunctionType]) -> bool:
    """Whether they read `name` no more often than they assign it, as `calls += 1` does."""
    uses = sum((_uses(function.__code__) for function in functions), Counter[tuple[str, str]]())
    return all(
        uses[f"LOAD_{kind}", name] <= uses[f"STORE_{kind}", name]
        for kind in ("ATTR", "GLOBAL", "DEREF")
    )


@functools.lru_cache(1024)
def _uses(code: CodeType) -> Counter[tuple[str, str]]:
    named = (each for each in dis.get_instructions(code) if isinstance(each.argval, str))
    inner = (_uses(each) for each in code.co_consts if isinstance(each, CodeType))
    return sum(inner, Counter((each.opname, each.argval) for each in named))


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _UNSET
