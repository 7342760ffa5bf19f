"""Dynamic programming, searching and bits."""

import numpy as np

from benchmarks.programs.table import program


@program(lambda r, n: (r.integers(0, 4, n(250)), r.integers(0, 4, n(200))))
def edit_distance(a, b):
    before = np.arange(len(b) + 1)
    for i, x in enumerate(a, 1):
        row = np.empty_like(before)
        row[0] = i
        for j, y in enumerate(b, 1):
            row[j] = min(before[j] + 1, row[j - 1] + 1, before[j - 1] + (x != y))
        before = row
    return before[-1]


def _pairs_up(first, second):
    if first + second == 3:
        return 1
    return 0


@program(lambda r, n: (r.integers(0, 4, n(70)).astype("int32"),))
def folding(bases):
    n = len(bases)
    best = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            best[i, j] = max(best[i, j - 1], best[i + 1, j])
            if i < j - 1:
                best[i, j] = max(best[i, j], best[i + 1, j - 1] + _pairs_up(bases[i], bases[j]))
            for k in range(i + 1, j):
                best[i, j] = max(best[i, j], best[i, k] + best[k + 1, j])
    return best


@program(lambda r, n: (r.uniform(1, 9, (n(200), n(200))),))
def shortest_paths(path):
    for k in range(len(path)):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@program(lambda r, n: (r.integers(1, 30, n(100)), r.uniform(size=n(100)), n(600)))
def knapsack(weights, values, room):
    best = [0.0] * (room + 1)
    for weight, value in zip(weights, values):  # noqa: B905
        for used in range(room, weight - 1, -1):
            if best[used - weight] + value > best[used]:
                best[used] = best[used - weight] + value
    return best[room]


@program(lambda r, n: (r.normal(size=(12, 12)), r.normal(size=(n(2000), 12))))
def likeliest_states(moves, evidence):
    score, came_from = evidence[0].copy(), np.zeros(evidence.shape, np.int64)
    for t in range(1, len(evidence)):
        options = score[:, None] + moves
        came_from[t] = options.argmax(axis=0)
        score = options.max(axis=0) + evidence[t]
    path = [int(score.argmax())]
    for t in range(len(evidence) - 1, 0, -1):
        path.append(came_from[t, path[-1]])
    return score.max(), np.array(path)[::-1]


@program(lambda r, n: (r.integers(0, 256, n(10000)).astype("uint8"),))
def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0xEDB88320 if crc & 1 else crc >> 1
    return ~crc & 0xFFFFFFFF


@program(lambda r, n: (r.integers(1, 10000, n(2000)),))
def longest_chain(starts):
    longest = 0
    for start in starts:
        number, length = int(start), 0
        while number != 1:
            number = number // 2 if number % 2 == 0 else 3 * number + 1
            length += 1
        longest = max(longest, length)
    return longest


def _position(ordered, x):
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] == x:
            return middle
        if ordered[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@program(lambda r, n: (r.uniform(size=n(400)), r.uniform(size=n(3000))))
def sort_and_bin(edges, samples):
    for i in range(1, len(edges)):
        j = i
        while j > 0 and edges[j - 1] > edges[j]:
            edges[j - 1], edges[j] = edges[j], edges[j - 1]
            j -= 1
    totals = np.zeros(len(edges) + 1)
    for x in samples:
        totals[_position(edges, x)] += x
    return totals


@program(lambda r, n: (np.linspace(-2, 0.6, n(150)), np.linspace(-1.2, 1.2, n(120)), 50))
def escape_times(xs, ys, most):
    c = xs + ys[:, None] * 1j
    z, count = np.zeros(c.shape, np.complex128), np.zeros(c.shape, np.int64)
    for turn in range(most):
        inside = np.less(abs(z), 2.0)
        count[inside] = turn
        z[inside] = z[inside] ** 2 + c[inside]
    return count


@program(lambda r, n: (r.uniform(size=n(100000)), r.uniform(size=n(100000)), n(200)))
def ring_means(radius, data, rings):
    means, widest = np.zeros(rings), 1.01 * radius.max()
    for i in range(rings):
        chosen = np.logical_and(widest * i / rings <= radius, radius < widest * (i + 1) / rings)
        means[i] = data[chosen].sum() / max(chosen.sum(), 1)
    return means


@program(lambda r, n: (r.uniform(0.01, 0.99, n(400000)), r.uniform(size=n(400000))))
def histograms(radius, data):
    totals = np.zeros(50)
    np.add.at(totals, (radius * 50).astype(np.int64), data)
    return totals, np.histogram(radius, 50)[0], np.cumsum(data)[-1]
