"""Running programs that were written for MXNet."""

import sys

from opgraft._arrays.dialect import get_dialect, set_dialect
from opgraft.compat import _children, _finder, _numpy_aliases

__all__ = ["install", "stand_in"]


def install(dialect: str | None = None) -> None:
    """Make `import mxnet` give opgraft, here and in Python processes started from here.

    It also restores what NumPy has dropped, such as `np.int`. `dialect` is "1.9" or "2.0";
    without it the dialect stays as it is, which is 1.9 unless something chose another.
    """
    _finder.require_no_mxnet()
    if dialect not in (None, get_dialect()):
        set_dialect(dialect)
    _finder.redirect()
    _numpy_aliases.restore()
    _children.inherit_redirect()


def stand_in(name: str) -> None:
    """Turn the package `name`, which must be an `mxnet` that is being imported, into the redirect.

    The distribution in `packages/mxnet` calls this. Other processes find that for themselves.
    """
    _finder.take_over(sys.modules[name])
    _numpy_aliases.restore()
