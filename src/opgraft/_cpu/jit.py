"""Turning kernels into machine code in this process, once each."""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

import llvmlite
from llvmlite import binding

from opgraft._codegen import disk_cache, kernels
from opgraft._core.process import settings
from opgraft._core.process.forks import no_fork
from opgraft._cpu.builder import Function, module_text
from opgraft._cpu.emit_convolution import emit_convolution, emit_correlation
from opgraft._cpu.emit_loop import emit_loop
from opgraft._cpu.emit_product import emit_packing, emit_product
from opgraft._cpu.emit_transform import emit_transform
from opgraft._cpu.emit_transposition import emit_transposition
from opgraft._cpu.machine import Processor, host

_EMITTERS: dict[type, Any] = {
    kernels.Loop: emit_loop,
    kernels.Product: emit_product,
    kernels.Packing: emit_packing,
    kernels.Transposition: emit_transposition,
    kernels.Convolution: emit_convolution,
    kernels.Correlation: emit_correlation,
    kernels.Transform: emit_transform,
}
_REMEMBERED_KERNELS = 1024  # Beyond these, code lives only as long as a region uses it.
_LINKS_PER_ENGINE = 256  # An engine keeps some memory for each, until all its libraries are gone.
_serials = itertools.count()
_compiling = threading.RLock()


@functools.lru_cache(_REMEMBERED_KERNELS)
def compiled(kernel: kernels.Generated, processor: Processor) -> Any:
    """The kernel's library. Index it by a function's name for the address, and keep it alive."""
    return link(
        [_EMITTERS[type(kernel)](kernel, processor)], type(kernel).__name__.lower(), processor
    )


def link(
    functions: Sequence[Function], title: str, processor: Processor, *, is_tuned: bool = True
) -> Any:
    source = module_text(functions)
    settings.debug(3, lambda: f"{title}\n{source}")
    key = disk_cache.key_of(llvmlite.__version__, repr(processor), processor.code_model, source)
    with no_fork(), _compiling:
        code = disk_cache.load(key)
        if code is None:
            start = time.perf_counter()
            code = object_code(source, processor, is_tuned)
            settings.debug(
                1,
                lambda: (
                    f"compiled a {title} kernel in {1e3 * (time.perf_counter() - start):.0f} ms"
                ),
            )
            disk_cache.store(key, code)
        library = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        for function in functions:
            library.export_symbol(function.name)
        serial = next(_serials)
        engine = _engine(serial // _LINKS_PER_ENGINE)
        return library.link(engine, f"opgraft{serial}")  # It keeps its engine alive.


def object_code(source: str, processor: Processor, is_tuned: bool = True) -> bytes:
    """The IR is vectorised already. If it `is_tuned`, it only needs its variables in registers."""
    machine = _target_machine(processor)
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = processor.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = binding.create_pass_builder(machine, options)
    if is_tuned:
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
    else:
        passes = builder.getModulePassManager()
    passes.run(module, builder)
    return machine.emit_object(module)


@functools.cache
def _target_machine(processor: Processor) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(processor.triple)
    options = {"opt": 2, "reloc": "pic", "codemodel": processor.code_model, "jit": True}
    return target.create_target_machine(processor.name, processor.features, **options)


@functools.lru_cache(1)
def _engine(_generation: int) -> Any:
    _target_machine(host())
    # The older linker maps code and constants apart, and aborts if a large array lies between them.
    return binding.create_lljit_compiler(use_jit_link=sys.platform != "win32")


def immortal(thing: Any) -> Any:
    """Never free `thing`: worker threads may still run its code while the interpreter ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing
