"""Reading, resizing and augmenting images, and iterating over them in batches."""

from opgraft.image import detection as detection
from opgraft.image import image as image
from opgraft.image.detection import *  # noqa: F403
from opgraft.image.image import *  # noqa: F403

__all__ = ["detection", "image"]
__all__ += detection.__all__
__all__ += image.__all__
