"""Devices, environment variables and other circumstances of a test."""

from __future__ import annotations

import functools
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy

from opgraft._core.device import Device, current_device, num_gpus, set_default
from opgraft._core.errors import ArgumentError
from opgraft.util import setenv


def default_device() -> Device:
    """The device that tests should use."""
    return current_device()


def set_default_device(device: Device) -> None:
    """Make `device` this thread's default."""
    set_default(device)


def set_default_context(ctx: Device) -> None:
    """`set_default_device`, by its older name."""
    set_default(ctx)


def default_dtype() -> type:
    """The dtype that tests should use."""
    return numpy.float32


def list_gpus() -> range:
    """The numbers of the usable GPUs."""
    return range(num_gpus())


def is_cd_run() -> bool:
    """Whether the variable CD_JOB says that a release is being tested."""
    return os.environ.get("CD_JOB") == "1"


def is_aarch64_run() -> bool:
    return platform.machine() in ("aarch64", "arm64")


def has_tvm_ops() -> bool:
    """Whether any operator comes from TVM's compiler, which none does."""
    return False


def is_op_runnable() -> bool:
    """Whether the comparisons of `np` run on the default device, which they do on every one."""
    return True


@contextmanager
def environment(*args: Any) -> Iterator[None]:
    """A scope or decorator that sets variables: a name and a value, or a dict. None unsets."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise ArgumentError("environment takes a name and a value, or a dict of them")
    wanted = dict([args]) if len(args) == 2 else args[0]
    before = {name: os.environ.get(name) for name in wanted}
    try:
        _set_variables(wanted)
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        setenv(name, value)


@contextmanager
def discard_stderr() -> Iterator[None]:
    """A scope in which nothing reaches the standard error, from native code either."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)


def retry(n: int) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Decorate a test that fails by chance, so that it fails only if `n` attempts do."""
    if n < 1:
        raise ArgumentError(f"a test needs at least one attempt, not {n}")

    def decorate(test: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(test)
        def attempts(*args: object, **kwargs: object) -> object:
            for _ in range(n - 1):
                with suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return attempts

    return decorate
