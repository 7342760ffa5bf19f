"""Random programs of views, writes and reads, which run on NumPy's arrays and on `mx.np`'s.

A program is lines of Python over `np` and the arrays `a0`, `a1`, ... The first two are its inputs.
"""

import random

import numpy
from cells import cell

SLICES = (":", "1:", ":-1", "::2", "::-1", "1::2", "-2:", ":1", "1:3", ":0", "-1:0:-1")
REARRANGEMENTS = (
    *("{}.T", "{}.T", "{}.reshape(-1)", "{}.ravel()", "{}.flatten()", "{}.copy()", "{}.view()"),
    *("{}.ravel('F')", "{}.ravel('K')", "{}.ravel('A')", "{}.reshape(-1, order='F')"),
    *("{}.reshape(2, -1)", "{}.reshape(-1, 2)", "{0}.reshape({0}.shape[0], -1)", "{}[...]"),
    *("{}.swapaxes(0, -1)", "{}.squeeze()", "{}.diagonal()", "{}.mT", "{}.real", "{}.flat[1:]"),
    *("np.flip({})", "np.rot90({})", "np.moveaxis({}, 0, -1)", "np.expand_dims({}, -1)"),
    *("np.atleast_2d({})", "np.asarray({})", "np.array({})", "np.copy({})", "{}.astype('float64')"),
    *("np.ascontiguousarray({})", "np.asfortranarray({})", "{}.copy('F')", "np.zeros_like({})"),
    *("np.split({}, [1])[1]", "np.array_split({}, 2, -1)[0]", "np.unstack({}, axis=-1)[0]"),
    *("np.broadcast_to({0}, (2, *{0}.shape))", "np.einsum('ii->i', {})", "np.einsum('ij->ji', {})"),
    *(
        "{} * 2",
        "{0} * {0}",
        "{} - 1",
        "-{}",
        "{}.sum()",
        "{0}[np.argmax({0}.reshape(-1)[:1] * 0)]",
    ),
    "numpy.lib.stride_tricks.sliding_window_view({}, 2, 0)",
)
WRITES = (
    *("{0}[{key}] = {1}", "{0}[{key}] = {1}", "{0}[{key}] += {1}", "{0}[{key}] *= {1}"),
    *("{0}[{key}] = 0.5", "{0}[{key}] *= 0.5", "{0} *= {1}", "{0} += {1}", "{0} -= 0.25"),
    *("{0}[...] = {1}.sum()", "{0}.flat[1] = {1}.sum()", "{0}.flat[::2] += 1", "{0}[[0, -1]] *= 2"),
    *("np.add({0}, {1}, out={0})", "{0}[0], {0}[-1] = {0}[-1], {0}[0]", "{0}.fill(0.75)"),
    "{0}[np.arange({0}.shape[0]) % 2 == 0] = 0",
)


class Program:
    def __init__(self, lines, results):
        self.lines, self.results = lines, results
        body = "".join(f"    {line}\n" for line in lines)
        self.source = f"def run(np, a0, a1):\n{body}    return [{', '.join(results)}]\n"
        scope = {"numpy": numpy}
        exec(cell(self.source), scope)
        self.run = scope["run"]

    def __repr__(self):
        return self.source


def _key(chooser, ndim):
    kinds = [*SLICES, *SLICES, "0", "-1", "1", "0", "None"]
    items = [chooser.choice(kinds) for _ in range(chooser.randint(1, max(ndim, 1)))]
    if chooser.random() < 0.15:
        items.insert(chooser.randrange(len(items) + 1), "...")
    return ", ".join(items)


def _line(chooser, arrays):
    first, second = (chooser.choice([*arrays, *list(arrays)[-3:]]) for _ in range(2))
    key, kind = _key(chooser, arrays[first].ndim), chooser.random()
    if kind < 0.25:
        return f"a{len(arrays)} = {first}[{key}]"
    if kind < 0.6:
        return f"a{len(arrays)} = {chooser.choice(REARRANGEMENTS).format(first)}"
    if kind < 0.63:
        return f"a{len(arrays)} = {first}"
    operand = f"{second}[{_key(chooser, arrays[second].ndim)}]" if kind < 0.85 else second
    return chooser.choice(WRITES).format(first, operand, key=key)


def generate(seed, inputs, length=14):
    """A program that NumPy runs on `inputs()` without an error, and in which numbers stay small."""
    chooser, lines = random.Random(seed), []
    arrays = dict(zip(("a0", "a1"), inputs(), strict=True))
    while len(lines) < length:
        line = _line(chooser, arrays)
        names = list(dict.fromkeys([*arrays, *line.split(" = ")[:1]]))
        names = [name for name in names if name.isidentifier()]
        try:
            values = Program([*lines, line], names).run(numpy, *inputs())
        except (AttributeError, IndexError, TypeError, ValueError):
            continue
        is_small = all(x.size < 200 and numpy.abs(x).max(initial=0) < 50 for x in values)
        is_small &= "'ii" not in line or values[-1].size > 0  # NumPy then checks no length.
        # NumPy lets a scalar's `flat` and `fill` change a copy.
        if is_small and not any(
            line.startswith((f"{name}.flat", f"{name}.fill"))
            for name, x in arrays.items()
            if isinstance(x, numpy.generic)
        ):
            lines.append(line)
            arrays = dict(zip(names, values, strict=True))
    return Program(lines, chooser.choices(list(arrays), k=chooser.randint(1, 5)))
