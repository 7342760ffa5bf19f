"""Small networks and fits."""

import numpy as np

from benchmarks.programs.table import program


def _convolved(images, weights):
    size, (count, height, width, _) = weights.shape[0], images.shape
    out = np.empty((count, height - size + 1, width - size + 1, weights.shape[3]), images.dtype)
    for i in range(height - size + 1):
        for j in range(width - size + 1):
            window = images[:, i : i + size, j : j + size, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis], axis=(1, 2, 3))
    return out


def _pooled(x):
    out = np.empty([x.shape[0], x.shape[1] // 2, x.shape[2] // 2, x.shape[3]], dtype=x.dtype)
    for i in range(x.shape[1] // 2):
        for j in range(x.shape[2] // 2):
            out[:, i, j, :] = np.max(x[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2))
    return out


def _softmax(x):
    grown = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return grown / np.sum(grown, axis=-1, keepdims=True)


def _singles(r, *shapes):
    return [r.normal(size=shape).astype("float32") * 0.3 for shape in shapes]


@program(lambda r, n: _singles(r, (n(16), 24, 24, 3), (5, 5, 3, 8), (800, 10)))
def small_network(images, filters, head):
    x = _pooled(np.maximum(_convolved(images, filters), 0))
    return _softmax(np.reshape(x, (len(x), -1)) @ head)


@program(lambda r, n: _singles(r, (n(16), 8, n(128), n(128))))
def attention_weights(scores):
    return _softmax(scores)


@program(lambda r, n: (r.normal(size=(n(500), 8)), *r.normal(size=(2, 16, 16)) / 4))
def recurrent_cell(inputs, w, u):
    hidden, outputs = np.zeros(16), []
    for x in inputs:
        gate = 1 / (1 + np.exp(-(u @ hidden)))
        hidden = gate * hidden + (1 - gate) * np.tanh(w @ np.concatenate((x, hidden[:8])))
        outputs.append(hidden)
    return np.stack(outputs)


@program(lambda r, n: (r.normal(size=(n(2000), 20)), r.uniform(size=n(2000)), n(100)))
def descent(x, y, steps):
    w = np.zeros(x.shape[1])
    for _ in range(steps):
        w -= 0.5 * x.T @ (1 / (1 + np.exp(-x @ w)) - y) / len(y)
    return w


@program(lambda r, n: (r.normal(size=(n(4000), 3)), 6))
def clusters(points, count):
    centres = points[:count].copy()
    for _ in range(12):
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(count):
            centres[k] = points[nearest == k].mean(axis=0)
    return centres


@program(lambda r, n: (r.normal(size=(n(1500), n(1500))),))
def traced_shift(a):
    total = 0.0
    for i in range(len(a)):
        total += np.tanh(a[i, i])
    return a + total
