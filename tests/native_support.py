"""Building and loading libraries that use opgraft's header."""

import functools
from pathlib import Path

import pytest

import opgraft as mx

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, SOURCES = ROOT / "examples" / "native", ROOT / "tests" / "native"


@functools.cache
def built(*sources, flags=()):
    """A build takes seconds, so every worker and every later run shares one cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPGRAFT_CACHE_DIR", str(ROOT / ".native_cache"))
        return Path(mx.library.build(sources, flags=["-Wall", "-Wextra", "-Wshadow", *flags]))


def load(*sources):
    mx.library.load(built(*sources), verbose=False)
