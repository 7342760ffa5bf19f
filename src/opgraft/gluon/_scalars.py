"""The Python numbers that a block's code can see besides its arguments, and how it uses them."""

from __future__ import annotations

import dis
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

SCALARS = (bool, int, float, str, type(None))
_UNSET = object()
_LOADS = "LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL", "LOAD_DEREF"


def is_users(thing: Any) -> bool:
    return not (thing.__module__ or "").startswith("opgraft.")


def reachable_functions(block: Any) -> list[FunctionType]:
    """The user's functions that calling a block may run, as far as the names in them tell."""
    scopes = [vars(block), *(vars(cls) for cls in type(block).__mro__ if is_users(cls))]

    def members(names: Iterable[str]) -> list[Any]:
        return [scope[name] for name in names for scope in scopes if name in scope]

    found: dict[FunctionType, None] = {}
    stack = [*members(["forward", "hybrid_forward"]), *vars(block).values()]
    while stack:
        member = stack.pop()
        if isinstance(member, property | staticmethod | classmethod):
            member = member.fget if isinstance(member, property) else member.__func__
        function = inspect.unwrap(member) if type(member) is FunctionType else None
        if type(function) is FunctionType and is_users(function) and function not in found:
            found[function] = None
            stack += members(name for _, name in _reads(function.__code__))
            outer = (get() for get in _outer_variables(function).values())
            stack += (
                x for x in outer if type(x) is FunctionType and x.__module__ == function.__module__
            )
    return list(found)


def outer_scalars(function: FunctionType) -> Iterator[Callable[[], Any]]:
    """A getter for each global or enclosed variable that it uses and that holds a scalar."""
    return (get for get in _outer_variables(function).values() if type(get()) in SCALARS)


def names_a_generator(function: FunctionType) -> bool:
    """Whether it mentions Python's or NumPy's global random numbers."""
    for thing in (get() for get in _outer_variables(function).values()):
        if isinstance(thing, ModuleType):
            is_within = thing.__name__ == "numpy" and "random" in names_used([function])
            if is_within or thing.__name__ in ("random", "numpy.random"):
                return True
        elif inspect.isroutine(thing):
            owner = type(getattr(thing, "__self__", None))
            if owner.__module__ in ("random", "numpy.random.mtrand"):
                return True
    return False


def names_used(functions: Iterable[FunctionType]) -> set[str]:
    return {name for function in functions for _, name in _reads(function.__code__)}


def _outer_variables(function: FunctionType) -> dict[str, Callable[[], Any]]:
    code, getters = function.__code__, {}
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for kind, name in _reads(code):
        if kind == "LOAD_GLOBAL":
            getters[name] = functools.partial(function.__globals__.get, name, _UNSET)
        elif kind == "LOAD_DEREF" and name in cells:
            getters[name] = functools.partial(_contents, cells[name])
    return getters  # type: ignore[return-value]


@functools.lru_cache(1024)
def _reads(code: CodeType) -> frozenset[tuple[str, str]]:
    """The attributes and outer variables that it loads, other than to count with `name += 1`."""
    steps = [
        each for each in dis.get_instructions(code) if each.opname not in ("SWAP", "EXTENDED_ARG")
    ]

    def only_counts(load: dis.Instruction, *after: dis.Instruction) -> bool:
        store = load.opname.replace("LOAD", "STORE"), load.argval
        return (
            len(after) == 3
            and after[1].argrepr == "+="
            and (after[2].opname, after[2].argval) == store
        )

    own = {
        (step.opname, step.argval)
        for i, step in enumerate(steps)
        if step.opname in _LOADS and not only_counts(*steps[i : i + 4])
    }
    return frozenset(own.union(*(_reads(x) for x in code.co_consts if isinstance(x, CodeType))))


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _UNSET
