"""What a predictor has learned from heads (thesis 6.4): a linear map from a skull's coefficients to a face's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Observations

_PROBE_SD_MM = 2.0


@dataclass(frozen=True, eq=False)
class Learned:
    """A `Relation` on one skull. `effects` (N, 3, k) are the modes of the attributes; for those see `Skin`."""

    departure: Floats
    residuals: Floats
    rest: Floats
    generic: Floats
    effects: Floats
    expected: Floats
    root: Floats


@dataclass(frozen=True, eq=False)
class Relation:
    """The face departs from the default's by `faces @ weights @ inputs`. See docs/formats.md for each array.

    The inputs are 1, the skull's m coefficients and k attributes, less their `centre`. The coefficients are those of
    a copy of the skull model at a few `probes`, so that a later model does not change their meaning.
    """

    probes: Floats
    skull_modes: Floats
    centre: Floats
    faces: Floats
    weights: Floats
    leverage: Floats
    attribute_weights: Floats
    attribute_root: Floats
    residuals: Floats
    rest: Floats
    generic: Floats

    def on(self, mean_skull: Surface, skull: Surface) -> Learned:
        """An attribute is what the skull lets one expect, until it is given."""
        coefficients = coefficients_of(skull, mean_skull, LowRankProcess(self.probes, self.skull_modes))
        own = len(coefficients) + 1
        inputs = np.concatenate([[1], coefficients - self.centre[1:own]])
        expected = self.attribute_weights @ inputs
        inputs = np.concatenate([inputs, expected])
        # An unusual skull is predicted less surely than the heads that were left out.
        gain = float(np.sqrt(max(inputs @ self.leverage @ inputs, 1)))
        return Learned(
            self.faces @ (self.weights @ inputs).astype(np.float32),
            gain * self.residuals,
            gain * self.rest,
            gain * self.generic,
            self.faces @ (self.weights[:, own:] @ self.attribute_root).astype(np.float32),
            self.centre[own:] + expected,
            self.attribute_root,
        )

    def check(self, vertices: int, attributes: int) -> None:
        probes, _, m = self.skull_modes.shape
        inputs, q, k = 1 + m + attributes, len(self.weights), attributes
        shapes = [(probes, 3), (probes, 3, m), (inputs,), (vertices, 3, q), (q, inputs), (inputs, inputs), (k, 1 + m)]
        shapes += [(k, k), (vertices, 3, self.residuals.shape[-1]), (vertices,), (vertices,)]
        if any(
            a.shape != shape or not np.isfinite(a).all() for a, shape in zip(vars(self).values(), shapes, strict=True)
        ):
            raise ValueError("an array has the wrong shape, or holds something that is not a number")


def coefficients_of(skull: Surface, mean_skull: Surface, probed: LowRankProcess) -> Floats:
    """Under a model at some points of the mean skull, of which `skull` has the mesh."""
    vertices = cKDTree(mean_skull.points, balanced_tree=False).query(probed.mean)[1]
    seen = Observations.of_vectors(np.arange(len(vertices)), skull.points[vertices], _PROBE_SD_MM**2)
    return probed.weight_posterior(seen)[0]
