"""The cost of calling a native operator on eight floats, eagerly and inside a hybridized block.

    python benchmarks/native_call.py
    python benchmarks/native_call.py --library libmine.so --op my_op [--engine mxnet]

The first measures the ReLU of examples/native. The second takes any operator with one input and
an output like it; with a library for MXNet's ABI, either engine can run it.
"""

import argparse
import importlib
import os
import timeit
from pathlib import Path

CHAIN = 200


def microseconds(function, finish):
    """The quickest of several runs, per call. `finish` waits for an asynchronous engine."""

    def run(count):
        for _ in range(count):
            function()
        finish()

    run(10)  # Long enough to trace and compile.
    count = max(10, int(0.05 / timeit.timeit(lambda: run(10), number=1) * 10))
    return min(timeit.repeat(lambda: run(count), number=1, repeat=9)) / count * 1e6


def chain(mx, name, length):
    class Chain(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            for _ in range(length):
                x = getattr(F, name)(x)
            return x

    block = Chain()
    block.hybridize(static_alloc=True, static_shape=True)
    return block


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--engine", choices=["opgraft", "mxnet"], default="opgraft")
    parser.add_argument("--library", help="by default, a build of examples/native/relu.cu")
    parser.add_argument("--op", default="my_relu")
    options = parser.parse_args()
    if options.engine == "mxnet" and not options.library:
        parser.error("MXNet needs --library")

    mx = importlib.import_module(options.engine)
    example = Path(__file__).resolve().parents[1] / "examples" / "native" / "relu.cu"
    mx.library.load(os.path.abspath(options.library or mx.library.build(example)), verbose=False)
    x, operator = mx.nd.ones((2, 4)), getattr(mx.nd, options.op)

    def cost(function):
        return microseconds(lambda: function(x), mx.nd.waitall)

    short, long = (cost(chain(mx, options.op, length)) for length in (1, 1 + CHAIN))
    rows = {
        f"{options.op}, eager": cost(operator),
        "the built-in relu, eager": cost(mx.nd.relu),
        f"a hybridized block of one {options.op}": short,
        f"each further {options.op} in that block": (long - short) / CHAIN,
    }
    print(f"{options.engine} {mx.__version__}, microseconds per call")
    for label, value in rows.items():
        print(f"{value:9.3f}  {label}")


if __name__ == "__main__":
    main()
