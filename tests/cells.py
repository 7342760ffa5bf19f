"""Running text as a notebook runs a cell, so that its source can be found again."""

import hashlib
import linecache


def cell(source, mode="exec"):
    """The compiled `source`."""
    name = f"<cell {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    return compile(source, name, mode)
