"""`help()` on an operator gives its arguments and conventions, and examples that are right."""

import doctest
import functools
import inspect
import pydoc

import pytest

import opgraft as mx
from opgraft import autograd, nd, np
from opgraft._interface.manual import glossary
from opgraft._interface.manual.examples import EXAMPLES
from opgraft._operators.table import NAMESPACES, OPERATORS

# By how many programs for MXNet call them.
MOST_USED = """zeros Activation reshape FullyConnected transpose concat broadcast_mul Pooling
    expand_dims Custom Dropout BatchNorm Convolution broadcast_add sum zeros_like log smooth_l1
    softmax SoftmaxActivation mean BlockGrad max ones where ones_like stack arange MakeLoss
    SoftmaxOutput broadcast_div split take full one_hot argmax L2Normalization pick slice_axis
    maximum clip broadcast_like contrib.arange_like exp add_n cast dot relu repeat sqrt flip square
    min norm random.normal squeeze UpSampling slice_like gather_nd abs"""


def at(path):
    return functools.reduce(getattr, path.split("."), mx)


def page_of(function):
    return pydoc.plain(pydoc.render_doc(function))


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name):
    names = {"mx": mx, "autograd": autograd, "nd": nd, "np": np}
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


def test_the_most_used_operators_have_examples():
    assert [name for name in MOST_USED.split() if ">>> " not in at(f"nd.{name}").__doc__] == []


def test_an_operator_with_an_example_explains_every_argument():
    unexplained = [
        f"{name}: {argument}"
        for name in EXAMPLES
        for argument in OPERATORS[name].signature.parameters
        if not glossary.meaning(OPERATORS[name], argument)
    ]
    assert unexplained == []


def test_the_glossary_has_only_arguments_that_exist():
    arguments = {name for each in OPERATORS.values() for name in each.signature.parameters}
    assert glossary._EVERYWHERE.keys() - arguments == set()
    for name, own in glossary._IN_OPERATOR.items():
        assert own.keys() <= OPERATORS[name].signature.parameters.keys(), name


@pytest.mark.parametrize("namespace", ["np", "np.linalg", "np.random", "npx", "nd", "nd.contrib"])
def test_every_built_in_operator_lists_its_arguments(namespace):
    built_in = [name for name, operator in NAMESPACES[namespace].items() if operator.is_built_in]
    assert built_in
    for name in built_in:
        function = at(f"{namespace}.{name}")
        for argument in inspect.signature(function).parameters:
            assert f"{argument} : " in function.__doc__, name


def test_a_page_has_the_signature_and_the_meanings_without_private_types():
    page = page_of(nd.Dropout)
    assert "p=0.5" in page and "p : float" in page
    assert "The probability that an element is dropped." in page
    assert "_core" not in page


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("np.sum", "Follows NumPy"),
        ("np.ndarray.sum", "Follows NumPy"),
        ("npx.softmax", "Gives `mx.np` arrays"),
        ("nd.softmax", "classic API"),
        ("sym.softmax", "becomes a variable"),
    ],
)
def test_a_page_has_the_conventions_of_its_front_end(path, words):
    assert words in page_of(at(path))
