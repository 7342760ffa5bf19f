"""RecordIO files, and the labelled images that are usually kept in them."""

from opgraft import _interface  # noqa: F401  (It has the classes of the arrays handed out.)
from opgraft._core.homes import adopt as _adopt
from opgraft._core.homes import shelter as _shelter
from opgraft._formats.lists import ByKey as _ByKey
from opgraft.recordio._files import MXIndexedRecordIO, MXRecordIO
from opgraft.recordio._files import _Numbered as _Numbered
from opgraft.recordio._packing import IRHeader, pack, pack_img, unpack, unpack_img

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_adopt(__name__)
_shelter(__name__, _ByKey, _Numbered)
_Scanned = _Numbered  # Its name in the pickles of 0.1.0.
