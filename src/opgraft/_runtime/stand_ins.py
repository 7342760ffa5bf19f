"""The arrays that traced code gets in place of its arguments."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.array import Array, Link, Step
from opgraft._core.backward import entry_of
from opgraft._core.state import changed, state
from opgraft._core.tape import Variable
from opgraft._core.write import write
from opgraft._ops.elementwise import identity

_SAME = Step(identity, (), {})


class StandIns:
    """They keep apart an array that is passed twice, and a view from what it views."""

    def __init__(self, arguments: Sequence[Array]) -> None:
        self._originals, self._is_recorded = arguments, state.recording
        self.arrays = [array.alias() for array in arguments]
        for stand_in, array in zip(self.arrays, arguments, strict=True):
            stand_in.entry, stand_in.variable = entry_of(array), array.variable
        self._entries = [stand_in.entry for stand_in in self.arrays]

    def written(self) -> list[tuple[Array, Array]]:
        """Each argument that the tape does not yet know to be written, with its stand-in."""
        triples = zip(self._originals, self.arrays, self._entries, strict=True)
        return [(x, own) for x, own, entry in triples if own.entry is not entry and not own.base]

    def owner_of(self, grad: Array) -> Array | None:
        """The stand-in whose gradient goes to `grad`."""
        pairs = ((own, place) for own in self.arrays for place in (own.entry, own.variable))
        return next((own for own, to in pairs if type(to) is Variable and to.grad is grad), None)

    def pass_on(self, marked: Array) -> None:
        """If `marked` stands in for an argument, that gets its new place on the tape."""
        if marked in self.arrays:
            argument = self._originals[self.arrays.index(marked)]
            for position, own in enumerate(self.arrays):
                if self._originals[position] is argument:
                    argument.entry = own.entry = self._entries[position] = marked.entry
                    argument.variable = own.variable = marked.variable

    def end_trace(self, _reason: str) -> None:
        """Eager code goes on with them, so the tape must follow a write to one to the others."""
        if self._is_recorded:
            self.dissolve()

    def dissolve(self) -> None:
        """Make each a view of its argument."""
        if any(stand_in.base for stand_in in self.arrays):
            return
        with changed(recording=self._is_recorded, tracer=None):
            for array, stand_in in self.written() if self._is_recorded else ():
                write(array, stand_in)
            for array, stand_in in zip(self._originals, self.arrays, strict=True):
                stand_in.entry, stand_in.base = entry_of(array), array
                stand_in.link = Link(array.buffer.version, True, _SAME, array.holder.origin())
                stand_in.layout = array.place if array.stype == "default" else None
