"""Checks for files that were cut short, in the two formats whose readers do not notice.

ITK fills the rest of a NIfTI volume with zeros, which would look like lost bone. VTK crashes on a short PLY.
"""

import gzip
import math
import os
import re
import zlib
from pathlib import Path

import SimpleITK as sitk

from cranioshape.io.detached import data_files

_PLY_BYTES = {b"char": 1, b"short": 2, b"int": 4, b"float": 4, b"double": 8}


def is_whole_nifti(path: Path, image: sitk.Image) -> bool:
    """`image` is what SimpleITK read from the file, with its header."""
    path = (*data_files(path), path)[0]  # beside a .hdr, the voxels are in a file of their own
    bits = math.prod(image.GetSize()) * int(image.GetMetaData("bitpix"))
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            return file.seek(0, os.SEEK_END) >= float(image.GetMetaData("vox_offset")) + bits // 8
    except (EOFError, OSError, zlib.error):
        return False


def is_whole_ply(path: Path) -> bool:
    """Whether the body is as long as the header promises, if every face is a triangle."""
    header, end, body = path.read_bytes().partition(b"end_header")
    elements = re.findall(rb"^element (\w+) (\d+)(.*?)(?=^element|\Z)", header, re.MULTILINE | re.DOTALL)
    if not end or b"format ascii" in header:
        return bool(end) and body.strip().count(b"\n") + 1 >= sum(int(count) for _, count, _ in elements)
    needed = 0
    for name, count, properties in elements:
        for length, kind in re.findall(rb"^property (?:list (\w+) )?(\w+)", properties, re.MULTILINE):
            items = 1 if not length else 3 if name == b"face" else 0
            needed += int(count) * (_ply_bytes(length) + items * _ply_bytes(kind))
    return len(body) > needed


def _ply_bytes(kind: bytes) -> int:
    bits = re.search(rb"\d+", kind)
    return int(bits[0]) // 8 if bits else _PLY_BYTES.get(kind.removeprefix(b"u"), 0)
