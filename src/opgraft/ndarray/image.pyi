# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from opgraft._interface.arrays import NDArray
from opgraft._stubs.likes import ArrayLike, Flag, Int, Ints, Out, Real

def adjust_lighting(data: ArrayLike, alpha: Real | Sequence[Real], *, out: Out = None, name: str | None = None) -> NDArray:
    """Colours moved by `alpha` along the three principal components of ImageNet's."""
def crop(data: ArrayLike, x: Int, y: Int, width: Int, height: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """The part of each image whose top left corner is at column `x` and row `y`."""
def flip_left_right(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each image mirrored."""
def flip_top_bottom(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each image upside down."""
def normalize(data: ArrayLike, mean: Real | Sequence[Real] = 0.0, std: Real | Sequence[Real] = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`(data - mean) / std` for each channel, where the channels come before the height."""
def random_brightness(data: ArrayLike, min_factor: Real, max_factor: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """Pixels multiplied by a random factor."""
def random_color_jitter(data: ArrayLike, brightness: Real, contrast: Real, saturation: Real, hue: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each of the four changed by up to the given amount, in a random order."""
def random_contrast(data: ArrayLike, min_factor: Real, max_factor: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each pixel's distance from the image's mean grey, multiplied by a random factor."""
def random_crop(data: ArrayLike, xrange: Sequence[Real] = (0.0, 1.0), yrange: Sequence[Real] = (0.0, 1.0), width: Int = 0, height: Int = 0, interp: Int = 1, *, out: Out = None, name: str | None = None) -> NDArray:
    """A part of `width` by `height`, enlarged if the image is smaller."""
def random_flip_left_right(data: ArrayLike, p: Real = 0.5, *, out: Out = None, name: str | None = None) -> NDArray:
    """`flip_left_right` with probability `p`."""
def random_flip_top_bottom(data: ArrayLike, p: Real = 0.5, *, out: Out = None, name: str | None = None) -> NDArray:
    """`flip_top_bottom` with probability `p`."""
def random_hue(data: ArrayLike, min_factor: Real, max_factor: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """Hues moved by a random number of turns of the colour wheel."""
def random_lighting(data: ArrayLike, alpha_std: Real = 0.05, *, out: Out = None, name: str | None = None) -> NDArray:
    """`adjust_lighting` by normal draws, as in AlexNet."""
def random_resized_crop(data: ArrayLike, width: Int, height: Int, area: Sequence[Real] = (0.08, 1.0), ratio: Sequence[Real] = (0.75, 1.3333333333333333), interp: Int = 1, max_trial: Int = 10, *, out: Out = None, name: str | None = None) -> NDArray:
    """A part with a random share of the `area` and a random aspect `ratio`, at the given size."""
def random_saturation(data: ArrayLike, min_factor: Real, max_factor: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each pixel's distance from its own grey, multiplied by a random factor."""
def resize(data: ArrayLike, size: Ints, keep_ratio: Flag = False, interp: Int = 1, *, out: Out = None, name: str | None = None) -> NDArray:
    """Images at `size`, (width, height) or one side, which with `keep_ratio` is the shorter."""
def to_tensor(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """Pixels from 0 to 255 as float32 from 0 to 1, with the channels before the height."""
