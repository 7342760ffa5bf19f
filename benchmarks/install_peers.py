"""Installs the peers, which need different releases of NumPy, in four environments.

Run it with Python 3.11, the last for which MXNet's NumPy has wheels.
"""

import subprocess
import sys

from benchmarks.contestants import PEERS

FOR_MXNET = ["numpy==1.23.5", "scipy==1.10.1"]
ENVIRONMENTS = {
    "mx1": ["mxnet==1.9.1", "pillow", *FOR_MXNET],
    "mx2": ["mxnet==2.0.0b1", *FOR_MXNET],
    "peers": ["torch==2.13.0", "jax==0.10.2"],
    "runtimes": ["numba==0.68.1", "onnxruntime==1.32.0", "openvino==2026.5.1", "scipy==1.17.1"],
}


def main():
    if sys.version_info[:2] != (3, 11):
        sys.exit("The peers need Python 3.11: try `make peers PYTHON=python3.11`.")
    for name, requirements in ENVIRONMENTS.items():
        python = PEERS / name / "bin/python"
        if not python.exists():
            subprocess.check_call([sys.executable, "-m", "venv", PEERS / name])
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", *requirements])
        print(f"{PEERS / name}: {', '.join(requirements)}")


if __name__ == "__main__":
    main()
