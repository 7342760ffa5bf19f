# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
import builtins
from collections.abc import Callable, Sequence
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import ndarray
from opgraft._stubs.functions import BinaryUfunc, Indexer, UnaryUfunc
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Real

from opgraft.numpy import fft as fft
from opgraft.numpy import linalg as linalg
from opgraft.numpy import random as random
from numpy import (
    False_ as False_, ScalarType as ScalarType, True_ as True_, bool as bool, bool_ as bool_,
    broadcast as broadcast, busdaycalendar as busdaycalendar, byte as byte, bytes_ as bytes_,
    cdouble as cdouble, character as character, clongdouble as clongdouble,
    complex128 as complex128, complex64 as complex64, complexfloating as complexfloating,
    csingle as csingle, datetime64 as datetime64, double as double, dtype as dtype, e as e,
    errstate as errstate, euler_gamma as euler_gamma, finfo as finfo, flexible as flexible,
    float16 as float16, float32 as float32, float64 as float64, floating as floating,
    generic as generic, half as half, iinfo as iinfo, index_exp as index_exp, inexact as inexact,
    inf as inf, int16 as int16, int32 as int32, int64 as int64, int8 as int8, int_ as int_,
    intc as intc, integer as integer, intp as intp, little_endian as little_endian, long as long,
    longdouble as longdouble, longlong as longlong, memmap as memmap, nan as nan,
    ndenumerate as ndenumerate, ndindex as ndindex, nditer as nditer, number as number,
    object_ as object_, pi as pi, poly1d as poly1d, recarray as recarray, record as record,
    s_ as s_, sctypeDict as sctypeDict, short as short, signedinteger as signedinteger,
    single as single, str_ as str_, timedelta64 as timedelta64, typecodes as typecodes,
    ubyte as ubyte, ufunc as ufunc, uint as uint, uint16 as uint16, uint32 as uint32,
    uint64 as uint64, uint8 as uint8, uintc as uintc, uintp as uintp, ulong as ulong,
    ulonglong as ulonglong, unsignedinteger as unsignedinteger, ushort as ushort,
    vectorize as vectorize, void as void
)
bitwise_count: UnaryUfunc
c_: Indexer
gcd: BinaryUfunc
heaviside: BinaryUfunc
lcm: BinaryUfunc
mgrid: Indexer
nextafter: BinaryUfunc
ogrid: Indexer
r_: Indexer
signbit: UnaryUfunc
spacing: UnaryUfunc
def allclose(*args: Any, **kwargs: Any) -> builtins.bool: ...
def angle(*args: Any, **kwargs: Any) -> ndarray: ...
def argpartition(*args: Any, **kwargs: Any) -> ndarray: ...
def argwhere(*args: Any, **kwargs: Any) -> ndarray: ...
def array2string(*args: Any, **kwargs: Any) -> str: ...
def array_equal(*args: Any, **kwargs: Any) -> builtins.bool: ...
def array_equiv(*args: Any, **kwargs: Any) -> builtins.bool: ...
def array_repr(*args: Any, **kwargs: Any) -> str: ...
def array_str(*args: Any, **kwargs: Any) -> str: ...
def asarray_chkfinite(*args: Any, **kwargs: Any) -> ndarray: ...
def bartlett(*args: Any, **kwargs: Any) -> ndarray: ...
def base_repr(*args: Any, **kwargs: Any) -> str: ...
def binary_repr(*args: Any, **kwargs: Any) -> str: ...
def bincount(*args: Any, **kwargs: Any) -> ndarray: ...
def block(*args: Any, **kwargs: Any) -> ndarray: ...
def broadcast_shapes(*args: Any, **kwargs: Any) -> Any: ...
def busday_count(*args: Any, **kwargs: Any) -> Any: ...
def busday_offset(*args: Any, **kwargs: Any) -> Any: ...
def can_cast(*args: Any, **kwargs: Any) -> builtins.bool: ...
def choose(*args: Any, **kwargs: Any) -> ndarray: ...
def common_type(*args: Any, **kwargs: Any) -> Any: ...
def compress(*args: Any, **kwargs: Any) -> ndarray: ...
def copyto(*args: Any, **kwargs: Any) -> None: ...
def corrcoef(*args: Any, **kwargs: Any) -> ndarray: ...
def cov(*args: Any, **kwargs: Any) -> ndarray: ...
def datetime_as_string(*args: Any, **kwargs: Any) -> Any: ...
def datetime_data(*args: Any, **kwargs: Any) -> Any: ...
def delete(*args: Any, **kwargs: Any) -> ndarray: ...
def diag_indices(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def diag_indices_from(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def digitize(*args: Any, **kwargs: Any) -> ndarray: ...
def ediff1d(*args: Any, **kwargs: Any) -> ndarray: ...
def einsum_path(*args: Any, **kwargs: Any) -> Any: ...
def extract(*args: Any, **kwargs: Any) -> ndarray: ...
def fill_diagonal(*args: Any, **kwargs: Any) -> None: ...
def fix(*args: Any, **kwargs: Any) -> ndarray: ...
def format_float_positional(*args: Any, **kwargs: Any) -> str: ...
def format_float_scientific(*args: Any, **kwargs: Any) -> str: ...
def frexp(*args: Any, **kwargs: Any) -> Any: ...
def frombuffer(*args: Any, **kwargs: Any) -> ndarray: ...
def fromfile(*args: Any, **kwargs: Any) -> ndarray: ...
def fromfunction(*args: Any, **kwargs: Any) -> Any: ...
def fromiter(*args: Any, **kwargs: Any) -> ndarray: ...
def frompyfunc(*args: Any, **kwargs: Any) -> Any: ...
def fromregex(*args: Any, **kwargs: Any) -> Any: ...
def fromstring(*args: Any, **kwargs: Any) -> ndarray: ...
def genfromtxt(*args: Any, **kwargs: Any) -> Any: ...
def geomspace(*args: Any, **kwargs: Any) -> ndarray: ...
def get_printoptions(*args: Any, **kwargs: Any) -> Any: ...
def getbufsize(*args: Any, **kwargs: Any) -> Any: ...
def geterr(*args: Any, **kwargs: Any) -> Any: ...
def geterrcall(*args: Any, **kwargs: Any) -> Any: ...
def gradient(*args: Any, **kwargs: Any) -> Any: ...
def histogram(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def histogram2d(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def histogram_bin_edges(*args: Any, **kwargs: Any) -> ndarray: ...
def histogramdd(*args: Any, **kwargs: Any) -> Any: ...
def i0(*args: Any, **kwargs: Any) -> ndarray: ...
def in1d(*args: Any, **kwargs: Any) -> ndarray: ...
def indices(*args: Any, **kwargs: Any) -> Any: ...
def info(*args: Any, **kwargs: Any) -> Any: ...
def insert(*args: Any, **kwargs: Any) -> ndarray: ...
def interp(*args: Any, **kwargs: Any) -> ndarray: ...
def intersect1d(*args: Any, **kwargs: Any) -> Any: ...
def is_busday(*args: Any, **kwargs: Any) -> Any: ...
def isclose(*args: Any, **kwargs: Any) -> ndarray: ...
def iscomplex(*args: Any, **kwargs: Any) -> ndarray: ...
def iscomplexobj(*args: Any, **kwargs: Any) -> builtins.bool: ...
def isdtype(*args: Any, **kwargs: Any) -> builtins.bool: ...
def isin(*args: Any, **kwargs: Any) -> ndarray: ...
def isnat(*args: Any, **kwargs: Any) -> Any: ...
def isneginf(*args: Any, **kwargs: Any) -> ndarray: ...
def isposinf(*args: Any, **kwargs: Any) -> ndarray: ...
def isreal(*args: Any, **kwargs: Any) -> ndarray: ...
def isrealobj(*args: Any, **kwargs: Any) -> builtins.bool: ...
def isscalar(*args: Any, **kwargs: Any) -> builtins.bool: ...
def issubdtype(*args: Any, **kwargs: Any) -> builtins.bool: ...
def iterable(*args: Any, **kwargs: Any) -> builtins.bool: ...
def ix_(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def kaiser(*args: Any, **kwargs: Any) -> ndarray: ...
def lexsort(*args: Any, **kwargs: Any) -> ndarray: ...
def linspace(*args: Any, **kwargs: Any) -> ndarray: ...
def load(*args: Any, **kwargs: Any) -> Any: ...
def loadtxt(*args: Any, **kwargs: Any) -> Any: ...
def logspace(*args: Any, **kwargs: Any) -> ndarray: ...
def mask_indices(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def median(*args: Any, **kwargs: Any) -> ndarray: ...
def meshgrid(*args: Any, **kwargs: Any) -> Any: ...
def min_scalar_type(*args: Any, **kwargs: Any) -> Any: ...
def mintypecode(*args: Any, **kwargs: Any) -> str: ...
def modf(*args: Any, **kwargs: Any) -> Any: ...
def msort(*args: Any, **kwargs: Any) -> ndarray: ...
def nanargmax(*args: Any, **kwargs: Any) -> ndarray: ...
def nanargmin(*args: Any, **kwargs: Any) -> ndarray: ...
def nancumprod(*args: Any, **kwargs: Any) -> ndarray: ...
def nancumsum(*args: Any, **kwargs: Any) -> ndarray: ...
def nanmax(*args: Any, **kwargs: Any) -> ndarray: ...
def nanmedian(*args: Any, **kwargs: Any) -> ndarray: ...
def nanmin(*args: Any, **kwargs: Any) -> ndarray: ...
def nanpercentile(*args: Any, **kwargs: Any) -> ndarray: ...
def nanprod(*args: Any, **kwargs: Any) -> ndarray: ...
def nanquantile(*args: Any, **kwargs: Any) -> ndarray: ...
def nanstd(*args: Any, **kwargs: Any) -> ndarray: ...
def nanvar(*args: Any, **kwargs: Any) -> ndarray: ...
def nested_iters(*args: Any, **kwargs: Any) -> Any: ...
def packbits(*args: Any, **kwargs: Any) -> ndarray: ...
def partition(*args: Any, **kwargs: Any) -> ndarray: ...
def percentile(*args: Any, **kwargs: Any) -> ndarray: ...
def place(*args: Any, **kwargs: Any) -> None: ...
def poly(*args: Any, **kwargs: Any) -> ndarray: ...
def polyadd(*args: Any, **kwargs: Any) -> ndarray: ...
def polyder(*args: Any, **kwargs: Any) -> ndarray: ...
def polydiv(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def polyfit(*args: Any, **kwargs: Any) -> Any: ...
def polyint(*args: Any, **kwargs: Any) -> ndarray: ...
def polysub(*args: Any, **kwargs: Any) -> ndarray: ...
def polyval(*args: Any, **kwargs: Any) -> ndarray: ...
def printoptions(*args: Any, **kwargs: Any) -> Any: ...
def promote_types(*args: Any, **kwargs: Any) -> Any: ...
def put(*args: Any, **kwargs: Any) -> None: ...
def put_along_axis(*args: Any, **kwargs: Any) -> None: ...
def putmask(*args: Any, **kwargs: Any) -> None: ...
def quantile(*args: Any, **kwargs: Any) -> ndarray: ...
def ravel_multi_index(*args: Any, **kwargs: Any) -> ndarray: ...
def real_if_close(*args: Any, **kwargs: Any) -> ndarray: ...
def require(*args: Any, **kwargs: Any) -> ndarray: ...
def result_type(*args: Any, **kwargs: Any) -> Any: ...
def roots(*args: Any, **kwargs: Any) -> ndarray: ...
def save(*args: Any, **kwargs: Any) -> None: ...
def savetxt(*args: Any, **kwargs: Any) -> None: ...
def savez(*args: Any, **kwargs: Any) -> None: ...
def savez_compressed(*args: Any, **kwargs: Any) -> None: ...
def searchsorted(*args: Any, **kwargs: Any) -> ndarray: ...
def select(*args: Any, **kwargs: Any) -> ndarray: ...
def set_printoptions(*args: Any, **kwargs: Any) -> None: ...
def setbufsize(*args: Any, **kwargs: Any) -> Any: ...
def setdiff1d(*args: Any, **kwargs: Any) -> ndarray: ...
def seterr(*args: Any, **kwargs: Any) -> Any: ...
def seterrcall(*args: Any, **kwargs: Any) -> Any: ...
def setxor1d(*args: Any, **kwargs: Any) -> ndarray: ...
def sort_complex(*args: Any, **kwargs: Any) -> ndarray: ...
def trapezoid(*args: Any, **kwargs: Any) -> ndarray: ...
def trapz(*args: Any, **kwargs: Any) -> ndarray: ...
def tri(*args: Any, **kwargs: Any) -> ndarray: ...
def tril_indices(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def tril_indices_from(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def triu_indices(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def triu_indices_from(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def typename(*args: Any, **kwargs: Any) -> str: ...
def union1d(*args: Any, **kwargs: Any) -> ndarray: ...
def unique_all(*args: Any, **kwargs: Any) -> Any: ...
def unique_counts(*args: Any, **kwargs: Any) -> Any: ...
def unique_inverse(*args: Any, **kwargs: Any) -> Any: ...
def unique_values(*args: Any, **kwargs: Any) -> ndarray: ...
def unpackbits(*args: Any, **kwargs: Any) -> ndarray: ...
def unravel_index(*args: Any, **kwargs: Any) -> tuple[ndarray, ...]: ...
def unwrap(*args: Any, **kwargs: Any) -> ndarray: ...
def vander(*args: Any, **kwargs: Any) -> ndarray: ...
newaxis: None
NAN: float
NaN: float
NINF: float
PINF: float
NZERO: float
PZERO: float
boolean_dtypes: list[dtype[Any]]
floating_dtypes: list[dtype[Any]]
integer_dtypes: list[dtype[Any]]
numeric_dtypes: list[dtype[Any]]
abs: UnaryUfunc
"""`numpy.absolute` of each element, with float32 as the default."""
absolute = abs
acos: UnaryUfunc
"""`numpy.arccos` of each element, with float32 as the default."""
acosh: UnaryUfunc
"""`numpy.arccosh` of each element, with float32 as the default."""
add: BinaryUfunc
"""`numpy.add` of each element, with float32 as the default."""
def all(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """Whether every value is true."""
alltrue = all
def amax(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The largest value. Equal ones share its gradient."""
def amin(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The smallest value. Equal ones share its gradient."""
def any(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """Whether any value is true."""
def append(arr: ArrayLike, values: ArrayLike, axis: Int | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`arr` followed by `values`, along an axis or flattened."""
def apply_along_axis(func1d: Callable[..., Any], axis: Int, arr: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """`func1d` of each line along an axis. The axes of its results take that axis's place."""
def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: Ints, *args: Any, **kwargs: Any) -> ndarray:
    """`func(a, axis)` for each axis in turn, with a reduced axis kept at length 1."""
def arange(start: Any = None, stop: Any = None, step: Any = 1, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Evenly spaced values from `start` up to, and without, `stop`."""
arccos = acos
arccosh = acosh
arcsin: UnaryUfunc
"""`numpy.arcsin` of each element, with float32 as the default."""
arcsinh: UnaryUfunc
"""`numpy.arcsinh` of each element, with float32 as the default."""
arctan: UnaryUfunc
"""`numpy.arctan` of each element, with float32 as the default."""
arctan2: BinaryUfunc
"""`numpy.arctan2` of each element, with float32 as the default."""
arctanh: UnaryUfunc
"""`numpy.arctanh` of each element, with float32 as the default."""
def argmax(a: ArrayLike, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """The position of the first largest value."""
def argmin(a: ArrayLike, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """The position of the first smallest value."""
def argsort(a: ArrayLike, *args: Any, axis: Int | None = -1, kind: Any = None, stable: Any = None, descending: Flag = False, **kwargs: Any) -> ndarray:
    """The positions that would sort `a`. Equal values keep their order."""
def around(a: ArrayLike, decimals: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """`a` rounded to `decimals` places, with halves going to the even neighbour."""
def array(object: Any, dtype: DTypeLike = None, device: Device | None = None, *args: Any, copy: Flag | None = True, order: str | None = 'K', subok: Flag = False, ndmin: Int = 0, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """A new array with the values of `object`. Python's real numbers become float32."""
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: Int = 0, *args: Any, **kwargs: Any) -> list[ndarray]:
    """`ary` cut at the given positions, or into that many nearly equal pieces."""
def asanyarray(a: Any, dtype: DTypeLike = None, order: str | None = None, *args: Any, device: Device | None = None, copy: Flag | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`a` itself if it is an array of the right dtype and order, otherwise `array(a)`."""
def asarray(a: Any, *args: Any, dtype: DTypeLike = None, order: str | None = None, device: Device | None = None, copy: Flag | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`a` itself if it is an array of the right dtype and order, otherwise `array(a)`."""
def ascontiguousarray(a: Any, dtype: DTypeLike = None, *args: Any, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`asarray` in order 'C', with at least one axis."""
def asfortranarray(a: Any, dtype: DTypeLike = None, *args: Any, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`asarray` in order 'F', with at least one axis."""
asin = arcsin
asinh = arcsinh
def astype(x: ArrayLike, dtype: DTypeLike, /, *args: Any, copy: Flag = True, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`x` converted to `dtype`, and brought to `device`."""
atan = arctan
atan2 = arctan2
atanh = arctanh
def atleast_1d(*arys: ArrayLike, **kwargs: Any) -> Any:
    """Each array with axes of length 1 added until it has 1."""
def atleast_2d(*arys: ArrayLike, **kwargs: Any) -> Any:
    """Each array with axes of length 1 added until it has 2."""
def atleast_3d(*arys: ArrayLike, **kwargs: Any) -> Any:
    """Each array with axes of length 1 added until it has 3."""
def average(a: ArrayLike, axis: Ints | None = None, weights: ArrayLike | None = None, returned: Flag = False, *args: Any, keepdims: Flag = False, **kwargs: Any) -> Any:
    """The weighted mean, and if `returned` the sum of the weights too."""
bitwise_and: BinaryUfunc
"""`numpy.bitwise_and` of each element, with float32 as the default."""
bitwise_invert: UnaryUfunc
"""`numpy.invert` of each element, with float32 as the default."""
bitwise_left_shift: BinaryUfunc
"""`numpy.left_shift` of each element, with float32 as the default."""
bitwise_not = bitwise_invert
bitwise_or: BinaryUfunc
"""`numpy.bitwise_or` of each element, with float32 as the default."""
bitwise_right_shift: BinaryUfunc
"""`numpy.right_shift` of each element, with float32 as the default."""
bitwise_xor: BinaryUfunc
"""`numpy.bitwise_xor` of each element, with float32 as the default."""
def blackman(M: Int, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`numpy.blackman`, a window of `M` points."""
def broadcast_arrays(*args: ArrayLike, subok: Flag = False, **kwargs: Any) -> tuple[ndarray, ...]:
    """The arrays, each in the shape that they all broadcast to."""
def broadcast_to(array: ArrayLike, shape: Ints, subok: Flag = False, *args: Any, **kwargs: Any) -> ndarray:
    """A read-only view that repeats `array` to fill `shape`. A length of -2 keeps its own."""
cbrt: UnaryUfunc
"""`numpy.cbrt` of each element, with float32 as the default."""
ceil: UnaryUfunc
"""`numpy.ceil` of each element, with float32 as the default."""
def clip(a: ArrayLike, a_min: ArrayLike | None = None, a_max: ArrayLike | None = None, *args: Any, min: ArrayLike | None = None, max: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """`a` limited to an interval, of which either end may be None."""
def column_stack(tup: Sequence[ArrayLike], *args: Any, **kwargs: Any) -> ndarray:
    """Vectors and matrices side by side."""
def concat(arrays: Sequence[ArrayLike], axis: Int | None = 0, *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The arrays joined along an axis, or flattened and joined."""
concatenate = concat
conj: UnaryUfunc
"""`numpy.conjugate` of each element, with float32 as the default."""
conjugate = conj
def convolve(a: ArrayLike, v: ArrayLike, mode: str | Int = 'full', *args: Any, **kwargs: Any) -> ndarray:
    """The convolution of two vectors: 'full', as long as the longer ('same'), or 'valid'."""
def copy(a: ArrayLike, order: str | None = 'K', subok: Flag = False, *args: Any, **kwargs: Any) -> ndarray:
    """A copy of `a`."""
copysign: BinaryUfunc
"""`numpy.copysign` of each element, with float32 as the default."""
def correlate(a: ArrayLike, v: ArrayLike, mode: str | Int = 'valid', *args: Any, **kwargs: Any) -> ndarray:
    """The products of `a` with each shift of the conjugate of `v`; for `mode` see `convolve`."""
cos: UnaryUfunc
"""`numpy.cos` of each element, with float32 as the default."""
cosh: UnaryUfunc
"""`numpy.cosh` of each element, with float32 as the default."""
def count_nonzero(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """How many values are not zero."""
def cross(a: ArrayLike, b: ArrayLike, axisa: Int = -1, axisb: Int = -1, axisc: Int = -1, axis: Int | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The cross product of vectors of length 3, or of length 2 with a third component of 0."""
def cumprod(a: ArrayLike, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> ndarray:
    """The running product along an axis, or of the flattened array."""
def cumsum(a: ArrayLike, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> ndarray:
    """The running sum along an axis, or of the flattened array."""
def cumulative_prod(x: ArrayLike, /, *args: Any, axis: Int | None = None, dtype: DTypeLike = None, include_initial: Flag = False, **kwargs: Any) -> ndarray:
    """`cumprod`, which may start with a 1."""
def cumulative_sum(x: ArrayLike, /, *args: Any, axis: Int | None = None, dtype: DTypeLike = None, include_initial: Flag = False, **kwargs: Any) -> ndarray:
    """`cumsum`, which may start with a 0."""
deg2rad: UnaryUfunc
"""`numpy.deg2rad` of each element, with float32 as the default."""
degrees: UnaryUfunc
"""`numpy.degrees` of each element, with float32 as the default."""
def diag(v: ArrayLike, k: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """The `k`th diagonal of a matrix, or a matrix with a vector on it."""
def diagflat(v: ArrayLike, k: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """A matrix with the elements of `v` on its `k`th diagonal."""
def diagonal(a: ArrayLike, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, *args: Any, **kwargs: Any) -> ndarray:
    """A diagonal of the matrices that two axes make, as the last axis."""
def diff(a: ArrayLike, n: Int = 1, axis: Int = -1, prepend: ArrayLike | None = None, append: ArrayLike | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The differences between neighbours along an axis, taken `n` times."""
divide: BinaryUfunc
"""`numpy.divide` of each element, with float32 as the default."""
def divmod(x1: ArrayLike, x2: ArrayLike, /, *args: Any, **kwargs: Any) -> tuple[ndarray, ndarray]:
    """`x1 // x2` and `x1 % x2`."""
def dot(a: ArrayLike, b: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The sum over the last axis of `a` and the last but one of `b`."""
def dsplit(ary: ArrayLike, indices_or_sections: Ints, *args: Any, **kwargs: Any) -> list[ndarray]:
    """`split` along the axis that `dstack` joins."""
def dstack(tup: Sequence[ArrayLike], *args: Any, **kwargs: Any) -> ndarray:
    """The arrays joined along the third axis."""
def einsum(*operands: Any, dtype: DTypeLike = None, order: str = 'K', casting: Any = 'safe', optimize: Any = False, **kwargs: Any) -> ndarray:
    """Sums of products over labelled axes, as in `einsum("ij,jk->ik", a, b)`."""
def empty(shape: Ints, dtype: DTypeLike = None, order: str = 'C', device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array of zeros. `empty` gives zeros too, so that no array ever holds garbage."""
def empty_like(prototype: ArrayLike, *args: Any, dtype: DTypeLike = None, order: str = 'K', subok: Flag = True, shape: Ints | None = None, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`zeros_like`, so that no array ever holds garbage."""
equal: BinaryUfunc
"""`numpy.equal` of each pair of elements."""
exp: UnaryUfunc
"""`numpy.exp` of each element, with float32 as the default."""
exp2: UnaryUfunc
"""`numpy.exp2` of each element, with float32 as the default."""
def expand_dims(a: ArrayLike, axis: Ints, *args: Any, **kwargs: Any) -> ndarray:
    """`a` with axes of length 1 at the given positions of the result."""
expm1: UnaryUfunc
"""`numpy.expm1` of each element, with float32 as the default."""
def eye(N: Int, M: Int | None = None, k: Int = 0, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """A matrix with ones on its `k`th diagonal."""
fabs: UnaryUfunc
"""`numpy.fabs` of each element, with float32 as the default."""
def flatnonzero(a: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The flat positions of the values that are not zero."""
def flip(m: ArrayLike, axis: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`m` reversed along some axes, by default all."""
def fliplr(m: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """`m` reversed along its second axis."""
def flipud(m: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """`m` reversed along its first axis."""
float_power: BinaryUfunc
"""`numpy.float_power` of each element, with float32 as the default."""
floor: UnaryUfunc
"""`numpy.floor` of each element, with float32 as the default."""
floor_divide: BinaryUfunc
"""`numpy.floor_divide` of each element, with float32 as the default."""
fmax: BinaryUfunc
"""`numpy.fmax` of each element, with float32 as the default."""
fmin: BinaryUfunc
"""`numpy.fmin` of each element, with float32 as the default."""
fmod: BinaryUfunc
"""`numpy.fmod` of each element, with float32 as the default."""
def full(shape: Ints, *args: Any, fill_value: ArrayLike = ..., dtype: DTypeLike = None, order: str = 'C', device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array of `shape` filled with `fill_value`."""
def full_like(a: ArrayLike, *args: Any, fill_value: ArrayLike = ..., dtype: DTypeLike = None, order: str = 'K', subok: Flag = True, shape: Ints | None = None, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array filled with `fill_value`, by default with the shape and dtype of `a`."""
greater: BinaryUfunc
"""`numpy.greater` of each pair of elements."""
greater_equal: BinaryUfunc
"""`numpy.greater_equal` of each pair of elements."""
def hamming(M: Int, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`numpy.hamming`, a window of `M` points."""
def hanning(M: Int, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """`numpy.hanning`, a window of `M` points."""
def hsplit(ary: ArrayLike, indices_or_sections: Ints, *args: Any, **kwargs: Any) -> list[ndarray]:
    """`split` along the axis that `hstack` joins."""
def hstack(tup: Sequence[ArrayLike], *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The arrays joined as columns, or vectors end to end."""
hypot: BinaryUfunc
"""`numpy.hypot` of each element, with float32 as the default."""
def identity(n: Int, dtype: DTypeLike = None, device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """The identity matrix."""
def imag(val: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The imaginary part: a view, or for real numbers zeros that are read-only."""
def inner(a: ArrayLike, b: ArrayLike, /, *args: Any, **kwargs: Any) -> ndarray:
    """The sum of products over the last axes."""
invert = bitwise_invert
isfinite: UnaryUfunc
"""`numpy.isfinite` of each element, with float32 as the default."""
def isfortran(a: ArrayLike, *args: Any, **kwargs: Any) -> builtins.bool:
    """Whether `a` is contiguous in Fortran's order, and not in C's."""
isinf: UnaryUfunc
"""`numpy.isinf` of each element, with float32 as the default."""
isnan: UnaryUfunc
"""`numpy.isnan` of each element, with float32 as the default."""
def kron(a: ArrayLike, b: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The Kronecker product: a copy of `b` for each element of `a`, scaled by it."""
def ldexp(x1: ArrayLike, x2: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """`x1 * 2 ** x2`. As in MXNet, the exponent may be a float."""
left_shift = bitwise_left_shift
less: BinaryUfunc
"""`numpy.less` of each pair of elements."""
less_equal: BinaryUfunc
"""`numpy.less_equal` of each pair of elements."""
log: UnaryUfunc
"""`numpy.log` of each element, with float32 as the default."""
log10: UnaryUfunc
"""`numpy.log10` of each element, with float32 as the default."""
log1p: UnaryUfunc
"""`numpy.log1p` of each element, with float32 as the default."""
log2: UnaryUfunc
"""`numpy.log2` of each element, with float32 as the default."""
logaddexp: BinaryUfunc
"""`numpy.logaddexp` of each element, with float32 as the default."""
logaddexp2: BinaryUfunc
"""`numpy.logaddexp2` of each element, with float32 as the default."""
logical_and: BinaryUfunc
"""`numpy.logical_and` of each element, with float32 as the default."""
logical_not: UnaryUfunc
"""`numpy.logical_not` of each element, with float32 as the default."""
logical_or: BinaryUfunc
"""`numpy.logical_or` of each element, with float32 as the default."""
logical_xor: BinaryUfunc
"""`numpy.logical_xor` of each element, with float32 as the default."""
def matmul(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axes: Sequence[Ints] | None = None, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The matrix product. Stacks of matrices broadcast, and a vector counts as a row or column."""
def matrix_transpose(x: ArrayLike, /, *args: Any, **kwargs: Any) -> ndarray:
    """`x` with its last two axes exchanged."""
def matvec(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axes: Sequence[Ints] | None = None, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The products of matrices and vectors. The stacks broadcast."""
max = amax
maximum: BinaryUfunc
"""`numpy.maximum` of each element, with float32 as the default."""
def may_share_memory(a: Any, b: Any, /, max_work: Any = None, *args: Any, **kwargs: Any) -> builtins.bool:
    """Whether writing to one array might, going by their bounds, change the other."""
def mean(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The mean over some axes, by default all."""
min = amin
minimum: BinaryUfunc
"""`numpy.minimum` of each element, with float32 as the default."""
mod: BinaryUfunc
"""`numpy.remainder` of each element, with float32 as the default."""
def moveaxis(a: ArrayLike, source: Ints | None, destination: Ints | None, *args: Any, **kwargs: Any) -> ndarray:
    """`a` with some axes moved, and the others kept in order."""
multiply: BinaryUfunc
"""`numpy.multiply` of each element, with float32 as the default."""
def nan_to_num(x: ArrayLike, copy: Flag = True, nan: ArrayLike = 0.0, posinf: ArrayLike | None = None, neginf: ArrayLike | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`x` with numbers for its NaNs and infinities, by default 0 and the dtype's extremes."""
def nanmean(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The mean of the values that are not NaN."""
def nansum(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The sum of the values that are not NaN."""
def ndim(a: ArrayLike, *args: Any, **kwargs: Any) -> int:
    """The number of axes."""
negative: UnaryUfunc
"""`numpy.negative` of each element, with float32 as the default."""
def nonzero(a: ArrayLike, *args: Any, **kwargs: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the values that are not zero."""
not_equal: BinaryUfunc
"""`numpy.not_equal` of each pair of elements."""
def ones(shape: Ints, dtype: DTypeLike = None, order: str = 'C', device: Device | None = None, *args: Any, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array of ones."""
def ones_like(a: ArrayLike, *args: Any, dtype: DTypeLike = None, order: str = 'K', subok: Flag = True, shape: Ints | None = None, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array of 1s, by default with the shape and dtype of `a`."""
def outer(a: ArrayLike, b: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The product of every element of `a` with every element of `b`."""
def pad(array: ArrayLike, pad_width: Any, mode: str | Callable[..., Any] = 'constant', *args: Any, constant_values: Any = 0, **kwargs: Any) -> ndarray:
    """`array` with margins, which are given as for `numpy.pad` in any of its modes."""
def permute_dims(a: ArrayLike, axes: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`a` with its axes in the given order, by default reversed."""
def piecewise(x: ArrayLike, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> ndarray:
    """Each function or number where its condition holds. One more is for where none does."""
def polymul(a1: ArrayLike, a2: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The coefficients of the product of two polynomials, whose leading zeros are dropped."""
positive: UnaryUfunc
"""`numpy.positive` of each element, with float32 as the default."""
pow: BinaryUfunc
"""`numpy.power` of each element, with float32 as the default."""
power = pow
def prod(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The product over some axes, by default all."""
product = prod
def ptp(a: ArrayLike, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> ndarray:
    """The largest value less the smallest."""
rad2deg: UnaryUfunc
"""`numpy.rad2deg` of each element, with float32 as the default."""
radians: UnaryUfunc
"""`numpy.radians` of each element, with float32 as the default."""
def ravel(a: ArrayLike, order: str = 'C', *args: Any, **kwargs: Any) -> ndarray:
    """The elements as a vector: a view if they are contiguous in that order, or else a copy."""
def real(val: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The real part, as a view."""
reciprocal: UnaryUfunc
"""`numpy.reciprocal` of each element, with float32 as the default."""
remainder = mod
def repeat(a: ArrayLike, repeats: Ints, axis: Int | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """Each element repeated along an axis, or along the flattened array."""
def reshape(a: ArrayLike, shape: Ints | None = None, order: str = 'C', *args: Any, newshape: Ints | None = None, copy: Flag | None = None, **kwargs: Any) -> ndarray:
    """The same elements in another shape, in which one length may be -1; if possible, a view."""
def resize(a: ArrayLike, new_shape: Ints, *args: Any, **kwargs: Any) -> ndarray:
    """The elements of `a`, repeated as often as it takes to fill `new_shape`."""
right_shift = bitwise_right_shift
rint: UnaryUfunc
"""`numpy.rint` of each element, with float32 as the default."""
def roll(a: ArrayLike, shift: Any, axis: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`a` moved along some axes, or flattened, with what leaves one end entering at the other."""
def rollaxis(a: ArrayLike, axis: Int, start: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """`a` with an axis moved to lie before the axis `start`."""
def rot90(m: ArrayLike, k: Int = 1, axes: Sequence[Int] = (0, 1), *args: Any, **kwargs: Any) -> ndarray:
    """`m` turned by `k` right angles, from the first of two axes towards the second."""
round = around
round_ = around
def row_stack(tup: Sequence[ArrayLike], *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The arrays joined as rows."""
def shape(a: ArrayLike, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """The lengths of the axes."""
def shares_memory(a: Any, b: Any, /, max_work: Any = None, *args: Any, **kwargs: Any) -> builtins.bool:
    """Whether writing to one array can change the other."""
sign: UnaryUfunc
"""`numpy.sign` of each element, with float32 as the default."""
sin: UnaryUfunc
"""`numpy.sin` of each element, with float32 as the default."""
def sinc(x: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's slope loses its digits."""
sinh: UnaryUfunc
"""`numpy.sinh` of each element, with float32 as the default."""
def size(a: ArrayLike, axis: Ints | None = None, *args: Any, **kwargs: Any) -> int:
    """The number of elements, along some axes or in all."""
sometrue = any
def sort(a: ArrayLike, *args: Any, axis: Int | None = -1, kind: Any = None, stable: Any = None, descending: Flag = False, **kwargs: Any) -> ndarray:
    """The values in order along an axis."""
def split(ary: ArrayLike, indices_or_sections: Ints, axis: Int = 0, *args: Any, **kwargs: Any) -> list[ndarray]:
    """`ary` cut at the given positions, or into that many equal pieces."""
sqrt: UnaryUfunc
"""`numpy.sqrt` of each element, with float32 as the default."""
square: UnaryUfunc
"""`numpy.square` of each element, with float32 as the default."""
def squeeze(a: ArrayLike, axis: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`a` without the given axes of length 1, by default all of them."""
def stack(arrays: Sequence[ArrayLike], axis: Int = 0, *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The arrays, which have one shape, joined along a new axis."""
def std(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> ndarray:
    """The standard deviation; see `var`. That of equal values has the gradient 0."""
subtract: BinaryUfunc
"""`numpy.subtract` of each element, with float32 as the default."""
def sum(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The sum over some axes, by default all."""
def swapaxes(a: ArrayLike, axis1: Int, axis2: Int, *args: Any, **kwargs: Any) -> ndarray:
    """`a` with two axes exchanged."""
def take(a: ArrayLike, *args: Any, indices: ArrayLike = ..., axis: Int | None = None, mode: str = 'raise', **kwargs: Any) -> ndarray:
    """The elements at `indices` along an axis, or of the flattened array."""
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: Int | None = -1, *args: Any, **kwargs: Any) -> ndarray:
    """From each line along an axis, the elements at that line's own indices."""
tan: UnaryUfunc
"""`numpy.tan` of each element, with float32 as the default."""
tanh: UnaryUfunc
"""`numpy.tanh` of each element, with float32 as the default."""
def tensordot(a: ArrayLike, b: ArrayLike, axes: Int | Sequence[Ints] = 2, *args: Any, **kwargs: Any) -> ndarray:
    """The sum of products over pairs of axes: the given ones, or that many last and first."""
def tile(A: ArrayLike, reps: Ints, *args: Any, **kwargs: Any) -> ndarray:
    """`A` repeated as a whole along each axis."""
def trace(a: ArrayLike, *args: Any, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The sum along a diagonal of the matrices that two axes make."""
transpose = permute_dims
def tril(m: ArrayLike, k: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """`m` with zeros above its `k`th diagonal."""
def trim_zeros(filt: Any, trim: str = 'fb', axis: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """A view without the zeros at the front, at the back, or at both ends of some axes."""
def triu(m: ArrayLike, k: Int = 0, *args: Any, **kwargs: Any) -> ndarray:
    """`m` with zeros below its `k`th diagonal."""
true_divide = divide
trunc: UnaryUfunc
"""`numpy.trunc` of each element, with float32 as the default."""
def unique(ar: ArrayLike, return_index: Flag = False, return_inverse: Flag = False, return_counts: Flag = False, axis: Int | None = None, *args: Any, equal_nan: Flag = True, **kwargs: Any) -> Any:
    """The distinct values in order. The gradient of each goes to its first occurrence."""
def unstack(x: ArrayLike, /, *args: Any, axis: Int = 0, **kwargs: Any) -> tuple[ndarray, ...]:
    """The slices of `x` along an axis."""
def var(a: ArrayLike, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> ndarray:
    """The variance, with `ddof` taken from the count that it divides by."""
def vdot(a: ArrayLike, b: ArrayLike, /, *args: Any, **kwargs: Any) -> ndarray:
    """The dot product of the flattened arrays, of which the first is conjugated."""
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axes: Sequence[Ints] | None = None, axis: Int = -1, keepdims: Flag = False, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The dot products of the vectors along an axis, of which the first is conjugated."""
def vecmat(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axes: Sequence[Ints] | None = None, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The products of conjugated vectors and matrices. The stacks broadcast."""
def vsplit(ary: ArrayLike, indices_or_sections: Ints, *args: Any, **kwargs: Any) -> list[ndarray]:
    """`split` along the axis that `vstack` joins."""
vstack = row_stack
def where(condition: ArrayLike, x: ArrayLike | None = None, y: ArrayLike | None = None, *args: Any, **kwargs: Any) -> Any:
    """`x` where the condition holds and `y` elsewhere; without them, `nonzero(condition)`."""
zeros = empty
def zeros_like(a: ArrayLike, *args: Any, dtype: DTypeLike = None, order: str = 'K', subok: Flag = True, shape: Ints | None = None, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """An array of 0s, by default with the shape and dtype of `a`."""
