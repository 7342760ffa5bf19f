"""Drawing a function. It is a tree of lines, so that any branch of it can be cut."""

import random
from typing import NamedTuple

import numpy

LENGTH, ROWS = 12, 10
_HEAD = """import math
import numpy as np

def softened(p, q):
    if p > q:
        return p - 0.5 * q
    return math.tanh(q) * p

def shifted(w, by):
    w[1:] = w[:-1] * 0.5 + by
    return w[::-1]

def first_above(w, level):
    for at, each in enumerate(w):
        if each > level:
            return at
    return 0

def program(a, b, m, picks, x, n):
    y, k, c, u, v, kept = 0.5, 1, a * 0.5, b.copy(), b[::-1] + 1, [0.25]
    z, counts = a + 1j * b, picks * 2
"""
_RESULT = "return x, y, k, c * 1, u * 1, v * 1, np.array(kept), z.real + z.imag, counts"


class Line(NamedTuple):
    text: str
    body: tuple = ()


def source_of(lines):
    def indented(lines, depth):
        for text, body in lines:
            yield "    " * depth + text
            if text.endswith(":"):
                yield from indented(body or [Line("pass")], depth + 1)

    return _HEAD + "\n".join(indented([*lines, Line(_RESULT)], 1)) + "\n"


def arguments_for(seed):
    r = numpy.random.default_rng(seed)
    arrays = r.normal(size=LENGTH), r.normal(size=LENGTH), r.normal(size=(ROWS, LENGTH))
    return [*arrays, r.integers(0, ROWS, LENGTH), float(r.normal()), 9]


def program_for(seed):
    return _Writer(random.Random(seed)).block(0, 2, 5)


# Each capital in braces is drawn anew: a Float, an Integer, a Position below ROWS, a Test, a Vector
# of LENGTH elements, a Writable one, a Slice, an Operator or an Elementwise function. A repeated
# lower-case letter is drawn once.
_LEAVES = {
    "F": ["x", "y", "0.3", "-1.5", "{W}[{P}]", "m[{P}, {P}]", "kept[-1]", "{W}[-1 - {P}]"],
    "I": ["k", "n", "2", "-3", "{P}", "picks[{P}]", "len(kept)"],
    "P": ["0", "3", "n", "k % 10", "picks[4]"],
    "T": ["{F} > {F}", "{I} < {I}", "{I} % 2 == 0", "{F} <= 0.1"],
    "V": ["{W}"],
    "W": ["a", "b", "c", "u", "v", "m[{P}]", "a[::-1]", "m.T[:, {P}]", "m.reshape(-1)[5:17]"],
    "S": [":{P}", "{P}:", "1:-1", "::2", "{P}:{P}", "{P}::-1", "-3:", "{I}:{I}", "1::3"],
    "O": ["+", "-", "*"],
    "E": ["np.tanh", "np.sin", "np.cos", "np.arctan", "abs"],
}
_BRANCHES = {
    "F": [
        *("({F} {O} {F})", "{E}({F})", "math.sin({F})", "{F} / (1.5 + {f} * {f})", "{I} * 0.1"),
        *("min({F}, {F})", "max({F}, {F}, 0.0)", "({F} if {T} else {F})", "softened({F}, {F})"),
        *("({V}).sum()", "({V})[{S}].sum()", "({V}).max()", "np.dot({W}[{s}], {W}[{s}])"),
        *("float({V} @ {V})", "sum(e * 0.5 for e in {W}[{S}])", "m[{S}, {S}].sum() * 0.1"),
        *("({v})[{v} > 0].sum()", "np.mean({V})", "math.sqrt(1 + {f} * {f})", "abs(z[{P}] + 3)"),
        *("np.linalg.norm({V})", "({V}).std()", "np.trace(m) * 0.1", "max({W})", "min({W}[3:])"),
        "np.linalg.solve(m[:3, :3] + 9 * np.eye(3), {W}[:3])[1]",
    ],
    "I": [
        *("({I} {O} {I})", "({I} // 3)", "({I} % 5)", "({I} ^ {I})", "({I} >> 1)", "abs({I})"),
        *("int({F})", "min({I}, {I})", "int(np.argmax({V}))", "int(({V} > 0).sum())"),
        *("first_above({W}, {F})", "len({W}[{S}])", "int(counts[{P}])", "({I} & 6)"),
    ],
    "P": ["({I} % 10)", "min(abs({I}), 9)"],
    "T": ["({T} and {T})", "({T} or {T})", "(not {T})", "({V} > 2).any()", "0 < {I} < 7"],
    "V": [
        *("({V} {O} {V})", "({V} {O} {F})", "{E}({V})", "np.where({V} > 0, {V}, {F})"),
        *("np.maximum({V}, {V})", "{W}[picks]", "np.roll({V}, {I})", "np.cumsum({V}) * 0.2"),
        *("m.sum(axis=0) * 0.2", "m.max(axis=0)", "{W}[:10] @ m * 0.1", "np.flip({V})"),
        *("np.concatenate(({W}[{p}:], {W}[:{p}]))", "np.array([e * {F} for e in {W}])"),
        *("np.sort({V})", "(z * z).imag * 0.1", "np.clip({V}, -0.5, 0.7)", "np.full(12, {F})"),
        *("np.outer({V}, {V}).mean(axis=1)", "({V}).reshape(3, 4).T.ravel()", "counts * 0.1"),
        *("np.add.outer({V}, {V}).min(axis=0)", "np.fft.fft({V}).real * 0.1"),
    ],
}
_SIMPLE = [
    *("x = math.tanh({F})", "y = {E}({F})", "y += math.sin({F})", "k = int({I} % 50)", "k += 1"),
    *("x, y = y, x", "{W}[{P}] = {E}({F})", "{W}[{P}] {O}= math.cos({F})", "c = np.tanh({V})"),
    *("m[{P}, {P}] = math.sin({F})", "{W}[{s}] = np.sin({V})[{s}]", "{W}[{S}] = math.sin({F})"),
    *("{W}[{s}] {O}= np.cos({W}[{s}])", "{w}[1:] = {w}[:-1]", "{w}[:-2] += 0.1 * {w}[2:]"),
    *("{W}[:] = np.tanh({V})", "u, v = v, u", "u = np.sin({V})", "v *= 0.9", "c, u = u * 0.5, c"),
    *("{w}[{p}], {w}[{q}] = {w}[{q}], {w}[{p}]", "{W}[{V} > 0] = math.sin({F})"),
    *("mask = {V} > 0; {w}[mask] = np.sin({w}[mask] + {W}[mask])", "{W}[picks] = np.cos({V})"),
    *("np.add.at({W}, picks, np.sin({V}) * 0.1)", "kept.append(math.sin({F}))"),
    *("m[{s}, {t}] = np.tanh(m[{s}, {t}] + {F})", "m[:, {P}] = np.sin({W}[2:])", "m *= 0.9"),
    *("m[:, :10] = 0.5 * (m[:, :10] + m[:, :10].T)", "part = {W}[{S}]; part *= math.cos({F})"),
    *("c = shifted({W}, math.sin({F})) * 1", "np.multiply({V}, 0.1, out={W})", "a, b = b, a"),
    *("z = z * 0.5j + np.sin({V})", "z[{P}] = math.sin({F}) * (1 - 2j)", "counts[{P}] += {I} % 4"),
    *("m[[{p}, {q}]] = m[[{q}, {p}]]", "m[1:-1, 1:-1] = 0.5 * (m[2:, 1:-1] + m[1:-1, :-2])"),
    *("mask = {V} > 0; {W}[mask] {O}= 0.5", "mask = m > {F}; m[mask] = np.cos(m[mask])"),
]
_RARE = ["x = {W}[{I}]", "y = x / ({I} % 3)", "u = a", "v = {W}", "k = k ** 9 + 2", "c = c[::-1]"]
_LOOPS = [
    *("for {i} in range(10):", "for {i} in range(n):", "for {i} in range(3):"),
    *("for {i} in range({P}):", "for {i} in range(9, {P}, -1):", "for {i} in range({P}, 10, 2):"),
    *("for {i} in picks:", "for {i}, y in enumerate({W}[:10]):", "for {i} in reversed(range(n)):"),
    "for {i}, (x, y) in enumerate(zip({W}[2:], {W})):",
]


class _Fields(dict):
    def __init__(self, writer, depth, **given):
        super().__init__(given)
        self._writer, self._depth = writer, depth

    def __missing__(self, name):
        kind = {"q": "P", "t": "S"}.get(name, name.upper())
        text = self._writer.expression(kind, self._depth)
        return text if name.isupper() else self.setdefault(name, text)


class _Writer:
    def __init__(self, draw):
        self._draw, self._counters = draw, []

    def expression(self, kind, depth):
        if kind in "PI" and self._counters and self._draw.random() < 0.6:
            return self._draw.choice(self._counters)
        is_leaf = kind not in _BRANCHES or self._draw.random() > 0.6 - 0.25 * depth
        return self._filled((_LEAVES if is_leaf else _BRANCHES)[kind], depth + 1)

    def _filled(self, templates, depth=0, **given):
        return self._draw.choice(templates).format_map(_Fields(self, depth, **given))

    def block(self, depth, least=1, most=3):
        count = self._draw.randint(least, most)
        return tuple(line for _ in range(count) for line in self._statement(depth))

    def _statement(self, depth):
        chance = self._draw.random() + 0.15 * depth
        if chance < 0.5 and len(self._counters) < 3:
            return self._loop(depth)
        if chance < 0.65:
            ways = self._filled(["if {T}:"]), *["else:"] * self._draw.randint(0, 1)
            return [Line(way, self.block(depth + 1, 1, 2) + self._way_out()) for way in ways]
        return [Line(self._filled(_RARE if self._draw.random() < 0.02 else _SIMPLE))]

    def _way_out(self):
        ways = ["break", "continue"] * 3 * bool(self._counters) + [_RESULT]
        return (Line(self._draw.choice(ways)),) if self._draw.random() < 0.3 else ()

    def _loop(self, depth):
        name, is_while = f"i{len(self._counters)}", self._draw.random() < 0.2
        head = self._filled(["while {i} < 9 and {T}:"] if is_while else _LOOPS, i=name)
        self._counters.append(name)
        body = (Line(f"{name} += 1"),) * is_while + self.block(depth + 1)
        self._counters.pop()
        ending = [Line("else:", self.block(depth + 2, 1, 1))] * (self._draw.random() < 0.05)
        return [*[Line(f"{name} = -1")] * is_while, Line(head, body), *ending]
