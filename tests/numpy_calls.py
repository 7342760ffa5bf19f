"""Calls of NumPy's functions whose shapes and keywords vary with a seed.

Each entry makes a function and its inputs from a `Chooser`. The function is plain NumPy code, so it
runs on NumPy's arrays and on opgraft's alike.
"""

import numpy as np
from scipy import special


class Chooser:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.shape = tuple(int(n) for n in self.rng.integers(3, 5, self.rng.integers(2, 4)))
        self.ndim = len(self.shape)
        self.axis = int(self.rng.integers(-self.ndim, self.ndim))
        self.length = self.shape[self.axis]
        self.axes = self.one(None, self.axis, (0, -1), (-1, 0))
        self.flag, self.other = self.one(False, True), self.one(False, True)

    def one(self, *options):
        return options[self.rng.integers(len(options))]

    def real(self, *shape, low=-2.0, high=2.0):
        """Values that lie well apart, so that no small step crosses a kink."""
        size = int(np.prod(shape))
        cells = self.rng.permutation(size) + self.rng.uniform(0.2, 0.8, size)
        return (low + (high - low) * cells / size).reshape(shape)

    def x(self, **bounds):
        return self.real(*self.shape, **bounds)

    def positive(self, *shape):
        return self.real(*(shape or self.shape), low=0.5, high=2.0)

    def gappy(self):
        x = self.x()
        x.flat[0] = x.flat[-1] = np.nan
        return x

    def mask(self):
        mask = np.ones(self.shape, bool)
        mask.flat[0] = mask.flat[-1] = False
        return mask

    def indices(self, *shape, below):
        return self.rng.integers(0, below, shape)


def edited(function):
    def call(x, *args):
        target = x * 1
        function(target, *args)
        return target

    return call


def named(function, *inputs, **keywords):
    return (lambda *arrays: function(*arrays, **keywords), *inputs)


CALLS = {}


def each(names, make, module=np):
    for name in names.split():
        function = module
        for part in name.split("."):
            function = getattr(function, part)
        label = name if module is np else f"special.{name}"
        while label in CALLS:
            label += "'"
        CALLS[label] = lambda c, function=function: make(c, function)


METHODS = (
    "linear lower higher nearest midpoint hazen weibull median_unbiased normal_unbiased "
    "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf"
)
WIDTHS = (2, (1, 7), (0, 3))

# fmt: off
# Reductions.
each("sum prod mean var std max min ptp median average",
     lambda c, f: named(f, c.x(), axis=c.axes, keepdims=c.flag))
each("nansum nanprod nanmean nanvar nanstd nanmax nanmin nanmedian",
     lambda c, f: named(f, c.gappy(), axis=c.axes, keepdims=c.flag))
each("sum prod max min nansum nanprod nanmax",
     lambda c, f: named(f, c.x(), axis=c.axes, where=c.mask(), initial=0.3))
each("mean nanmean var std nanstd", lambda c, f: named(f, c.x(), axis=c.axes, where=c.mask()))
each("var std nanvar", lambda c, f: (lambda x: f(x, c.axes, None, None, 1, c.flag), c.x()))
each("var", lambda c, f: (lambda x, m: f(x, mean=m, correction=1), c.x(), c.real()))
each("average", lambda c, f: (lambda x, w: f(x, c.axis, w, c.flag), c.x(), c.positive(c.length)))
each("average", lambda c, f: (lambda x, w: f(x, (-1, 0), w), c.x(),
                              c.positive(c.shape[-1], c.shape[0])))
each("cumsum cumprod nancumsum nancumprod", lambda c, f: named(f, c.x(), axis=c.one(None, c.axis)))
each("cumulative_sum cumulative_prod",
     lambda c, f: named(f, c.x(), axis=c.axis, include_initial=c.flag))
for method in METHODS.split():
    each("nanquantile" if len(method) % 2 else "quantile", lambda c, f, method=method: named(
        f, c.gappy() if f is np.nanquantile else c.x(), c.real(3, low=0.02, high=0.98),
        axis=c.axes, method=method, keepdims=c.flag))
each("percentile nanpercentile",
     lambda c, f: named(f, c.x(), q=c.one(35, [0, 10, 50, 100]), axis=c.axes))
each("quantile", lambda c, f: named(
    f, c.x(), q=[0.3, 0.8], axis=c.axis, weights=c.positive(c.length), method="inverted_cdf"))
each("cov",
     lambda c, f: (lambda x, y, w: f(x, y, c.flag, c.other, aweights=w, fweights=[1, 2, 1, 3]),
                          c.real(4, 4), c.real(4), c.positive(4)))
each("corrcoef", lambda c, f: named(f, c.real(3, 5), c.real(3, 5), rowvar=c.flag))
each("histogram", lambda c, f: (lambda x, w: f(x, [-1.5, 0.01, 1.0] if c.other else 3,
                                               density=c.flag, weights=w), c.x(), c.positive()))
each("histogram_bin_edges", lambda c, f: named(f, c.x(), bins=c.one("sturges", 4)))
each("histogram2d", lambda c, f: (lambda x, y, w: f(x, y, (2, 3), density=c.flag, weights=w),
                                  c.real(9), c.real(9), c.positive(9)))
each("histogramdd", lambda c, f: named(f, c.real(9, 2), bins=2, density=c.flag,
                                       range=c.one(None, [(-1, 1), None])))
each("bincount", lambda c, f: named(f, c.indices(7, below=4), c.real(7), minlength=c.one(0, 6)))

# Rearrangements.
for mode in ("constant", "edge", "wrap", "reflect", "symmetric", "mean", "median", "maximum",
             "minimum", "linear_ramp"):
    each("pad", lambda c, f, mode=mode: named(f, c.real(3, 4), pad_width=c.one(*WIDTHS), mode=mode))
each("pad", lambda c, f: named(f, c.real(3, 4), pad_width=c.one(*WIDTHS),
                               mode=c.one("reflect", "symmetric"), reflect_type="odd"))
each("pad", lambda c, f: named(f, c.real(3, 4), pad_width=2, mode="mean", stat_length=(2, 1)))
each("pad", lambda c, f: (lambda x, v: f(x, 1, constant_values=v), c.x(), c.real(2)))
each("pad", lambda c, f: (lambda x, v: f(x, 2, "linear_ramp", end_values=v), c.x(), c.real(2)))
each("roll", lambda c, f: named(f, c.x(), shift=c.one(-7, 0, 2, (1, 5)), axis=c.axes))
each("roll", lambda c, f: named(f, c.x(), c.indices(1, below=5), axis=c.axis))
each("rot90", lambda c, f: named(f, c.x(), k=c.one(-1, 0, 1, 2), axes=c.one((0, 1), (-1, 0))))
each("tril triu diagflat", lambda c, f: named(f, c.x(), k=c.one(-1, 0, 2)))
each("diag", lambda c, f: named(f, c.real(*c.shape[:c.one(1, 2)]), k=c.one(-1, 0, 1)))
each("diagonal", lambda c, f: named(f, c.x(), offset=c.one(-1, 1), axis1=-1, axis2=0))
each("flip fft.fftshift", lambda c, f: (lambda x: f(x, c.axes), c.x()))
each("sort unstack", lambda c, f: named(f, c.x(), axis=c.axis))
each("partition", lambda c, f: (lambda x: f(x, [0, 1, 2], c.axis), c.x()))
if hasattr(np, "top_k"):
    each("top_k", lambda c, f: named(lambda x, **how: f(x, 2, **how), c.x(),
                                     axis=c.one(c.axis, None), mode=c.one("largest", "smallest")))
if hasattr(np, "minmax"):
    each("minmax", lambda c, f: named(f, c.x(), axis=c.axes, keepdims=c.flag))
    each("minmax", lambda c, f: named(f, c.x(), axis=c.axis, where=c.x() > 0,
                                      initial=c.one(0.1, (1.0, -1.0))))
each("repeat", lambda c, f: named(f, c.x(), c.indices(c.length, below=3) + 1, axis=c.axis))
each("delete", lambda c, f: named(f, c.x(), c.indices(2, below=3), axis=c.axis))
each("insert", lambda c, f: (lambda x, v: f(x, [0, 2], values=v), c.x(), c.real(2)))
each("take", lambda c, f: named(f, c.x(), c.indices(2, 2, below=9), axis=c.axis,
                                mode=c.one("wrap", "clip")))
each("split array_split", lambda c, f: named(f, c.x(), np.array([1, 2]), axis=c.axis))
each("resize", lambda c, f: named(f, c.x(), new_shape=c.one(5, (7, 11))))
each("tile", lambda c, f: named(f, c.x(), reps=c.one(2, (2, 1, 1, 2))))
each("reshape", lambda c, f: (lambda x: f(x, (-1, c.length), order="CF"[c.flag], copy=True), c.x()))
each("concatenate", lambda c, f: (lambda x: f([x, x * x], c.axis, casting="unsafe"), c.x()))
each("append", lambda c, f: (lambda x: f(x, [0.1, 0.7]), c.x()))
each("block", lambda c, f: (lambda x, y: f([[x, np.ones((2, 1))], [y, 0.1]]),
                            c.real(2, 2), c.real(1, 2)))
each("select", lambda c, f: (lambda x, d: f([x > 1, x < -1], [x * x, 0.1], d), c.x(), c.real()))
each("choose",
     lambda c, f: (lambda i, x: f(i, x, mode="wrap"), c.indices(3, below=9), c.real(2, 3)))
each("meshgrid", lambda c, f: named(f, c.real(2), c.real(3), indexing="ij", sparse=c.flag))
each("lib.stride_tricks.sliding_window_view",
     lambda c, f: named(f, c.x(), window_shape=2, axis=c.axis))
each("unique", lambda c, f: named(f, c.real(4, 3), axis=c.one(None, 0, 1), return_counts=c.flag))
each("trim_zeros", lambda c, f: (lambda x: f(np.pad(x, 2), ("f", "b", "fb")[c.flag + c.other]),
                                 c.real(4)))
each("put", lambda c, f: (edited(f), c.x(), c.indices(5, below=4), c.real(2)))
each("copyto", lambda c, f: (edited(lambda x, y: f(x, y, where=c.mask())), c.x(), c.real()))
each("fill_diagonal", lambda c, f: (edited(lambda x, v: f(x, v, c.flag)), c.real(6, 2), c.real(2)))

# Differences, grids and polynomials.
each("diff", lambda c, f: (lambda x, p: f(x, 1 + c.flag, c.axis, prepend=p), c.x(), c.real()))
each("ediff1d", lambda c, f: (lambda x, p: f(x, to_begin=p, to_end=[0.5]), c.x(), c.real(2)))
each("gradient", lambda c, f: named(f, c.x(), c.real(low=1.0), edge_order=1 + c.flag, axis=c.axes))
each("gradient", lambda c, f: named(f, c.x(), np.sort(c.real(c.length)), axis=c.axis,
                                    edge_order=1 + c.flag))
each("trapezoid", lambda c, f: named(f, c.x(), c.one(c.x(), c.real(c.length)), axis=c.axis))
each("linspace", lambda c, f: named(f, c.real(3), c.real(2, 1), num=4, endpoint=c.flag,
                                    retstep=c.other, axis=c.one(0, 1, -1)))
each("geomspace", lambda c, f: named(f, -c.positive(3), -c.positive(1), num=4, endpoint=c.flag))
each("logspace", lambda c, f: (lambda a, b, base: f(a, b, 3, base=base, axis=-c.flag),
                               c.real(2), c.real(), c.positive(2)))
each("interp",
     lambda c, f: (lambda x, xp, fp, left: f(x, xp, fp, left, period=3.1 * c.flag or None),
                             c.real(3, 3, low=-3, high=3), np.sort(c.real(4)), c.real(4), c.real()))
each("unwrap", lambda c, f: named(f, c.x(), period=1.7, axis=c.axis))
each("polyadd polysub polyval polydiv",
     lambda c, f: (f, c.positive(c.one(1, 3, 5)), c.positive(c.one(1, 2, 4))))
each("polyder", lambda c, f: named(f, c.real(5), m=c.one(0, 1, 3)))
each("polyint", lambda c, f: (lambda p, k: f(p, 2, k), c.real(3), c.real(c.one(1, 2))))
each("vander", lambda c, f: named(f, c.real(3), N=c.one(None, 2, 5), increasing=c.flag))
each("poly", lambda c, f: (f, c.one(c.real(3), np.diag([2.0, 5, 9]) + c.real(3, 3) / 9)))
each("roots", lambda c, f: (lambda p: np.sort(np.abs(f(p) - 1j)), c.positive(4)))
each("polyfit", lambda c, f: (lambda x, y, w: f(x, y, 2, w=w, cov=c.flag, full=c.other),
                              c.real(7), c.real(*c.one((7,), (7, 2))), c.positive(7)))
each("apply_along_axis", lambda c, f: (lambda x, w: f(lambda v: np.outer(v[:2], w), c.axis, x),
                                       c.x(), c.real(3)))
each("piecewise", lambda c, f: (lambda x, a: f(x, [x < -1, x > 1], [2.5, np.log, lambda v: a * v]),
                                c.x(), c.real()))

# Ufuncs and their methods.
each("fmax fmin hypot logaddexp2 float_power divmod nextafter",
     lambda c, f: (f, c.positive(), c.positive(c.shape[-1])))
each("sinc i0 modf frexp", lambda c, f: (f, c.x()))
each("add", lambda c, f: named(f, c.x(), c.real(), casting="safe", order="F"))
each("sqrt", lambda c, f: (lambda x, y: f(x, out=y * 1, where=x > 0), c.x(), c.x()))
each("add.reduce maximum.reduce logaddexp.reduce hypot.reduce fmin.reduce",
     lambda c, f: named(f, c.x(), axis=c.axes, keepdims=c.flag))
each("logaddexp.reduce", lambda c, f: named(f, c.x(), axis=c.axis, initial=0.5, where=c.mask()))
each("""subtract.reduce divide.reduce hypot.accumulate float_power.reduce multiply.accumulate
     maximum.accumulate
     logaddexp.accumulate subtract.accumulate""", lambda c, f: named(f, c.positive(), axis=c.axis))
each("add.reduceat minimum.reduceat", lambda c, f: (lambda x: f(x, [0, 2, 1, 0], c.axis), c.x()))
each("subtract.outer", lambda c, f: (f, c.real(2, 2), c.real(3)))
each("add.at multiply.at maximum.at",
     lambda c, f: (edited(f), c.real(3, 2), c.indices(5, below=3), c.real(5, 1)))
each("sin.at", lambda c, f: (edited(f), c.real(3), c.indices(5, below=3)))
each("""erf erfc erfcx erfi erfinv erfcinv dawsn ndtr ndtri log_ndtr expit logit log_expit entr
     gamma gammaln digamma loggamma rgamma expm1 log1p exp2 exp10 cbrt exp1 expi i0 i1 i0e i1e j0 j1
     y0 y1 k0 k1""", lambda c, f: (f, c.real(4, low=0.2, high=0.9)), special)
each("xlogy xlog1py rel_entr kl_div huber pseudo_huber beta betaln",
     lambda c, f: (f, c.positive(2, 1), c.positive(3)), special)
each("jv yv iv kv ive gammainc gammaincc",
     lambda c, f: (lambda x: f(1.5, x), c.positive(3)), special)
each("betainc betaincc betaincinv betainccinv fdtr fdtrc fdtri gdtr gdtrc hyp1f1",
     lambda c, f: (lambda x: f(1.5, 2, x), c.real(3, low=0.1, high=0.9)), special)
each("bdtr bdtrc bdtri nbdtr nbdtrc nbdtri lpmv",
     lambda c, f: (lambda x: f(2, np.int64(5), x), c.real(3, low=0.1, high=0.9)), special)
each("gammaincinv gammainccinv stdtr stdtrit chdtr chdtrc chdtri pdtr pdtrc pdtri yn expn",
     lambda c, f: (lambda x: f(3, x), c.real(3, low=0.2, high=0.9)), special)
each("exprel spence ellipe ellipk ellipkm1 k0e k1e sindg cosdg tandg cotdg cosm1",
     lambda c, f: (f, c.real(4, low=0.2, high=0.9)), special)
each("boxcox boxcox1p inv_boxcox inv_boxcox1p poch",
     lambda c, f: (f, c.positive(2, 1), c.positive(3)), special)
each("binom", lambda c, f: (f, c.positive(2, 1) + 2, c.positive(3)), special)
each("radian", lambda c, f: (f, c.real(3), c.real(3), c.real(3)), special)
each("expn", lambda c, f: (lambda x: f(0, x), c.positive(3)), special)
each("hyp2f1", lambda c, f: (lambda x: f(0.5, 1.5, 3, x), c.real(3, low=-0.7, high=0.7)), special)
# fmt: on
