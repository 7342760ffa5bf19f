"""The GPU back end. Importing any module here, but for `emit`, imports CuPy."""
