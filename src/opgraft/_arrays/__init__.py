"""What every public array is built on: handles, modes, promotion, indexing and DLPack."""
