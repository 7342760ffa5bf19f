"""Loaders of augmented images, with classes or with boxes."""

from opgraft.gluon.contrib.data.vision import dataloader, transforms
from opgraft.gluon.contrib.data.vision.dataloader import *  # noqa: F403
from opgraft.gluon.contrib.data.vision.transforms import *  # noqa: F403

__all__ = ["dataloader", "transforms"]
__all__ += dataloader.__all__
__all__ += transforms.__all__
