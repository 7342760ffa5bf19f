"""An operator's function of NumPy arrays, run on ours so that its ops are seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.size import TracedSize
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import DYNAMIC
from opgraft._graph.capture import Capture
from opgraft._graph.ir import schedule
from opgraft._ops.elementwise import identity
from opgraft._python.hooks import new_session
from opgraft._python.lifted import Lifted, call_numpy
from opgraft._python.memory import Memory
from opgraft._python.session import Restart, Session
from opgraft._transforms.boundary import as_ours

# From what stands for each input to the results. It calls the user's function through `followed`.
NumpyCode = Callable[[Sequence[Any]], Sequence[Any]]

_WORTH_FUSING = 256  # Ops. NumPy runs a longer function sooner than it could be compiled.


def _run(session: Session, code: NumpyCode, arrays: Sequence[Array]) -> list[Array]:
    with changed(session=session, memory=session.memory), session.lifting(True):
        results = code([Lifted._of(array) for array in arrays])
        results = [call_numpy(numpy.array, (x,), {}) if type(x) is list else x for x in results]
        return [identity(as_ours(session, x, "its results")._array) for x in results]


def repeated(code: NumpyCode, arrays: Sequence[Array]) -> list[Array]:
    """The results of a call that has been made before, and so must leave no mark on Python."""
    session = new_session(None, Memory(copies=True), lifts=True)
    try:
        return _run(session, code, list(map(identity, arrays)))
    finally:
        session.undo()


def fused(code: NumpyCode, arrays: Sequence[Array]) -> list[Array] | None:
    """The results as ops of the present trace, or None if the code must stay as it is."""
    if not _is_only_ops(code, arrays):
        return None
    return _run(state.session, code, list(map(identity, arrays)))


def _is_only_ops(code: NumpyCode, arrays: Sequence[Array]) -> bool:
    """Rehearse it apart from the present trace, and stop before it does anything for good."""
    shapes = [tuple(DYNAMIC if type(n) is TracedSize else n for n in x.shape) for x in arrays]
    capture = Capture()
    capture.most_ops = _WORTH_FUSING
    session = new_session(capture, Memory(copies=True), lifts=True)
    session.is_reversible = True
    with unobserved():
        given = [identity(x.detached()) for x in arrays]
        for array, shape in zip(given, shapes, strict=True):
            capture.argument(array, shape)
        nodes = None
        with changed(tracer=capture), session.restarting(), suppress(Restart, Exception):
            nodes = schedule(map(capture.value, _run(session, code, given)), ())
        session.undo()
    has_effects = session.writes or session.appends or capture.updates or capture.effects
    has_conditions = capture.expected or capture.is_specialised or capture.script.pinned
    is_plain = nodes is not None and not any(node.op.opaque for node in nodes)
    return is_plain and not (has_effects or has_conditions or capture.refusal or capture.stores)
