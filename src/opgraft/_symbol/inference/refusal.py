"""Telling an operator's refusal of made-up inputs from a fault in it."""

from __future__ import annotations

from opgraft._core.errors import KindError, MXNetError

# Within an operator, NumPy refuses a shape with these too, and so does unpacking or indexing one.
_REFUSALS = MXNetError, ValueError, IndexError, MemoryError


class unless_refused:
    """A block that ends quietly if an operator refuses its inputs, or raises one of `others`."""

    def __init__(self, *others: type[Exception]) -> None:
        self._others = others

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        # The user's own code may refuse in any way, as with an `assert` in `infer_shape`.
        if isinstance(error, self._others) or hasattr(error, "_opgraft_settled"):
            return True
        # `blame` gives Python's `TypeError` this class too.
        is_fault = isinstance(error, KindError) and type(error.__context__) is TypeError
        return isinstance(error, _REFUSALS) and not is_fault
