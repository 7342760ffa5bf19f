"""An array and deep-learning engine with MXNet's API, in which every operator is a built-in one."""

import importlib as _importlib
import typing as _typing

from opgraft import _wiring  # noqa: F401
from opgraft._core.device import Device, cpu, cpu_pinned, current_device, gpu, num_gpus
from opgraft._core.errors import MXNetError
from opgraft._core.process.collector import loading_for_good as _loading_for_good
from opgraft._core.process.forks import no_fork as _no_fork

if _typing.TYPE_CHECKING:  # For editors; `__getattr__` does the importing.
    from opgraft import (
        amp,
        array_api,
        attribute,
        autograd,
        base,
        callback,
        compat,
        context,
        contrib,
        device,
        engine,
        error,
        executor,
        executor_manager,
        gluon,
        image,
        initializer,
        io,
        kvstore,
        library,
        log,
        lr_scheduler,
        metric,
        model,
        module,
        monitor,
        name,
        ndarray,
        numpy,
        numpy_dispatch_protocol,
        numpy_extension,
        numpy_op_fallback,
        numpy_op_signature,
        onnx,
        operator,
        optimizer,
        profiler,
        random,
        recordio,
        registry,
        rnn,
        runtime,
        symbol,
        test_utils,
        util,
        visualization,
    )
    from opgraft import image as img
    from opgraft import initializer as init
    from opgraft import kvstore as kv
    from opgraft import module as mod
    from opgraft import monitor as mon
    from opgraft import ndarray as nd
    from opgraft import numpy as np
    from opgraft import numpy_extension as npx
    from opgraft import random as rnd
    from opgraft import symbol as sym
    from opgraft import visualization as viz
    from opgraft._arrays.dialect import get_dialect, set_dialect
    from opgraft._symbol.naming import AttrScope
    from opgraft._transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
    from opgraft._transforms.public import jit, vmap
    from opgraft.operator import custom_op
    from opgraft.util import (
        is_np_array,
        is_np_default_dtype,
        is_np_shape,
        np_array,
        np_default_dtype,
        np_shape,
        set_np_shape,
        use_np,
        use_np_array,
        use_np_default_dtype,
        use_np_shape,
    )

__version__ = "0.2.0"

Context, current_context = Device, current_device

# The other names in `__all__` are imported when they are first used. Each is the submodule of that
# name, unless it is listed here.
_SHORT_NAMES = {
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}
_DEFINED_IN = {
    "AttrScope": "attribute",
    "custom_op": "operator",
    **dict.fromkeys(["jit", "vmap"], "_transforms.public"),
    **dict.fromkeys(
        ["grad", "value_and_grad", "vjp", "jvp", "jacobian", "hessian"], "_transforms.derivatives"
    ),
    **dict.fromkeys(["get_dialect", "set_dialect"], "_arrays.dialect"),
    **dict.fromkeys(["is_np_array", "is_np_shape", "np_array", "np_shape", "set_np_shape"], "util"),
    **dict.fromkeys(["use_np", "use_np_array", "use_np_shape"], "util"),
    **dict.fromkeys(["is_np_default_dtype", "np_default_dtype", "use_np_default_dtype"], "util"),
}


def _load(name: str) -> _typing.Any:
    if name not in __all__:
        raise AttributeError(f"module 'opgraft' has no attribute {name!r}")
    home = _DEFINED_IN.get(name) or _SHORT_NAMES.get(name, name)
    with _no_fork(), _loading_for_good():
        # Python lets a thread into a package's modules while another is still loading the package.
        _importlib.import_module("opgraft._interface")
        module = _importlib.import_module(f"opgraft.{home}")
    found = globals()[name] = getattr(module, name) if name in _DEFINED_IN else module
    return found


if not _typing.TYPE_CHECKING:  # Seeing it, a checker would accept any name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__all__ = [
    "AttrScope",
    "Context",
    "Device",
    "MXNetError",
    "amp",
    "array_api",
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
    "error",
    "executor",
    "executor_manager",
    "get_dialect",
    "gluon",
    "gpu",
    "grad",
    "hessian",
    "image",
    "img",
    "init",
    "initializer",
    "io",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "jacobian",
    "jit",
    "jvp",
    "kv",
    "kvstore",
    "library",
    "log",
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
    "np_default_dtype",
    "np_shape",
    "npx",
    "num_gpus",
    "numpy",
    "numpy_dispatch_protocol",
    "numpy_extension",
    "numpy_op_fallback",
    "numpy_op_signature",
    "onnx",
    "operator",
    "optimizer",
    "profiler",
    "random",
    "recordio",
    "registry",
    "rnd",
    "rnn",
    "runtime",
    "set_dialect",
    "set_np_shape",
    "sym",
    "symbol",
    "test_utils",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
    "util",
    "value_and_grad",
    "visualization",
    "viz",
    "vjp",
    "vmap",
]
