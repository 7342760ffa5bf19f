"""Every boundary mode is covered, and `output` may be an array or a dtype. The weights, `sigma`,
`cval` and the coordinates have gradients too. Filters compute float32 in float32, and a result of
integers is SciPy's own. Complex weights have no gradient. A NaN spoils only the windows that hold
it, where SciPy's `uniform_filter` spoils the rest of the line.
"""

import numpy as np
from scipy import ndimage

draw = np.random.default_rng(4).normal
IMAGE, PATCH, TAPS, LINE = (draw(size=shape) for shape in ((5, 6), (2, 3), 4, 50))
POINTS = np.array([[0.3, 2.7, 3.4, -1.3, 6.2], [4.6, 1.2, 0.3, 2.8, -7.4]])
MODES = "reflect", "constant", "nearest", "mirror", "wrap"


def in_each_mode(function, weights, **options):
    def call(x, w):
        return [function(x, w, mode=mode, cval=0.5, **options) for mode in MODES]

    return call, (IMAGE, weights)


def into_an_array(x):
    out = np.zeros((2, *x.shape), x.dtype)
    ndimage.gaussian_filter(x, 0.8, output=out[1])
    return out


def sampled(order, mode, **options):
    def call(x, points):
        return ndimage.map_coordinates(x, points, order=order, mode=mode, cval=0.5, **options)

    return {f"ndimage.map_coordinates {order} {mode}": (call, (IMAGE, POINTS))}


CALLS = {
    "ndimage.correlate1d": in_each_mode(ndimage.correlate1d, TAPS, axis=0, origin=1),
    "ndimage.convolve1d": in_each_mode(ndimage.convolve1d, TAPS),
    "ndimage.correlate": (lambda x, w: ndimage.correlate(x, w, origin=(-1, 1)), (IMAGE, PATCH)),
    "ndimage.convolve": (lambda x, w: ndimage.convolve(x, w, mode="wrap"), (IMAGE, PATCH)),
    "ndimage.uniform_filter": (lambda x: ndimage.uniform_filter(x, (2, 3)), (IMAGE,)),
    "ndimage.uniform_filter1d": (lambda x: ndimage.uniform_filter1d(x, 34, origin=2), (LINE,)),
    "ndimage.gaussian_filter": (
        lambda x: ndimage.gaussian_filter(x, (2, 0.7), (0, 3), mode=["mirror", "nearest"]),
        (IMAGE,),
    ),
    "ndimage.gaussian_filter output": (into_an_array, (IMAGE,)),
    "ndimage.gaussian_filter1d": (
        lambda x, sigma: ndimage.gaussian_filter1d(x, sigma[0], 0, order=1),
        (IMAGE, np.array([0.8])),
    ),
    "ndimage.gaussian_laplace": (lambda x: ndimage.gaussian_laplace(x, 1, truncate=2), (IMAGE,)),
    "ndimage.gaussian_gradient_magnitude": (
        lambda x: ndimage.gaussian_gradient_magnitude(x, 0.7, mode="constant"),
        (IMAGE,),
    ),
    "ndimage.sobel": (lambda x: ndimage.sobel(x, 0, mode="constant", cval=1.0), (IMAGE,)),
    "ndimage.prewitt": (lambda x: ndimage.prewitt(x, output=float), (IMAGE,)),
    "ndimage.laplace": (lambda x: ndimage.laplace(x, mode="wrap"), (IMAGE,)),
    "ndimage.spline_filter": (lambda x: ndimage.spline_filter(x, mode="reflect"), (IMAGE,)),
    "ndimage.spline_filter complex": (
        lambda x: ndimage.spline_filter(x * 1j, 2, complex),
        (IMAGE,),
    ),
    "ndimage.spline_filter1d": (lambda x: ndimage.spline_filter1d(x, 5), (LINE,)),
    **sampled(0, "wrap"),
    **sampled(1, "constant"),
    **sampled(1, "reflect"),
    **sampled(2, "grid-wrap"),
    **sampled(3, "nearest"),
    **sampled(3, "grid-constant"),
    **sampled(5, "mirror", prefilter=False),
}
