"""The largest inputs that are read. Each is far above real use, and is checked before anything is allocated."""

from cranioshape.geometry.slices import MOST_VOXELS
from cranioshape.io.conventions import UnsupportedError

LIMITS = {
    "voxels": MOST_VOXELS,
    "bytes of voxels": 6e9,
    "triangles": 6e7,
    "vertices": 1.8e8,  # as many if no two triangles share one
    "bytes of mesh": 6e9,
    "bytes of model": 4e9,  # a million vertices with 300 modes
    "bytes of text": 1e8,
}


def require_within(name: str, amount: float, what: str) -> None:
    if amount > LIMITS[what]:
        raise UnsupportedError(
            f"{name} has {amount:.2g} {what}, and the limit is {LIMITS[what]:.2g}. "
            "If it is not damaged, crop or reduce it."
        )
