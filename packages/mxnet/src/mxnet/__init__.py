"""opgraft under MXNet's name. This stand-in is not Apache MXNet."""

from opgraft import compat as _compat

_compat.stand_in(__name__)
