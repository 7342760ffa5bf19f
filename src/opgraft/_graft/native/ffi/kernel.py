"""Running a library's forward or backward on raw data."""

from __future__ import annotations

import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tvm_ffi

from opgraft._arrays.likes import Raw
from opgraft._core.device import HOST, accelerator, gpu
from opgraft._core.errors import MXNetError, blame
from opgraft._core.namespace import namespace_on
from opgraft._core.storage import DENSE
from opgraft._core.types import DYNAMIC, TensorType
from opgraft._graft.native.ffi import wire
from opgraft._graft.native.ffi.host import CallByName, Host


class Library(NamedTuple):
    """The two ways into a library, and its way back."""

    receive: Callable[..., Any]
    entry: int
    call_by_name: CallByName

    def ask(self, request: list[object]) -> Any:
        try:
            return wire.decode(self.receive(wire.message(request)))
        except RuntimeError as error:
            raise _as_ours(error) from None


class Mode(NamedTuple):
    """Where and how a call runs."""

    device: int
    device_id: int
    training: bool


class Kernel:
    """A request that is ready to be sent, for one combination of attributes and types."""

    def __init__(
        self,
        library: Library,
        name: str,
        preamble: list[object],
        mode: Mode,
        given: Sequence[TensorType],
        results: Sequence[TensorType],
        wanted: Sequence[bool],
        calls_operators: bool,
    ) -> None:
        self._library, self._name, self._mode, self._results = library, name, mode, results
        self._device = HOST if mode.device == wire.CPU else gpu(mode.device_id)
        self._arrays = namespace_on(self._device)
        self._wanted = [position for position, is_wanted in enumerate(wanted) if is_wanted]
        # The kernel allocates the other results itself, or has no need of them.
        sized = [i for i in self._wanted if _is_sized(results[i])]
        self._sized, self._blanks = sized, [results[i][:2] for i in sized]
        self._is_self_contained = (
            mode.device == wire.CPU and not calls_operators and all(map(_is_sized, results))
        )
        self._request = [
            *preamble,
            list(map(wire.Passed, given)),
            [wire.Passed(kind) if i in sized else kind for i, kind in enumerate(results)],
            tuple(wanted),
        ]
        self._message = wire.message(self._request)

    def entry(self) -> tuple[int, bytes] | None:
        """`Op.entry`."""
        if not self._is_self_contained:
            return None
        return self._library.entry, array.array("q", wire.encode(self._request)).tobytes()

    def __call__(
        self, data: Sequence[Raw], state: Callable[..., object] | None = None
    ) -> tuple[list[Raw], object]:
        """The wanted results, and the state if this is a stateful operator's forward."""
        receive = state or self._library.receive
        results = [self._arrays.zeros(shape, dtype) for shape, dtype in self._blanks]
        try:
            if self._device._is_gpu:
                stream = accelerator(self._device).stream()
                with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", self._mode.device_id), stream):
                    return self._hosted(receive, data, results)
            if not self._is_self_contained:
                return self._hosted(receive, data, results)
            try:
                return results, receive(self._message, None, *wire.tensors(data), *results)
            except RuntimeError as error:
                raise _as_ours(error) from None
        except Exception as error:  # Nothing else would name the operator of a backward.
            raise blame(error, self._name, data) from error.__cause__

    def _hosted(
        self, receive: Callable[..., object], data: Sequence[Raw], blanks: list[Raw]
    ) -> tuple[list[Raw], object]:
        sized = dict(zip(self._sized, blanks, strict=True))
        results = [sized.get(position) for position in range(len(self._results))]
        call_by_name, training = self._library.call_by_name, self._mode.training
        host = Host(self._name, self._results, results, call_by_name, training, self._device)
        try:
            state = receive(self._message, host, *wire.tensors([*data, *blanks]))
        except Exception as error:
            if host.failure is None or not _is_echo(error, host.failure):
                raise _as_ours(error) from host.failure
            raise host.failure from host.failure.__cause__
        if host.failure is not None and not isinstance(host.failure, Exception):
            raise host.failure
        return [host.finished(position) for position in self._wanted], state


def _as_ours(error: Exception) -> Exception:
    """`blame` converts the other classes that a library raises."""
    return MXNetError(str(error)) if type(error) is RuntimeError else error


def _is_sized(kind: TensorType) -> bool:
    return kind.stype == DENSE and DYNAMIC not in kind.shape


def _is_echo(error: Exception, failure: BaseException) -> bool:
    """Whether `failure` is what to report: it came back through the kernel, or it is urgent."""
    return not isinstance(failure, Exception) or str(error) == str(failure)
