"""Files that are written a piece at a time, and can be read meanwhile."""

from __future__ import annotations

import atexit
import io
import os
import sys
from collections.abc import Sequence

from opgraft._formats import files
from opgraft._formats.files import PREVIOUS


class GrowingFiles:
    """Files that start empty and grow in step. What they held is kept aside until they are whole.

    They have no buffers, which a forked process would write a second time.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self.files: list[io.FileIO] = []
        self._process, self._has_grown, self._has_failed = os.getpid(), False, False
        self._targets = [files.writable_target(path) for path in paths if not files.is_stream(path)]
        filled = [each for each in self._targets if os.path.exists(each) and os.path.getsize(each)]
        # What an unfinished writer put aside is worth more than what it wrote.
        self._aside = [each for each in filled if not os.path.exists(each + PREVIOUS)]
        try:
            files.put_aside(self._aside)
            self.files.extend(io.FileIO(path, "w") for path in paths)
            for target in self._aside:
                files.copy_mode(target + PREVIOUS, target)
        except BaseException:
            self.close(is_abandoned=True)
            raise
        atexit.register(self._notice_uncaught_error)

    def _notice_uncaught_error(self) -> None:
        self._has_failed |= hasattr(sys, "last_value")

    def append(self, *pieces: bytes) -> None:
        """Add a piece to each of the first files, or else to none."""
        ends = {file: file.tell() for file in self.files if file.seekable()}
        try:
            for file, piece in zip(self.files, pieces, strict=False):
                rest = memoryview(piece)
                with files.naming(str(file.name)):
                    while rest:  # A full disk takes what fits, and raises only at the next write.
                        rest = rest[file.write(rest) :]
        except BaseException:
            self._has_failed = True
            for file, end in ends.items():
                if file.tell() != end:
                    file.truncate(file.seek(end))
            raise
        self._has_grown, self._has_failed = True, False

    def close(self, *, is_abandoned: bool = False) -> None:
        """Delete the old files if the new ones are whole. Put them back if nothing was written."""
        atexit.unregister(self._notice_uncaught_error)
        is_ours, is_whole = os.getpid() == self._process, not (is_abandoned or self._has_failed)
        old = [each + PREVIOUS for each in self._targets if os.path.exists(each + PREVIOUS)]
        for file in self.files:
            with file:
                if is_ours and is_whole and old and not files.is_stream(str(file.name)):
                    os.fsync(file.fileno())
        if is_ours and is_whole:
            for path in old:
                files.discard(path)
        elif is_ours and not self._has_grown:
            files.put_back(self._aside)
