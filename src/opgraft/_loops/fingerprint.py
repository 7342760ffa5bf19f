"""A key that is equal for routines which differ only in the identities of their parts."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Hashable
from typing import Any

from opgraft._graph.rewrite import frozen
from opgraft._loops.expressions import Apply, Constant, Expr, Index, Load, Memory, Sum
from opgraft._loops.statements import Routine


def fingerprint(routine: Routine) -> Hashable:
    return _key(routine, {})


def _key(x: Any, numbers: dict[object, int]) -> Any:
    """A memory or an expression is spelled out where it is first met, and numbered after that."""
    if isinstance(x, Memory | Expr):
        if x in numbers:
            return numbers[x]
        numbers[x] = len(numbers)
        return type(x), x.dtype.char, _key(_fields(x), numbers)
    if dataclasses.is_dataclass(x) and type(x).__module__ == Routine.__module__:
        return type(x), *(_key(getattr(x, each.name), numbers) for each in dataclasses.fields(x))
    if isinstance(x, tuple | list):
        return tuple([_key(part, numbers) for part in x])
    if isinstance(x, dict | slice):
        return type(x), _key(
            list(x.items()) if isinstance(x, dict) else (x.start, x.stop, x.step), numbers
        )
    return frozen(x)


def _fields(x: Memory | Expr) -> Any:
    match x:
        case Memory():
            return x.shape, x.bounds, x.data is not None and hashlib.sha256(x.data.data).digest()
        case Constant():
            return x.value
        case Index():
            return x.extent
        case Load():
            return x.memory, x.parts, x.half
        case Sum():
            return list(x.terms.items()), x.offset
    assert isinstance(x, Apply)
    return x.op, x.parts, x.attrs
