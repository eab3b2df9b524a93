"""The only code that touches Slicer or Qt. The scene is RAS, and everything that leaves it is LPS.

Qt is written in PythonQt's dialect: properties are attributes, and signals are connected by their signatures.
"""

from typing import Any

type Node = Any
