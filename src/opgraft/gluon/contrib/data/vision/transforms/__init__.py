"""Transforms of an image together with its labels."""

from opgraft.gluon.contrib.data.vision.transforms import bbox
from opgraft.gluon.contrib.data.vision.transforms.bbox import *  # noqa: F403

__all__ = ["bbox"]
__all__ += bbox.__all__
