"""An array and deep-learning engine with MXNet's API, in which every operator is a built-in one."""

import sys as _sys

from opgraft import (
    amp,
    attribute,
    autograd,
    base,
    callback,
    compat,
    context,
    contrib,
    device,
    engine,
    executor,
    executor_manager,
    gluon,
    image,
    initializer,
    io,
    kvstore,
    library,
    lr_scheduler,
    metric,
    model,
    module,
    monitor,
    name,
    ndarray,
    numpy,
    numpy_extension,
    numpy_op_fallback,
    operator,
    optimizer,
    profiler,
    random,
    recordio,
    registry,
    runtime,
    symbol,
    test_utils,
    util,
    visualization,
)
from opgraft._core.device import Device, cpu, cpu_pinned, current_device, gpu, num_gpus
from opgraft._core.errors import MXNetError
from opgraft._frontend.dialect import get_dialect, set_dialect
from opgraft._frontend.naming import AttrScope
from opgraft.module._feed_forward import FeedForward as _FeedForward
from opgraft.operator import custom_op
from opgraft.util import (
    is_np_array,
    is_np_shape,
    np_array,
    np_shape,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_shape,
)

__version__ = "0.1.0"

nd, np, npx, sym, init = ndarray, numpy, numpy_extension, symbol, initializer
kv, mod, mon = kvstore, module, monitor
rnd, viz = random, visualization
img = image
Context, current_context = Device, current_device

# `hybrid_forward` reaches NumPy's operators through `F`, which is `nd` when it runs eagerly.
vars(ndarray).update(np=numpy, numpy=numpy, npx=numpy_extension, numpy_extension=numpy_extension)
_sys.modules["opgraft.ndarray.numpy"] = numpy
_sys.modules["opgraft.ndarray.numpy._internal"] = numpy._internal
vars(model).update(FeedForward=_FeedForward)  # It is built on `module`, which needs `model`.

__all__ = [
    "AttrScope",
    "Context",
    "Device",
    "MXNetError",
    "amp",
    "attribute",
    "autograd",
    "base",
    "callback",
    "compat",
    "context",
    "contrib",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "custom_op",
    "device",
    "engine",
    "executor",
    "executor_manager",
    "get_dialect",
    "gluon",
    "gpu",
    "image",
    "img",
    "init",
    "initializer",
    "io",
    "is_np_array",
    "is_np_shape",
    "kv",
    "kvstore",
    "library",
    "lr_scheduler",
    "metric",
    "mod",
    "model",
    "module",
    "mon",
    "monitor",
    "name",
    "nd",
    "ndarray",
    "np",
    "np_array",
    "np_shape",
    "npx",
    "num_gpus",
    "numpy",
    "numpy_extension",
    "numpy_op_fallback",
    "operator",
    "optimizer",
    "profiler",
    "random",
    "recordio",
    "registry",
    "rnd",
    "runtime",
    "set_dialect",
    "set_np_shape",
    "sym",
    "symbol",
    "test_utils",
    "use_np",
    "use_np_array",
    "use_np_shape",
    "util",
    "visualization",
    "viz",
]
