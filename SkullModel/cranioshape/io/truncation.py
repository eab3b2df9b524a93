"""Checks for files that were cut short or corrupted, where their readers do not notice.

ITK fills the rest of a volume with zeros, which would look like lost bone, and tests no checksum of a compressed one.
"""

import re
import zlib
from pathlib import Path
from typing import IO

from cranioshape.io.detached import data_files

_PLY_BYTES = {b"char": 1, b"short": 2, b"int": 4, b"float": 4, b"double": 8}
_HEADER_BYTES, _BLOCK_BYTES, _SLACK_BYTES = 2**23, 2**18, 64
# The end of the header, and what in it says that the voxels are compressed, or are neither that nor plain.
_NRRD = rb"\r?\n\r?\n", rb"(?im)^encoding: *gz", rb"(?im)^(encoding: *(?! |gz|raw)|(byte|line) ?skip: *[-1-9])"
_META = rb"ElementDataFile *=.*\n", rb"(?i)CompressedData *= *[T1]", rb"(?i)BinaryData *= *[F0]|HeaderSize *= *[-1-9]"
_LAYOUTS = {".nrrd": _NRRD, ".nhdr": _NRRD, ".mha": _META, ".mhd": _META}


def holds_voxels(path: Path, size: int) -> bool:
    """Whether a volume's file, or the one that it names, holds so many bytes. Of NIfTI, that counts the header."""
    ending, (data, *more) = path.suffix.lower(), data_files(path) or [path]
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    if ending not in _LAYOUTS:
        if not re.search(r"\.(nii|hdr|img)(\.gz)?$|\.vtk$", path.name, re.IGNORECASE) or b"\nASCII" in start[:400]:
            return True
        return _length(data, 0, data.suffix.lower() == ".gz", 2 * size) >= size
    end, compressed, other = _LAYOUTS[ending]
    offset = found.end() if (found := re.search(end, start)) else len(start)
    if more or re.search(other, start[:offset]):
        return True
    is_compressed = bool(re.search(compressed, start[:offset]))
    return 0 <= _length(data, offset if data == path else 0, is_compressed, 2 * size) - size <= _SLACK_BYTES


def _length(path: Path, offset: int, is_compressed: bool, enough: int) -> int:
    if not is_compressed:
        return path.stat().st_size - offset
    with path.open("rb") as file:
        file.seek(offset)
        return _inflated_length(file, enough + _SLACK_BYTES)


def _inflated_length(file: IO[bytes], enough: int) -> int:
    """Of zlib or gzip streams in a row. It is -1 if the last lacks its end, and a wrong checksum raises."""
    stream, length, block = zlib.decompressobj(zlib.MAX_WBITS | 32), 0, b""
    while length <= enough and (block := block or file.read(_BLOCK_BYTES)):
        if stream.eof:
            if not block.startswith(b"\x1f"):
                break
            stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        length += len(stream.decompress(block, 16 * _BLOCK_BYTES))
        block = stream.unused_data or stream.unconsumed_tail
    return length if stream.eof or length > enough else -1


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
