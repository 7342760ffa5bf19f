"""An optimizer together with its states, and saving them."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import numpy

from opgraft import lr_scheduler
from opgraft._arrays.handle import Handle, wrap
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.errors import KindError
from opgraft._core.state import changed
from opgraft._core.types import Tensor, leaves, map_leaves
from opgraft._formats import archive, tree
from opgraft._formats.files import FormatError
from opgraft._interface.base_array import BaseArray
from opgraft.optimizer._base import Index, Optimizer

_PACKERS: dict[str, Callable[[numpy.ndarray], object]] = {
    "nd": lambda data: wrap(Array(Buffer(data)), is_numpy=False),
    "np": lambda data: wrap(Array(Buffer(data)), is_numpy=True),
    "numpy": numpy.array,
}
_SAVABLE = (type(None), int, float, str, numpy.generic, numpy.ndarray, Handle)


class Updater:
    """Applies an optimizer, and keeps its state for each weight in `states`."""

    __module__ = "opgraft.optimizer"
    # The name and the index of each of a trainer's parameters, in the order that it got them.
    _roster: Sequence[tuple[str, int]] = ()

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}
        self.states_synced: dict[Index, bool] = {}
        self.aggregate_updates = True

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Update a weight in place. Given three lists, update them all, which is faster."""
        if not isinstance(index, list | tuple):
            index, grad, weight = [index], [grad], [weight]
        with changed(recording=False):
            self._prepare(index, grad, weight)()

    def _prepare(
        self, indices: Sequence[Index], grads: Sequence[BaseArray], weights: Sequence[BaseArray]
    ) -> Callable[[], None]:
        """A function that makes this update, for as long as `states` holds the same objects."""
        for key, array in zip(indices, weights, strict=True):
            if key not in self.states:
                self.states[key] = self.optimizer.create_state_multi_precision(key, array)
                for each in leaves(self.states[key]):
                    if isinstance(each, Handle):  # It must change in place, even without axes.
                        each._array.buffer.is_scalar = False
            elif not self.states_synced.get(key):
                self.states[key] = self.sync_state_context(self.states[key], array.context)
            self.states_synced[key] = True
        return self.optimizer._prepare(indices, weights, grads, [self.states[i] for i in indices])

    def sync_state_context(self, state: object, context: Device) -> Any:
        """`state`, with its arrays on the device `context`."""

        def moved(leaf: object) -> object:
            return leaf.as_in_context(context) if hasattr(leaf, "as_in_context") else leaf

        return map_leaves(moved, state)

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states; with `dump_optimizer`, also the optimizer's settings, counts and schedule."""
        file = io.BytesIO()
        self._write(file, dump_optimizer)
        return file.getvalue()

    def set_states(self, states: bytes) -> None:
        """Take up what `get_states` gave. An error changes nothing."""
        self._read(io.BytesIO(states))

    def _write(self, file: BinaryIO, dump_optimizer: bool) -> None:
        saved: dict[str, Any] = {"states": self.states, "shapes": self._shapes()}
        if self._roster:
            saved["roster"] = self._roster
        if dump_optimizer:
            saved["optimizer"] = _described(self.optimizer)
            saved["schedule"] = _described(self.optimizer.lr_scheduler)
        tree.write(file, saved, _unpacked)

    def _read(self, file: BinaryIO) -> None:
        is_archive = file.read(len(archive.NPZ_MAGIC)) == archive.NPZ_MAGIC
        file.seek(0)
        saved = tree.read(file, _PACKERS) if is_archive else None
        if not isinstance(saved, dict) or not isinstance(states := saved.pop("states", None), dict):
            raise FormatError(
                "it holds no optimizer states of opgraft's; MXNet's are pickles, which are never "
                "loaded"
            )
        indices = self._own_indices(saved.pop("roster", None))
        self._require_shapes(_renumbered(saved.pop("shapes", {}), indices))
        match saved:
            case {"optimizer": (str(kind), dict(settings)), "schedule": None | (str(), dict())}:
                for name, table in settings.items():
                    is_by_index = isinstance(table, dict) and table.keys() == states.keys()
                    if is_by_index or name == "_index_update_count":
                        settings[name] = _renumbered(table, indices)
                self._restore(kind, settings, saved["schedule"])
            case _ if saved:
                raise FormatError("its description of the optimizer is damaged")
        self.states = _renumbered(states, indices)
        self.states_synced = dict.fromkeys(self.states, False)

    def _own_indices(self, roster: object) -> dict[int, int]:
        """For each index in a file, the one that the same parameter has here.

        Parameters are matched by name. Names such as `dense9_weight` vary from one copy of a model
        to the next, so if they differ or are missing, the order in which they were given counts.
        """
        if roster is None:
            return dict(enumerate(index for _, index in self._roster))
        if not isinstance(roster, list) or not all(map(_is_entry, roster)):
            raise FormatError("its list of parameters is damaged")
        theirs, ours = dict(roster), dict(self._roster)
        if theirs.keys() == ours.keys() and len(ours) == len(self._roster) == len(roster):
            return {index: ours[name] for name, index in roster}
        return {old: new for (_, old), (_, new) in zip(roster, self._roster, strict=False)}

    def _shapes(self) -> dict[Index, tuple[int, ...]]:
        """Those of a trainer's parameters, where they are settled."""
        shapes = {key: getattr(x, "shape", None) for key, x in self.optimizer.param_dict.items()}
        return {key: tuple(shape) for key, shape in shapes.items() if shape and min(shape) > 0}

    def _require_shapes(self, saved: object) -> None:
        if not isinstance(saved, dict):
            raise FormatError("its list of shapes is damaged")
        for key, shape in self._shapes().items():
            if saved.get(key, shape) != shape:
                raise FormatError(
                    f"the states are those of another model: its parameter {key} has the shape "
                    f"{saved[key]}, not {shape}"
                )

    def _restore(self, kind: str, settings: dict[str, object], plan: Any) -> None:
        optimizer, schedule = self.optimizer, None
        if kind != type(optimizer).__name__:
            raise FormatError(
                f"the states are those of {kind}, so {type(optimizer).__name__} cannot use them"
            )
        if plan is not None:
            schedule = _schedule_of_kind(plan[0], optimizer.lr_scheduler)
            vars(schedule).update(plan[1])
        vars(optimizer).update(settings, lr_scheduler=schedule)


def get_updater(optimizer: Optimizer) -> Updater:
    """A function `updater(index, grad, weight)` that applies `optimizer`."""
    return Updater(optimizer)


def _is_entry(entry: object) -> bool:
    return isinstance(entry, tuple) and tuple(map(type, entry)) == (str, int)


def _renumbered(table: Any, indices: dict[int, int]) -> Any:
    if not isinstance(table, dict) or not indices:
        return table
    # What has no counterpart here must not land on a parameter that another index has moved to.
    taken = set(indices.values()) - indices.keys()
    return {indices.get(key, key): value for key, value in table.items() if key not in taken}


def _described(thing: object) -> tuple[str, dict[str, object]] | None:
    """The name of an object's class, and those of its attributes that are data."""
    if thing is None:
        return None
    attributes = getattr(thing, "__dict__", {})
    return type(thing).__name__, {
        name: value
        for name, value in attributes.items()
        if name != "param_dict" and all(isinstance(leaf, _SAVABLE) for leaf in leaves(value))
    }


def _schedule_of_kind(kind: str, current: object) -> object:
    if type(current).__name__ == kind:
        return current
    if kind not in lr_scheduler.__all__:
        raise FormatError(f"the states go with a {kind}; give the optimizer one as lr_scheduler")
    return object.__new__(getattr(lr_scheduler, kind))


def _unpacked(value: object) -> tuple[str, Tensor]:
    if isinstance(value, Handle):
        return "np" if value._is_numpy else "nd", value._array.read("saving states")
    if isinstance(value, numpy.ndarray):
        return "numpy", value
    raise KindError(
        f"a {type(value).__name__} in an optimizer's state cannot be saved; keep arrays, numbers "
        "and strings there, in tuples, lists and dicts"
    )
