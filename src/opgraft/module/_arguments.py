"""What the methods of modules take. Only annotations name these, so nothing loads this file."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

from opgraft._core.device import Device
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._training.reports import BatchEndParam
from opgraft.io import DataBatch
from opgraft.kvstore import KVStoreBase

Logger = logging.Logger | ModuleType  # The `logging` module itself will do.
Devices = Device | Sequence[Device]
Store = KVStoreBase | str | None
OptimizerParams = Mapping[str, object] | Iterable[tuple[str, object]]

Batch = DataBatch | list[DataBatch]  # A list has a batch for each device.
RowIds = Callable[[DataBatch], Mapping[str, ArrayLike]]
Bucket = tuple[Symbol, Sequence[str] | None, Sequence[str] | None]  # With data and label names.
SymbolGenerator = Callable[[Any], Bucket]  # Its keys are the user's own.

_BatchCallback = Callable[[BatchEndParam], object]
_EpochCallback = Callable[[int, Symbol, dict[str, BaseArray], dict[str, BaseArray]], object]
BatchCallbacks = _BatchCallback | Sequence[_BatchCallback] | None
EpochCallbacks = _EpochCallback | Sequence[_EpochCallback] | None
