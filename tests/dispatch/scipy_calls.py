"""SciPy's functions on `mx.np` arrays: NumPy's values, and a right gradient or an error."""

import functools
import tempfile
import warnings

import numpy
import pytest
from scipy import (
    cluster,
    constants,
    differentiate,
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    signal,
    special,
    stats,
)
from scipy.optimize import elementwise
from scipy.spatial.transform import RigidTransform, Rotation
from support import Traced, assert_close, draw, slope, variable

from dispatch import run
from opgraft import array_api, autograd, gluon, util

# Each operand is a 4 x 9 matrix of doubles between 0.1 and 0.9.
X, Y, DIRECTION = (0.5 + 0.4 * draw(4, 9, seed=seed, dtype="float64") for seed in range(3))


def space(x):
    return x.__array_namespace__()


def each(module, names, call, remark=""):
    return {
        f"{module.__name__}.{name} {remark}".strip(): functools.partial(call, getattr(module, name))
        for name in names.split()
    }


def turn(x):
    return Rotation.from_rotvec(x[:, :3])


def root(x, y):
    bracket = space(x).zeros_like(x), space(x).ones_like(x)
    return elementwise.find_root(lambda t, a: t**3 + t - a, bracket, args=(x,)).x


def minimum(x, y):
    bracket = [space(x).full_like(x, end) for end in (-2, 0.4, 3)]
    return elementwise.find_minimum(lambda t, a: (t - a) ** 2 + a**3, bracket, args=(x,)).f_x


def cubature(x, y):
    ends = space(x).zeros(1), space(x).ones(1)
    return integrate.cubature(lambda t: space(x).sin(t * x[0]), *ends).estimate


# fmt: off
WITH_GRADIENT = {
    **each(special, """cbrt cosdg cosm1 cotdg digamma ellipk ellipkm1 entr erf erfc erfcx erfinv
        exp1 exp10 exp2 expi expit exprel gamma gammaln gammasgn i0 i0e i1 i1e j0 j1 k0 k0e k1 k1e
        log_ndtr log_softmax loggamma logit logsumexp ndtr ndtri psi rgamma sinc sindg softmax
        spence tandg y0 y1 dawsn""", lambda f, x, y: f(x)),
    **each(special, """betaln binom boxcox boxcox1p huber inv_boxcox inv_boxcox1p kl_div poch
        pseudo_huber rel_entr xlog1py xlogy""", lambda f, x, y: f(x, x[::-1] * y)),
    **each(special, """chdtr chdtrc chdtri expn gammainc gammaincc gammainccinv gammaincinv pdtr
        pdtrc pdtri polygamma stdtr stdtrit yn zeta""", lambda f, x, y: f(3, x)),
    **each(special, """bdtr bdtrc bdtri betainc betaincc betaincinv fdtr fdtrc fdtri gdtr gdtrc
        hyp1f1 lpmv nbdtr nbdtrc nbdtri radian""", lambda f, x, y: f(2, 5, x)),
    **each(special, "chdtr chdtri gammainc gammaincc gammaincinv gammainccinv stdtr stdtrit",
        lambda f, x, y: f(5 * x, y), "in its shape"),
    **each(special, "betainc betaincc betaincinv fdtr fdtrc fdtri gdtr",
        lambda f, x, y: f(5 * x, 2 / x, y), "in its shapes"),
    "Hurwitz's zeta": lambda x, y: special.zeta(x + 1, y),
    "hyp2f1": lambda x, y: special.hyp2f1(0.5, y, 3, x),
    "multigammaln": lambda x, y: special.multigammaln(x + 1, 3),
    "weighted logsumexp": lambda x, y: special.logsumexp(y, axis=1, b=x),
    **each(stats, """zscore gzscore gmean hmean skew kurtosis variation sem entropy circmean
        circvar circstd kstat kstatvar tmean tvar tstd tsem tmin tmax differential_entropy iqr
        median_abs_deviation jarque_bera skewtest kurtosistest normaltest combine_pvalues describe
        gstd rankdata mode lmoment false_discovery_control""",
        lambda f, x, y: f(space(x).reshape(x, (-1,)))),
    **each(stats, """pearsonr ttest_ind ttest_rel f_oneway bartlett levene alexandergovern
        zmap kruskal mannwhitneyu wilcoxon brunnermunzel fligner mood ansari chatterjeexi
        spearmanrho cramervonmises_2samp epps_singleton_2samp""",
        lambda f, x, y: f(space(x).reshape(x, (-1,)), space(x).reshape(y, (-1,)))),
    "pearsonr of two points": lambda x, y: stats.pearsonr(x[0, :2], y[0, :2]),
    "ttest_1samp": lambda x, y: stats.ttest_1samp(x, 0.4, axis=1),
    "confidence interval": lambda x, y: stats.ttest_1samp(x, 0.4, axis=1).confidence_interval(),
    "Welch's statistic": lambda x, y: stats.ttest_ind(x, y, equal_var=False).statistic,
    "moment": lambda x, y: stats.moment(x, order=3, axis=1),
    "pmean": lambda x, y: stats.pmean(x, 3, weights=y),
    "trim_mean": lambda x, y: stats.trim_mean(x, 0.2, axis=1),
    "quantile": lambda x, y: stats.quantile(x, 0.3, axis=1),
    "chisquare": lambda x, y: stats.chisquare(10 * x),
    "power_divergence": lambda x, y: stats.power_divergence(10 * x, lambda_=0.5),
    "boxcox_llf": lambda x, y: stats.boxcox_llf(0.3, x),
    "yeojohnson_llf": lambda x, y: stats.yeojohnson_llf(0.3, x),
    "directional_stats": lambda x, y: stats.directional_stats(x).mean_direction,
    "friedmanchisquare": lambda x, y: stats.friedmanchisquare(*x),
    **each(fft, "fft ifft rfft irfft hfft ihfft fft2 ifft2 fftn ifftn rfftn irfftn rfft2 fftshift",
        lambda f, x, y: f(x)),
    "fftfreq": lambda x, y: x * fft.fftfreq(9, 0.1, xp=space(x)),
    "fht": lambda x, y: fft.fht(x, 0.1, 0.5),
    **each(signal, "fftconvolve oaconvolve", lambda f, x, y: f(x, y[:2, :3])),
    "overlap and add": lambda x, y: signal.oaconvolve(space(x).tile(x[0], (12,)), y[0, :4]),
    **each(signal, "hilbert hilbert2 envelope", lambda f, x, y: f(x)),
    "resample": lambda x, y: signal.resample(x, 6, axis=1),
    "freqz": lambda x, y: signal.freqz(x[0], y[0, :3], worN=8),
    "freqs": lambda x, y: signal.freqs(x[0], y[0, :3], worN=y[1]),
    "freqz_zpk": lambda x, y: signal.freqz_zpk(x[0], y[0], 2.0, worN=5),
    "zpk2tf": lambda x, y: signal.zpk2tf(x[0], y[0], 2.0),
    "bilinear_zpk": lambda x, y: signal.bilinear_zpk(x[0], y[0], 2.0, 3.0)[:2],
    "lp2hp": lambda x, y: signal.lp2hp(x[0], y[0], 2.0),
    "lfilter_zi": lambda x, y: signal.lfilter_zi(x[0, :3], y[0, :3]),
    "vectorstrength": lambda x, y: signal.vectorstrength(x[0], y[0]),
    "firwin": lambda x, y: signal.firwin(7, x[0, :1]),
    **each(signal.windows, "hann blackman bartlett triang parzen bohman tukey lanczos taylor",
        lambda f, x, y: x * f(9, xp=space(x))),
    "whiten": lambda x, y: cluster.vq.whiten(x),
    "trapezoid": lambda x, y: integrate.trapezoid(y, x=x),
    "cumulative_trapezoid": lambda x, y: integrate.cumulative_trapezoid(x, initial=0),
    "cumulative_simpson": lambda x, y: integrate.cumulative_simpson(x, dx=0.1),
    "romb": lambda x, y: integrate.romb(x),
    "tanhsinh": lambda x, y: integrate.tanhsinh(pow, 0, x[0], args=(x[1],)).integral,
    "nsum": lambda x, y: integrate.nsum(pow, 1, space(x).asarray(9.0), args=(x[0],)).sum,
    "cubature": cubature,
    "derivative": lambda x, y: differentiate.derivative(space(x).sin, x).df,
    "jacobian": lambda x, y: differentiate.jacobian(lambda t: t * t[::-1], x[0, :3]).df,
    "hessian": lambda x, y: differentiate.hessian(lambda t: t[0] ** 3 * t[1], x[0, :2]).ddf,
    "find_root": root,
    "find_minimum": minimum,
    "bracket_root": lambda x, y: elementwise.bracket_root(lambda t: t - 5, x).bracket,
    "Rotation.as_matrix": lambda x, y: turn(x).as_matrix(),
    "Rotation.as_euler": lambda x, y: turn(x).as_euler("xyz"),
    "Rotation.as_mrp": lambda x, y: turn(x).as_mrp(),
    "Rotation.apply": lambda x, y: turn(x).apply(y[:, :3]),
    "Rotation.from_quat": lambda x, y: Rotation.from_quat(x[:, :4]).as_rotvec(),
    "Rotation.from_euler": lambda x, y: Rotation.from_euler("ZYX", x[:, :3]).as_quat(),
    "Rotation.from_matrix": lambda x, y: Rotation.from_matrix(turn(x).as_matrix()).as_quat(),
    "Rotation.__mul__": lambda x, y: (turn(x).inv() * turn(y) ** 2).magnitude(),
    "Rotation.mean": lambda x, y: turn(x).mean().as_matrix(),
    "Rotation.align_vectors": lambda x, y: Rotation.align_vectors(x[:, :3], y[:, :3])[1],
    "RigidTransform": lambda x, y: RigidTransform.from_exp_coords(x[:, :6]).inv().apply(y[:, :3]),
    "convert_temperature": lambda x, y: constants.convert_temperature(x, "C", "F"),
    "block_diag": lambda x, y: linalg.block_diag(x, y),
    "orthogonal_procrustes": lambda x, y: linalg.orthogonal_procrustes(x.T, y.T),
    "RBFInterpolator": lambda x, y: interpolate.RBFInterpolator(y.T[:, :2], x[0])(x[:, :2]),
    "zetac": lambda x, y: special.zetac(x + 1),
    "Riemann's zeta": lambda x, y: special.zeta(x + 1),
    "Welch's p-value": lambda x, y: stats.ttest_ind(x, y, equal_var=False).pvalue,
}
# SciPy gives these to its compiled code, but for the last, which has no rule for that argument.
WITHOUT_GRADIENT = {
    **each(fft, "dct idst dctn", lambda f, x, y: f(x)),
    **each(signal, "convolve correlate convolve2d", lambda f, x, y: f(x, y[:2, :3])),
    **each(signal, "detrend medfilt wiener", lambda f, x, y: f(x)),
    "resample_poly": lambda x, y: signal.resample_poly(x, 2, 3, axis=1),
    "lfilter": lambda x, y: signal.lfilter(y[0], y[1, :1], x),
    "sosfilt": lambda x, y: signal.sosfilt(space(x).asarray([[1, 0.2, 0.1, 1, 0.3, 0.1]]), x),
    "welch": lambda x, y: signal.welch(x, nperseg=4),
    "savgol_filter": lambda x, y: signal.savgol_filter(x, 5, 2),
    "vq": lambda x, y: cluster.vq.vq(x, y),
    "kmeans2": lambda x, y: cluster.vq.kmeans2(x.T, x.T[:2], minit="matrix"),
    "linkage": lambda x, y: cluster.hierarchy.linkage(x),
    "simpson": lambda x, y: integrate.simpson(x, x=space(x).cumulative_sum(y, axis=1)),
    "gaussian_filter": lambda x, y: ndimage.gaussian_filter(x, 1),
    "hyp1f1": lambda x, y: special.hyp1f1(x, 2, y),
}
# fmt: on


def flat(result, xp):
    """All the numbers of a result as one real vector."""
    if hasattr(result, "pvalue"):
        result = result.statistic, result.pvalue
    if isinstance(result, tuple | list):
        return xp.concat([flat(part, xp) for part in result])
    numbers = xp.reshape(xp.asarray(result, dtype=xp.complex128), (-1,))
    return xp.real(numbers) + 2 * xp.imag(numbers)


def recorded(call):
    """The gradient of a weighted sum of the result along `DIRECTION`, and that by differences."""
    x, expected = variable(X), flat(call(X.copy(), Y.copy()), numpy)
    weights = draw(expected.size, dtype="float64")
    with autograd.record():
        result = flat(call(x, array_api.asarray(Y)), array_api)
        total = result @ weights + 0 * x.sum()
    assert_close(result, expected, 1e-11)
    total.backward()
    differences = slope(
        lambda t: flat(call(X + t * DIRECTION, Y.copy()), numpy) @ weights, 0.0, 1e-5
    )
    return numpy.vdot(x.grad.asnumpy(), DIRECTION), differences


def keeps_gradient(call):
    assert_close(*recorded(call), 1e-6)


def refuses_gradient(call):
    with pytest.raises(NotImplementedError, match="no gradient"):
        recorded(call)


def hybridizes(call):
    """A function that looks at values makes its block run eagerly, with a warning."""
    block = Traced(lambda x, y: flat(call(x, y), array_api))
    for x, y in (X, Y), (Y, X):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Traced runs eagerly")
            result = block(array_api.asarray(x), array_api.asarray(y))
        assert_close(result, flat(call(x.copy(), y.copy()), numpy), 1e-9)


def exports():
    """A model file names a ufunc, which SciPy has replaced with a wrapper."""
    x, block = array_api.asarray(X), Traced(lambda x: special.chdtr(3, x) + special.gammaln(x))
    expected = block(x)
    with tempfile.TemporaryDirectory() as folder, util.np_shape(), util.np_array():
        graph, weights = block.export(f"{folder}/model")
        assert_close(gluon.SymbolBlock.imports(graph, ["data"], weights)(x), expected, 1e-15)


def checks():
    yield "export", exports
    for name, call in WITH_GRADIENT.items():
        yield name, functools.partial(keeps_gradient, call)
        yield f"{name}, hybridized", functools.partial(hybridizes, call)
    for name, call in WITHOUT_GRADIENT.items():
        yield name, functools.partial(refuses_gradient, call)


if __name__ == "__main__":
    run(checks())
