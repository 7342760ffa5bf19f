"""Vectors for tokens, from local text files. Nothing is ever downloaded."""

from __future__ import annotations

import codecs
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy
from numpy.typing import NDArray

from opgraft import ndarray
from opgraft._arrays.host import adopted, values_of
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats.files import FormatError, MissingFileError, Path
from opgraft._formats.text import Lines
from opgraft._interface.base_array import BaseArray
from opgraft._interface.registry import Registry
from opgraft.base import _as_list, data_dir
from opgraft.contrib.text.vocab import Vocabulary

__all__ = [
    "CompositeEmbedding",
    "CustomEmbedding",
    "FastText",
    "GloVe",
    "create",
    "get_pretrained_file_names",
    "register",
]


class _TokenEmbedding(Vocabulary):
    """A vocabulary with a row of `idx_to_vec` for each token."""

    idx_to_vec: BaseArray

    @property
    def vec_len(self) -> int:
        return self.idx_to_vec.shape[1]

    def get_vecs_by_tokens(
        self, tokens: str | list[str], lower_case_backup: bool = False
    ) -> BaseArray:
        """The vector of a token, or a row for each of a list of them.

        With `lower_case_backup`, one that is unknown is looked up again in lower case.
        """
        listed = tokens if isinstance(tokens, list) else [tokens]
        if lower_case_backup:
            listed = [token if token in self.token_to_idx else token.lower() for token in listed]
        rows = self.idx_to_vec[numpy.array(self.to_indices(listed), "int64")]
        return rows if isinstance(tokens, list) else rows[0]

    def update_token_vectors(self, tokens: str | list[str], new_vectors: BaseArray) -> None:
        """Replace the vector of a known token, or those of a list of them."""
        listed, shape = tokens if isinstance(tokens, list) else [tokens], new_vectors.shape
        if (shape if len(shape) != 1 else (1, *shape)) != (len(listed), self.vec_len):
            raise RequirementError(
                f"{len(listed)} tokens need as many vectors of length {self.vec_len}, not {shape}"
            )
        if unknown := [token for token in listed if token not in self.token_to_idx]:
            raise ArgumentError(
                f"{unknown[0]!r} is unknown; to change the vector of all such tokens, "
                f"name {self.unknown_token!r}"
            )
        self.idx_to_vec[numpy.array(self.to_indices(listed), "int64")] = new_vectors

    def _restrict(self, vocabulary: Vocabulary, sources: Sequence[_TokenEmbedding]) -> None:
        """Take the tokens of `vocabulary`, each with its vectors in `sources` side by side."""
        if not isinstance(vocabulary, Vocabulary):
            raise RequirementError(f"the vocabulary must be a Vocabulary, not {vocabulary!r}")
        tokens = vocabulary.idx_to_token
        parts = [each.get_vecs_by_tokens([each.unknown_token, *tokens[1:]]) for each in sources]
        self.idx_to_vec = ndarray.concat(*parts, dim=1)
        self.unknown_token, self.reserved_tokens = tokens[0], vocabulary.reserved_tokens
        self._number(tokens)


class CustomEmbedding(_TokenEmbedding):
    """The vectors of a file with a token and its numbers on each line.

    Unless the file has the unknown token, its vector is `init_unknown_vec(shape=...)`, by default
    zeros. With a `vocabulary`, just its tokens are kept, in its order.
    """

    def __init__(
        self,
        pretrained_file_path: Path,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Callable[..., BaseArray] | None = None,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        vectors = _read_vectors(os.path.expanduser(pretrained_file_path), elem_delim, encoding)
        length = len(next(iter(vectors.values())))
        unknown = vectors.get(self.unknown_token)
        if unknown is None:
            unknown = values_of((init_unknown_vec or ndarray.zeros)(shape=length))
        self._number(dict.fromkeys([*self.idx_to_token, *vectors]))
        rows = [vectors.get(token, unknown) for token in self.idx_to_token]
        self.idx_to_vec = adopted(numpy.array(rows, "float32"))
        if vocabulary is not None:
            self._restrict(vocabulary, [self])


def _read_vectors(path: str, delimiter: str, encoding: str) -> dict[str, NDArray[numpy.float32]]:
    if not os.path.isfile(path):
        raise ArgumentError(f"there is no file of vectors at {path}")
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    with open(path, encoding="utf-8-sig" if is_utf8 else encoding) as file:
        lines = Lines(file)
        try:
            vectors = _vectors_in(lines, delimiter, path)
        except UnicodeError:
            raise FormatError(
                f"cannot load {path}: it is not {encoding}; if it is UTF-16 or Latin-1, pass that "
                "as the encoding, and if it is binary, save it as text"
            ) from None
        except ValueError as error:
            raise RequirementError(f"cannot load {path}: {lines.refusal(error)}") from None
    if not vectors:
        raise ArgumentError(f"{path} has no vectors")
    return vectors


def _vectors_in(lines: Lines, delimiter: str, path: str) -> dict[str, NDArray[numpy.float32]]:
    vectors: dict[str, NDArray[numpy.float32]] = {}
    length = 0
    for position, line in enumerate(lines):
        token, *elements = line.rstrip().split(delimiter)
        if not elements:
            raise ValueError(
                f"it has no {delimiter!r} after a token; is it cut short, or is elem_delim another?"
            )
        # The count of vectors and their length head a file, and each of several that were joined.
        is_header = len(elements) == 1 and (
            position == 0 or (token.isdecimal() and elements[0] == str(length))
        )
        if not is_header and len(elements) != (length := length or max(len(elements), 2)):
            raise ValueError(f"its vector has length {len(elements)}, not {length}")
        if is_header or token in vectors:
            reason = "is taken for a header" if is_header else "repeats a token"
            warnings.warn(f"line {lines.number} of {path} {reason}, and is skipped", stacklevel=4)
        else:
            vectors[token] = numpy.array(elements, "float32")
    return vectors


class _Published(CustomEmbedding):
    """A file in `embedding_root`, under the class's name in lower case, where MXNet kept it."""

    _default_file: ClassVar[str]

    def __init__(
        self,
        pretrained_file_name: str | None = None,
        embedding_root: Path | None = None,
        init_unknown_vec: Callable[..., BaseArray] | None = None,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        folder = _folder(type(self).__name__, embedding_root)
        path = os.path.join(folder, pretrained_file_name or self._default_file)
        if not os.path.exists(path):
            raise MissingFileError(f"vectors are never downloaded; put the file at {path}")
        super().__init__(path, " ", "utf8", init_unknown_vec, vocabulary, **kwargs)


def _folder(name: str, root: Path | None = None) -> str:
    root = os.path.expanduser(root or os.path.join(data_dir(), "embeddings"))
    return os.path.join(root, name.lower())


_registry = Registry(_TokenEmbedding)
register = _registry.register


@register
class GloVe(_Published):
    """GloVe's vectors, from a file such as `glove/glove.6B.50d.txt` in `embedding_root`."""

    _default_file = "glove.840B.300d.txt"


@register
class FastText(_Published):
    """fastText's vectors, from a file such as `fasttext/wiki.en.vec` in `embedding_root`."""

    _default_file = "wiki.simple.vec"


class CompositeEmbedding(_TokenEmbedding):
    """For each token of `vocabulary`, its vectors in `token_embeddings` side by side."""

    def __init__(
        self, vocabulary: Vocabulary, token_embeddings: _TokenEmbedding | list[_TokenEmbedding]
    ) -> None:
        sources = _as_list(token_embeddings)
        if not all(isinstance(each, _TokenEmbedding) for each in sources):
            raise RequirementError("token_embeddings must be an embedding, or a list of them")
        self._restrict(vocabulary, sources)


def create(embedding_name: str, **kwargs: Any) -> _TokenEmbedding:
    """An embedding by its registered name, such as "glove" or "fasttext"."""
    return _registry.create(embedding_name, **kwargs)


def get_pretrained_file_names(
    embedding_name: str | None = None,
) -> list[str] | dict[str, list[str]]:
    """The files of an embedding that are in the default folder, or a dict of those of each."""
    if embedding_name is None:
        return {name: list(get_pretrained_file_names(name)) for name in _registry.classes}
    if embedding_name not in _registry.classes:
        raise KeyError(f"no embedding is named {embedding_name!r}")
    folder = _folder(embedding_name)
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
