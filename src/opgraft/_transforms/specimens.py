"""Remembering what a call's arguments were like."""

from __future__ import annotations

from typing import Any

from opgraft._arrays.handle import Handle
from opgraft._core.types import map_leaves, type_of


class Specimen:
    """What an argument was like. It has no `data` unless that was asked for."""

    def __init__(self, handle: Handle, keeps_data: bool = False) -> None:
        array = handle._array
        self.cls, self.kind, self.device = type(handle), type_of(array.data), array.buffer.device
        self.data = array.data.copy() if keeps_data else None


def specimens_of(call: Any, keeps_data: bool = False) -> Any:
    return map_leaves(lambda x: Specimen(x, keeps_data) if isinstance(x, Handle) else x, call)
