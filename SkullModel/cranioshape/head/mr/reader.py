"""Where the surface of a bone lies along a line through a T1 scan.

Bone is dark, but so are air and CSF, and marrow can outshine the brain. Only the order of the layers tells them apart.
A small network does that. It learned from synthetic lines alone (`Tools/layers.py`), and has seen no scan.
"""

from enum import IntEnum
from functools import cache
from importlib import resources

import numpy as np
from scipy import special

from cranioshape.arrays import Floats, Indices

WEIGHTS_FILE = "t1_reader.npz"
ALONG_MM = np.linspace(-16, 16, 65, dtype=np.float32)
"""Where a line is sampled, from inside the bone outward."""
OFFSETS_MM = np.linspace(-6, 6, 25, dtype=np.float32)
"""Where the surface may be. Two more answers follow these."""
ELSEWHERE, ABSENT = len(OFFSETS_MM), len(OFFSETS_MM) + 1


class Site(IntEnum):
    """What lies in front of a surface, and behind its bone."""

    OUTER_WALL = 0
    INNER_WALL = 1
    INNER_BASE = 2
    OUTER_BASE = 3
    FACE = 4
    MANDIBLE = 5


def features(lines: Floats, sites: Indices, thickness: Floats, voxel: Floats) -> Floats:
    """From `lines` (n, 65), with white matter at 1, the model's `thickness` (n,) and the `voxel` size along them."""
    context = np.column_stack([np.eye(len(Site))[sites], np.log(thickness / 6), np.log(voxel)])
    return np.column_stack([np.log(lines.clip(0, 4) + 0.25) * 2 + 0.7, context]).astype(np.float32)


def activations(layers: list[Floats], inputs: Floats) -> list[Floats]:
    """Of every layer, from the inputs to the logits. A layer's last row is its bias."""
    values = [inputs]
    for layer in layers:
        summed = values[-1] @ layer[:-1]
        summed += layer[-1]
        values.append(summed if layer is layers[-1] else np.maximum(summed, 0, out=summed))
    return values


def read(inputs: Floats) -> Floats:
    """The probability (n, 27) of each offset, of a surface `ELSEWHERE`, and of the bone being `ABSENT`."""
    return special.softmax(activations(_layers(), inputs)[-1], axis=1)


@cache
def _layers() -> list[Floats]:
    with resources.files("cranioshape").joinpath("data", WEIGHTS_FILE).open("rb") as stream:
        return [layer.astype(np.float32) for layer in np.load(stream, allow_pickle=False).values()]
