"""MXNet's symbol files: recording a call as a symbol, and writing and reading symbols."""
