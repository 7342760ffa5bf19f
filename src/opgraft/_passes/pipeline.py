"""The order of the passes, from a traced graph to the steps that run it.

    traced graph ------------ REWRITES ---> forward ----+
         |                                     |        |
         |                                 residuals    +---> partition ---> a back end's plan
         |                                     v        |
         +------- vjp ------- REWRITES ---> backward ---+

A graph is differentiated as it was traced, so that its gradient is eager execution's. Where the
verifier is on, it checks what each pass gives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import TypeVarTuple

from opgraft._core.process import settings
from opgraft._core.process.collector import collector_paused
from opgraft._core.types import Tensor
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.rewrite import Rewriter, RewriteRule
from opgraft._graph.verify import (
    InvalidGraphError,
    verify,
    verify_gradients,
    verify_steps,
    verify_types,
)
from opgraft._passes.features import large_weights, with_features_first
from opgraft._passes.layout import with_channels_last
from opgraft._passes.partition import partition
from opgraft._passes.residuals import choose_residuals
from opgraft._passes.simplify import decompose, fold, simplify
from opgraft._passes.vjp import vjp

Things = TypeVarTuple("Things")
# The first that has a replacement for a node wins, and that replacement starts from the top again.
REWRITES: list[RewriteRule] = [simplify, fold, with_channels_last, decompose]


class Lowering:
    """Takes a traced graph, and later its gradients, to the ops that the back ends know."""

    def __init__(self, source: Graph, trains_on_cpu: bool = False) -> None:
        rules = REWRITES
        if trains_on_cpu and (weights := large_weights(source)):
            rules = [
                *rules,
                update_wrapper(partial(with_features_first, weights), with_features_first),
            ]
        self._source, self._rewriter = source, Rewriter(source.inputs, partial(_rewrite, rules))
        _check("tracing", verify, source)
        with collector_paused():
            self.graph = self._rewriter.graph(source)
        _check("lowering", verify, self.graph)
        _check("lowering", verify_types, source.outputs, self.graph.outputs)

    def of(self, value: Value) -> Value:
        """What a value of the traced graph became."""
        return self._rewriter.copies[value]

    def gradients(
        self, wanted: Sequence[bool], heads: Callable[[Graph], list[Tensor]], of_outputs: bool
    ) -> tuple[list[Value], list[Tensor]]:
        """The inputs that `heads` makes for the output gradients, and `vjp` of those, lowered."""
        source, copies = self._source, self._rewriter.copies
        traced, inputs = heads(source), values_among(heads(self.graph))
        copies.update(zip([*values_among(traced), *inputs], inputs * 2, strict=True))
        grads = vjp(source, wanted, traced, of_outputs)
        _check("vjp", verify_gradients, source.outputs if of_outputs else source.inputs, grads)
        supply = iter(self._rewriter.values(values_among(grads)))
        return inputs, [next(supply) if isinstance(grad, Value) else grad for grad in grads]

    def residuals(self, grads: Sequence[Tensor], heads: Sequence[Value]) -> list[Value]:
        """The values of `graph` to keep for those gradients."""
        kept = choose_residuals(self.graph, values_among(grads), heads)
        given = (*self.graph.inputs, *self.graph.outputs, *kept, *heads)
        _check("choosing residuals", verify, Graph(given, tuple(values_among(grads))))
        return kept


def steps(graph: Graph, is_native: Callable[[Node], bool]) -> list[Node | Graph]:
    """The regions for a back end to plan, and the nodes between them."""
    parts = partition(graph, is_native)
    _check("partition", verify_steps, graph, parts)
    return parts


def values_among(grads: Sequence[Tensor]) -> list[Value]:
    return [grad for grad in grads if isinstance(grad, Value)]


def _rewrite(rules: Sequence[RewriteRule], node: Node) -> Sequence[Value] | None:
    if any(value.stype != "default" for value in (*node.inputs, *node.outputs)):
        return None
    for rule in rules:
        if (replacement := rule(node)) is not None:
            _check(rule.__name__, verify_types, node.outputs, replacement)
            return replacement
    return None


def _check(name: str, check: Callable[[*Things], None], *things: *Things) -> None:
    if settings.verifies():
        try:
            check(*things)
        except InvalidGraphError as error:
            raise InvalidGraphError(f"after {name}, {error}") from None
