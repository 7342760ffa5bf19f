"""Timing operators, graphs and spans of your own, as a table or as a Chrome trace."""

from opgraft._core.homes import adopt as _adopt
from opgraft.profiler._annotations import Counter, Domain, Event, Frame, Marker, Task, scope
from opgraft.profiler._recording import pause, resume, set_config, set_state
from opgraft.profiler._reports import dump, dumps

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dumps",
    "pause",
    "resume",
    "scope",
    "set_config",
    "set_state",
]

_adopt(__name__)
