"""The code for kernels. Each is compiled once, and those of a region together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from opgraft._codegen import kernels
from opgraft._core.process.locks import Lock
from opgraft._cpu import jit
from opgraft._cpu.builder import Function, module_text
from opgraft._cpu.emit_convolution import emit_convolution, emit_correlation, emit_depthwise
from opgraft._cpu.emit_loop import emit_loop
from opgraft._cpu.emit_product import emit_packing, emit_product
from opgraft._cpu.emit_transform import emit_transform
from opgraft._cpu.emit_transposition import emit_transposition
from opgraft._cpu.launch import Code
from opgraft._cpu.machine import Processor, host

EMITTERS: dict[type, Callable[[Any, Processor], Function]] = {
    kernels.Loop: emit_loop,
    kernels.Product: emit_product,
    kernels.Packing: emit_packing,
    kernels.Transposition: emit_transposition,
    kernels.Convolution: emit_convolution,
    kernels.Correlation: emit_correlation,
    kernels.Depthwise: emit_depthwise,
    kernels.Transform: emit_transform,
}
_REMEMBERED = 1024  # Beyond these, code lives only as long as a region uses it.
_known: dict[kernels.Generated, Code] = {}  # The last used comes last.
_lock = Lock()


def code_of(wanted: Iterable[kernels.Generated]) -> dict[kernels.Generated, Code]:
    found: dict[kernels.Generated, Any] = {kernel: _known.get(kernel) for kernel in wanted}
    if new := [kernel for kernel, code in found.items() if code is None]:
        sources = [module_text([EMITTERS[type(kernel)](kernel, host())]) for kernel in new]
        for kernel, pair in zip(new, jit.object_codes(sources, "kernels", host()), strict=True):
            found[kernel] = Code.of(*pair)
    with _lock.here():
        for kernel, code in found.items():
            _known.pop(kernel, None)
            _known[kernel] = code
        while len(_known) > _REMEMBERED:
            del _known[next(iter(_known))]
    return found
