"""What a block needs of `hybrid.py` before its first trace. A saved model is served with none."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opgraft._core.process.locks import cached_property
from opgraft._transforms.specimens import specimens_of

if TYPE_CHECKING:
    from opgraft._transforms.hybrid import Hybrid


class LateHybrid:
    def __init__(self, name: str, is_strict: bool = False) -> None:
        self._name, self.is_strict, self._served_call = name, is_strict, None

    @cached_property
    def made(self) -> Hybrid:
        from opgraft._transforms.hybrid import Hybrid

        return Hybrid(self._name, self.is_strict)

    @property
    def last_call(self) -> Any:
        """What the arguments of the last call were like, whether it was traced or served."""
        return ("made" in vars(self) and self.made.last_call) or self._served_call

    def note_served(self, call: Any) -> None:
        self._served_call = specimens_of(call)
        if "made" in vars(self):
            self.made.last_call = None
