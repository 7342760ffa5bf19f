"""From LLVM IR to object code, in this process or, for much of it, in others too.

llvmlite lets one thread at a time into LLVM, so more cores take more processes. Those run this very
file, which therefore imports nothing of opgraft's.
"""

from __future__ import annotations

import functools
import marshal
import os
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

if __name__ == "__main__":
    sys.path.append(sys.argv[1])

import llvmlite
from llvmlite import binding

Target = tuple[str, str, str, str]  # A triple, a processor, its features, and a code model.
_WORTH_A_PROCESS = 150_000  # Characters of IR. Compiling them takes twice as long as starting one.
_MOST_PROCESSES = 8


def object_code(source: str, target: Target, is_tuned: bool = True) -> bytes:
    """The IR is vectorised already. If it `is_tuned`, it only needs its variables in registers."""
    machine = target_machine(target)
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = target[0], str(machine.target_data)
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
def target_machine(target: Target) -> Any:
    triple, name, features, code_model = target
    if triple == binding.get_process_triple():  # The others would only take memory.
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    options = {"opt": 2, "reloc": "pic", "codemodel": code_model, "jit": True}
    return binding.Target.from_triple(triple).create_target_machine(name, features, **options)


def object_codes(sources: Sequence[str], target: Target, cores: int) -> list[bytes]:
    """Those of tuned sources. What another process fails to compile, this one does."""
    waiting, codes = deque(sorted(sources, key=len)), dict[str, bytes]()
    count = min(cores, _MOST_PROCESSES, 1 + sum(map(len, sources)) // _WORTH_A_PROCESS) - 1
    helpers = []
    try:
        with suppress(RuntimeError):  # There may be no threads to be had.
            for _ in range(count if _has_an_interpreter() else 0):
                helper = threading.Thread(target=_delegate, args=(waiting, target, codes))
                helper.start()
                helpers.append(helper)
        while source := _taken(waiting):
            codes[source] = object_code(source, target)
    finally:
        waiting.clear()
        for helper in helpers:
            helper.join()
    return [codes.get(source) or object_code(source, target) for source in sources]


def _has_an_interpreter() -> bool:
    """In a frozen or embedding program, `sys.executable` is that program."""
    name = os.path.basename(sys.executable or "").lower()
    return name.startswith("python") and not hasattr(sys, "frozen")


def _taken(waiting: deque[str]) -> str | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


def _delegate(waiting: deque[str], target: Target, codes: dict[str, bytes]) -> None:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-I", "-S", __file__, os.path.dirname(llvmlite.__path__[0])]
    with suppress(OSError, EOFError, ValueError):
        child: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        with child:
            try:
                is_alike = marshal.load(child.stdout) == llvmlite.__version__
                while is_alike and (source := _taken(waiting)):
                    _send((source, target), child.stdin)
                    codes[source] = marshal.load(child.stdout)
            finally:
                child.kill()


def _send(message: Any, pipe: Any) -> None:
    marshal.dump(message, pipe)
    pipe.flush()


if __name__ == "__main__":
    _send(llvmlite.__version__, sys.stdout.buffer)
    while True:
        _send(object_code(*marshal.load(sys.stdin.buffer)), sys.stdout.buffer)
