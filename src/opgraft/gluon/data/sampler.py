"""Samplers: the order in which a dataset's positions are visited."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft.gluon.data._protocols import Indexable, Order

__all__ = [
    "BatchSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "ShardSampler",
]


class Sampler:
    """The base of samplers. A subclass defines `__iter__` and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class SequentialSampler(Sampler):
    """`length` positions in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length, self._start = length, start

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._start, self._start + self._length))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """Every position below `length`, in a new order each time, which `numpy.random.seed` fixes."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __iter__(self) -> Iterator[int]:
        return iter(numpy.random.permutation(self._length).tolist())

    def __len__(self) -> int:
        return self._length


class ShardSampler(Sampler):
    """One worker's positions: every `num_parts`-th, from `part_index`, of an order that all share.

    With `shuffle` that order follows from `seed` and `epoch`, which each pass raises by one.
    Workers must take equally many steps, so if `num_parts` does not divide `length`, `remainder`
    says to "pad" the order with its first positions or to "discard" its last. With "keep" each
    position is visited once, as evaluation needs.
    """

    def __init__(
        self,
        length: int,
        num_parts: int,
        part_index: int,
        shuffle: bool = False,
        seed: int = 0,
        remainder: str = "pad",
    ) -> None:
        if not 0 <= part_index < num_parts:
            raise ArgumentError(f"there is no part {part_index} among {num_parts}")
        ends = {
            "pad": length + -length % num_parts,
            "discard": length - length % num_parts,
            "keep": length,
        }
        if remainder not in ends:
            raise ArgumentError(f"remainder must be 'pad', 'discard' or 'keep', not {remainder!r}")
        self._length, self._shuffle, self._seed = length, shuffle, seed
        self._places = range(part_index, ends[remainder], num_parts)
        self.epoch = 0

    def __iter__(self) -> Iterator[int]:
        order = numpy.arange(self._length)
        if self._shuffle:
            numpy.random.default_rng([self._seed, self.epoch]).shuffle(order)
        self.epoch += 1
        return iter(order.take(numpy.array(self._places, int), mode="wrap").tolist())

    def __len__(self) -> int:
        return len(self._places)


class FilterSampler(Sampler):
    """The positions of the samples for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Indexable) -> None:
        self._indices = [i for i in range(len(dataset)) if fn(dataset[i])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class IntervalSampler(Sampler):
    """Every `interval`-th position from 0, and with `rollover` then from 1, from 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 0 < interval <= length:
            raise RequirementError(
                f"interval must be from 1 to the length {length}, not {interval}"
            )
        self._passes = [range(i, length, interval) for i in range(interval if rollover else 1)]

    def __iter__(self) -> Iterator[int]:
        return (position for positions in self._passes for position in positions)

    def __len__(self) -> int:
        return sum(map(len, self._passes))


class BatchSampler(Sampler):
    """Lists of `batch_size` positions from another sampler.

    `last_batch` says what becomes of a shorter one: "keep", "discard", or "rollover" to start
    the next pass with it.
    """

    def __init__(self, sampler: Order[int], batch_size: int, last_batch: str = "keep") -> None:
        if last_batch not in ("keep", "discard", "rollover"):
            raise ArgumentError(
                f"last_batch must be 'keep', 'discard' or 'rollover', not {last_batch!r}"
            )
        if batch_size < 1:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        self._sampler, self._batch_size, self._last_batch = sampler, batch_size, last_batch
        self._prev: list[int] = []

    def __iter__(self) -> Iterator[list[int]]:
        batch, self._prev = self._prev, []
        for position in self._sampler:
            batch.append(position)
            if len(batch) == self._batch_size:
                yield batch
                batch = []
        if self._last_batch == "rollover":
            self._prev = batch
        elif self._last_batch == "keep" and batch:
            yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return whole + (self._last_batch == "keep" and rest > 0)
