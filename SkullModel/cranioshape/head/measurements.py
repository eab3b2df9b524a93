"""What can be read off a fitted skull: landmarks, its planes, distances and the volume of its cavity."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.head.estimate import Estimate
from cranioshape.head.landmarks import Placed

# Each is the straight distance between two landmarks. A name without a side stands for the left and the right one.
DISTANCES = {
    "cranial_length": ("glabella", "opisthocranion"),
    "cranial_breadth": ("euryon",),
    "basion_bregma_height": ("basion", "bregma"),
    "cranial_base_length": ("basion", "nasion"),
    "basion_prosthion_length": ("basion", "prosthion"),
    "minimum_frontal_breadth": ("frontotemporale",),
    "bizygomatic_breadth": ("zygion",),
    "biporionic_breadth": ("porion",),
    "biasterionic_breadth": ("asterion",),
    "biorbital_breadth": ("frontomalare_orbitale",),
    "bimaxillary_breadth": ("zygomaxillare",),
    "upper_facial_height": ("nasion", "prosthion"),
    "nasal_height": ("nasion", "acanthion"),
    "nasal_breadth": ("alare",),
    "left_orbital_height": ("supraconchion_left", "orbitale_left"),
    "right_orbital_height": ("supraconchion_right", "orbitale_right"),
    "foramen_magnum_length": ("basion", "opisthion"),
    "frontal_chord": ("nasion", "bregma"),
    "parietal_chord": ("bregma", "lambda"),
    "occipital_chord": ("lambda", "opisthion"),
    "bicondylar_breadth": ("condylion_laterale",),
    "bigonial_breadth": ("gonion",),
    "left_ramus_height": ("condylion_left", "gonion_left"),
    "right_ramus_height": ("condylion_right", "gonion_right"),
    "left_mandibular_length": ("condylion_left", "gnathion"),
    "right_mandibular_length": ("condylion_right", "gnathion"),
}
_EXTREMES = {"opisthocranion": 30.0, "euryon": 30.0, "zygion": 10.0}  # a calliper slides so many mm to its widest
_POPULATION = 400
_USER_SD_MM = 1.0


@dataclass(frozen=True, eq=False)
class Marks:
    """The landmarks of one part: `names`, `points` (n, 3), their joint `covariance` (3n, 3n), and their `sources`."""

    part: Estimate
    names: list[str]
    points: Floats
    covariance: Floats
    sources: list[str]

    @classmethod
    def of(cls, part: Estimate, placed: Placed) -> Marks:
        """The uncertainty is the fit's, and within the surface that of where the model's name lies on a patient."""
        known, rotation = part.model.landmarks, part.fit.pose.rotation
        vertices = np.array([mark.vertex for mark in known.values()], int)
        points, normals = part.surface.points[vertices], part.surface.normals[vertices]
        covariance = part.belief.covariance(np.repeat(vertices, 3), np.tile(rotation, (len(vertices), 1)))
        seen = part.surface.grow(part.seen)[vertices]
        sources = np.where(seen, "scan", "model").tolist()
        own = [
            mark.sd_mm**2 * (np.eye(3) - np.outer(normal, normal)) + on_scan * part.sd[mark.vertex] ** 2 * np.eye(3)
            for mark, normal, on_scan in zip(known.values(), normals, seen, strict=True)
        ]
        for point, match in zip(placed.points, placed.matches, strict=True):
            place = list(known.values()).index(match) if match is not None else None
            if place is not None:
                points[place], own[place], sources[place] = point, _USER_SD_MM**2 * np.eye(3), "user"
                covariance[3 * place : 3 * place + 3] = covariance[:, 3 * place : 3 * place + 3] = 0
        return cls(part, list(known), points, (covariance + covariance.T) / 2 + linalg.block_diag(*own), sources)

    def covariance_of(self, name: str) -> Floats:
        block = slice(3 * self.names.index(name), 3 * self.names.index(name) + 3)
        return self.covariance[block, block]

    def distances(self, among: Collection[str]) -> dict[str, dict[str, Any]]:
        """Each with its SD, and its z-score among random shapes of the model that are measured the same way."""
        model, found = self.part.model, {}
        weights = np.random.default_rng(0).standard_normal((model.rank, _POPULATION), np.float32)
        for name, ends in DISTANCES.items():
            ends = ends if len(ends) == 2 else (f"{ends[0]}_left", f"{ends[0]}_right")
            if not set(ends) <= set(self.names).intersection(among):
                continue
            places = [self.names.index(end) for end in ends]
            near = [self._candidates(end) for end in ends]
            own = [
                self.part.surface.points[vertices]
                if len(vertices) > 1 and self.sources[place] != "user"
                else self.points[[place]]
                for vertices, place in zip(near, places, strict=True)
            ]
            value, axis = float(_calliper(*own)), unit(self.points[places[1]] - self.points[places[0]])
            others = _calliper(
                *((model.modes.basis[v] @ weights).transpose(2, 0, 1) + model.mean.points[v] for v in near)
            )
            slope = np.zeros((len(self.names), 3))
            slope[places] = -axis, axis
            found[name] = {
                "mm": round(value, 1),
                "sd_mm": round(float(np.sqrt(slope.ravel() @ self.covariance @ slope.ravel())), 1),
                "z": round((value - float(others.mean())) / float(others.std()), 2),
                "model_mean_mm": round(float(others.mean()), 1),
                "model_sd_mm": round(float(others.std()), 1),
                "measured": all(self.sources[place] != "model" for place in places),
            }
        return found

    def _candidates(self, name: str) -> Indices:
        """The vertices among which an end of a calliper may come to rest."""
        mean, vertex = self.part.model.mean, self.part.model.landmarks[name].vertex
        reach = _EXTREMES.get(name.partition("_")[0], 0.0)
        near = np.linalg.norm(mean.points - mean.points[vertex], axis=1) <= reach
        return np.flatnonzero(near & (mean.normals @ mean.normals[vertex] > 0.7))


def _calliper(one: Floats, other: Floats) -> Floats:
    """The greatest distance between two patches of points (..., n, 3) that face away from each other."""
    axis = unit(other.mean(-2) - one.mean(-2))[..., None, :]
    if one.shape[-2] == 1:
        return np.linalg.norm(other - one, axis=-1).max(-1)
    return dot(other, axis).max(-1) - dot(one, axis).min(-1)


def midsagittal_plane(cranium: Estimate) -> tuple[Floats, Floats]:
    """A point and the unit normal, to the patient's left, of the plane that best mirrors the scanned skull."""
    surface, twin = cranium.surface, cranium.model.require_residual().twin
    weights = surface.areas / (0.25 + cranium.sd**2 + cranium.sd[twin] ** 2)
    centre = np.average((surface.points + surface.points[twin]) / 2, axis=0, weights=weights)
    arms = surface.points - centre
    # The mirror through a plane with normal n is closest where n' (sum of x twin') n is least.
    normal = np.linalg.eigh((cross := (arms * weights[:, None]).T @ arms[twin]) + cross.T)[1][:, 0]
    return centre, normal * np.sign(normal @ cranium.fit.pose.rotation[:, 0])


def frankfort(marks: Marks) -> Pose:
    """From the patient's frame to an upright LPS frame, with its origin between the poria in the midsagittal plane.

    There x is normal to that plane, and the mean of the orbitalia is level with the mean of the poria.
    """
    centre, left = midsagittal_plane(marks.part)
    porion, orbitale = (
        marks.points[[marks.names.index(f"{name}_{side}") for side in ("left", "right")]].mean(0)
        for name in ("porion", "orbitale")
    )
    up = unit(np.cross(left, porion - orbitale))
    rotation = np.array([left, np.cross(up, left), up])
    return Pose(rotation, -rotation @ (porion - (porion - centre) @ left * left))


def intracranial_volume(cranium: Estimate, inner: Flags) -> dict[str, Any]:
    """Within the inner table, closed over its foramina. The interval holds 95 %."""
    lining, sd, model = cranium.surface.part(inner), cranium.sd[inner], cranium.model
    sites, areas = thinned(cranium.fit.shape.part(inner), 500)
    sites = np.flatnonzero(inner)[sites]
    variance = areas @ cranium.belief.covariance(sites, cranium.fit.shape.normals[sites]) @ areas
    # A threshold, or the edge of the dark band in MR, errs the same way all over.
    common = np.quantile(sd[cranium.seen[inner]], 0.25) * 0.6 * lining.area if cranium.seen[inner].any() else 0.0
    volume, spread = _enclosed(lining), float(np.sqrt(max(variance, 0) + common**2))
    mean = model.mean.part(inner)
    usual_sd = np.linalg.norm(mean.areas @ model.modes.design(np.flatnonzero(inner), mean.normals))
    return {
        "cm3": round(volume / 1000),
        "interval_cm3": [round((volume + side * 1.96 * spread) / 1000) for side in (-1, 1)],
        "z": round(float((volume - _enclosed(mean)) / usual_sd), 2),
        "share_seen": round(float(lining.areas @ cranium.seen[inner] / lining.area), 2),
    }


def _enclosed(lining: Surface) -> float:
    """The volume inside a surface that faces inward, with a cone from the middle of each opening to its rim."""
    start, end, count = lining.cells.ravel(), lining.cells[:, [1, 2, 0]].ravel(), len(lining.points)
    rim = ~np.isin(start.astype(np.int64) * count + end, end.astype(np.int64) * count + start)
    openings = Surface(lining.points, np.column_stack([start[rim], end[rim], end[rim]])).patches()[start[rim]]
    sums = np.column_stack([np.bincount(openings, axis) for axis in lining.points[start[rim]].T])
    middles = sums / np.bincount(openings).clip(1)[:, None]
    lids = np.column_stack([end[rim], start[rim], count + openings])
    return -Surface(np.concatenate([lining.points, middles]), np.concatenate([lining.cells, lids])).volume
