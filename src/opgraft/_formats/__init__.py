"""MXNet's file formats, as plain data. Nothing here trusts a file."""
