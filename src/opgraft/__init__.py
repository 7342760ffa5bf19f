"""An array and deep-learning engine with MXNet's API, in which every operator is a built-in one."""

from opgraft import (
    attribute,
    autograd,
    base,
    compat,
    context,
    device,
    executor,
    gluon,
    initializer,
    library,
    name,
    ndarray,
    numpy,
    numpy_extension,
    operator,
    optimizer,
    random,
    symbol,
    test_utils,
    util,
)
from opgraft._core.device import Device, cpu, cpu_pinned, current_device, gpu, num_gpus
from opgraft._core.errors import MXNetError
from opgraft._frontend.dialect import get_dialect, set_dialect
from opgraft._frontend.naming import AttrScope
from opgraft.operator import custom_op

__version__ = "0.1.0"

nd, np, npx, sym, init = ndarray, numpy, numpy_extension, symbol, initializer
Context, current_context = Device, current_device

# `hybrid_forward` reaches NumPy's operators through `F`, which is `nd` when it runs eagerly.
vars(ndarray).update(np=numpy, numpy=numpy, npx=numpy_extension, numpy_extension=numpy_extension)

__all__ = [
    "AttrScope",
    "Context",
    "Device",
    "MXNetError",
    "attribute",
    "autograd",
    "base",
    "compat",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "custom_op",
    "device",
    "executor",
    "get_dialect",
    "gluon",
    "gpu",
    "init",
    "initializer",
    "library",
    "name",
    "nd",
    "ndarray",
    "np",
    "npx",
    "num_gpus",
    "numpy",
    "numpy_extension",
    "operator",
    "optimizer",
    "random",
    "set_dialect",
    "sym",
    "symbol",
    "test_utils",
    "util",
]
