"""What rewritten code calls. Outside a session each does just what the original code did."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import operator
import sys
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from opgraft._core.process import settings
from opgraft._core.state import state
from opgraft._operators.outline import outline
from opgraft._python import attributes, calls, operands, operators
from opgraft._python.places import MISSING, Attribute, Cell, Item, Place
from opgraft._python.rewriter import HOOKS, has_loops, rewritten_code
from opgraft._python.session import Session
from opgraft._python.trust import Trust, trust_in

_ORIGINAL = "_opgraft_original"
_MOST_STEPS = 500_000


class _Session(Session):
    """A session, with the means to do what rewritten code does."""

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return calls.callee(self, function)(*args, **kwargs)

    def follow(self, function: Any) -> Any:
        return calls.callee(self, self.outside(function))

    def attribute(self, owner: object, name: str) -> Any:
        return attributes.read(self, owner, name)

    def watched_tree(self, tree: Any) -> Any:
        return operands.use_structure(self, tree)

    def rewrite(self, function: FunctionType) -> Callable[..., Any] | None:
        function = self.watched_function(function)
        twin = _rewritten(function)
        if twin is None or not self._may_stage(function):
            return twin

        def call(*args: Any, **kwargs: Any) -> Any:
            from opgraft._python.staged.entry import call_staged  # It needs the compiler.

            may_try = state.session is self and self.lifts and not self.is_staging
            result = call_staged(self, function, args, kwargs) if may_try else NotImplemented
            return twin(*args, **kwargs) if result is NotImplemented else result

        return call

    def _may_stage(self, function: FunctionType) -> bool:
        name = function.__globals__.get("__name__", "")
        if not self.lifts or (name.startswith("opgraft.") and ".substitutes." not in name):
            return False
        if outline() is not None:  # Other formats have no word for a routine.
            return False
        return (self.stages_all or has_loops(function)) and settings.jit_mode() != "never"

    def watched_function(self, function: FunctionType) -> FunctionType:
        function = vars(function).get(_ORIGINAL, {}).get(function.__code__, function)
        if not self.is_fresh(function) and trust_in(function) is Trust.FOLLOWED:
            self.read(Attribute(function, "__code__"))  # A notebook's reloading replaces it.
            if function.__defaults__:
                self.watch(Attribute(function, "__defaults__"))
            if function.__kwdefaults__:
                self.watch(Attribute(function, "__kwdefaults__"))
                self.read_whole(function.__kwdefaults__)
        return function

    def variable(self, function: FunctionType, name: str) -> Any:
        hooks = Hooks(function, cells := _cells_of(function))
        return (hooks.cells if name in cells else hooks.globals)[name]


new_session = _Session


def _cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _rewritten(function: FunctionType) -> FunctionType | None:
    if (code := rewritten_code(function)) is None:
        return None
    cells = _cells_of(function)
    shared = {**cells, HOOKS: CellType(Hooks(function, cells))}
    closure = tuple(shared[name] if name in shared else CellType() for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin)[_ORIGINAL] = {code: function}  # `functools.wraps` hands attributes on.
    return twin


def _hook(within: Callable[..., Any], otherwise: Callable[..., Any] | None = None) -> Any:
    """`within(session, ...)`. By default it gives its first argument if there is no session."""

    def hook(*arguments: Any) -> Any:
        if (session := state.session) is not None:
            session.steps += 1
            if session.steps == _MOST_STEPS and session.is_reversible:
                session.abandon(f"it takes more than {_MOST_STEPS:,} steps in Python")
            return within(session, *arguments)
        return arguments[0] if otherwise is None else otherwise(*arguments)

    return staticmethod(hook)


class _Variables:
    """A function's globals or its cells, by name."""

    __slots__ = ("_builtins", "_place")

    def __init__(self, place: Callable[[str], Place], defaults: dict[str, object]) -> None:
        self._place, self._builtins = place, defaults

    def __getitem__(self, name: str) -> Any:
        place, session = self._place(name), state.session
        is_watched = session is not None and not session.is_fresh(place.owner)
        value = session.read(place) if is_watched else place.get()
        if value is MISSING and (value := self._builtins.get(name, MISSING)) is MISSING:
            raise NameError(f"name {name!r} is not defined", name=name)
        return value

    def __setitem__(self, name: str, value: object) -> None:
        place, session = self._place(name), state.session
        if session is None or session.is_fresh(place.owner):
            place.set(value)
        else:
            session.write(place, value)

    def __delitem__(self, name: str) -> None:
        self[name]
        self[name] = MISSING


class _Key:
    def __getitem__(self, key: object) -> object:
        return key


def _set_counting(session: Session, is_counting: bool) -> None:
    session.is_counting = is_counting


def _counted(session: Session, _started: None, value: object) -> object:
    session.is_counting = False
    return value


class Hooks:
    """Those of one function."""

    key = _Key()

    def __init__(self, function: FunctionType, cells: dict[str, CellType]) -> None:
        self._scope, self._cells = function.__globals__, cells
        self.globals = _Variables(functools.partial(Item, self._scope), vars(builtins))
        self.cells = _Variables(lambda name: Cell(cells[name], name), {})

    at, item = _hook(attributes.proxy), _hook(operators.items)
    callee, context = _hook(calls.callee), _hook(operators.context)
    use, opened, shown = _hook(operands.use), _hook(operands.opened), _hook(operators.shown)
    tested, iterate = _hook(operators.tested), _hook(operators.iterate)
    unary = _hook(operators.unary, lambda name, x: getattr(operator, name)(x))
    binary = _hook(operators.binary, lambda name, *xs: getattr(operator, f"__{name}__")(*xs))
    in_place = _hook(operators.in_place, lambda name, *xs: getattr(operator, f"i{name}")(*xs))
    contains = _hook(operators.contains, lambda x, within, wanted: (x in within) is wanted)
    counting = _hook(lambda session: _set_counting(session, True), lambda: None)
    counted = _hook(_counted, lambda _started, value: value)
    trying = _hook(lambda session: setattr(session, "has_handlers", True), lambda: None)
    unseen = _hook(Session.abandon)

    def made(self, function: FunctionType) -> FunctionType:
        """An inner function is new, and so are the cells that it shares with this call alone."""
        if (session := state.session) is not None:
            inherited = set(map(id, self._cells.values()))
            for each in function, *(function.__closure__ or ()):
                if id(each) not in inherited:
                    session.made(each)
        return function

    def imported(self, module: str, *names: str) -> None:
        if (session := state.session) is not None:
            home = sys.modules[importlib.util.resolve_name(module, self._scope.get("__package__"))]
            for name in names:
                session.watch(Attribute(home, name))
