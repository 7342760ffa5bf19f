"""Runs generated code with every array, temporary ones too, against memory that faults."""

import ctypes
import itertools
import mmap
import sys

import numpy

from opgraft._codegen import plan
from opgraft._cpu import pool

MARGIN = 64 * mmap.PAGESIZE


def forbid(address, size):
    """Make any use of those pages fault."""
    span = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        page_noaccess, before = 1, ctypes.c_uint32()
        assert ctypes.windll.kernel32.VirtualProtect(*span, page_noaccess, ctypes.byref(before))
    else:
        prot_none = 0
        assert ctypes.CDLL(None).mprotect(*span, prot_none) == 0


def fenced(array, at_start):
    """A copy that starts where a fence ends, or else ends where one starts."""
    inside = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, inside + 2 * MARGIN)
    for offset in 0, MARGIN + inside:
        forbid(pool.address_of(memory) + offset, MARGIN)
    offset = MARGIN if at_start else MARGIN + inside - array.nbytes
    copy = numpy.ndarray(array.shape, array.dtype, memory, offset)
    copy[...] = array
    return copy


def install(monkeypatch):
    workers, make_plan = pool.workers(), plan._plan
    run = workers.run

    def without_scratch(bands, inputs, outputs):
        used = plan._storages(itertools.chain(*(band.tasks for band in bands)))
        extra = [value for value in used if value not in {*inputs, *outputs}]
        return make_plan(bands, inputs, [*outputs, *extra])

    def run_fenced(arguments):
        table, scratch, *arrays = arguments
        for at_start in True, False:
            copies = {id(array): fenced(numpy.asarray(array), at_start) for array in arrays}
            status = run((table, scratch, *(copies[id(array)] for array in arrays)))
        for array in arrays:
            if array.tobytes() != copies[id(array)].tobytes():
                array[...] = copies[id(array)]
        return status

    monkeypatch.setattr(plan, "_plan", without_scratch)
    monkeypatch.setattr(workers, "run", run_fenced)
