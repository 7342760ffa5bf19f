"""Writing a program line by line, while NumPy runs it to show which lines make sense."""

import math
import re

import numpy

from fuzz import oracle
from fuzz.program import Input

_LARGEST = 100_000  # Elements of a value.
_NAME = re.compile(r"\b[avx]\d+\b")


class Unsuitable(Exception):
    """The values at hand do not suit a move."""


class Builder:
    """`random` makes the choices of the present move."""

    def __init__(self, setting, lengths, floats, random):
        self.setting, self.lengths, self.floats, self.random = setting, lengths, floats, random
        self.inputs, self.aliases, self.lines = [], [], []
        self.names = []  # Of the values that a line may use.
        self.unused = []
        self.read_only = set()  # Parameters and their views.
        self.is_nested = False
        # A line that fails in this call or a later one may stay, and then ends the program.
        self.may_fail_from = math.inf
        self.has_failed = False
        self._calls = [dict(oracle.library()) for _ in setting.batches]
        self._count = 0

    def __getitem__(self, name):
        """A value in the first call."""
        return self._calls[0][name]

    def shapes(self, name):
        return tuple(call[name].shape for call in self._calls)

    def fixed_length(self, name, axis):
        first, *others = {shape[axis] for shape in self.shapes(name)}
        if others or first == 0:
            raise Unsuitable
        return first

    def choice(self, *options):
        return self.random.choice(options)

    def axis(self, name):
        return self.random.randrange(self[name].ndim)

    def pick(self, kinds="fiub", ranks=range(6), such_that=lambda _name: True):
        """A value, most often the latest that suits, so that lines form chains."""
        if self.has_failed:
            raise Unsuitable
        suitable = [
            name
            for name in self.names
            if self[name].dtype.kind in kinds and self[name].ndim in ranks and such_that(name)
        ]
        if not suitable:
            raise Unsuitable
        return suitable[-1] if self.random.random() < 0.6 else self.random.choice(suitable)

    def fresh(self, prefix="v"):
        self._count += 1
        return f"{prefix}{self._count}"

    def input(self, shape=(), dtype="float64", is_parameter=False, sample=None):
        if self.is_nested:
            raise Unsuitable
        new = Input(self.fresh("x"), tuple(shape), str(dtype), is_parameter, sample)
        for number, call in enumerate(self._calls):
            call.update(self.setting.data([new], number))
        self.inputs.append(new)
        self.names.append(new.name)
        if is_parameter:
            self.read_only.add(new.name)
        return new.name

    def alias(self, expression):
        name = f"a{len(self.aliases)}"
        self.run(f"{name} = {expression}")
        self.aliases.append(expression)
        self.names.append(name)

    def let(self, expression, count=None):
        """Name the value of an expression, or each of `count` values."""
        names = [self.fresh() for _ in range(count or 1)]
        self.add(f"{', '.join(names)}{',' * (count == 1)} = {expression}", names)
        return names[0]

    def add(self, line, defines=()):
        self.run(line)
        if any(call[n].size > _LARGEST for call in self._calls for n in defines if n in call):
            raise Unsuitable
        self.lines.append(line)
        protected = [self[name] for name in self.read_only if name in self._calls[0]]
        for name in (name for name in defines if name in self._calls[0]):
            if any(numpy.may_share_memory(self[name], each) for each in protected):
                self.read_only.add(name)
        read = _NAME.findall(line) if defines else ()
        self.unused = [*(name for name in self.unused if name not in read), *defines]
        self.names += defines

    def run(self, source):
        if self.has_failed:
            raise Unsuitable
        code = compile(source, "<line>", "exec")
        for number, call in enumerate(self._calls):
            try:
                with numpy.errstate(all="ignore"):
                    exec(code, call)
            except (TypeError, ArithmeticError):
                raise Unsuitable from None
            except (ValueError, IndexError):
                if self.is_nested or number < self.may_fail_from:
                    raise Unsuitable from None
                self.has_failed = True
