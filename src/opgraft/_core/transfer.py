"""Copying an array to another device."""

from __future__ import annotations

from opgraft._core.array import Array, apply
from opgraft._core.buffer import Buffer
from opgraft._core.device import UNPLACED, Device, share_memory
from opgraft._core.device_data import moved
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.state import state
from opgraft._core.tape import Record
from opgraft._core.types import Tensor, type_of


def copy_to(x: Array, device: Device) -> Array:
    """A new array on `device`, through which gradients flow back."""
    source = x.buffer.device
    if state.recording:
        x.refresh()
    entry = x.origin() if state.recording else None
    if share_memory(source, device) or (source is UNPLACED and entry is None):
        return apply(BUILT_IN["identity"], (x,), {}, device)
    if state.tracer is not None:
        state.tracer.abandon(f"it copies an array from {source} to {device}")
    copy = Array(Buffer(moved(x.data, device), device))
    if entry is not None:
        types = [type_of(x.data)]
        copy.entry = Record(_transfer, {"source": source}, [entry], types, types), 0
    return copy


def brought_to(x: Array, device: Device) -> Array:
    """`x` itself if it is in the memory of `device`."""
    return x if share_memory(x.buffer.device, device) else copy_to(x, device)


def _sent_back(g: Tensor, _out: Tensor, _x: Tensor, *, source: Device) -> Tensor:
    return copy_to(g, source) if type(g) is Array else moved(g, source)


_transfer = Op("transfer", moved)
_transfer.derive(_sent_back)
