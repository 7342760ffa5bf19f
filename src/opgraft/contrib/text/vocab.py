"""Numbers for tokens."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from opgraft._core.errors import ArgumentError, RequirementError

__all__ = ["Vocabulary"]


class Vocabulary:
    """Numbers `unknown_token` 0, then `reserved_tokens`, then the tokens of `counter`.

    Those come by falling frequency: at most `most_freq_count`, and none rarer than `min_freq`.
    """

    def __init__(
        self,
        counter: Mapping[Any, int] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Any = "<unk>",
        reserved_tokens: Sequence[Any] | None = None,
    ) -> None:
        special = dict.fromkeys([unknown_token, *(reserved_tokens or ())])
        if min_freq < 1:
            raise RequirementError(f"min_freq must be positive, not {min_freq}")
        if len(special) != 1 + len(reserved_tokens or ()):
            raise RequirementError(
                "reserved tokens must differ from each other and the unknown one"
            )
        self.unknown_token = unknown_token
        self.reserved_tokens = None if reserved_tokens is None else list(reserved_tokens)
        counts = counter or {}
        common = [t for t, count in counts.items() if count >= min_freq and t not in special]
        common.sort(key=lambda token: (-counts[token], token))
        self._number([*special, *common[:most_freq_count]])

    def _number(self, tokens: Iterable[Any]) -> None:
        self.idx_to_token = list(tokens)
        self.token_to_idx = {token: index for index, token in enumerate(self.idx_to_token)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: Hashable | Sequence[Hashable]) -> int | list[int]:
        """The number of a token, or those of a list of them. An unknown one has 0."""
        if isinstance(tokens, list):
            return [self.token_to_idx.get(token, 0) for token in tokens]
        return self.token_to_idx.get(tokens, 0)

    def to_tokens(self, indices: int | list[int]) -> Any:
        """The token of a number, or those of a list of them."""
        if isinstance(indices, list):
            return list(map(self.to_tokens, indices))
        if not isinstance(indices, Integral) or not 0 <= int(indices) < len(self):
            raise ArgumentError(f"{indices!r} is not the number of one of {len(self)} tokens")
        return self.idx_to_token[int(indices)]
