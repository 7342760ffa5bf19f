"""Stencils, sweeps and weather."""

import numpy as np

from benchmarks.programs.table import program


@program(lambda r, n: (n(400), r.normal(size=n(4000)), r.normal(size=n(4000))))
def rod(steps, a, b):
    for _ in range(1, steps):
        b[1:-1] = 0.33 * (a[:-2] + a[1:-1] + a[2:])
        a[1:-1] = 0.33 * (b[:-2] + b[1:-1] + b[2:])


@program(lambda r, n: (r.normal(size=(n(40),) * 3), n(30)))
def heated_cube(u, steps):
    u, new = u.copy(), u.copy()
    for _ in range(steps):
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        around += u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        new[1:-1, 1:-1, 1:-1] = 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * around
        u, new = new, u
    return u


@program(lambda r, n: (r.normal(size=(n(100), n(100))), 12))
def relaxation(a, sweeps):
    for _ in range(sweeps):
        for i in range(1, a.shape[0] - 1):
            a[i, 1:-1] += a[i - 1, 1:-1] + a[i + 1, 1:-1] + a[i, 2:]
            for j in range(1, a.shape[1] - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 5.0


@program(lambda r, n: (*r.normal(size=(3, n(200), n(220))), r.normal(size=n(40))))
def fields(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


def _pressure(p, source, rounds):
    for _ in range(rounds):
        old = p.copy()
        around = old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]
        p[1:-1, 1:-1] = around / 4 - source[1:-1, 1:-1]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[-1, :] = 0


@program(lambda r, n: (*r.normal(size=(3, n(60), n(60))) * 0.1, n(20), 0.01))
def cavity(u, v, p, steps, dt):
    source = np.zeros(u.shape)
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        across, up = un[1:-1, 2:] - un[1:-1, :-2], vn[2:, 1:-1] - vn[:-2, 1:-1]
        source[1:-1, 1:-1] = dt * (across + up - across**2 - up**2)
        _pressure(p, source, 20)
        u[1:-1, 1:-1] -= dt * (un[1:-1, 1:-1] * across + p[1:-1, 2:] - p[1:-1, :-2])
        v[1:-1, 1:-1] -= dt * (vn[1:-1, 1:-1] * up + p[2:, 1:-1] - p[:-2, 1:-1])
        u[-1, :] = 1


@program(lambda r, n: (r.normal(size=(n(50), n(50))), 1e-3))
def until_steady(load, tolerance):
    u, change, count = np.zeros_like(load), 1.0, 0
    while change > tolerance:
        old = u.copy()
        u[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]) / 4.1
        u += load
        change = np.sum(np.abs(u - old)) / np.sum(np.abs(u))
        count += 1
    return u, count


@program(lambda r, n: (*r.uniform(0.1, 1, (3, n(60), n(60), n(40))),))
def vertical_columns(wind, state, tendency):
    levels = wind.shape[2]
    upper, right = np.ndarray(wind.shape, wind.dtype), np.empty_like(wind)
    upper[:, :, 0] = wind[:, :, 0] / (3 - wind[:, :, 0])
    right[:, :, 0] = state[:, :, 0] + tendency[:, :, 0]
    for k in range(1, levels):
        lower = -0.25 * (wind[:, :, k] + wind[:, :, k - 1])
        divisor = 1.0 / (3 - lower - upper[:, :, k - 1] * lower)
        upper[:, :, k] = wind[:, :, k] * divisor
        right[:, :, k] = (state[:, :, k] - right[:, :, k - 1] * lower) * divisor
    below = right[:, :, levels - 1].copy()
    for k in range(levels - 2, -1, -1):
        below[:] = right[:, :, k] - upper[:, :, k] * below
        tendency[:, :, k] = below - state[:, :, k]


@program(
    lambda r, n: (r.normal(size=(n(64) + 4, n(64) + 4, n(60))), np.zeros((n(64), n(64), n(60))))
)
def limited_diffusion(field, out):
    curve = 4 * field[1:-1, 1:-1] - field[2:, 1:-1] - field[:-2, 1:-1]
    curve -= field[1:-1, 2:] + field[1:-1, :-2]
    step = curve[1:, 1:-1] - curve[:-1, 1:-1]
    flux = np.where(step * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, step)
    out[:] = field[2:-2, 2:-2] - 0.1 * (flux[1:] - flux[:-1])


@program(lambda r, n: (r.normal(size=(n(300), n(200))).astype("float32"), 0.25))
def recursive_blur(image, rate):
    forward, backward, decay = np.empty_like(image), np.empty_like(image), np.exp(-rate)
    forward[:, 0], backward[:, -1] = image[:, 0], 0.0
    for j in range(1, image.shape[1]):
        forward[:, j] = image[:, j] + decay * forward[:, j - 1]
    for j in range(image.shape[1] - 2, -1, -1):
        backward[:, j] = image[:, j + 1] + decay * backward[:, j + 1]
    return (1 - decay) * (forward + backward)


@program(lambda r, n: (r.normal(size=(n(120), n(120))), n(20)))
def periodic_growth(u, steps):
    for _ in range(steps):
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
        u = u + 0.05 * (around - 4 * u + u - u**3)
    return u


@program(lambda r, n: (r.normal(size=(n(150), n(150))),))
def edges_by_element(image):
    out = np.zeros_like(image)
    for i in range(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            slope = np.sqrt(
                (image[i + 1, j] - image[i - 1, j]) ** 2 + (image[i, j + 1] - image[i, j - 1]) ** 2
            )
            if slope > 1:
                out[i, j] = slope
    return out
