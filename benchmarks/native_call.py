"""The cost of calling a native operator on eight floats, eagerly and inside a hybridized block.

    python benchmarks/native_call.py
    python benchmarks/native_call.py --library libmine.so --op my_op

The first measures the ReLU of examples/native. The second takes any operator with one input and
an output like it.
"""

import argparse
import timeit
from pathlib import Path

import opgraft as mx

CHAIN = 200


def microseconds(function):
    """The quickest of several runs, per call."""
    timeit.timeit(function, number=10)  # Long enough to trace and compile.
    return min(timeit.repeat(function, number=1000, repeat=15)) / 1000 * 1e6


def chain(name, length):
    class Chain(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            for _ in range(length):
                x = getattr(F, name)(x)
            return x

    block = Chain()
    block.hybridize()
    return block


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--library", help="by default, a build of examples/native/relu.cu")
    parser.add_argument("--op", default="my_relu")
    options = parser.parse_args()

    example = Path(__file__).resolve().parents[1] / "examples" / "native" / "relu.cu"
    mx.library.load(options.library or mx.library.build(example), verbose=False)
    x, operator = mx.nd.ones((2, 4)), getattr(mx.nd, options.op)

    def cost(function):
        return microseconds(lambda: function(x))

    short, long = (cost(chain(options.op, length)) for length in (1, 1 + CHAIN))
    rows = {
        f"{options.op}, eager": cost(operator),
        "the built-in relu, eager": cost(mx.nd.relu),
        f"a hybridized block of one {options.op}": short,
        f"each further {options.op} in that block": (long - short) / CHAIN,
    }
    print(f"opgraft {mx.__version__}, microseconds per call")
    for label, value in rows.items():
        print(f"{value:9.3f}  {label}")


if __name__ == "__main__":
    main()
