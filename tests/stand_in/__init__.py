"""Two make-believe GPUs, for a machine that has none.

They take CuPy's place, so all of opgraft's own GPU code runs. What they cannot show is how a real
device, its libraries and its streams behave.
"""

import sys
from types import SimpleNamespace

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.special
import numpy
import scipy.special

from stand_in import arrays, kernels
from stand_in.arrays import Namespace, machine
from stand_in.libraries import CsrMatrix, RandomState, errstate

STREAM = 4096
_NO_DEVICE = 100


def _count():
    if not machine.count:
        raise cupy.cuda.runtime.CUDARuntimeError(_NO_DEVICE)
    return machine.count


class _Device:
    compute_capability, mem_info = "90", (1 << 30, 2 << 30)

    def __init__(self, number):
        self.id = number

    def synchronize(self):
        machine.waits += 1


def install():
    """Take CuPy's place. There are no GPUs, and CuPy says why, until `machine.count` is set."""
    runtime = SimpleNamespace(
        getDeviceCount=_count,
        getDevice=lambda: machine.thread.current,
        setDevice=lambda number: setattr(machine.thread, "current", number),
    )
    cuda = SimpleNamespace(
        runtime=runtime,
        memory=cupy.cuda.memory,
        Device=_Device,
        get_current_stream=lambda device_id: SimpleNamespace(ptr=STREAM + device_id),
    )
    for ours, theirs in (runtime, cupy.cuda.runtime), (cuda, cupy.cuda):
        assert all(hasattr(theirs, name) for name in vars(ours))
    special = Namespace(cupyx.scipy.special, scipy.special)
    arrays.UFUNC_HOMES[:] = main, _ = (
        Namespace(
            cupy,
            numpy,
            **arrays.OWN_FUNCTIONS,
            cuda=cuda,
            RawKernel=kernels.RawKernel,
            random=SimpleNamespace(RandomState=RandomState),
            get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=lambda: None),
        ),
        special,
    )
    sys.modules.update(
        {
            "cupy": main,
            "cupyx": Namespace(cupyx, None, errstate=errstate),
            "cupyx.scipy.special": special,
            "cupyx.scipy.sparse": Namespace(cupyx.scipy.sparse, None, csr_matrix=CsrMatrix),
        }
    )
