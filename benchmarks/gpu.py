"""The time of a training step on a GPU, beside PyTorch where that is installed with CUDA.

    python benchmarks/gpu.py

Each figure is the least of three runs, which end by waiting for the device. Both use plain float32.
"""

import argparse
import functools
import time

import opgraft as mx

# Each layer is a convolution (filters, stride) or a dense layer (units), followed by a ReLU.
NETWORKS = {
    "perceptron": ((512, 1024), [2048, 2048, 2048]),
    "convolutional": ((64, 3, 64, 64), [(64, 1), (128, 2), (128, 1), (256, 2)]),
}
CLASSES, RATE = 10, 0.01


def on_opgraft(shape, layers):
    nn, net = mx.gluon.nn, mx.gluon.nn.HybridSequential()
    for layer in layers:
        if isinstance(layer, int):
            net.add(nn.Dense(layer))
        else:
            net.add(nn.Conv2D(layer[0], 3, layer[1], padding=1), nn.BatchNorm())
        net.add(nn.Activation("relu"))
    net.add(nn.Dense(CLASSES))
    net.initialize(mx.init.Xavier(), mx.gpu())
    criterion = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.hybridize()
    criterion.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": RATE})
    with mx.gpu():
        x, y = mx.nd.random.normal(shape=shape), mx.nd.arange(shape[0]) % CLASSES

    def step():
        with mx.autograd.record():
            loss = criterion(net(x), y)
        loss.backward()
        trainer.step(shape[0])

    return step, mx.nd.waitall


def on_torch(torch, shape, layers):
    torch.backends.cudnn.allow_tf32 = False
    nn, net = torch.nn, torch.nn.Sequential()
    for layer in layers:
        if isinstance(layer, int):
            net.append(nn.LazyLinear(layer))
        else:
            net.extend([nn.LazyConv2d(layer[0], 3, layer[1], padding=1), nn.LazyBatchNorm2d()])
        net.append(nn.ReLU())
    net.extend([nn.Flatten(), nn.LazyLinear(CLASSES)]).cuda()
    x, y = torch.randn(shape, device="cuda"), torch.arange(shape[0], device="cuda") % CLASSES
    net(x)
    optimizer = torch.optim.SGD(net.parameters(), RATE)

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()

    return step, torch.cuda.synchronize


def milliseconds(step, wait, steps):
    def run():
        start = time.perf_counter()
        for _ in range(steps):
            step()
        wait()
        return (time.perf_counter() - start) / steps * 1e3

    run()
    return min(run() for _ in range(3))


def contestants():
    yield "opgraft", on_opgraft
    try:
        import torch
    except ImportError:
        torch = None
    if torch and torch.cuda.is_available():
        yield "torch", functools.partial(on_torch, torch)
    else:
        print("PyTorch is left out: it is not installed with CUDA.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=20, help="in each run")
    steps = parser.parse_args().steps
    for contestant, prepare in contestants():
        for name, network in NETWORKS.items():
            print(f"{name:15}{contestant:9}{milliseconds(*prepare(*network), steps):9.2f} ms")


if __name__ == "__main__":
    main()
