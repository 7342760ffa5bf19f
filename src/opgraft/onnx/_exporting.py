"""`export` and `export_model`."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy

from opgraft._arrays.files import load_named
from opgraft._arrays.handle import wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import as_dtype
from opgraft._export.onnx import require_onnx
from opgraft._export.onnx.examples import batched, made_up
from opgraft._export.onnx.tracing import Pattern, Source, traced
from opgraft._export.onnx.writing import save
from opgraft._formats.files import Path, as_path
from opgraft._symbol.composition import SymbolBase
from opgraft.gluon._network import Network
from opgraft.gluon._weights import listed, without_roles
from opgraft.onnx._sources import called, of_network

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Lengths = Sequence[int | str | None]


def export(
    model: Callable[..., object],
    inputs: object,
    path: Path = "model.onnx",
    *,
    shapes: Sequence[Lengths] | None = None,
) -> str:
    """Write a block or a function, as it predicts, to an ONNX file, and return the file's name.

    `inputs` are example arguments: an array, a tuple, or a dict of keywords. `shapes` has one for
    each array, with a name or None for a variable length. By default only the first axis varies.
    """
    require_onnx()
    source, examples = called(model, inputs)
    patterns = batched(examples) if shapes is None else _patterns(shapes, examples)
    save(traced(source, examples, patterns, insists=shapes is not None), path := as_path(path))
    return path


def export_model(
    sym: Path | SymbolBase | Callable[..., object],
    params: Path | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None,
    in_shapes: Sequence[Sequence[int]] | None = None,
    in_types: DTypeLike | Sequence[DTypeLike] = numpy.float32,
    onnx_file_path: Path = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Sequence[Lengths] | None = None,
    run_shape_inference: bool = False,
    input_type: DTypeLike | Sequence[DTypeLike] | None = None,
    input_shape: Sequence[Sequence[int]] | None = None,
) -> str:
    """Write a symbol and its parameters, or their files, to an ONNX file, and return its name.

    With `dynamic`, the lengths that are None in `dynamic_input_shapes` are variable, or else the
    first of each input. `sym` may also be a block or a function, with None for `params`.
    """
    require_onnx()
    shapes = in_shapes if input_shape is None else input_shape
    arrays = _examples(shapes, in_types if input_type is None else input_type)
    source, examples = _source(sym, params, arrays)
    if not dynamic:
        patterns: dict[str, Pattern] = {name: x.actual_shape for name, x in examples.items()}
    elif dynamic_input_shapes is None:
        patterns = batched(examples)
    else:
        patterns = _patterns(dynamic_input_shapes, examples)
    model = traced(source, examples, patterns, insists=True)
    save(model, path := as_path(onnx_file_path), infers_shapes=run_shape_inference)
    if verbose:
        logging.info("Wrote %s, from %s to %s", path, dict(model.inputs), list(model.outputs))
    return path


def _examples(shapes: Sequence[Sequence[int]] | None, dtypes: Any) -> list[Array]:
    if not shapes or not all(isinstance(shape, Sequence) for shape in shapes):
        raise ArgumentError("in_shapes must list the shape of each input, as [(1, 3, 224, 224)]")
    if not all(isinstance(n, Integral) and n >= 0 for shape in shapes for n in shape):
        raise ArgumentError("in_shapes takes numbers; variable lengths go in dynamic_input_shapes")
    dtypes = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(shapes)
    if len(dtypes) != len(shapes):
        raise ArgumentError(f"there are {len(shapes)} shapes, but {len(dtypes)} dtypes")
    return [made_up(tuple(x), as_dtype(dtype)) for x, dtype in zip(shapes, dtypes, strict=True)]


def _source(model: Any, params: Any, arrays: Sequence[Array]) -> tuple[Source, dict[str, Array]]:
    if isinstance(model, SymbolBase):
        is_np_shape = mode.shape or model._is_numpy
        network = Network(model._ports, _weights(params), "model", is_np_shape)
    elif isinstance(model, str | os.PathLike):
        network = Network.load(model, _weights(params))
    elif params:
        raise ArgumentError("a block or a function has its own parameters, so params must be None")
    else:
        return called(model, tuple(map(wrap, arrays)))
    if len(arrays) != len(names := network.inputs):
        raise ArgumentError(f"the model takes {listed(names)}, but {len(arrays)} shapes were given")
    return of_network(network), dict(zip(names, arrays, strict=True))


def _weights(params: object) -> dict[str, Array]:
    if isinstance(params, str | os.PathLike):
        return without_roles(load_named(params))
    groups: Sequence[Any] = params if isinstance(params, list | tuple) else [params or {}]
    if not all(isinstance(group, Mapping) for group in groups):
        raise KindError("params must be a file, a dict of arrays, or [arg_params, aux_params]")
    return without_roles({name: x for group in groups for name, x in group.items()})


def _patterns(shapes: Sequence[Lengths], examples: Mapping[str, Array]) -> dict[str, Pattern]:
    if len(shapes) != len(examples) or not all(isinstance(x, list | tuple) for x in shapes):
        raise ArgumentError(f"give a list with a shape for each input: {listed(list(examples))}")
    return {name: tuple(shape) for name, shape in zip(examples, shapes, strict=True)}
