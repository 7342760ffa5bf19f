"""Who is measured, and running one probe in a process of a contestant's own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("OPGRAFT_PEERS") or "~/.cache/opgraft-peers").expanduser().absolute()
THREAD_LIMITS = ("OPGRAFT_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
TIMEOUT = 900  # Seconds.


class Contestant(NamedTuple):
    python: Path
    framework: str  # Picks the modules in `cases`,
    variant: str  # which read this from BENCHMARK_VARIANT.


CONTESTANTS = {
    "opgraft": Contestant(Path(sys.executable), "gluon", "opgraft"),
    "mxnet1.9": Contestant(PEERS / "mx1/bin/python", "gluon", "mxnet"),
    "mxnet2.0": Contestant(PEERS / "mx2/bin/python", "gluon", "mxnet"),
    "torch": Contestant(PEERS / "peers/bin/python", "torch", "eager"),
    "torch.compile": Contestant(PEERS / "peers/bin/python", "torch", "compiled"),
    "jax": Contestant(PEERS / "peers/bin/python", "jax", "compiled"),
    # These run only programs of their own.
    **dict.fromkeys(
        ["numba", "onnxruntime", "openvino"], Contestant(PEERS / "runtimes/bin/python", "", "")
    ),
}


class ProbeError(Exception):
    """A contestant's process gave no result."""


def environment(name):
    """Not every peer obeys a limit on threads, so none inherits one; `taskset` limits them all."""
    dropped = THREAD_LIMITS if name == "opgraft" else (*THREAD_LIMITS, "PYTHONPATH")
    inherited = {key: value for key, value in os.environ.items() if key not in dropped}
    return inherited | {"BENCHMARK_VARIANT": CONTESTANTS[name].variant}


def run(name, probe, entry, variables=None, **arguments):
    """The result of `probes.<probe>` on a case."""
    request = json.dumps([probe, CONTESTANTS[name].framework, entry, arguments])
    return output(name, ["-m", "benchmarks.probes", request], variables)


def output(name, arguments, variables=None):
    """The JSON that a contestant's Python prints last."""
    command = [CONTESTANTS[name].python, *arguments]
    settings = {"cwd": ROOT, "env": environment(name) | (variables or {}), "timeout": TIMEOUT}
    try:
        done = subprocess.run(command, capture_output=True, text=True, **settings)
    except subprocess.TimeoutExpired:
        raise ProbeError(f"no result in {TIMEOUT} s") from None
    if done.returncode:
        raise ProbeError("\n".join([f"status {done.returncode}", *done.stderr.splitlines()[-8:]]))
    return json.loads(done.stdout.splitlines()[-1])
