"""Building this folder's C++ as MXNet's users do, against the header and glue code in its wheel.

The two files that are needed of the wheel, and whatever is compiled, are kept in the checkout.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent
CACHE = SOURCES.parents[1] / ".mxnet_cache"
_HEADER, _GLUE = "include/mxnet/lib_api.h", "src/lib_api.cc"


def built(*names, optimization="-O0"):
    """The path of a library made of the named sources."""
    CACHE.mkdir(exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _fetch()
        flags = ["-std=c++17", optimization, "-fPIC", "-c", f"-I{CACHE / 'include'}"]
        sources = [*(SOURCES / name for name in names), CACHE / _GLUE]
        objects = [_compiled(flags, [source], ".o") for source in sources]
        return str(_compiled(["-shared"], objects, ".so"))


def _fetch():
    if (CACHE / _GLUE).exists():
        return
    with tempfile.TemporaryDirectory(dir=CACHE) as target:
        install = "-m pip install --quiet --no-deps --no-compile --platform manylinux2014_x86_64"
        command = [sys.executable, *install.split(), "--target", target, "mxnet==1.9.1"]
        subprocess.run(command, check=True)
        for name in _HEADER, _GLUE:
            (CACHE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(target, "mxnet", name), CACHE / name)


def _compiled(flags, inputs, suffix):
    command = [os.environ.get("CXX", "g++"), *flags, *map(str, inputs)]
    digest = hashlib.sha256(repr(command).encode())
    for path in inputs:
        shared = [SOURCES / "common.h"] if path.parent == SOURCES else []
        digest.update(b"".join(each.read_bytes() for each in (path, *shared)))
    result = CACHE / f"{inputs[0].stem.partition('-')[0]}-{digest.hexdigest()[:16]}{suffix}"
    if not result.exists():
        subprocess.run([*command, "-o", CACHE / "unfinished"], check=True)
        (CACHE / "unfinished").replace(result)
    return result
