"""Bringing machine code into this process, from the disk if it has been compiled before."""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
from llvmlite import binding

from opgraft._codegen import disk_cache
from opgraft._core.process import settings
from opgraft._core.process.forks import no_fork
from opgraft._cpu import llvm
from opgraft._cpu.builder import Function, module_text
from opgraft._cpu.machine import Processor, host

Library = Any  # Index it by a function's name for the address, and keep it alive.
_LINKS_PER_ENGINE = 256  # An engine keeps some memory for each, until all its libraries are gone.
_serials = itertools.count()
_compiling = threading.RLock()


def link(
    functions: Sequence[Function], title: str, processor: Processor, *, is_tuned: bool = True
) -> Library:
    ((_, code),) = object_codes([module_text(functions)], title, processor, is_tuned=is_tuned)
    return linked(code, [function.name for function in functions])


def link_own(
    title: str, functions: Callable[[Processor], Sequence[Function]], names: Sequence[str]
) -> Library:
    """For code that follows from the engine's alone, and so need not be written to be found."""
    key = disk_cache.key_of(disk_cache.edition(), llvmlite.__version__, *host().target, title)
    if (code := disk_cache.load(key)) is None:
        code = _codes({module_text(functions(host())): key}, title, host(), True)[key]
    return linked(code, names)


def object_codes(
    sources: Sequence[str], title: str, processor: Processor, *, is_tuned: bool = True
) -> list[tuple[str, bytes]]:
    """Each module's key in the disk cache, and its code."""
    target = processor.target
    keys = {source: disk_cache.key_of(llvmlite.__version__, *target, source) for source in sources}
    codes = _codes(keys, title, processor, is_tuned)
    return [(keys[source], codes[keys[source]]) for source in sources]


def _codes(
    keys: dict[str, str], title: str, processor: Processor, is_tuned: bool
) -> dict[str, bytes]:
    """The code under each key, given each module's."""
    target = processor.target
    settings.debug(3, lambda: "\n".join([title, *keys]))
    with no_fork(), _compiling:
        codes: dict[str, Any] = {source: disk_cache.load(key) for source, key in keys.items()}
        if missing := [source for source, code in codes.items() if code is None]:
            start = time.perf_counter()
            if is_tuned:
                made = llvm.team.object_codes(missing, target, settings.thread_count())
            else:
                made = [llvm.object_code(source, target, is_tuned) for source in missing]
            took = f"{1e3 * (time.perf_counter() - start):.0f} ms"
            settings.debug(1, lambda: f"compiled {len(missing)} of {len(keys)} {title} in {took}")
            for source, code in zip(missing, made, strict=True):
                disk_cache.store(keys[source], code)
                codes[source] = code
    return {keys[source]: code for source, code in codes.items()}


def linked(code: bytes, names: Sequence[str]) -> Library:
    with no_fork(), _compiling:
        library = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            library.export_symbol(name)
        serial = next(_serials)
        engine = _engine(serial // _LINKS_PER_ENGINE)
        return library.link(engine, f"opgraft{serial}")  # It keeps its engine alive.


@functools.lru_cache(1)
def _engine(_generation: int) -> Any:
    llvm.target_machine(host().target)
    # The older linker maps code and constants apart, and aborts if a large array lies between them.
    return binding.create_lljit_compiler(use_jit_link=sys.platform != "win32")


def immortal(thing: Any) -> Any:
    """Never free `thing`: worker threads may still run its code while the interpreter ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing
