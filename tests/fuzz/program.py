"""A program: Python source that runs on either library, and the way to call it."""

import functools
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy
from cells import cell

from opgraft._core.op import BUILT_IN

BATCH = "n"  # In a shape, the length that may change between calls.
SPECIALS = (0.0, -0.0, 1.0, -1.0, numpy.inf, -numpy.inf, numpy.nan)


class Input(NamedTuple):
    name: str
    shape: tuple = ()
    dtype: str = "float64"
    is_parameter: bool = False
    sample: tuple | None = None  # The op, the sample and the operand that draws it.

    def drawn(self, generator, batch, filling):
        if self.sample:
            op, number, position = self.sample
            return numpy.asarray(BUILT_IN[op].samples[number][0][position](generator, self.dtype))
        shape = tuple(batch if n == BATCH else n for n in self.shape)
        kind = numpy.dtype(self.dtype).kind
        if kind in "biu":
            low, high = {"b": (0, 2), "i": (-3, 5), "u": (0, 7)}[kind]
            return numpy.array(generator.integers(low, high, shape), self.dtype)
        data = generator.normal(size=shape)
        if filling == "positive":
            data = generator.uniform(0.1, 0.9, shape)
        elif filling == "ties":
            data = numpy.rint(data * 2) / 2
        elif filling == "special":
            data = numpy.where(
                generator.random(shape) < 0.3, generator.choice(SPECIALS, shape), data
            )
        return numpy.array(data, self.dtype)


@dataclass(frozen=True)
class Setting:
    """How a program is called."""

    seed: int = 0
    filling: str = "normal"
    batches: tuple = (3, 3)  # For each call. The first `warm_ups` are there to be traced.
    warm_ups: int = 1
    order: int = 1  # Of the highest derivative.
    is_called_twice: bool = False
    flags: tuple = ()  # Those of `hybridize` that are true.
    tiers: tuple = ("interpreted", "compiled", "imported")

    def data(self, inputs, call):
        """The inputs' values in one call. Each depends on its own name, not on the others."""
        return {
            each.name: each.drawn(
                numpy.random.default_rng([self.seed, call, int(each.name[1:])]),
                self.batches[call],
                self.filling,
            )
            for each in inputs
        }


@dataclass(frozen=True)
class Program:
    setting: Setting
    inputs: tuple
    aliases: tuple  # Further arguments, each an expression in the inputs that shares their memory.
    lines: tuple
    results: tuple

    @property
    def arguments(self):
        return [each.name for each in self.inputs if not each.is_parameter]

    @property
    def parameters(self):
        return [each.name for each in self.inputs if each.is_parameter]

    @functools.cached_property
    def source(self):
        aliases = [f"a{position}" for position in range(len(self.aliases))]
        return "\n".join(
            [
                f"def arguments({', '.join(self.arguments)}):",
                f"    return [{', '.join([*self.arguments, *self.aliases])}]",
                f"def program({', '.join([*self.arguments, *aliases, *self.parameters])}):",
                *(f"    {line}" for line in self.lines),
                f"    return [{', '.join(self.results)}]",
            ]
        )

    @functools.cached_property
    def _code(self):
        return cell(self.source)

    def bound(self, library):
        """The functions `arguments` and `program`, calling those of a library."""
        names = dict(library)
        exec(self._code, names)
        return names["arguments"], names["program"]

    def uses(self, *words):
        return any(word in self.source for word in words)

    @property
    def writes(self):
        return self.uses("] =", "+=", "-=", "*=", "out=")

    def returning_everything(self):
        """With a copy of every value among the results, so that no line can be dropped."""
        lines, copies = [], []
        for line in self.lines:
            lines.append(line)
            if target := re.match(r"[avx]\d+", line):
                copies.append(f"kept{len(copies)}")
                lines.append(f"{copies[-1]} = np.copy({target[0]})")
        return replace(self, lines=tuple(lines), results=(*self.results, *copies))

    def __str__(self):
        return f"{self.source}\n{self!r}"
