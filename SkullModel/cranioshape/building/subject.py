"""What is kept of a case once it is registered."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.alignment import Pose


@dataclass(frozen=True, eq=False)
class Subject:
    """A case on the template's N vertices, in the template's frame."""

    points: Floats
    """(N, 3). Where the case shows nothing, they follow the prior."""
    doubt: Floats
    """(N, 3): one draw of how far the truth may lie from `points`, under that prior."""
    seen: Flags
    """On scanned surface."""
    judged: Flags
    """Inside the scan, and outside any large defect."""
    lost: Flags
    """In a large defect of the braincase, or beyond a flat cut through another bone."""
    bare: Flags
    """Judged, but with no bone under them."""
    misfit: Floats
    """(N, 2), in mm: how far the scanned surface is from each vertex, and how far it sticks out from there."""
    sections: Floats
    """(n, 3): scanned surface in three planes through the template's centroid, for pictures."""
    matrix: Floats
    """(4, 4): from the template's frame to the case's."""
    edges: Floats
    """(k, 4): where the scan ends, in the case's frame."""
    doubtful: bool = False
    """Whether another pose fits as well."""

    @property
    def pose(self) -> Pose:
        return Pose(self.matrix[:3, :3], self.matrix[:3, 3])

    @classmethod
    def load(cls, path: Path) -> Subject:
        with np.load(path) as arrays:
            return cls(**arrays)
