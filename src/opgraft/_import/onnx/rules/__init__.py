"""The rules, by family. Importing this enters them in the table."""

from opgraft._import.onnx.rules import (  # noqa: F401
    control,
    creation,
    defined,
    detection,
    elementwise,
    indexing,
    layers,
    quantized,
    recurrent,
    reductions,
    resampling,
    shapes,
    windows,
)
