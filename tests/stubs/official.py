"""What `np` takes from official NumPy.

It is listed, and not looked up, so that the stubs are the same whichever NumPy is installed.
"""

# The functions that fall back to NumPy, by the type of their result.
FUNCTIONS = {
    "np": {
        "ndarray": """angle argpartition argwhere asarray_chkfinite bartlett bincount block choose
            compress corrcoef cov delete digitize ediff1d extract fix frombuffer fromfile fromiter
            fromstring geomspace histogram_bin_edges i0 in1d insert interp iscomplex isclose isin
            isneginf isposinf isreal kaiser lexsort linspace logspace median msort nanargmax
            nanargmin nancumprod nancumsum nanmax nanmedian nanmin nanpercentile nanprod nanquantile
            nanstd nanvar packbits partition percentile poly polyadd polyder polyint polysub polyval
            quantile ravel_multi_index real_if_close require roots searchsorted select setdiff1d
            setxor1d sort_complex trapezoid trapz tri union1d unique_values unpackbits unwrap
            vander""",
        "tuple[ndarray, ...]": """diag_indices diag_indices_from histogram histogram2d ix_
            mask_indices polydiv tril_indices tril_indices_from triu_indices triu_indices_from
            unravel_index""",
        "builtins.bool": """allclose array_equal array_equiv can_cast iscomplexobj isdtype isrealobj
            isscalar issubdtype iterable""",
        "str": """array2string array_repr array_str base_repr binary_repr format_float_positional
            format_float_scientific mintypecode typename""",
        "None": """copyto fill_diagonal place put put_along_axis putmask save savetxt savez
            savez_compressed set_printoptions""",
        "Any": """broadcast_shapes busday_count busday_offset common_type datetime_as_string
            datetime_data einsum_path frexp fromfunction frompyfunc fromregex genfromtxt
            get_printoptions getbufsize geterr geterrcall gradient histogramdd indices info
            intersect1d is_busday isnat load loadtxt meshgrid min_scalar_type modf polyfit
            printoptions promote_types result_type setbufsize seterr seterrcall nested_iters
            unique_all unique_counts unique_inverse""",
    },
    "np.fft": {"ndarray": "fftshift ifftshift"},
}
# Those that are more than a function, by their class in `opgraft._stubs.functions`.
OBJECTS = {
    "np": {
        "UnaryUfunc": "bitwise_count signbit spacing",
        "BinaryUfunc": "gcd heaviside lcm nextafter",
        "Indexer": "c_ mgrid ogrid r_",
    }
}
# The classes and constants, which are NumPy's own.
MEMBERS = {
    "np": """False_ ScalarType True_ bool bool_ broadcast busdaycalendar byte bytes_ cdouble
        character clongdouble complex128 complex64 complexfloating csingle datetime64 double dtype e
        errstate euler_gamma finfo flexible float16 float32 float64 floating generic half iinfo
        index_exp inexact inf int16 int32 int64 int8 int_ intc integer intp little_endian long
        longdouble longlong memmap nan ndenumerate ndindex nditer number object_ pi poly1d recarray
        record s_ sctypeDict short signedinteger single str_ timedelta64 typecodes ubyte ufunc uint
        uint16 uint32 uint64 uint8 uintc uintp ulong ulonglong unsignedinteger ushort vectorize
        void""",
    "np.linalg": "LinAlgError",
}
