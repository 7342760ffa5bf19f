"""The state that a drawn function has around it. `worlds.py` executes its statements."""

import collections
import contextlib
import copy  # noqa: F401
import dataclasses
import enum
import functools
import heapq  # noqa: F401
import itertools  # noqa: F401
import math  # noqa: F401
import operator  # noqa: F401
import statistics  # noqa: F401
import types

import numpy as np

scale = 1.5
count = 2
flag = True
name = "tanh"
maybe = None
weights = np.array([0.5, -1.0, 2.0])
grid = np.arange(6.0).reshape(2, 3) / 4
row = grid[1]
order = np.array([2, 0, 1])
table = {"a": 0.5, "b": -0.25}
arrays = {"w": np.array([1.0, 0.5, 0.25])}
nested = {"inner": {"items": [0.5, 1.5]}}
history = [1.0, 2.0]
pair = 0.5, [0.75]
tags = {"a"}
alias = history
queue = collections.deque([1.0, 2.0], maxlen=3)
seen = collections.Counter("aab")
defaults = collections.defaultdict(float)
layered = collections.ChainMap({}, table)
frozen = types.MappingProxyType(table)
options = types.SimpleNamespace(gain=0.75, bias=np.array([0.1, 0.2, 0.3]), squash=np.sin)
library = types.ModuleType("library")
library.level = 0.125
Point = collections.namedtuple("Point", "left right")
point = Point(0.25, 0.5)


class Mode(enum.Enum):
    LOW, HIGH = 0.5, 2.0


mode = Mode.LOW


@dataclasses.dataclass
class Config:
    width: float = 0.5
    steps: list = dataclasses.field(default_factory=lambda: [0.25])


class Slotted:
    __slots__ = ("depth",)

    def __init__(self):
        self.depth = 0.3


class Base:
    rate = 0.25

    def shifted(self, x):
        return x + self.rate


class Model(Base):
    def __init__(self):
        self.size, self.weight = 0.5, np.array([0.3, 0.2, 0.1])

    def shifted(self, x):
        return super().shifted(x) * 0.5

    @property
    def double(self):
        return 2 * self.size

    @double.setter
    def double(self, value):
        self.size = value / 2

    @functools.cached_property
    def first_size(self):
        return self.size

    @classmethod
    def of_class(cls):
        return cls.rate

    def __call__(self, x):
        return x * self.weight


@functools.total_ordering
class Amount:
    """It reaches the state only through special methods."""

    def __float__(self):
        return float(scale)

    def __index__(self):
        return count % 3

    def __bool__(self):
        return bool(flag)

    def __len__(self):
        return len(history)

    def __getitem__(self, key):
        return table.get(key, 0.0)

    def __iter__(self):
        return iter(history)

    def __contains__(self, key):
        return key in tags

    def __eq__(self, other):
        return count == other

    def __lt__(self, other):
        return count < other

    def __hash__(self):
        return 0

    def __abs__(self):
        return abs(scale)

    def __round__(self):
        return count

    def __neg__(self):
        return -scale

    def __radd__(self, other):
        return other + scale

    def __format__(self, _spec):
        return name

    def __getattr__(self, key):
        if key not in table:
            raise AttributeError(key)
        return table[key]


class Source:
    def __array__(self, *_args, **_options):
        return weights * scale


config = Config()
slotted = Slotted()
model = Model()
amount = Amount()
source = Source()
bound = model.shifted


def _closures():
    level = 0.5

    def get():
        return level

    def put(value):
        nonlocal level
        level = value

    return get, put


get, put = _closures()


def helper(x, gain=0.5, *, offset=0.25):
    return x * gain + offset


def other_helper(x, gain=0.5, *, offset=0.25):
    return x * offset - gain


def scaled(x):
    return x * scale


helper.extra = 0.5
partly = functools.partial(helper, gain=0.3)
remembered = functools.cache(scaled)
vectorized = np.vectorize(scaled)
dispatched = functools.singledispatch(scaled)


def levels():
    yield scale
    yield from history


@contextlib.contextmanager
def louder():
    before, options.gain = options.gain, 2 * options.gain
    try:
        yield before
    finally:
        options.gain = before
