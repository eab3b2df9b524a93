"""A whole skull under a face: as scanned where it can be, and completed where it cannot."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.regression import Observations
from cranioshape.head.estimate import LEAST_JAW_SEEN, Estimate
from cranioshape.model.shape import ShapeModel

_SITE_MM, _SITE_SD_MM = 20.0, 2.0


@dataclass(frozen=True, eq=False)
class WholeSkull:
    """The `surface` in the model's frame, its `sd` along the normals, and the patient's `pose`."""

    surface: Surface
    sd: Floats
    pose: Pose
    has_jaw: bool = True

    @classmethod
    def of(cls, model: ShapeModel, parts: list[Estimate]) -> WholeSkull:
        """A mandible that was not scanned is the one that the cranium's joints and upper jaw predict, closed."""
        cranium, pose = parts[0], parts[0].fit.pose
        points, sds = [pose.inverse().apply(part.surface.points) for part in parts], [part.sd for part in parts]
        if len(parts) > 1 and parts[1].seen.mean() > LEAST_JAW_SEEN:
            return cls(model.mean.moved_to(np.concatenate(points)), np.concatenate(sds), pose)
        sites, jaw = even_vertices(cranium.model.mean, _SITE_MM), slice(len(cranium.sd), None)
        variances = _SITE_SD_MM**2 + cranium.sd[sites] ** 2
        known = model.modes.posterior(Observations.of_vectors(sites, points[0][sites], variances))
        along = np.einsum("ndr,nd->nr", known.basis[jaw], model.mean.normals[jaw])
        whole = model.mean.moved_to(np.concatenate([points[0], known.mean[jaw]]))
        return cls(whole, np.concatenate([cranium.sd, np.sqrt(dot(along, along))]), pose, has_jaw=False)
