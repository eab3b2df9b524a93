"""What any predictor says of the skin over one skull: a Gaussian process, with the room that the bone leaves it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface, dot

THINNEST_MM = 1.0
_FREE_SHARE = 0.6  # of its room, through which skin moves unhindered


@dataclass(frozen=True, eq=False)
class Modes:
    """Moves at one SD: `along` (N, r) the `directions` in which tissue thickens. The last s also go `across` (N, 3, s).

    The first mode is the build. `rest` (N,) is the SD that they all leave out.
    """

    directions: Floats
    along: Floats
    across: Floats
    rest: Floats

    def plus(self, vectors: Floats) -> Modes:
        """With more modes (N, 3, k) at the end."""
        along = np.einsum("ndk,nd->nk", vectors, self.directions).astype(np.float32)
        across = (vectors - self.directions[:, :, None] * along[:, None]).astype(np.float32)
        return replace(self, along=np.hstack([self.along, along]), across=np.concatenate([self.across, across], axis=2))

    def moves(self, weights: Floats) -> Floats:
        weights, count = weights.astype(np.float32), self.across.shape[2]
        slides = self.across.reshape(3 * len(self.rest), count) @ weights[len(weights) - count :]
        return self.directions * (self.along @ weights)[:, None] + slides.reshape(-1, 3)

    def turned(self, pose: Pose) -> Modes:
        across = pose.rotation.astype(np.float32) @ self.across
        return replace(self, directions=pose.turn(self.directions), across=across)

    @cached_property
    def variance(self) -> Floats:
        """Along the directions, without the rest."""
        return dot(self.along, self.along)


@dataclass(frozen=True, eq=False)
class Skin:
    """The mean `surface`, its `modes` and its `depth` to the nearest bone.

    `spread` (N,) is the build's SD as a share of the depth. The k attributes, such as age, are `expected + root @ w`,
    for the weights w of the last k modes.
    """

    surface: Surface
    modes: Modes
    depth: Floats
    spread: Floats
    expected: Floats
    root: Floats

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Any]) -> Skin:
        """The inverse of `arrays`."""
        modes = Modes(*(arrays[field.name] for field in fields(Modes)))
        rest = (arrays[field.name] for field in fields(cls)[2:])
        return cls(Surface(arrays["points"], arrays["cells"]), modes, *rest)

    def arrays(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        modes = {field.name: getattr(self.modes, field.name) for field in fields(Modes)}
        return own | modes | {"points": self.surface.points, "cells": self.surface.cells}

    def moved(self, moves: Floats) -> Surface:
        """Slowed smoothly wherever it would come within `THINNEST_MM` of bone."""
        directions, room = self.modes.directions, (self.depth - THINNEST_MM).clip(0.01)
        offsets = dot(moves, directions)
        slides, offsets = moves - offsets[:, None] * directions, -_slowed(-offsets, room)
        lengths = np.sqrt(dot(slides, slides)).clip(1e-9)
        slides *= (_slowed(lengths, np.sqrt((room**2 - offsets.clip(max=0) ** 2).clip(1e-6))) / lengths)[:, None]
        return self.surface.moved_to(self.surface.points + offsets[:, None] * directions + slides)


def _slowed(lengths: Floats, room: Floats) -> Floats:
    beyond, left = (lengths - _FREE_SHARE * room).clip(0), (1 - _FREE_SHARE) * room
    return lengths - beyond + left * np.tanh(beyond / left)
