"""CuPy's arrays and functions, computed by NumPy and as strict as the real ones.

A function exists only if CuPy has it, and a call must fit CuPy's signature. Nothing converts to or
from NumPy implicitly, operands must be on the current device, and CuPy's documented differences
are kept: positions wrap around, the last of several writes need not win, singular matrices raise
nothing, and some formulas are less exact.
"""

import functools
import inspect
import operator
import threading
import types

import cupy
import numpy
import scipy.signal

from opgraft._core.types import map_leaves

UFUNC_HOMES = []
_ADDED_AT = [numpy.dtype(code) for code in "iIlLefd"]


class _Thread(threading.local):
    current = 0
    raises_in_linalg = False


machine = types.SimpleNamespace(count=0, thread=_Thread(), capacity=1 << 34, waits=0, downloads=0)


def host_of(value):
    """The NumPy arrays behind a call's arguments."""

    def unwrapped(leaf):
        if isinstance(leaf, numpy.ndarray):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        if not isinstance(leaf, ndarray):
            return leaf
        if leaf.device != machine.thread.current:
            raise ValueError("The device where the array resides is not the current device")
        return leaf.host

    return map_leaves(unwrapped, value)


def on_device(value):
    def wrapped(leaf):
        return ndarray(leaf) if isinstance(leaf, numpy.ndarray | numpy.generic) else leaf

    return map_leaves(wrapped, value)


@functools.cache
def _signature(real):
    try:
        return inspect.signature(real)
    except (TypeError, ValueError):
        return None


def checked(real, function):
    """`function` of NumPy arrays as a function of ours, that takes only what `real` takes."""

    def call(*args, **kwargs):
        if (signature := _signature(real)) is not None:
            signature.bind(*args, **kwargs)
        args, kwargs = host_of((args, kwargs))
        try:
            with numpy.errstate(all="ignore"):
                return on_device(function(*args, **kwargs))
        except numpy.linalg.LinAlgError:
            if machine.thread.raises_in_linalg:
                raise
            return ndarray(numpy.full_like(args[-1], numpy.nan))

    return call


class Namespace(types.ModuleType):
    """The names that one of CuPy's modules has, with the meanings that `host` gives them."""

    def __init__(self, real, host, **own):
        super().__init__(real.__name__)
        assert all(hasattr(real, name) for name in own)
        vars(self).update(own, _real=real, _host=host)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        real, host = getattr(self._real, name), getattr(self._host, name)
        if isinstance(real, types.ModuleType):
            found = Namespace(real, host)
        elif isinstance(host, numpy.ufunc):
            found = _Ufunc(real, host)
        else:
            found = checked(real, host) if callable(real) and real is not host else real
        setattr(self, name, found)
        return found


class _Ufunc:
    def __init__(self, real, host):
        self._call, self._host = checked(real, host), host

    def __call__(self, *args, **kwargs):
        return self._call(*args, **kwargs)

    def at(self, x, key, values):
        if self._host is not numpy.add or x.dtype not in _ADDED_AT:
            raise TypeError(f"{self._host.__name__}.at does not support {x.dtype}")
        x, key, values = host_of((x, key, values))
        numpy.add.at(x, _wrapped_around(key, x.shape), values)

    def __getattr__(self, method):
        def refuse(*_args, **_kwargs):
            raise NotImplementedError(f"`{self._host.__name__}.{method}` is not supported yet")

        is_offered = self._host is numpy.add or method == "outer"
        return checked(None, getattr(self._host, method)) if is_offered else refuse


def _is_positions(item):
    return isinstance(item, numpy.ndarray) and item.dtype.kind in "iu"


def _wrapped_around(key, shape):
    key = key if isinstance(key, tuple) else (key,)
    if any(item is Ellipsis for item in key) or not any(map(_is_positions, key)):
        return key
    items, axis = [], 0
    for item in key:
        items.append(item % shape[axis] if _is_positions(item) and shape[axis] else item)
        is_mask = isinstance(item, numpy.ndarray) and item.dtype == bool
        axis += item.ndim if is_mask else item is not None
    return tuple(items)


class _Pointer:
    def __init__(self, array, offset=0):
        self.array, self.offset, self.ptr = array, offset, array.host.ctypes.data + offset

    def __add__(self, offset):
        return _Pointer(self.array, self.offset + offset)


class ndarray:
    __slots__ = ("device", "host")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, host, dtype=None, memptr=None, strides=None):
        if memptr is not None:
            host = numpy.ndarray(host, dtype, host_of(memptr.array), memptr.offset, strides)
        self.host, self.device = numpy.asarray(host), machine.thread.current
        if self.host.base is None and self.host.nbytes > machine.capacity:
            raise cupy.cuda.memory.OutOfMemoryError(self.host.nbytes, machine.capacity)

    def __getattr__(self, name):
        real = getattr(cupy.ndarray, name)
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(real):
            return functools.partial(checked(real, _METHODS.get(name, _method(name))), self)
        return self._view(getattr(self.host, name))

    def _view(self, host):
        if not isinstance(host, numpy.ndarray | numpy.generic):
            return host
        view = ndarray(host)
        view.device = self.device
        return view

    @property
    def data(self):
        return _Pointer(self)

    @property
    def __cuda_array_interface__(self):
        return self.host.__array_interface__

    def get(self):
        machine.downloads += 1
        return self.host.copy()

    def __array__(self, *_args, **_kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        homes = (getattr(home, ufunc.__name__, None) for home in UFUNC_HOMES)
        function = next(filter(None, homes), None)
        return NotImplemented if function is None else getattr(function, method)(*args, **kwargs)

    def __array_function__(self, function, kinds, args, kwargs):
        path = [*function.__module__.split(".")[1:], function.__name__]
        try:
            found = functools.reduce(getattr, path, UFUNC_HOMES[0])
        except AttributeError:
            return NotImplemented
        return found(*args, **kwargs) if set(kinds) == {ndarray} else NotImplemented

    def __dlpack__(self, **options):
        return host_of(self).__dlpack__(**options)

    def __dlpack_device__(self):
        return 2, self.device

    def __getitem__(self, key):
        key = _wrapped_around(host_of(key), self.host.shape)
        is_element = not any(item is Ellipsis for item in key)
        return self._view(self.host[(*key, ...) if is_element else key])

    def __setitem__(self, key, value):
        host, key, value = host_of((self, key, value))
        key = _wrapped_around(key, host.shape)
        if any(map(_is_positions, key)):
            cells = numpy.arange(host.size).reshape(host.shape)[key]
            host.flat[cells.ravel()[::-1]] = numpy.broadcast_to(value, cells.shape).ravel()[::-1]
        else:
            host[key] = value

    def __len__(self):
        return len(self.host)

    def __repr__(self):
        return f"<stand-in {self.host!r}>"


def _method(name):
    return lambda host, *args, **kwargs: getattr(host, name)(*args, **kwargs)


def _sort(host, axis=-1, kind=None):
    assert kind in (None, "stable") and host.base is None
    host.sort(axis, "stable")


_METHODS = {
    "take": lambda host, indices, axis=None: host.take(indices, axis, mode="wrap"),
    "sort": _sort,
    "item": lambda host: host.item(),
}


def _define_operators():
    def forward(function):
        return lambda *operands: checked(None, function)(*operands)

    binary = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
    binary += ["and", "or", "xor", "lshift", "rshift"]
    for name in *binary, "lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "abs":
        setattr(ndarray, f"__{name}__", forward(getattr(operator, f"__{name}__")))
    for name in binary:
        plain, in_place = (getattr(operator, f"__{prefix}{name}__") for prefix in ("", "i"))
        setattr(ndarray, f"__r{name}__", forward(lambda x, y, plain=plain: plain(y, x)))
        setattr(ndarray, f"__i{name}__", forward(in_place))
    for kind in bool, int, float, complex:
        setattr(ndarray, f"__{kind.__name__}__", lambda x, kind=kind: kind(x.host.item()))


_define_operators()


def _array(source, dtype=None, copy=True, order="K"):
    is_ours = isinstance(source, ndarray)
    host = host_of(source) if is_ours else source
    made = numpy.array(host, dtype, copy=True if copy or not is_ours else None, order=order)
    return source if is_ours and made is host else ndarray(made)


def _empty(shape, dtype=float):
    """Device memory is not cleared, so whatever reads it before writing must be caught."""
    array = ndarray(numpy.empty(shape, dtype))
    array.host.reshape(-1).view("uint8")[:] = 1 if array.dtype == bool else 0xFF
    return array


class _Capsule:
    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        source = self.source
        return source.__dlpack__(**options) if hasattr(source, "__dlpack__") else source


def _take_along_axis(x, positions, axis):
    return numpy.take_along_axis(x, positions % max(x.shape[axis], 1), axis)


def _naive(ufunc, of_floats):
    return _Ufunc(
        None, lambda x, y: (of_floats if numpy.result_type(x, y).kind == "f" else ufunc)(x, y)
    )


def _through_doubles(x, y):
    dtype = numpy.result_type(x, y)
    return numpy.fmod(x, y, dtype=dtype if dtype.kind == "f" else "float64").astype(dtype)


OWN_FUNCTIONS = {
    "floor_divide": _naive(numpy.floor_divide, lambda x, y: numpy.floor(x / y)),
    "remainder": _naive(numpy.remainder, lambda x, y: x - numpy.floor(x / y) * y),
    "fmod": _Ufunc(None, _through_doubles),
    "convolve": checked(cupy.convolve, lambda x, y: scipy.signal.fftconvolve(x, y).astype(x.dtype)),
    "ndarray": ndarray,
    "array": _array,
    "asarray": lambda source, dtype=None, order=None: _array(source, dtype, False, order or "K"),
    "asnumpy": lambda array: array.get(),
    "empty": _empty,
    "from_dlpack": lambda source: ndarray(numpy.from_dlpack(_Capsule(source))),
    "take_along_axis": checked(cupy.take_along_axis, _take_along_axis),
}
