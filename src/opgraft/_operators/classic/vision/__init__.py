"""Operators on images, boxes and regions."""

from opgraft._operators.classic.vision import (  # noqa: F401  (They fill the table.)
    boxes,
    crops,
    deformable,
    images,
    multibox,
    pixels,
    proposals,
    regions,
    spatial,
)
