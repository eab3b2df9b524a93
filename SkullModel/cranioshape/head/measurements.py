"""What can be read off a fitted skull: landmarks, its planes, distances and the volume of its cavity."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, capped, dot, unit
from cranioshape.head.estimate import Estimate
from cranioshape.head.landmarks import Placed
from cranioshape.model.shape import Landmark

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
    """The n landmarks of one part, and the `sources` of their `points` (n, 3).

    `fitted` (3n, 3n) is their covariance under the fit. `slack` (n, 3, 3) adds where on the patient's surface the
    model's name really lies, and `noise` (n,) the variance of that surface.
    """

    part: Estimate
    names: list[str]
    points: Floats
    sources: list[str]
    fitted: Floats
    slack: Floats
    noise: Floats

    @classmethod
    def of(cls, part: Estimate, placed: Placed) -> Marks:
        known = list(part.model.landmarks.values())
        vertices = np.array([mark.vertex for mark in known], int)
        fitted = part.belief.covariance(np.repeat(vertices, 3), np.tile(part.fit.pose.rotation, (len(known), 1)))
        seen = part.surface.grow(part.seen)[vertices]
        points, sources = part.surface.points[vertices], np.where(seen, "scan", "model").tolist()
        slack, noise = np.array([_slack(part.surface, mark) for mark in known]), seen * part.sd[vertices] ** 2
        for point, match in zip(placed.points, placed.matches, strict=True):
            if match is not None:
                place = known.index(match)
                points[place], sources[place], slack[place], noise[place] = point, "user", 0, _USER_SD_MM**2
                fitted[3 * place : 3 * place + 3] = fitted[:, 3 * place : 3 * place + 3] = 0
        return cls(part, list(part.model.landmarks), points, sources, (fitted + fitted.T) / 2, slack, noise)

    def covariance_of(self, place: int) -> Floats:
        block = slice(3 * place, 3 * place + 3)
        return self.fitted[block, block] + self.slack[place] + self.noise[place] * np.eye(3)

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
            variance = slope.ravel() @ self.fitted @ slope.ravel() + self.noise[places].sum()
            variance += sum(
                axis @ self.slack[at] @ axis for at, ends in zip(places, near, strict=True) if len(ends) == 1
            )
            found[name] = {
                "mm": round(value, 1),
                "sd_mm": round(float(np.sqrt(variance)), 1),
                "z": round((value - float(others.mean())) / float(others.std()), 2),
                "model_mean_mm": round(float(others.mean()), 1),
                "model_sd_mm": round(float(others.std()), 1),
                "measured": all(self.sources[place] != "model" for place in places),
            }
        return found

    def _candidates(self, name: str) -> Indices:
        """The vertices among which an end of a calliper may come to rest."""
        mean, vertex = self.part.model.mean, self.part.model.landmarks[name].vertex
        if (reach := _EXTREMES.get(name.partition("_")[0])) is None:
            return np.array([vertex])
        near = np.linalg.norm(mean.points - mean.points[vertex], axis=1) <= reach
        return np.flatnonzero(near & (mean.normals @ mean.normals[vertex] > 0.7))


def _slack(surface: Surface, mark: Landmark) -> Floats:
    """The spread of the surface around a landmark, within its SD. On a crest, that lies along the crest."""
    near = np.flatnonzero(cdist(surface.points[[mark.vertex]], surface.points)[0] < 5 * mark.sd_mm)
    arms = surface.points[near] - surface.points[mark.vertex]
    facing = np.maximum(surface.normals[near] @ surface.normals[mark.vertex], 0) ** 4
    weights = surface.areas[near] * facing * np.exp(-dot(arms, arms) / (2 * mark.sd_mm**2))
    return (arms.T * weights) @ arms / weights.sum()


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


def frankfort(marks: Mapping[str, Floats], centre: Floats, left: Floats) -> Pose:
    """From the patient's frame to an upright LPS frame, with its origin between the poria in the midsagittal plane.

    That plane has a `centre` and the normal `left`. There x is this normal,
    and the mean of the orbitalia is level with the mean of the poria.
    """
    porion, orbitale = ((marks[f"{name}_left"] + marks[f"{name}_right"]) / 2 for name in ("porion", "orbitale"))
    up = unit(np.cross(left, porion - orbitale))
    rotation = np.array([left, np.cross(up, left), up])
    return Pose(rotation, -rotation @ (porion - (porion - centre) @ left * left))


def intracranial_volume(cranium: Estimate, inner: Flags, pose_sd: float = 0.0) -> dict[str, Any]:
    """Within the inner table, closed over its foramina. The interval holds 95 %. `pose_sd` adds to it, in mm³."""
    lining, sd, model = cranium.surface.part(inner), cranium.sd[inner], cranium.model
    sites, areas = thinned(cranium.fit.shape.part(inner), 500)
    sites = np.flatnonzero(inner)[sites]
    variance = areas @ cranium.belief.covariance(sites, cranium.fit.shape.normals[sites]) @ areas
    # A threshold, or the edge of the dark band in MR, errs the same way all over.
    common = np.median(sd[cranium.seen[inner]]) * 0.7 * lining.area if cranium.seen[inner].any() else 0.0
    volume, spread = _enclosed(lining), float(np.sqrt(max(variance, 0) + common**2 + pose_sd**2))
    mean = model.mean.part(inner)
    usual_sd = np.linalg.norm(model.modes.summed(np.flatnonzero(inner), mean.areas[:, None] * mean.normals))
    return {
        "cm3": round(volume / 1000),
        "interval_cm3": [round((volume + side * 1.96 * spread) / 1000) for side in (-1, 1)],
        "z": round(float((volume - _enclosed(mean)) / usual_sd), 2),
        "share_seen": round(float(lining.areas @ cranium.seen[inner] / lining.area), 2),
    }


def cavity_volume(cranium: Surface, inner: Flags) -> float:
    return _enclosed(cranium.part(inner))


def _enclosed(lining: Surface) -> float:
    """The volume inside a surface that faces inward."""
    return -capped(lining).volume
