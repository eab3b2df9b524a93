"""The outer surface and the rim of an anatomical implant, from which its design is measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, spread, unit
from cranioshape.head.design.fields import tree_of
from cranioshape.head.implant import Implant

_SITE_MM = 1.0
_LEAST_WALL_MM2 = 5.0  # less is a flaw in a table, and no rim


@dataclass(frozen=True, eq=False)
class Patch:
    """A closed `shell`, and what its vertices are."""

    shell: Surface
    wall: Flags
    """On neither table."""
    edge: Flags
    """On the wall, next to the outer surface."""
    sites: Indices
    """Even vertices of the outer surface."""
    areas: Floats
    """The area that each site stands for, in mm²."""
    normals: Floats
    """At the sites."""
    from_edge: Floats
    """The sites' distance from the edge, in mm."""

    @classmethod
    def of(cls, implant: Implant) -> Patch:
        shell = implant.shell
        wall = ~implant.outer & ~implant.inner
        patches = shell.patches(wall)
        wall = np.isin(patches, np.flatnonzero(np.bincount(patches[wall], shell.areas[wall]) > _LEAST_WALL_MM2))
        edge = wall & shell.grow(implant.outer)
        # The last ring of the outer surface already curves over into the wall.
        flat = implant.outer & ~shell.grow(~implant.outer)
        outer = np.flatnonzero(flat if flat.any() else ~wall if not wall.all() else wall)
        sites = outer[spread(shell.points[outer], _SITE_MM)]
        owner = tree_of(shell.points[sites]).query(shell.points[implant.outer], eps=0.5)[1]
        areas = np.bincount(owner, shell.areas[implant.outer], len(sites))
        normals = unit(shell.smooth(shell.normals * implant.outer[:, None] + 1e-3 * shell.normals, 3)[sites])
        from_edge = tree_of(shell.points[edge]).query(shell.points[sites], eps=0.05)[0]
        return cls(shell, wall, edge, sites, areas, normals, from_edge.clip(max=shell.size))

    @property
    def points(self) -> Floats:
        return self.shell.points[self.sites]

    @property
    def facing(self) -> Floats:
        """The mean of the outer normals: nearly a unit vector for a flat patch, and nearly zero for a tube."""
        return self.areas @ self.normals / max(self.areas.sum(), 1e-9)
