"""Rows of one shape in a temporary file, to be read some vertices at a time."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cranioshape.arrays import Floats, Indices


class Stack:
    """An array (S, N, k) of single precision that takes no memory. Close it."""

    def __init__(self, rows: Iterable[Floats], folder: Path) -> None:
        self._file, self._count = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115
        for row in rows:
            self._file.write(row.astype(np.float32).tobytes())
            self._count, self._shape = self._count + 1, row.shape

    def __len__(self) -> int:
        return self._count

    def at(self, vertices: Indices) -> Floats:
        """All rows at some vertices, (S, n, k). It is quickest if their numbers are close together."""
        (length, width), first = self._shape, vertices.min()
        span = np.empty((vertices.max() + 1 - first, width), np.float32)
        values = np.empty((self._count, len(vertices), width), np.float32)
        for number, row in enumerate(values):
            self._file.seek(int(number * length + first) * span.strides[0])
            self._file.readinto(span.data)
            row[:] = span[vertices - first]
        return values

    def close(self) -> None:
        self._file.close()
