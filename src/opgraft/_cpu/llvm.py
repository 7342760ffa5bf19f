"""From LLVM IR to object code, in this process or, for much of it, in others too.

llvmlite lets one thread at a time into LLVM, so more cores take more processes. Those run this very
file, which therefore imports nothing of opgraft's.
"""

from __future__ import annotations

import _thread
import functools
import marshal
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

if __name__ == "__main__":
    sys.path.append(sys.argv[1])

import llvmlite
from llvmlite import binding

Target = tuple[str, str, str, str]  # A triple, a processor, its features, and a code model.
_Job = tuple[str, Target, "SimpleQueue[tuple[str, bytes | None]]"]  # With where its answer goes.
_WORTH_A_PROCESS = 80_000  # Characters of IR. Compiling them takes as long as starting one.
_LINGERING = 1.0  # Seconds.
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


class Team:
    """This process and its helpers. One stays for a moment, since regions come in bursts.

    It serves one caller at a time.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._helpers: set[object] = set()
        self._shareable = 0  # Characters that have been compiled since a helper last started.

    def object_codes(self, sources: Sequence[str], target: Target, cores: int) -> list[bytes]:
        """Those of tuned sources. What another process fails to compile, this one does."""
        *others, longest = sorted(sources, key=len)
        answers: SimpleQueue[tuple[str, bytes | None]] = SimpleQueue()
        codes: dict[str, bytes | None] = {}
        try:
            for source in reversed(others):
                self._jobs.put((source, target, answers))
            self._hire(min(cores, _MOST_PROCESSES, len(sources)) - 1, sum(map(len, others)))
            codes[longest] = object_code(longest, target)
            while job := self._next_job(0):
                codes[job[0]] = object_code(job[0], target)
        finally:
            while self._next_job(0):
                pass
        codes.update([answers.get() for _ in range(len(sources) - len(codes))])
        return [codes[source] or object_code(source, target) for source in sources]

    def _hire(self, most: int, characters: int) -> None:
        self._shareable += characters
        with suppress(RuntimeError):  # There may be no threads to be had.
            while len(self._helpers) < most and self._shareable >= _WORTH_A_PROCESS:
                self._shareable = max(0, min(self._shareable, characters) - _WORTH_A_PROCESS)
                if _has_an_interpreter():
                    self._helpers.add(helper := object())
                    # `threading` must not count it, since a trace suspects any other thread.
                    _thread.start_new_thread(self._help, (helper,))

    def _help(self, helper: object) -> None:
        try:
            self._delegate()
        finally:
            self._helpers.discard(helper)

    def _next_job(self, patience: float) -> _Job | None:
        try:
            return self._jobs.get(timeout=patience)
        except Empty:
            return None

    def _delegate(self) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        command = [sys.executable, "-I", "-S", __file__, os.path.dirname(llvmlite.__path__[0])]
        with suppress(OSError, EOFError, ValueError):
            child: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            with child:
                try:
                    is_alike = marshal.load(child.stdout) == llvmlite.__version__
                    while is_alike and (job := self._next_job(_LINGERING)):
                        _pass_on(job, child)
                finally:
                    child.kill()


def _pass_on(job: _Job, child: Any) -> None:
    (source, target, answers), code = job, None
    try:
        _send((source, target), child.stdin)
        code = marshal.load(child.stdout)
    finally:
        answers.put((source, code))


team = Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=team.__init__)  # type: ignore[misc]


def _has_an_interpreter() -> bool:
    """In a frozen or embedding program, `sys.executable` is that program."""
    name = os.path.basename(sys.executable or "").lower()
    return name.startswith("python") and not hasattr(sys, "frozen")


def _send(message: Any, pipe: Any) -> None:
    marshal.dump(message, pipe)
    pipe.flush()


if __name__ == "__main__":
    _send(llvmlite.__version__, sys.stdout.buffer)
    while True:
        _send(object_code(*marshal.load(sys.stdin.buffer)), sys.stdout.buffer)
