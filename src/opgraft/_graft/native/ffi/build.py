"""Compiling C++ and CUDA sources into a library, once for each distinct content."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from opgraft._core.errors import ArgumentError, MXNetError, UnsupportedError
from opgraft._core.process import settings

INCLUDE = Path(__file__).resolve().parents[3] / "include"
_SUFFIXES = (".cc", ".cpp", ".cxx", ".cu")
_KEPT = 128  # Libraries. Beyond that, those that were asked for longest ago are deleted.


def tvm_ffi_directory() -> Path:
    """Where the package is, without the time that importing it takes."""
    spec = importlib.util.find_spec("tvm_ffi")
    if spec is None or spec.origin is None:
        raise UnsupportedError(
            "libraries that use opgraft's header need apache-tvm-ffi; install it with "
            "pip install 'opgraft[native]'"
        )
    return Path(spec.origin).parent


def build(sources: Sequence[Path], flags: Sequence[str], cuda_flags: Sequence[str]) -> Path:
    if sys.platform == "win32":
        raise UnsupportedError(
            "building needs Linux or macOS; compile the library yourself against include_dir()"
        )
    if not sources:
        raise ArgumentError("there are no sources to build")
    for source in sources:
        if source.suffix not in _SUFFIXES:
            raise ArgumentError(f"the name of {source} must end in one of {', '.join(_SUFFIXES)}")
        if not source.is_file():
            raise ArgumentError(f"there is no source file {source}")
    compiler = _Compiler(sources, flags, cuda_flags)
    directory = settings.cache_directory().absolute() / "libraries"
    library = directory / f"{compiler.digest()}.so"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        _provide(library, compiler)
    except OSError as error:
        raise MXNetError(
            f"cannot keep a library in {directory}: {error.strerror}; set OPGRAFT_CACHE_DIR to "
            "another place"
        ) from None
    return library


class _Compiler:
    """nvcc if there is CUDA to compile and nvcc to do it, and otherwise the C++ compiler."""

    def __init__(
        self, sources: Sequence[Path], flags: Sequence[str], cuda_flags: Sequence[str]
    ) -> None:
        has_cuda = any(source.suffix == ".cu" for source in sources)
        nvcc = shutil.which(os.environ.get("NVCC", "nvcc")) if has_cuda else None
        self.sources, self.is_nvcc = sources, nvcc is not None
        self.program = [nvcc] if nvcc else shlex.split(os.environ.get("CXX") or "c++")
        self.options = ["-std=c++17", "-O3", "-fPIC", "-fvisibility=hidden"]
        if nvcc:
            self.options.insert(0, "--forward-unknown-to-host-compiler")
        self.includes = [f"-I{INCLUDE}", f"-I{tvm_ffi_directory() / 'include'}"]
        self.flags = [*flags, *(cuda_flags if nvcc else ())]

    def digest(self) -> str:
        """A name for the result. It covers every header that is not the system's, but no path."""
        files = [file for source in self.sources for file in self._files_behind(source)]
        files += [Path(flag) for flag in self.flags if os.path.isfile(flag)]
        contents = [(file.suffix, hashlib.sha256(file.read_bytes()).digest()) for file in files]
        version = self._run(["--version"])
        identity = sys.platform, os.uname().machine, self.program[1:], version
        return hashlib.sha256(
            repr((identity, self.options, self.flags, contents)).encode()
        ).hexdigest()[:32]

    def link(self, library: Path) -> None:
        # tvm-ffi's symbols stay undefined, to be found in whichever process loads the library.
        lookup = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
        self._compile(self.sources, "-shared", *lookup, "-o", str(library))

    def _files_behind(self, source: Path) -> list[Path]:
        rule = self._compile([source], "-MM", "-MT", "target").replace("\\\n", " ")
        names = re.findall(r"(?:\\ |\S)+", rule.partition(":")[2])
        return [Path(re.sub(r"\\([ #])", r"\1", name).replace("$$", "$")) for name in names]

    def _compile(self, sources: Sequence[Path], *action: str) -> str:
        files = [str(source) for source in sources]
        if not self.is_nvcc:
            files = ["-x", "c++", *files, "-x", "none"]
        return self._run([*self.options, *self.includes, *action, *files, *self.flags])

    def _run(self, arguments: Sequence[str]) -> str:
        command = [*self.program, *arguments]
        try:
            done = subprocess.run(command, capture_output=True, check=False)
        except OSError as error:
            raise UnsupportedError(
                f"cannot run the compiler {command[0]}: {error.strerror}; install one, or name it "
                "in the environment variable CXX"
            ) from None
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace")
            raise MXNetError(f"the build failed:\n{shlex.join(command)}\n{said}")
        return os.fsdecode(done.stdout)


def _provide(library: Path, compiler: _Compiler) -> None:
    """Make sure that the file exists. Of processes that want it at once, one builds it."""
    import fcntl

    # Opening the lock also dates the last use.
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if library.exists():
            return
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            compiler.link(draft := Path(scratch, library.name))
            if compiler.digest() != library.stem:
                raise MXNetError("a source changed while it was being compiled; build again")
            draft.replace(library)
    _prune(library.parent)


def _prune(directory: Path) -> None:
    try:
        locks = sorted(directory.glob("*.lock"), key=lambda lock: lock.stat().st_mtime)
    except FileNotFoundError:  # Another process is at it.
        return
    for lock in locks[:-_KEPT]:
        lock.with_suffix(".so").unlink(missing_ok=True)
        lock.unlink(missing_ok=True)
