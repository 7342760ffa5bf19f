"""Well-known models, with weights from a local folder."""

from opgraft.gluon.model_zoo import model_store, vision

__all__ = ["model_store", "vision"]
