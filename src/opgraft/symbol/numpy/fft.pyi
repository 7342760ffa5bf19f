# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

_Operator: TypeAlias = Callable[..., NumpySymbol]
fft: _Operator
fft2: _Operator
fftfreq: _Operator
fftn: _Operator
fftshift: _Operator
hfft: _Operator
ifft: _Operator
ifft2: _Operator
ifftn: _Operator
ifftshift: _Operator
ihfft: _Operator
irfft: _Operator
irfft2: _Operator
irfftn: _Operator
rfft: _Operator
rfft2: _Operator
rfftfreq: _Operator
rfftn: _Operator
