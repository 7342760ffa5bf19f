"""A factorization machine on a million sparse features, with a custom operator.

Each sample says that one user rated one item. A batch is a CSR matrix and the gradients are
row-sparse, so a step costs only as much as the features that it uses.

    python examples/factorization_machine.py
"""

import numpy

import opgraft as mx
from opgraft import autograd, gluon, nd

FEATURES, FACTORS = 1_000_000, 4


class Interactions(mx.operator.CustomOp):
    """For each row x, the sum over all pairs i < j of x[i] * x[j] * dot(v[i], v[j]).

    That is half of (x @ v)**2 - x**2 @ v**2, summed over the factors.
    """

    def forward(self, is_train, req, in_data, out_data, aux):
        x, v = in_data
        self.mixed = nd.dot(x, v)
        self.used_rows = nd.sparse.retain(v, x.indices)  # So that squaring skips all the others.
        pairs = self.mixed.square() - nd.dot(x.square(), self.used_rows.square())
        self.assign(out_data[0], req[0], pairs.sum(axis=1) / 2)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        x, head = in_data[0], out_grad[0].reshape(-1, 1)
        with_all = nd.dot(x, head * self.mixed, transpose_a=True)
        with_itself = nd.dot(x.square(), head * nd.ones_like(self.mixed), transpose_a=True)
        self.assign(in_grad[1], req[1], with_all - with_itself * self.used_rows)


@mx.operator.register("interactions")
class InteractionsProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "factors"]

    def infer_shape(self, in_shape):
        return in_shape, [in_shape[0][:1]], []

    def infer_storage_type(self, in_stype):
        return ["csr", "default"], ["default"], []

    def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
        return ["default"], in_stype, out_stype, ["csr", "row_sparse"], aux_stype

    def create_operator(self, ctx, shapes, dtypes):
        return Interactions()


class FactorizationMachine(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.bias = gluon.Parameter("bias", shape=1, init="zeros")
        self.linear = gluon.Parameter(
            "linear", shape=FEATURES, init="zeros", grad_stype="row_sparse"
        )
        self.factors = gluon.Parameter(
            "factors", shape=(FEATURES, FACTORS), init=mx.init.Normal(0.1), grad_stype="row_sparse"
        )

    def forward(self, x):
        pairs = nd.Custom(x, self.factors.data(), op_type="interactions")
        return self.bias.data() + nd.dot(x, self.linear.data()) + pairs


def ratings(count, users=200, items=100):
    """Samples in which a rating is 3 plus how well two hidden tastes agree, and a little noise."""
    generator = numpy.random.default_rng(0)
    features = generator.choice(FEATURES, users + items, replace=False)
    tastes = generator.normal(size=(users + items, 2))
    pairs = generator.integers([0, users], [users, users + items], size=(count, 2))
    labels = 3 + tastes[pairs].prod(axis=1).sum(axis=1) + generator.normal(0, 0.1, count)
    places = numpy.arange(count).repeat(2), features[pairs].ravel()
    x = nd.sparse.csr_matrix((nd.ones(2 * count), places), shape=(count, FEATURES))
    return x, nd.array(labels)


def main(epochs=10, batch_size=200, training=10_000, held_out=1_000):
    """Train, and return the root mean square error on the held-out samples."""
    x, labels = ratings(training + held_out)
    net = FactorizationMachine()
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.3})
    for epoch in range(1, epochs + 1):
        for start in range(0, training, batch_size):
            batch = slice(start, start + batch_size)
            with autograd.record():
                loss = (net(x[batch]) - labels[batch]).square()
            loss.backward()
            trainer.step(batch_size)
        error = (net(x[training:]) - labels[training:]).square().mean().sqrt().asscalar()
        print(f"epoch {epoch}: held-out error {error:.3f}")
    return error


if __name__ == "__main__":
    main()
