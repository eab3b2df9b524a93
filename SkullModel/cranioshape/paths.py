"""Paths as users type them."""

import os
from pathlib import Path


def typed_path(text: str | os.PathLike[str]) -> Path:
    """With a leading tilde read as a POSIX shell reads it. Windows' shells and Slicer's fields pass it on as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's own raises for a name such as "~draft")
