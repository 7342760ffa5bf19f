"""When work is worth compiling. Counts decide and no clock does, so that a seeded run repeats."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from opgraft._core.process import settings

_MOST_ACCOUNTS = 4096


class Earnings:
    """Adds up the effort that is spent without native code, for each thing that could have some."""

    def __init__(self) -> None:
        self._shares: Counter[Hashable] = Counter()

    def is_due(self, key: Hashable, share: float) -> bool:
        """Count a use that costs this `share` of compiling, and say if all have now cost more."""
        if (mode := settings.jit_mode()) != "auto":
            return mode == "always"
        if len(self._shares) > _MOST_ACCOUNTS:
            self._shares.clear()
        self._shares[key] += share  # type: ignore[assignment]
        return self._shares[key] > 1
