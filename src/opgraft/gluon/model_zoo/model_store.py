"""Finding the weights of a model in a local folder. Nothing is ever downloaded."""

from __future__ import annotations

import glob
import os
from typing import Any, TypeVar

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import MissingFileError, Path
from opgraft.gluon._block import Block
from opgraft.gluon._parameter import Devices

__all__ = ["get_model_file"]

_Model = TypeVar("_Model", bound=Block)
_model_sha1: dict[str, str] = {}  # GluonNLP adds the digests of its models' files, by name.


def get_model_file(name: str, root: Path | None = None) -> str:
    """The file `NAME.params` in `root`, or else MXNet's `NAME-DIGEST.params`.

    The folder is by default `models` in `$MXNET_HOME` or `~/.mxnet`, where MXNet kept its own.
    """
    home = os.environ.get("MXNET_HOME", os.path.join("~", ".mxnet"))
    stem = os.path.join(os.path.expanduser(root or os.path.join(home, "models")), name)
    for path in f"{stem}.params", f"{stem}-{_model_sha1.get(name, '')[:8]}.params":
        if os.path.exists(path):
            return path
    found = sorted(glob.glob(f"{glob.escape(stem)}-{'[0-9a-f]' * 8}.params"))
    if not found:
        raise MissingFileError(
            f"weights are never downloaded; put those of {name} at {stem}.params, or pass the "
            "folder that has them as root"
        )
    if len(found) > 1:
        raise ArgumentError(f"{' and '.join(found)} both fit; rename one to {name}.params")
    return found[0]


def _built(
    make: type[_Model],
    name: str,
    arguments: tuple[Any, ...],
    pretrained: bool,
    ctx: Devices,
    root: Path | None,
    device: Devices = None,
    **kwargs: Any,
) -> _Model:
    model = make(*arguments, **kwargs)
    if pretrained:
        model.load_parameters(get_model_file(name, root), ctx=ctx or device)
    return model
