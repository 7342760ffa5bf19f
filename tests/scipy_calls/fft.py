"""Every `norm`, every type of cosine and sine transform, and `workers` are covered."""

import numpy as np
from scipy import fft

draw = np.random.default_rng(2).normal
PLANE, BLOCK = draw(size=(4, 5)), draw(size=(3, 4, 2))


def each_rank(name, prepared=lambda x: x):
    line, planes, several = (getattr(fft, name + suffix) for suffix in ("", "2", "n"))
    return {
        f"fft.{name}": (lambda x: (line(prepared(x)), line(x, 7, 0, "ortho")), (PLANE,)),
        f"fft.{name}2": (lambda x: planes(prepared(x), norm="forward"), (BLOCK,)),
        f"fft.{name}n": (lambda x: several(prepared(x), (3, 5), (1, 0), workers=1), (BLOCK,)),
    }


def each_type(name):
    line, several = getattr(fft, name), getattr(fft, f"{name}n")

    def lines(x):
        return [line(x, kind) for kind in (1, 2, 3, 4)], line(x, n=3, axis=0, norm="ortho")

    def blocks(x):
        return several(x, 3, axes=(0, 2), norm="forward"), several(x, 1, orthogonalize=True)

    return {f"fft.{name}": (lines, (PLANE,)), f"fft.{name}n": (blocks, (BLOCK,))}


def as_complex(x):
    return x + 1j * x * x


CALLS = {
    **each_rank("fft", as_complex),
    **each_rank("ifft", as_complex),
    **each_rank("rfft"),
    **each_rank("irfft", as_complex),
    **each_rank("hfft", as_complex),
    **each_rank("ihfft"),
    **each_type("dct"),
    **each_type("idct"),
    **each_type("dst"),
    **each_type("idst"),
    "fft.fftshift": (lambda x: (fft.fftshift(x), fft.fftshift(x, 1)), (PLANE,)),
    "fft.ifftshift": (lambda x: fft.ifftshift(x, axes=(0, 1)), (BLOCK,)),
    "fft.fftfreq": (lambda x: x * fft.fftfreq(5) + fft.fftfreq(5, 3 + x[0, 0]), (PLANE,)),
    "fft.rfftfreq": (lambda x: fft.rfftfreq(len(x), d=3 + x[0, 0]), (PLANE,)),
}
