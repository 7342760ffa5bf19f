"""Iterators over batches of data, as `Module` takes them."""

from opgraft._core.homes import adopt as _adopt
from opgraft._core.homes import shelter as _shelter
from opgraft.io._arrays import NDArrayIter
from opgraft.io._augmentation import Augmentation as _Augmentation
from opgraft.io._base import DataBatch, DataDesc, DataIter
from opgraft.io._detection import ImageDetRecordIter, _BoxAugmentation
from opgraft.io._files import CSVIter, LibSVMIter, MNISTIter
from opgraft.io._images import ImageRecordIter, ImageRecordUInt8Iter, _Records
from opgraft.io._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
_adopt(__name__)
_shelter(__name__, _Records, _Augmentation, _BoxAugmentation)
