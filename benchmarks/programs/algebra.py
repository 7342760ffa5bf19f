"""Factorizations and solvers written as loops, and transforms."""

import numpy as np

from benchmarks.programs.table import program


def _definite(r, n):
    a = r.normal(size=(n, n))
    return a @ a.T / n + np.eye(n)


def _sparse_rows(r, rows):
    starts = np.concatenate([[0], np.cumsum(r.permutation(rows) % 12)]).astype("uint32")
    columns = r.integers(0, rows, starts[-1]).astype("uint32")
    return starts, columns, r.normal(size=starts[-1]), r.normal(size=rows)


@program(lambda r, n: (_definite(r, n(120)),))
def cholesky_in_place(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])


@program(lambda r, n: (_definite(r, n(100)), r.normal(size=n(100))))
def lu_and_solve(a, b):
    n, x = len(b), np.zeros_like(b)
    for i in range(n):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, n):
            a[i, j] -= a[i, :i] @ a[:i, j]
    for i in range(n):
        b[i] -= a[i, :i] @ b[:i]
    for i in range(n - 1, -1, -1):
        x[i] = (b[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x


@program(lambda r, n: (r.normal(size=(n(120), n(120))),))
def pivoted_elimination(a):
    sign = 1
    for k in range(len(a) - 1):
        best = k + np.argmax(np.abs(a[k:, k]))
        if best != k:
            a[[k, best]] = a[[best, k]]
            sign = -sign
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return sign


@program(lambda r, n: (r.normal(size=(n(150), n(80))) + np.eye(n(150), n(80)),))
def orthogonalized(a):
    q, r = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]))
    for k in range(a.shape[1]):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, a.shape[1]):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@program(lambda r, n: (r.uniform(size=n(800)) / n(800),))
def toeplitz_recursion(r):
    y, alpha, beta = np.empty_like(r), -r[0], 1.0
    y[0] = alpha
    for k in range(1, len(r)):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@program(lambda r, n: (r.normal(size=(n(70), n(70))), r.normal(size=(n(70), n(50))), 1.5))
def rank_update(c, a, weight):
    for i in range(len(a)):
        c[i, : i + 1] *= 0.5
        for k in range(a.shape[1]):
            c[i, : i + 1] += weight * a[i, k] * a[: i + 1, k]


@program(lambda r, n: (r.normal(size=(n(400), n(200))),))
def correlations(data):
    spread = np.std(data, axis=0)
    spread[spread <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(len(data)) * spread
    table = np.eye(data.shape[1], dtype=data.dtype)
    for i in range(data.shape[1] - 1):
        table[i + 1 :, i] = table[i, i + 1 :] = data[:, i] @ data[:, i + 1 :]
    return table


@program(lambda r, n: (*r.normal(size=(2, n(50), n(50))),))
def product_by_element(a, b):
    c = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for j in range(b.shape[1]):
            total = 0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            c[i, j] = total
    return c


@program(lambda r, n: (_definite(r, n(300)), r.normal(size=n(300))))
def conjugate_gradients(a, b):
    a, x, residual = (a + a.T) / 2, np.zeros(len(b)), b
    direction, old = residual, b @ b
    for _ in range(200):
        moved = a @ direction
        step = old / (direction @ moved)
        x, residual = x + step * direction, residual - step * moved
        new = residual @ residual
        if np.sqrt(new) < 1e-10:
            break
        direction, old = residual + new / old * direction, new
    return x


@program(lambda r, n: _sparse_rows(r, n(8000)))
def sparse_product(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@program(lambda r, n: (r.normal(size=2 ** n(14)),))
def radix_two(signal):
    x = signal.astype(np.complex128).reshape(1, -1)
    while x.shape[1] > 1:
        half = x.shape[1] // 2
        turn = np.exp(-1j * np.pi * np.arange(x.shape[0]) / x.shape[0])[:, None]
        even, odd = x[:, :half], turn * x[:, half:]
        x = np.vstack((even + odd, even - odd))
    return np.abs(x.ravel())


@program(lambda r, n: (r.normal(size=(n(24), n(24))), r.normal(size=(n(24), 4)), n(60)))
def contour(matrix, probes, points):
    total = np.zeros(probes.shape, dtype=np.complex128)
    for k in range(points):
        z = 9 * np.exp(2j * np.pi * (k + 0.5) / points)
        shifted = z * np.eye(len(matrix)) - matrix
        total += z * np.linalg.solve(shifted, probes.astype(np.complex128))
    return total.real / points


@program(lambda r, n: (r.normal(size=n(256)), n(100)))
def spectral_steps(u, steps):
    damping = np.exp(-0.1 * np.arange(len(u) // 2 + 1) / len(u))
    for _ in range(steps):
        u = np.fft.irfft(np.fft.rfft(u + 0.01 * np.sin(u)) * damping, len(u))
    return u
