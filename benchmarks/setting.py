"""The hardware and the releases that a run's figures belong to."""

import os
import platform
import subprocess
from pathlib import Path

from benchmarks.contestants import CONTESTANTS, environment

_PACKAGES = {
    "mxnet1.9": "mxnet",
    "mxnet2.0": "mxnet",
    "torch": "torch",
    "jax": "jax",
    "numba": "numba",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
}


def _processor():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _release(contestant):
    package = _PACKAGES[contestant]
    code = f"from importlib.metadata import version; print({package!r}, version({package!r}))"
    command = [CONTESTANTS[contestant].python, "-c", code]
    done = subprocess.run(command, env=environment(contestant), capture_output=True, text=True)
    return done.stdout.strip() or f"no {package}"


def describe(contestants):
    releases = [_release(name) for name in contestants if name in _PACKAGES]
    software = ", ".join([f"Python {platform.python_version()}", *releases])
    cores = len(os.sched_getaffinity(0))
    return f"{_processor()}, cores in use: {cores}. {software}. Networks are float32."
