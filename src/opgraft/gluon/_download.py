"""Fetching a file, and checking its digest."""

from __future__ import annotations

import os
import warnings

from opgraft._core.errors import ArgumentError, MXNetError, RequirementError
from opgraft._formats.files import Path, as_path, replacing

_CHUNK = 2**20
_TIMEOUT = 60  # Seconds of silence from the server.


class DownloadError(MXNetError, OSError):
    """A file could not be fetched, or is not the one expected."""


def check_sha1(filename: Path, sha1_hash: str) -> bool:
    """Whether a file's SHA-1 digest, in hexadecimal, is `sha1_hash`."""
    import hashlib

    with open(filename, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: Path | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` to the file or folder `path`, unless it is there already. Returns the file.

    Nothing is written until all of it has arrived and matches `sha1_hash`.
    """
    from http.client import HTTPException

    if retries < 0:
        raise RequirementError(f"retries must not be negative, but is {retries}")
    target = os.path.expanduser(as_path(path or ""))
    if not target or os.path.isdir(target):
        name = url.rpartition("/")[2]
        if not name:
            raise ArgumentError(f"{url} ends in no file name; give one as path")
        target = os.path.join(target, name)
    is_there = os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash))
    if is_there and not overwrite:
        return target
    if not verify_ssl:
        warnings.warn("Unverified HTTPS request: verify_ssl is False", stacklevel=2)
    os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
    for _ in range(retries + 1):
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
        except (OSError, HTTPException) as error:
            failure = error
        else:
            return target
    raise DownloadError(f"cannot download {url}: {failure}") from failure


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import hashlib
    import ssl
    from urllib.error import HTTPError
    from urllib.request import urlopen

    context = None if verify_ssl else ssl._create_unverified_context()
    try:
        response = urlopen(url, timeout=_TIMEOUT, context=context)
    except HTTPError as error:
        error.close()  # It holds the connection.
        raise
    with response, replacing(target) as file:
        digest, size = hashlib.sha1(), 0
        while chunk := response.read(_CHUNK):
            digest.update(chunk)
            size += file.write(chunk)
        if size < int(response.headers.get("Content-Length", 0)):
            raise DownloadError(f"the connection closed after {size} bytes")
        if sha1_hash and digest.hexdigest() != sha1_hash.lower():
            raise DownloadError(f"its SHA-1 digest is {digest.hexdigest()}, not {sha1_hash}")
