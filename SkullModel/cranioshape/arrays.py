"""Names for the kinds of array in signatures. Docstrings give the shapes."""

from typing import Any

from numpy.typing import NDArray

type Floats = NDArray[Any]
type Indices = NDArray[Any]
type Flags = NDArray[Any]
type Box = tuple[slice, ...]
