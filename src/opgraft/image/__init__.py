"""Reading, resizing and augmenting images, and iterating over them in batches."""

from opgraft.image import image as image
from opgraft.image.image import *  # noqa: F403
