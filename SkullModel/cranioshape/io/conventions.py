"""What all readers share."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cranioshape.errors import InputError

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_STDERR, _SNIFFED_BYTES = 2, 1024
_ONE_READER = threading.RLock()  # two threads would each restore what the other had replaced


class UnsupportedError(InputError):
    """A file cannot be used, although it is not damaged."""


class LossWarning(UserWarning):
    """A file was written, but its format cannot hold everything as it was."""


def cause_of(error: Exception) -> str:
    """What a parser complained of, in one line."""
    return f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]


def ending_of(path: Path, endings: Collection[str], what: str) -> str:
    """The first of the endings that a file's name has."""
    for ending in endings:
        if path.name.lower().endswith(ending):
            return ending
    raise InputError(f"{path.name} is not named as a file of {what}. Give one that ends in {', '.join(endings)}.")


def require_text(path: Path) -> None:
    """SimpleITK ends the process on a path whose bytes are not text."""
    try:
        str(path.absolute()).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The path {str(path)!a} is not valid UTF-8. Rename it.") from error


def require_file(path: Path) -> None:
    require_text(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} may not be read. Check its permissions.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export or copy it again.")


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Drop what ITK and VTK print from C++ about a damaged file, so that our one line stands alone."""
    with _ONE_READER:
        if sys.__stderr__ is None:  # a windowed application has no such stream
            yield
            return
        saved = os.dup(_STDERR)
        try:
            with Path(os.devnull).open("wb") as sink:
                os.dup2(sink.fileno(), _STDERR)
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)


def is_dicom(path: Path) -> bool:
    """By its mark, by its first element if it is an old file that has none, or else by its ending."""
    try:
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    is_bare = start[:2] in (b"\x02\x00", b"\x08\x00") and b"1.2.840.10008." in start
    return start[128:132] == b"DICM" or is_bare or path.suffix.lower() in (".dcm", ".ima")
