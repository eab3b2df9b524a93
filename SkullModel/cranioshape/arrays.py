"""Names for the kinds of array in signatures. Docstrings give the shapes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[Any]
