"""The names that programs reach only because of how MXNet's source is laid out."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType

from opgraft._core.process.on_demand import on_demand

# MXNet spreads a package over these source files, and programs import from them directly. Here
# the package itself stands for each.
_SOURCE_FILES = {
    "ndarray": "ndarray utils",
    "symbol": "symbol",
    "numpy": "multiarray utils",
    "numpy_extension": "utils",
    "optimizer": "optimizer contrib updater adabelief adadelta adagrad adam adamW adamax dcasgd "
    "ftml ftrl lamb lans lars nadam nag rmsprop sgd sgld signum",
    "io": "io utils",
    "image": "image detection",
    "kvstore": "kvstore base",
    "module": "module base_module bucketing_module sequential_module",
    "amp": "amp",
    "rnn": "rnn rnn_cell io",
    "gluon.nn": "basic_layers conv_layers activations",
    "gluon.rnn": "rnn_cell rnn_layer conv_rnn_cell",
    "gluon.data": "dataset sampler dataloader",
    "gluon.data.vision": "datasets",
    "gluon.contrib.cnn": "conv_layers",
    "gluon.contrib.nn": "basic_layers",
    "gluon.contrib.rnn": "rnn_cell conv_rnn_cell",
}

# The same, for packages that load only when a program imports them.
_LATE_SOURCE_FILES = {
    "gluon.contrib.data.vision.transforms.bbox": "bbox",
    "gluon.contrib.estimator": "estimator event_handler batch_processor",
    "gluon.probability": "block stochastic_block distributions divergence transformation utils",
}


# Importing MXNet loads these, so programs name them after importing only their packages.
_LOADED_ALONG = "importlib.util multiprocessing.pool multiprocessing.queues urllib.request"


def _each(module: str, names: str) -> dict[str, str]:
    return {name: f"{module}:{name}" for name in names.split()}


def _itself(modules: str) -> dict[str, str]:
    return {name: name for name in modules.split()}


_CODES = _each(
    "opgraft.compat._c_api",
    "_DTYPE_MX_TO_NP _DTYPE_NP_TO_MX _STORAGE_TYPE_ID_TO_STR _STORAGE_TYPE_STR_TO_ID",
)
_HANDLES = "CachedOp DataIter DLPack Executor Function KVStore Op Profile RecordIO Symbol"
_CONTEXTS = _each("opgraft", "Context current_context")
_NDARRAY, _SYMBOL = _each("opgraft.ndarray", "NDArray"), _each("opgraft.symbol", "Symbol")

# What a module of MXNet's has only because it imports it, or for its C API, and where that is.
_BORROWED = {
    "autograd": _NDARRAY | _SYMBOL,
    "base": {
        **_each("opgraft.compat._c_api", "_LIB check_call ctypes2buffer"),
        **_each("opgraft.compat._c_api", "c_array c_array_buf c_handle_array c_str c_str_array"),
        **dict.fromkeys([f"{kind}Handle" for kind in _HANDLES.split()], "ctypes:c_void_p"),
        "mx_float": "ctypes:c_float",
        "mx_int": "ctypes:c_int",
        "mx_int64": "ctypes:c_int64",
        "mx_uint": "ctypes:c_uint",
    },
    "gluon.block": _NDARRAY | _SYMBOL | _each("opgraft.gluon", "Parameter ParameterDict"),
    "gluon.parameter": _each("opgraft.gluon", "tensor_types"),
    "metric": {"ndarray": "opgraft.ndarray"},
    "ndarray": _CODES | {"py_slice": "builtins:slice"},
    "operator": _CODES | _NDARRAY,
    "test_utils": {
        **_itself("json logging numbers os sys time traceback"),
        "mx": "mxnet",
        "np": "numpy",
        "npt": "numpy.testing",
        "rnd": "numpy.random",
        "ss": "scipy.stats",
        "array": "opgraft.ndarray:array",
        **_each("collections", "OrderedDict"),
        **_each("opgraft.util", "getenv setenv use_np use_np_default_dtype"),
        **_each("opgraft.util", "get_max_supported_compute_capability get_rtc_compile_opts"),
        **_each("opgraft.util", "get_cuda_compute_capability"),
        **_each("contextlib", "contextmanager"),
        "np_symbol": "opgraft.symbol.numpy:_Symbol",
        "current_device": "opgraft:current_device",
        **_each("opgraft.runtime", "Features"),
        **_CONTEXTS,
        **_SYMBOL,
    },
    "util": {
        "_NumpyArrayScope": "opgraft.util:np_array",
        "_NumpyDefaultDtypeScope": "opgraft.util:np_default_dtype",
        **_each("opgraft.base", "integer_types numeric_types py_str"),
        "_NumpyShapeScope": "opgraft.util:np_shape",
    },
}


def imitate_mxnet() -> None:
    """Give opgraft's modules these names."""
    for name in _LOADED_ALONG.split():
        importlib.import_module(name)
    for path in _SOURCE_FILES:
        add_source_files(importlib.import_module(f"opgraft.{path}"))
    for path, borrowed in _BORROWED.items():
        module = importlib.import_module(f"opgraft.{path}")
        vars(module)["__getattr__"] = _lookup(module, borrowed)
    for path in "autograd", "test_utils":  # Programs get these by `import *`.
        module = sys.modules[f"opgraft.{path}"]
        vars(module)["__all__"] = sorted({*module.__all__, *_BORROWED[path]})
    for name, module in list(sys.modules.items()):
        if name.startswith("opgraft.") and "._" not in name:
            name_what_is_missing(module)


def name_what_is_missing(module: ModuleType) -> ModuleType:
    """Have `module` say of an attribute that it lacks that it is not provided."""
    vars(module).setdefault("__getattr__", on_demand(module.__name__))
    return module


def add_source_files(package: ModuleType) -> None:
    """Programs reach them as attributes too, as in `mx.ndarray.ndarray.NDArray`."""
    path = package.__name__.removeprefix("opgraft.")
    for file in (_SOURCE_FILES | _LATE_SOURCE_FILES).get(path, "").split():
        vars(package).setdefault(file, package)


def _lookup(module: ModuleType, borrowed: dict[str, str]) -> Callable[[str], object]:
    otherwise = vars(module).get("__getattr__") or on_demand(module.__name__)
    return lambda name: (
        pkgutil.resolve_name(borrowed[name]) if name in borrowed else otherwise(name)
    )
