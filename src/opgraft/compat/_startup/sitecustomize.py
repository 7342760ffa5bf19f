"""What Python runs first in a process that was started under the redirect.

Interpreters of other environments see it too, and are left as they are: one may have real MXNet.
"""

import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    try:
        _run_hidden_sitecustomize()
    finally:
        if os.environ.get("_OPGRAFT_REDIRECT") == sys.prefix:
            _install(os.path.dirname(os.path.dirname(os.path.dirname(here))))


def _run_hidden_sitecustomize() -> None:
    """Run the environment's own module of this name, if it has one."""
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = ours
    else:
        importlib.import_module(__name__)


def _install(home: str) -> None:
    if importlib.util.find_spec("opgraft") is None:  # The parent changed `sys.path` to find it.
        sys.path.append(home)
    importlib.import_module("opgraft.compat").install()


_start()
