"""What the lower layers cannot name themselves. `import opgraft` puts it in place."""

from opgraft._core.process import numpy_release  # noqa: F401
from opgraft._wiring import array_api, back_ends, einops, stored_names  # noqa: F401
