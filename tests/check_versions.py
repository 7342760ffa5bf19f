"""Runs pytest in a fresh environment, at one end of the versions that the package allows.

    python tests/check_versions.py oldest -n 2                               # the whole suite
    python tests/check_versions.py newest --only pytest tests/test_jit.py    # a quick part

It needs a package index, and that Python on PATH or else micromamba or uv to fetch it.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# The whole suite needs ONNX Runtime, which has no wheels for a later Python.
PYTHONS = {"oldest": PROJECT["requires-python"].removeprefix(">="), "newest": "3.14"}
USERS_EXTRAS = "cuda", "image", "mpi", "native", "onnx"
VERSIONS = """
import platform
from importlib.metadata import version
found = (f"{name} {version(name)}" for name in ("llvmlite", "numpy", "scipy"))
print(f"Python {platform.python_version()}", *found, sep=", ")
"""


def oldest(requirements):
    """Each requirement that has a lower bound, pinned to it."""
    bounds = (re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", each) for each in requirements)
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def run(*command, **options):
    if status := subprocess.run(command, cwd=ROOT, **options).returncode:
        sys.exit(status)


def is_usable(python):
    """A version manager's shim is on PATH even where its Python is not chosen."""
    found = shutil.which(python)
    return found and subprocess.run([found, "-c", ""], capture_output=True).returncode == 0


def environment(version, folder):
    """The interpreter of a new environment, which has only pip."""
    if is_usable(python := f"python{version}"):
        run(python, "-m", "venv", folder)
    elif shutil.which("micromamba"):
        packages = "--channel", "conda-forge", f"python={version}", "pip"
        run("micromamba", "create", "--quiet", "--yes", "--no-pyc", "--prefix", folder, *packages)
    elif shutil.which("uv"):
        run("uv", "venv", "--quiet", "--seed", "--python", version, folder)
    else:
        sys.exit(f"this needs {python} on PATH, or micromamba or uv to fetch it")
    return folder / "bin" / "python"


def install(python, requirements, pins, folder):
    (constraints := folder / "constraints.txt").write_text("\n".join(pins))
    options = "--quiet", "--no-compile", "--prefer-binary", "--constraint", constraints
    run(python, "-m", "pip", "install", *options, "--editable", *requirements)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("end", choices=PYTHONS)
    parser.add_argument("--only", metavar="A,B", help="install these instead of the extra dev")
    parser.add_argument("--python", metavar="X.Y", help="another version than that end's")
    chosen, for_pytest = parser.parse_known_args()
    extras = (need for name in USERS_EXTRAS for need in PROJECT["optional-dependencies"][name])
    pins = oldest([*PROJECT["dependencies"], *extras]) if chosen.end == "oldest" else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = environment(chosen.python or PYTHONS[chosen.end], folder / "environment")
        install(python, [".", *chosen.only.split(",")] if chosen.only else [".[dev]"], pins, folder)
        run(python, "-c", VERSIONS)
        run(python, "-m", "pytest", *for_pytest, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})


if __name__ == "__main__":
    main()
