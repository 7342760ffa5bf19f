"""Train on handwritten digits, a third of them unlabelled, eagerly and then compiled.

The model uses an official NumPy function, a Python operator and a mask whose count changes with
every batch. The data is the UCI optical digits set (Alpaydin and Kaynak) from scikit-learn.
"""

import statistics
import sys
import time

import numpy
from sklearn.datasets import load_digits

import opgraft as mx
from opgraft import autograd, gluon, np, npx

EPOCHS, BATCH, HIDDEN_SHARE, REQUIRED_ACCURACY = 40, 64, 1 / 3, 0.95


class Softplus(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        x = in_data[0].asnumpy()
        self.assign(out_data[0], req[0], numpy.maximum(x, 0) + numpy.log1p(numpy.exp(-abs(x))))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        slope = -numpy.expm1(-out_data[0].asnumpy())
        self.assign(in_grad[0], req[0], out_grad[0].asnumpy() * slope)


@mx.operator.register("softplus")
class SoftplusProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Softplus()


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first = gluon.nn.Dense(128, activation="relu")
        self.dropout = gluon.nn.Dropout(0.2)
        self.second, self.head = gluon.nn.Dense(64), gluon.nn.Dense(10)

    def features(self, x):
        x = x - numpy.median(x, axis=1, keepdims=True)
        return npx.custom(self.second(self.dropout(self.first(x))), op_type="softplus")

    def forward(self, x, label):
        known = label >= 0
        scores = npx.log_softmax(self.head(self.features(x)[known]))
        return -npx.pick(scores, label[known]).mean()


def split_digits():
    images, labels = load_digits(return_X_y=True)
    generator = numpy.random.default_rng(0)
    order = generator.permutation(len(images))
    images, labels = (images[order] / 16).astype("float32"), labels[order]
    cut = 22 * BATCH
    shown = numpy.where(generator.random(cut) < HIDDEN_SHARE, -1, labels[:cut])
    return (images[:cut], shown), (np.array(images[cut:]), np.array(labels[cut:]))


def train(data, held_out, hybridize):
    """The trained model, its held-out accuracy, and the median time of a step."""
    mx.random.seed(0)
    net, generator, times = Net(), numpy.random.default_rng(1), []
    net.initialize(mx.init.Normal(0.1))
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for rows in generator.permutation(len(data[0])).reshape(-1, BATCH):
            x, label = np.array(data[0][rows]), np.array(data[1][rows])
            start = time.perf_counter()
            with autograd.record():
                loss = net(x, label)
            loss.backward()
            trainer.step(1)
            times.append(time.perf_counter() - start)
            losses.append(loss.item())
        if epoch == 1 or epoch % 10 == 0:
            guesses = net.head(net.features(held_out[0])).argmax(axis=1)
            accuracy = (guesses == held_out[1]).mean().item()
            print(f"  epoch {epoch:2}  loss {numpy.mean(losses):.4f}  held-out {accuracy:.1%}")
    return net, accuracy, statistics.median(times)


def main():
    data, held_out = split_digits()
    print(f"{len(data[0])} training images, {(data[1] < 0).sum()} of them without a label")
    print("Eager:")
    _, _, eager = train(data, held_out, hybridize=False)
    print("Hybridized:")
    net, accuracy, compiled = train(data, held_out, hybridize=True)
    with autograd.train_mode():
        print(f"\n{net.explain(np.array(data[0][:BATCH]), np.array(data[1][:BATCH]))}\n")
    print(f"Held-out accuracy: {accuracy:.1%} of {len(held_out[1])} images")
    print(f"A training step: {eager * 1e3:.2f} ms eager, {compiled * 1e3:.2f} ms compiled")
    return int(accuracy < REQUIRED_ACCURACY)


if __name__ == "__main__":
    sys.exit(main())
