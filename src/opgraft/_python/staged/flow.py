"""Branches and loops. `break`, `continue` and `return` are arrivals at a join further on.

No statement jumps. The way that goes on after a branch does so inside that branch, or, if several
do, inside a test of a flag that they have set.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy

from opgraft._core.types import BOOL
from opgraft._loops.expressions import Expr, Index, Load, constant, static, whole
from opgraft._loops.statements import If, Loop
from opgraft._loops.views import View
from opgraft._python.staged.forms import ArrayForm, Form, NumberForm
from opgraft._python.staged.joins import Arrival, IsLive, Join, Variables, differing
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import Unsupported, Unusable, is_number

Way = Callable[[], bool]  # It stages something, and says whether that can reach its own end.
_MOST_PASSES = 12
_TRUE, _FALSE = constant(True, BOOL), constant(False, BOOL)


class Unsettled(Unsupported):
    """The first turn of a loop leaves variables of other kinds than it finds."""


@dataclass
class Exits:
    """Those of one loop. An unrolled one has no flags."""

    is_live_after: IsLive
    is_live_at_head: IsLive
    breaks: list[Arrival] = field(default_factory=list)
    continues: list[Arrival] = field(default_factory=list)
    going: Load | None = None
    has_returned: Load | None = None


@dataclass
class Call:
    """Those of one call."""

    returns: list[Arrival] = field(default_factory=list)
    loops: list[Exits] = field(default_factory=list)

    def count(self) -> int:
        return len(self.returns) + sum(len(x.breaks) + len(x.continues) for x in self.loops)


@dataclass
class Lessons:
    """What staging a loop has shown. Without them, each loop around it would double the passes."""

    forms: dict[object, Form] = field(default_factory=dict)  # By the variable's name.
    _inner: dict[tuple[object, int], Lessons] = field(default_factory=dict)
    _met: Counter[object] = field(default_factory=Counter)

    def begin_pass(self) -> Lessons:
        self._met.clear()
        return self

    def of_next(self, loop: object) -> Lessons:
        self._met[loop] += 1
        return self._inner.setdefault((loop, self._met[loop]), Lessons())


class Flow:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.b = stage, stage.builder
        self.variables: Variables = {}
        self._call, self._depth, self._lessons = Call(), 0, Lessons()

    def _arrival(self, is_live: IsLive) -> Arrival:
        return Arrival(self.b.block, dict(self.variables), is_live, self._depth)

    # Ways out.

    def leave_loop(self) -> None:
        exits = self._call.loops[-1]
        if exits.going is not None:
            self.b.assign(exits.going, _FALSE)
        exits.breaks.append(self._arrival(exits.is_live_after))

    def leave_turn(self) -> None:
        exits = self._call.loops[-1]
        exits.continues.append(self._arrival(exits.is_live_at_head))

    def leave_call(self, is_live: IsLive) -> None:
        for exits in self._call.loops:
            if exits.going is not None and exits.has_returned is not None:
                self.b.assign(exits.going, _FALSE)
                self.b.assign(exits.has_returned, _TRUE)
        self._call.returns.append(self._arrival(is_live))

    # Joins that lie ahead.

    def meeting(self, stage_ways: Callable[[list[Arrival]], None], is_forced: bool = False) -> bool:
        """Stage ways that add their arrivals to a list, and go on from where those meet."""
        b, before, exits = self.b, dict(self.variables), self._call.count()
        join, parent, prelude = Join(self.stage), b.block, b.gap()
        stage_ways(arrivals := list[Arrival]())
        if not arrivals:
            return False
        first = arrivals[0]
        if (
            len(arrivals) == 1
            and first.depth == self._depth
            and (first.block is parent or not is_forced)
        ):
            b.block, self.variables = first.block, first.variables
            return True
        keys = list(dict.fromkeys(key for each in arrivals for key in differing(each, before)))
        for each in arrivals:
            join.learn(each.variables, keys)
        with b.inside(prelude):
            join.allocate()
            has_arrived = b.variable(_FALSE) if self._call.count() > exits else None
        for each in arrivals:
            with b.inside(each.block):
                join.fill(each.variables, keys)
                if has_arrived is not None:
                    b.assign(has_arrived, _TRUE)
        b.block = parent
        if has_arrived is not None:
            self._go_on_if(has_arrived)
        self.variables = _kept(before, arrivals) | join.contents()
        return True

    def _go_on_if(self, condition: Expr) -> None:
        self.b.block.append(branch := If(condition, [], []))
        self.b.block = branch.then

    def branch(self, condition: Expr, then: Way, otherwise: Way, is_live: IsLive) -> bool:
        if (known := static(condition)) is not None:
            return then() if known else otherwise()

        def both(arrivals: list[Arrival]) -> None:
            before = self.variables
            self.b.block.append(branch := If(condition, [], []))
            for block, way in (branch.then, then), (branch.otherwise, otherwise):
                self.b.block, self.variables = block, dict(before)
                if way():
                    arrivals.append(self._arrival(is_live))

        return self.meeting(both)

    def call(self, body: Callable[[], object], is_outermost: bool = False) -> bool:
        """`body` ends each of its ways with `leave_call`."""

        def run(arrivals: list[Arrival]) -> None:
            outer, self._call = self._call, Call(arrivals)
            try:
                body()
            finally:
                self._call = outer

        return self.meeting(run, is_outermost)

    # Loops.

    @contextmanager
    def _inside(self, exits: Exits) -> Iterator[None]:
        self._call.loops.append(exits)
        self._depth += exits.going is not None
        try:
            yield
        finally:
            self._depth -= exits.going is not None
            self._call.loops.pop()

    def unrolled(self, turns: Iterable[Way], after: IsLive, at_head: IsLive) -> bool:
        def all_turns(breaks: list[Arrival]) -> None:
            exits = Exits(after, at_head, breaks)

            def one(turn: Way, continues: list[Arrival]) -> None:
                with self._inside(Exits(after, at_head, breaks, continues)):
                    if turn():
                        self.leave_turn()

            for turn in turns:
                with self._inside(exits):  # So that a `break` counts as a way out of the turn.
                    if not self.meeting(lambda continues: one(turn, continues)):  # noqa: B023
                        return
            breaks.append(self._arrival(after))

        return self.meeting(all_turns)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If it cannot be staged, nothing is left of it."""
        block, variables, returns = self.b.block, dict(self.variables), self._call.returns
        length, count = len(block), len(returns)
        try:
            yield
        except BaseException:
            del block[length:], returns[count:]
            self.b.block, self.variables = block, variables
            raise

    def loop(
        self,
        node: object,
        count: Expr | None,
        turn: Callable[[Index], bool],
        liveness: tuple[IsLive, IsLive],
        assigned: Sequence[Any],
        may_peel: bool,
    ) -> bool:
        """Stage the body until the forms of the variables that it changes have settled."""
        b, before, returns = self.b, dict(self.variables), self._call.returns
        parent, length, returned = b.block, len(b.block), len(returns)
        join, outer = Join(self.stage), self._lessons
        lessons = outer.of_next(node)
        for key in filter(liveness[1], assigned):
            learnt = lessons.forms.get(key[1])
            if is_number(value := before.get(key)):  # Or a counter would be taken for a constant.
                join.loosen(key, value, learnt)
            elif type(value) is View and type(learnt) is ArrayForm:
                join.loosen(key, value)
        keys = list(join.forms)
        for _ in range(_MOST_PASSES):
            del parent[length:], returns[returned:]
            b.block = parent
            join.allocate()
            join.fill(before, keys)
            exits = Exits(*liveness, going=b.variable(_TRUE), has_returned=b.variable(_FALSE))
            index = Index(whole(1 << 62) if count is None else count)
            parent.append(loop := Loop(index, whole(0), index.extent, []))
            b.block = loop.body
            head = before | join.contents()
            self.variables = dict(head)
            self._lessons = lessons.begin_pass()
            try:
                with self._inside(exits):
                    if turn(index):
                        self.leave_turn()
            finally:
                self._lessons = outer
            arrivals = [(x, differing(x, head)) for x in (*exits.continues, *exits.breaks)]
            new = list(dict.fromkeys(k for _, own in arrivals for k in own if k not in keys))
            keys += new
            changes = [
                join.learn(before, new),
                *(join.learn(x.variables, own) for x, own in arrivals),
            ]
            if may_peel and any(
                key in before and _wants_peeling(join, key, before) for key in keys
            ):
                raise Unsettled("a variable changes its kind in the first turn of a loop")
            if not (new or any(changes)):
                break
        else:
            raise Unsupported("the kinds of a loop's variables do not settle")
        lessons.forms = {key[1]: join.forms[key] for key in assigned if key in join.forms}
        for arrival, own in arrivals:
            with b.inside(arrival.block):
                join.fill(arrival.variables, own)
        has_returned, b.block = len(returns) > returned, parent
        loop.going = exits.going if exits.breaks or has_returned else None
        if count is None and not exits.breaks:
            return False
        if has_returned and exits.has_returned is not None:
            self._go_on_if(~exits.has_returned)
        self.variables = _kept(before, [arrival for arrival, _ in arrivals]) | join.contents()
        return True


def _wants_peeling(join: Join, key: object, before: Variables) -> bool:
    """No dtype holds both Python's negative integers and NumPy's largest."""
    form = join.forms.get(key)
    is_unsigned = type(form) is NumberForm and {int, numpy.uint64} <= {*form.classes}
    is_turned = type(form) is ArrayForm and form.axes != getattr(before[key], "axes", None)
    is_spoilt = type(form) is Unusable and type(before[key]) is not Unusable
    return is_unsigned or is_turned or is_spoilt


def _kept(before: Variables, arrivals: Sequence[Arrival]) -> Variables:
    """The variables that no way has changed. Any other that matters is in the join."""
    return {
        k: x for k, x in before.items() if all(y.variables.get(k, before) is x for y in arrivals)
    }
