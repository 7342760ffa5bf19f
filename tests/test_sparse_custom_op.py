"""Custom operators that take and give sparse arrays."""

import runpy
from pathlib import Path

import numpy
import pytest
from support import Traced, assert_close, draw, slope, variable

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft.base import MXNetError
from opgraft.ndarray import sparse

pytestmark = pytest.mark.usefixtures("device")
MATRIX = numpy.array([[0, 2, 0], [0, 0, 0], [-1, 0, 5]], "float32")
HEAD = draw(3, 3)
CLASSES = {"default": nd.NDArray, "csr": sparse.CSRNDArray, "row_sparse": sparse.RowSparseNDArray}
received = []


class Square(mx.operator.CustomOp):
    """Squares its input, and counts its passes in an auxiliary state."""

    def forward(self, is_train, req, in_data, out_data, aux):
        (x,) = in_data
        received.append(("forward", type(x), type(out_data[0]), type(aux[0])))
        if x.stype == "csr":
            y = sparse.csr_matrix((x.data**2, x.indices, x.indptr), shape=x.shape)
        elif x.stype == "row_sparse":
            y = sparse.row_sparse_array((x.data**2, x.indices), shape=x.shape)
        else:
            y = x**2
        self.assign(out_data[0], req[0], y)
        aux[0][0] += 1

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        arrays = in_data[0], out_data[0], in_grad[0], out_grad[0], aux[0]
        received.append(("backward", *map(type, arrays)))
        self.assign(in_grad[0], req[0], 2 * sparse.elemwise_mul(in_data[0], out_grad[0]))
        aux[0][1] += 1


@mx.operator.register("counting_square")
class SquareProp(mx.operator.CustomOpProp):
    def list_auxiliary_states(self):
        return ["passes"]

    def infer_shape(self, in_shape):
        return in_shape, in_shape, [[2]]

    def infer_storage_type(self, in_stype):
        return in_stype, in_stype, ["default"]

    def infer_storage_type_backward(self, ograd, inputs, outputs, igrad, aux):
        return ["default"], inputs, outputs, inputs, aux

    def create_operator(self, ctx, shapes, dtypes):
        return Square()


class SquareBlock(gluon.HybridBlock):
    def hybrid_forward(self, F, x, passes):
        return F.Custom(x, passes, op_type="counting_square")


def recorded(function):
    def prepare(x, passes, request):
        x.attach_grad(request)

        def both_passes():
            with autograd.record():
                y = function(x, passes)
            y.backward(nd.array(HEAD))
            return y, x.grad

        return both_passes

    return prepare


def bound(x, passes, request):
    symbol = mx.sym.Custom(mx.sym.var("x", stype=x.stype), op_type="counting_square")
    grad = nd.zeros(x.shape, stype=x.stype)
    executor = symbol.bind(mx.cpu(), [x], args_grad=[grad], grad_req=request, aux_states=[passes])

    def both_passes():
        (y,) = executor.forward(is_train=True)
        executor.backward(nd.array(HEAD))
        return y, grad

    return both_passes


def hybridized():
    block = SquareBlock()
    block.hybridize(strict=True)
    return recorded(block)


WAYS = {
    "eager": lambda: recorded(SquareBlock()),
    "bound": lambda: bound,
    "hybrid_forward": hybridized,
    "forward": lambda: recorded(Traced(SquareBlock(), strict=True)),
}


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("stype", CLASSES)
def test_squaring_with_an_auxiliary_state(stype, way, request_, tier):
    passes, own, dense = nd.zeros(2), CLASSES[stype], nd.NDArray
    both_passes = WAYS[way]()(nd.array(MATRIX).tostype(stype), passes, request_)
    for count in 1, 2, 3:
        received.clear()
        y, grad = both_passes()
        assert type(y) is type(grad) is own
        assert_close(y, MATRIX**2)
        assert_close(grad, 2 * MATRIX * HEAD * (count if request_ == "add" else 1))
        assert passes.tolist() == [count, count]
        assert received == [
            ("forward", own, own, dense),
            ("backward", own, own, own, dense, dense),
        ]


class Project(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.dot(*in_data))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        grad = nd.dot(in_data[0], out_grad[0], transpose_a=True)
        self.assign(in_grad[1], req[1], grad / 2)
        self.assign(in_grad[1], "add", grad / 2)


@mx.operator.register("csr_project")
class ProjectProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "weight"]

    def infer_storage_type(self, in_stype):
        return ["csr", "default"], ["default"], []

    def infer_storage_type_backward(self, ograd, inputs, outputs, igrad, aux):
        return ["default"], inputs, outputs, ["csr", "row_sparse"], aux

    def create_operator(self, ctx, shapes, dtypes):
        return Project()


def test_sparse_and_dense_arguments_mix_inside_a_graph(tier):
    block = Traced(lambda x, w: nd.Custom(x * 2, w, op_type="csr_project") * 3, strict=True)
    weight = nd.array(HEAD)
    weight.attach_grad(stype="row_sparse")
    for matrix in MATRIX, MATRIX.T, MATRIX * [1, 0, 1]:
        with autograd.record():
            y = block(sparse.csr_matrix(matrix, dtype="float32"), weight)
        y.backward()
        assert_close(y, 6 * matrix @ HEAD)
        assert_close(weight.grad, 6 * matrix.T @ numpy.ones((3, 3)))
        assert weight.grad.indices.tolist() == numpy.flatnonzero(matrix.any(0)).tolist()


def test_a_sparse_operator_has_a_second_derivative():
    weight = nd.array(HEAD)
    weight.attach_grad()
    with autograd.record():
        loss = nd.Custom(sparse.csr_matrix(MATRIX), weight, op_type="csr_project").square()
        (first,) = autograd.grad(loss, [weight], create_graph=True)
    first.backward()
    assert_close(weight.grad, 2 * MATRIX.T @ MATRIX @ numpy.ones((3, 3)))


def test_inference_cannot_change_a_storage_type():
    with pytest.raises(MXNetError, match="infer_storage_type of csr_project requires csr for data"):
        nd.Custom(nd.array(MATRIX), nd.array(HEAD), op_type="csr_project")


def test_an_operator_that_declares_nothing_refuses_sparse_input():
    mx.operator.register("only_dense")(type("Prop", (mx.operator.CustomOpProp,), {}))
    with pytest.raises(MXNetError, match="infer_storage_type"):
        nd.Custom(sparse.csr_matrix(MATRIX), op_type="only_dense")


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "factorization_machine.py"))


def test_the_factorization_machine_learns_down_to_the_noise(example):
    assert example["main"](epochs=6) < 0.2


def test_the_factorization_machine_has_the_gradient_of_its_formula(example):
    x, factors = draw(4, 3) * (draw(4, 3, seed=1) > -0.5), variable(HEAD, nd.array)
    with autograd.record():
        y = nd.Custom(sparse.csr_matrix(x), factors, op_type="interactions")
    y.backward()

    def pairs(v):
        return numpy.einsum("ni,nj,ij->n", x, x, numpy.triu(v @ v.T, 1))

    assert_close(y, pairs(HEAD))
    assert_close(factors.grad, slope(lambda v: pairs(v).sum(), HEAD))
