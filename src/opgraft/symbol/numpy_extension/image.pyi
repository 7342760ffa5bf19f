# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

_Operator: TypeAlias = Callable[..., NumpySymbol]
adjust_lighting: _Operator
crop: _Operator
flip_left_right: _Operator
flip_top_bottom: _Operator
normalize: _Operator
random_brightness: _Operator
random_color_jitter: _Operator
random_contrast: _Operator
random_crop: _Operator
random_flip_left_right: _Operator
random_flip_top_bottom: _Operator
random_hue: _Operator
random_lighting: _Operator
random_resized_crop: _Operator
random_saturation: _Operator
resize: _Operator
to_tensor: _Operator
