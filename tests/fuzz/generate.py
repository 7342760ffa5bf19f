"""The Hypothesis strategy for programs."""

import contextlib
import math
import re
import warnings
from random import Random

import hypothesis
from hypothesis import strategies as st

from fuzz import moves
from fuzz.builder import Builder, Unsuitable
from fuzz.program import BATCH, Program, Setting

SMALL = (0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 9, 17)
LARGE = (1, 2, 3, 7, 16, 33, 70, 131)  # For vector tails, tiles and threads.
_MOST_ELEMENTS = 70_000
_FLAGS = "static_alloc", "static_shape", "strict"
# One for each move: a draw from Hypothesis for every choice would cost more than the program. It
# mixes in constants of the imported modules, but none has this length, so runs can be repeated.
_SEEDS = st.binary(min_size=67, max_size=67)


def programs(choices=moves.WEIGHTED, lengths=SMALL, compiled=1.0, steps=(2, 7), **fixed):
    """`compiled` is the share of programs to run as native code. `fixed` overrides the setting."""
    plans = st.lists(_SEEDS, min_size=steps[0], max_size=steps[1])
    return plans.map(lambda plan: _built(plan, choices, lengths, compiled, fixed))


def for_each(strategy, action, count, seed):
    """Call `action` on `count` programs, which are the same on every run."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def run(program):
        action(program)

    run()


def _setting(random, lengths, compiled, fixed):
    if random.random() < 0.25:  # The third length makes the axis a variable.
        batches = (*random.sample(sorted(set(lengths) - {0}), 3), *random.sample(lengths, 2))
        warm_ups = 3
    else:
        batches, warm_ups = (random.choice(lengths),) * 2, 1
    shares = {
        "traced": 0.15,
        "interpreted": 1,
        "compiled": compiled,
        "imported": 0.25,
        "symbols": 0.3,
    }
    chosen = {
        "seed": random.getrandbits(32),
        "filling": random.choice(["normal", "normal", "normal", "positive", "ties", "special"]),
        "batches": batches,
        "warm_ups": warm_ups,
        "order": random.choice([0, 0, 1, 1, 1, 2]),
        "is_called_twice": random.random() < 0.15,
        "flags": tuple(flag for flag in _FLAGS if random.random() < 0.4),
        "tiers": tuple(tier for tier, share in shares.items() if random.random() < share),
    }
    return Setting(**chosen | fixed)


def _add_inputs(b):
    shape = [b.choice(*b.lengths) for _ in range(b.choice(0, 1, 1, 1, 2, 2, 3))]
    elements = max(*b.setting.batches, 1)
    for axis, length in enumerate(shape):
        shape[axis] = length if elements * length <= _MOST_ELEMENTS else 1
        elements *= shape[axis] or 1
    shape.insert(b.choice(0, 0, 0, len(shape)), BATCH)
    first = b.input(shape, b.floats[0])
    for _ in range(b.choice(0, 1, 1, 2)):
        own = [b.choice(n, n, n, 1) for n in shape][b.choice(0, 0, 1, len(shape)) :]
        b.input(own, b.choice(*b.floats, *b.floats, "int32", "int64", b.choice("uint8", "bool")))
    if b.random.random() < 0.15:
        with contextlib.suppress(Unsuitable):
            b.alias(b.choice(first, first, f"{first}[:1]", f"{first}[-1, ...]"))
    b.random.shuffle(b.names)


def _built(plan, choices, lengths, compiled, fixed):
    random = Random(b"".join(plan))
    floats = random.choice(
        [["float64"]] * 4 + [["float32"]] * 3 + [["float32", "float64"], ["float32", "float16"]]
    )
    b = Builder(_setting(random, lengths, compiled, fixed), lengths, floats, random)
    _add_inputs(b)
    with warnings.catch_warnings(action="ignore"):
        for _ in plan:
            b.may_fail_from = random.choices([0, b.setting.warm_ups, math.inf], [1, 6, 13])[0]
            moves.attempt(b, random.choice(choices))
    # A value that later lines read may be a result as well.
    results = dict.fromkeys([*b.unused, *([b.choice(*b.names)] * b.choice(0, 0, 1))] or b.names[:1])
    words = set(re.findall(r"\w+", " ".join([*b.lines, *b.aliases, *results])))
    inputs = [each for each in b.inputs if each.name in words or each is b.inputs[0]]
    return Program(b.setting, tuple(inputs), tuple(b.aliases), tuple(b.lines), tuple(results))
