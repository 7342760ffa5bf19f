"""Sentences as numbers, in batches of like length."""

from __future__ import annotations

import bisect
import itertools
import random
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy
from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft.io._base import BatchIter, DataBatch, DataDesc

Word = TypeVar("Word", bound=Hashable)


def encode_sentences(
    sentences: Iterable[Iterable[Word]],
    vocab: dict[Word, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Word | None = None,
) -> tuple[list[list[int]], dict[Word, int]]:
    """Each sentence's words as numbers, and the vocabulary that has them.

    A new vocabulary numbers words from `start_label`. A word that a given one lacks counts as
    `unknown_token`, which is added to it if need be.
    """
    labels = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *labels.values()}
    unused = (label for label in itertools.count(start_label) if label not in taken)

    def label_of(word: Word) -> int:
        if vocab is not None and word not in labels:
            if unknown_token is None:
                raise RequirementError(f"the vocabulary lacks {word!r}; give an unknown_token")
            word = unknown_token
        if word not in labels:
            labels[word] = next(unused)
        return labels[word]

    return [[label_of(word) for word in sentence] for sentence in sentences], labels


class BucketSentenceIter(BatchIter):
    """Shuffled batches of sentences, each word labelled with the next one.

    A sentence is padded with `invalid_label` to the shortest length in `buckets` that holds it.
    By default those are the lengths of which there is a whole batch. `layout` is "NT" or "TN".
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(batch_size)
        if layout not in ("NT", "TN"):
            raise ArgumentError(f"the layout must be 'NT' or 'TN', not {layout!r}")
        counts = Counter(map(len, sentences))
        lengths = sorted(buckets or (n for n, count in counts.items() if count >= batch_size))
        padded: dict[int, list[list[int]]] = {}
        for sentence in sentences:
            if (index := bisect.bisect_left(lengths, len(sentence))) < len(lengths):
                padding = [invalid_label] * (lengths[index] - len(sentence))
                padded.setdefault(lengths[index], []).append([*sentence, *padding])
        if not padded:
            raise ArgumentError(f"no sentence fits in a bucket, whose lengths are {lengths}")
        if dropped := len(sentences) - sum(map(len, padded.values())):
            warnings.warn(f"{dropped} sentences are too long for every bucket", stacklevel=2)
        self.buckets = sorted(padded)
        self.data = [numpy.array(padded[length], dtype) for length in self.buckets]
        self.data_name, self.label_name, self.dtype = data_name, label_name, dtype
        self.invalid_label, self.layout = invalid_label, layout
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        self.idx = [
            (bucket, start)
            for bucket, rows in enumerate(self.data)
            for start in range(0, len(rows) - batch_size + 1, batch_size)
        ]
        self.reset()

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        for rows in self.data:
            numpy.random.shuffle(rows)

    def iter_next(self) -> bool:
        if self.curr_idx == len(self.idx):
            return False
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        words, length = self.data[bucket][start : start + self.batch_size], self.buckets[bucket]
        following = numpy.pad(words[:, 1:], ((0, 0), (0, 1)), constant_values=self.invalid_label)
        data, label = (
            [ndarray.array(x if self.layout == "NT" else x.T, dtype=self.dtype)]
            for x in (words, following)
        )
        self.current_batch = DataBatch(data, label, 0, None, length, *self._described(length))
        return True

    def _described(self, length: int) -> list[list[DataDesc]]:
        shape = (self.batch_size, length) if self.layout == "NT" else (length, self.batch_size)
        return [[DataDesc(n, shape, layout=self.layout)] for n in (self.data_name, self.label_name)]
