"""Where ways meet: each variable that differs between them gets memory, which each way fills."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from opgraft._core.types import BOOL
from opgraft._loops.builder import LARGEST_SIZE
from opgraft._loops.expressions import Load, constant, next_serial, product, whole
from opgraft._loops.statements import Block
from opgraft._loops.views import View
from opgraft._python.staged import forms
from opgraft._python.staged.aliases import Copied
from opgraft._python.staged.forms import ArrayForm, Fixed, Form, NumberForm
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import Maybe, Number, is_dynamic

Variables = dict[Any, Any]
IsLive = Callable[[Any], bool]


class Arrival(NamedTuple):
    """A way that ends at the end of `block`, inside so many loops."""

    block: Block
    variables: Variables
    is_live: IsLive
    depth: int


class _NumberCell:
    def __init__(self, stage: Stage, form: NumberForm) -> None:
        self._b, self._form = stage.builder, form
        self._variable = self._b.variable(
            constant(min(form.bounds or [0]), form.dtype), form.bounds
        )

    def get(self) -> Number:
        return forms.number_of(self._form, self._b.let(self._variable))

    def set(self, value: Any) -> None:
        self._b.assign(self._variable, forms.exactly(self._b, value, self._variable.dtype))


class _ArrayCell:
    def __init__(self, stage: Stage, form: ArrayForm) -> None:
        self._stage, self._b, self._form = stage, stage.builder, form
        b, self._varies = self._b, None in form.shape
        self._lengths = [n or b.variable(whole(0), (0, LARGEST_SIZE)) for n in form.shape]
        self.memory = (
            b.growing(form.dtype) if self._varies else b.array(self._lengths, form.dtype).memory
        )
        self._is_borrowed = b.variable(constant(False, BOOL))
        stage.borrows_if(self.memory, self._is_borrowed)

    def get(self) -> View:
        pairs = zip(self._form.shape, self._lengths, strict=True)
        return self._view([known or self._b.let(length) for known, length in pairs])

    def set(self, value: View) -> None:
        b = self._b
        for known, length, new in zip(self._form.shape, self._lengths, value.shape, strict=True):
            if known is None:
                b.assign(length, new)  # type: ignore[arg-type]
        if self._varies:
            b.reserve(self.memory, value.size)
        b.transfer(self._view(value.shape), value)
        b.assign(self._is_borrowed, self._stage.is_borrowed(value))
        b.block.append(Copied(self.memory, value.memory))

    def _view(self, shape: Any) -> View:
        view = View(self.memory)
        if self._varies:
            view = view.narrowed(0, whole(0), product(shape)).reshaped(shape)
        view.order, view.is_writable = self._form.order, self._form.is_writable
        return view.laid_out(self._form.axes)


class Join:
    """It learns the variables' forms from the arrivals, and then makes cells for them."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._mark = stage, next_serial()
        self.forms: dict[Hashable, Form] = {}
        self._lacking: set[Hashable] = set()  # Some way leaves them unbound.
        self._cells: dict[Hashable, list[Any]] = {}
        self._flags: dict[Hashable, Load] = {}

    def loosen(self, key: Hashable, value: Any, likely: Form | None = None) -> None:
        form = forms.loosened(value, self._mark)
        wider = forms.widened(likely, value, self._mark) if type(likely) is NumberForm else form
        self.forms[key] = wider if type(wider) is type(form) else form

    def learn(self, variables: Variables, keys: Iterable[Hashable]) -> bool:
        """Make room for what one way has in some variables. True if that took any change."""
        is_changed = False
        for key in keys:
            if key not in variables or type(variables[key]) is Maybe:
                is_changed |= key not in self._lacking
                self._lacking.add(key)
            if key in variables:
                value, old = _bare(variables[key]), self.forms.get(key)
                new = (
                    forms.form_of(value, self._mark)
                    if old is None
                    else forms.widened(old, value, self._mark)
                )
                self.forms[key], is_changed = new, is_changed or new is not old
        return is_changed

    def allocate(self) -> None:
        def cell(form: Any) -> Any:
            return (_NumberCell if type(form) is NumberForm else _ArrayCell)(self._stage, form)

        pairs = self.forms.items()
        self._cells = {key: [cell(x) for x, _ in forms.leaves_of(form)] for key, form in pairs}
        false, b = constant(False, BOOL), self._stage.builder
        self._flags = {key: b.variable(false) for key in self.forms if key in self._lacking}

    def contents(self) -> Variables:
        b, found = self._stage.builder, {}
        for key, form in self.forms.items():
            value = forms.assembled(form, (cell.get() for cell in self._cells[key]))
            found[key] = Maybe(value, b.let(self._flags[key])) if key in self._flags else value
        return found

    def fill(self, variables: Variables, keys: Iterable[Hashable]) -> None:
        """As if all at once, since one variable's new array may be another's old one."""
        stage, moves = self._stage, list[tuple[Any, Any]]()
        for key in keys:
            value = variables.get(key)
            if key in self._flags:
                is_bound = value.flag if type(value) is Maybe else constant(key in variables, BOOL)
                stage.builder.assign(self._flags[key], is_bound)
            if key in variables and key in self.forms:
                parts = forms.leaves_of(self.forms[key], _bare(value))
                moves += zip(self._cells[key], (part for _, part in parts), strict=True)
                self._release(self.forms[key], _bare(value))
        own = {cell.memory for cell, _ in moves if type(cell) is _ArrayCell}
        safe = [stage.in_doubt(x) if type(x) is View and x.memory in own else x for _, x in moves]
        for (cell, _), value in zip(moves, safe, strict=True):
            cell.set(value)

    def _release(self, form: Form, value: Any) -> None:
        """A list that is now in two places must not change any more."""
        if type(form) is not Fixed and isinstance(value, tuple | list):
            is_own = self._stage.containers.pop(id(value), None) or any(map(is_dynamic, value))
            self._stage.copies_a_list |= type(value) is list and not is_own
            for pair in zip(getattr(form, "parts", ()), value, strict=False):
                self._release(*pair)


def _bare(value: Any) -> Any:
    return value.value if type(value) is Maybe else value


def differing(arrival: Arrival, before: Mapping[Any, Any]) -> list[Any]:
    """The variables that matter on one way and are not what they were."""
    now = arrival.variables
    changed = (key for key in {**before, **now} if now.get(key, now) is not before.get(key, now))
    return list(filter(arrival.is_live, changed))
