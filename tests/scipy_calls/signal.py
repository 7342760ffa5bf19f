"""Filters have gradients in their coefficients and their state too. A real convolution with at
most 128 taps is summed directly whatever the method, so a NaN spoils only the results near it.
Without a gradient: `filtfilt` by Gustafsson's method, and the design of filters.
"""

import numpy as np
from scipy import signal

draw = np.random.default_rng(3).normal
LINE, TAPS, IMAGE, PATCH = (draw(size=shape) for shape in (14, 4, (5, 6), (2, 3)))
LONG, ROWS = draw(size=140), draw(size=(2, 16))
B, A = np.array([0.3, 0.5, -0.2]), np.array([1.2, -0.5, 0.3, 0.1])
SECTIONS = np.array([[0.3, 0.5, 0.2, -0.5, 0.3], [1, -0.4, 0.1, 0.2, 0.4]])
MODES = "full", "same", "valid"


def in_each_mode(function, *examples, **options):
    return lambda x, y: [function(x, y, mode, **options) for mode in MODES], examples


def at_each_boundary(function):
    def call(x, y):
        beyond = [function(x, y, "same", "symm"), function(x, y, "full", "wrap")]
        return function(x, y, mode="same", fillvalue=0.5), function(y, x, "valid"), beyond

    return call, (IMAGE, PATCH)


def sections(rows):
    return np.concatenate([rows[:, :3], np.ones((2, 1), rows.dtype), rows[:, 3:]], axis=1)


def designed(x):
    b, a = signal.butter(2, np.array([0.2, 0.5]), "band")
    taps = signal.firwin(5, 0.3) * signal.get_window("hann", 5)
    response = signal.sosfilt(signal.butter(2, 0.3, output="sos"), np.ones(len(x)))
    return signal.lfilter(b, a, x), signal.convolve(x, taps, "same") * response


CALLS = {
    "signal.convolve": in_each_mode(signal.convolve, LINE, TAPS),
    "signal.convolve long": in_each_mode(signal.convolve, LONG, LONG[:130], method="direct"),
    "signal.correlate": in_each_mode(signal.correlate, PATCH, IMAGE),
    "signal.correlate complex": (
        lambda x, y: signal.correlate(x, y + 1j * y * y, "same", method="fft"),
        (LINE, TAPS),
    ),
    "signal.convolve2d": at_each_boundary(signal.convolve2d),
    "signal.correlate2d": at_each_boundary(signal.correlate2d),
    "signal.fftconvolve": in_each_mode(signal.fftconvolve, IMAGE, PATCH),
    "signal.fftconvolve axes": in_each_mode(signal.fftconvolve, PATCH, ROWS, axes=1),
    "signal.oaconvolve": in_each_mode(signal.oaconvolve, LONG, LONG[:130]),
    "signal.lfilter": (lambda b, a, x: signal.lfilter(b, a, x), (B, A, ROWS)),
    "signal.lfilter state": (
        lambda b, a, x, state: signal.lfilter(b, a, x, 0, zi=state),
        (B, A, IMAGE, IMAGE[:3]),
    ),
    "signal.lfilter finite": (lambda b, x: signal.lfilter(b, 2.0, x, axis=0), (B, IMAGE)),
    "signal.lfilter designed": (designed, (LINE,)),
    "signal.lfilter_zi": (lambda b, a: signal.lfilter_zi(b, a), (B, A)),
    "signal.filtfilt": (lambda b, a, x: signal.filtfilt(b, a, x), (B, A, ROWS)),
    "signal.sosfilt": (
        lambda rows, x: signal.sosfilt(sections(rows), x.T, 0, np.stack([x[:, :2], x[:, 2:4]])),
        (SECTIONS, ROWS),
    ),
    "signal.sosfilt_zi": (lambda rows: signal.sosfilt_zi(sections(rows)), (SECTIONS,)),
    "signal.sosfiltfilt": (
        lambda rows, x: signal.sosfiltfilt(sections(rows), x, padtype="even"),
        (SECTIONS, ROWS),
    ),
}
