"""Deciding for each call of a function whether to replay a trace, make one, or run it as it is."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import current_device
from opgraft._core.errors import MXNetError, warn_once
from opgraft._core.process.locks import Lock
from opgraft._core.state import call_traced, state
from opgraft._core.tracer import Tracer
from opgraft._core.types import type_of
from opgraft._core.views import order_of
from opgraft._graph.capture import Refusal
from opgraft._graph.interpret import TypeChangedError
from opgraft._graph.ir import placeholder
from opgraft._graph.structure import has_fixed_sizes
from opgraft._runtime.results import plan_results
from opgraft._runtime.taping import OtherStandingError
from opgraft._runtime.trace import Shapes, Trace, Traceable, UnfitError, run_captured

_CAPACITY = 128
_VARIANTS = 8  # Traces of one call that differ in the state of Python which they hold for.
_EXACT_TRACES = 2  # After this many shapes, the lengths that have changed become variables.
_REMEMBERED_SHAPES = 16
_MOST_DISTURBANCES = 16  # After so many, it is taken to be the code's own doing.


@dataclass
class _Family:
    """What is known about calls that differ only in the lengths of their arrays."""

    shapes: list[Shapes] = field(default_factory=list)
    general: tuple[tuple[Shapes, Trace], ...] = ()  # The latest first.
    reads_lengths: bool = False
    has_stored: bool = False
    disturbances: int = 0  # Traces that were spoilt, perhaps by another thread's write.
    refusal: Refusal | None = None

    def template(self, shapes: Shapes) -> Shapes:
        """`shapes`, with names for the lengths that keep changing.

        A name never stands for 0: lengths cancel as if none were, as in `reshape(n, -1)`.
        """
        if any(0 in shape for shape in shapes):
            return shapes
        if shapes not in self.shapes:
            self.shapes = [*self.shapes[-_REMEMBERED_SHAPES:], shapes]
        if self.reads_lengths or len(self.shapes) <= _EXACT_TRACES:
            return shapes
        return tuple(
            tuple(
                str(seen) if len(set(seen)) > 1 else seen[0] for seen in zip(*history, strict=True)
            )
            for history in zip(*self.shapes, strict=True)
        )

    def matching(self, shapes: Shapes) -> list[Trace]:
        return [trace for template, trace in self.general if _fits(template, shapes)]


def _fits(template: Shapes, shapes: Shapes) -> bool:
    bound: dict[str, Any] = {}
    for pattern, shape in zip(template, shapes, strict=True):
        for wanted, length in zip(pattern, shape, strict=True):
            if isinstance(wanted, str):
                wanted = bound.setdefault(wanted, length or None)
            if length != wanted:
                return False
    return True


class Miss(NamedTuple):
    """No trace served a call."""

    key: Any
    family: _Family
    stale: Sequence[Trace] = ()  # Those whose guards failed, the latest first.
    is_unfit: bool = False  # One was right for it, but only Python can make this very call.

    @property
    def is_traceable(self) -> bool:
        return not self.is_unfit and self.family.refusal is None


class TraceCache:
    """The traces of one function. The arguments at the positions `weights` seldom change."""

    def __init__(self, name: str, strict: bool = False, weights: Sequence[int] = ()) -> None:
        self.name, self.strict, self.weights = name, strict, weights
        self.is_quiet = False  # Nobody asked for it to be compiled.
        self._traces: dict[Hashable, tuple[Trace, ...]] = {}
        self._families: dict[Hashable, _Family] = {}
        self._lock = Lock()

    def __call__(
        self, function: Traceable, arguments: Sequence[Array], context: Hashable
    ) -> tuple[list[Array], Any]:
        """Call `function`. `context` is everything but the arrays that its course depends on."""
        found = self.replay(arguments, context)
        if not isinstance(found, Miss):
            return found[0], found[1].layout
        if not found.is_traceable:
            self.refuse(found.family.refusal)
            return function(arguments)
        result = self.trace(function, arguments, found)
        self.refuse(found.family.refusal)
        return result

    def replay(
        self, arguments: Sequence[Array], context: Hashable, numbers: Sequence[object] = ()
    ) -> tuple[list[Any], Trace] | Miss:
        key = _key(arguments, context)
        for trace in self._traces.get(key, ()):
            if (admitted := trace.admit(key[0], numbers)) is not None:
                break
        else:
            if isinstance(found := self._general(key, numbers), Miss):
                return found
            trace, admitted = found
        try:
            return trace.replay(arguments, admitted), trace
        except OtherStandingError:
            self._remember(
                self._traces, key, tuple(x for x in self._traces.get(key, ()) if x is not trace)
            )
            return Miss(key, self._family(key))
        except UnfitError:
            pass
        except TypeChangedError:
            if trace.graph_op.source.effects:  # They must not happen twice.
                raise
        return Miss(key, self._family(key), is_unfit=True)

    def _general(self, key: Any, numbers: Sequence[object]) -> tuple[Trace, Sequence[Any]] | Miss:
        """A trace that was made for other lengths, if one holds."""
        family, known = self._family(key), self._traces.get(key, ())
        others = [trace for trace in family.matching(key[0]) if trace not in known]
        for trace in others:
            if (admitted := trace.admit(key[0], numbers)) is not None:
                self._keep(key, trace)
                return trace, admitted
        return Miss(key, family, [*known, *others])

    def lookup(
        self, arguments: Sequence[Array], context: Hashable, numbers: Sequence[object] = ()
    ) -> Trace | Refusal | None:
        """What earlier calls like this one came to."""
        key = _key(arguments, context)
        family = self._family(key)
        traces = *self._traces.get(key, ()), *family.matching(key[0])
        return next((x for x in traces if x.admit(key[0], numbers) is not None), family.refusal)

    def refuse(self, refusal: Refusal | None) -> None:
        """Tell the user that the function runs eagerly, or raise if it must not."""
        if refusal is None or self.is_quiet:
            return
        if self.strict:
            raise MXNetError(
                f"{self.name} cannot be compiled: at {refusal.location} {refusal.reason}. Express "
                "that with array operations such as np.where, or leave out strict=True"
            )
        warn_once(f"{self.name} runs eagerly, because {refusal.reason} here", refusal.location)

    def trace(
        self, function: Traceable, arguments: Sequence[Array], miss: Miss
    ) -> tuple[list[Any], Any]:
        """Call `function` for real. It is for the caller to `refuse`, if the family now must."""
        key, family = miss.key, miss.family
        # Threads that trace at the same time may each fill the same cache.
        template, has_stored = family.template(key[0]), family.has_stored
        taping, results, layout = run_captured(function, arguments, template)
        outputs, plan = call_traced(taping, plan_results, capture := taping.capture, results)
        trace = Trace(taping, len(arguments), outputs, plan, layout, self.name, self.weights)
        if capture.refusal is None:
            results = trace.first_results(arguments, outputs)
        else:
            taping.stand_ins.dissolve()
        given: list[Any] = [*results, *capture.script.examples()]
        family.disturbances += capture.is_disturbed
        if capture.is_disturbed and family.disturbances < _MOST_DISTURBANCES:
            return given, layout
        # Doing such a thing once is how code fills a cache. Only doing it every time is state.
        family.refusal = capture.refusal or (capture.stores if has_stored else None)
        family.has_stored = capture.stores is not None
        is_specialised = capture.is_specialised and template != key[0]
        family.reads_lengths |= is_specialised
        if not (family.refusal or capture.stores or is_specialised):
            self._keep(key, trace)
            if (template != key[0] or key[1]) and not capture.is_exact:
                family.general = ((template, trace), *family.general[: _VARIANTS - 1])
        return given, layout

    def trace_ahead(
        self,
        function: Traceable,
        arguments: Sequence[Array],
        context: Hashable,
        types: Tracer[Array],
    ) -> None:
        """Trace a coming call if `types`, a level that runs no op, can. Nothing else is changed."""
        key, twins = _key(arguments, context), list(map(_abstracted, arguments))
        try:
            taping, results, layout = run_captured(function, twins, key[0], types)
            outputs, plan = call_traced(taping, plan_results, capture := taping.capture, results)
            trace = Trace(taping, len(twins), outputs, plan, layout, self.name, self.weights)
        except Exception:  # If it is a real fault, the call raises it again.
            return
        is_whole = not (capture.refusal or capture.stores or trace.captured)
        if is_whole and has_fixed_sizes(trace.graph_op.source):
            self._keep(key, trace)

    def _keep(self, key: Hashable, trace: Trace) -> None:
        self._remember(self._traces, key, (trace, *self._traces.get(key, ())[: _VARIANTS - 1]))

    def _family(self, key: Any) -> _Family:
        shapes, _strides, *rest = key
        kin = (tuple(map(len, shapes)), *rest)
        return self._families.get(kin) or self._remember(self._families, kin, _Family())

    def _remember(self, table: dict[Hashable, Any], key: Hashable, entry: Any) -> Any:
        with self._lock.here():
            table[key] = entry
            if len(table) > _CAPACITY:
                del table[next(iter(table))]
        return entry


def _abstracted(array: Array) -> Array:
    return Array(Buffer(placeholder(type_of(array.data)), array.buffer.device))


def _key(arguments: Sequence[Array], context: Hashable) -> Any:
    shapes: list[Any] = []
    kinds: list[Any] = []
    strides: tuple[Any, ...] = ()
    for array in arguments:
        buffer, layout = array.buffer, array.layout
        data = layout or buffer.data
        shapes.append(data.shape)
        kinds += type(buffer.data), data.dtype, buffer.device.device_id
        if layout is not None and not (layout.is_contiguous and layout.is_writable):
            kinds += order_of(array), layout.is_writable
            strides += layout.strides
        elif not data.shape:
            kinds.append(buffer.is_scalar)
    modes = state.recording, state.training, state.tape.scope is None
    return tuple(shapes), strides, tuple(kinds) or current_device(), context, modes
