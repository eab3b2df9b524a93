"""A shape model given its pins (thesis 3.4.2), arranged so that sliding a mode or dragging a pin stays cheap."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

import cranioshape
from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError

if TYPE_CHECKING:
    from cranioshape.gp.lowrank import LowRankProcess
    from cranioshape.model.shape import ShapeModel


@dataclass(frozen=True)
class Pin:
    """Some `vertices`, held at `positions` in LPS with the mouth closed.

    A point has one vertex. A region has a sample of its own, and all of them as the `packed` flags of `region`.
    """

    name: str
    vertices: list[int]
    positions: list[list[float]]
    region: str = ""


def packed(flags: Flags) -> str:
    return base64.b64encode(np.packbits(flags).tobytes()).decode()


def unpacked(text: str, count: int) -> Flags:
    return np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8), count=count).astype(bool)


@dataclass(frozen=True, eq=False)
class Prior:
    """How a model varies with no pins."""

    model: ShapeModel

    @cached_property
    def variability(self) -> Floats:
        return self.model.variability()

    @cached_property
    def variances(self) -> Floats:
        return self.model.variances

    @cached_property
    def gram(self) -> Floats:
        """The mean products (rank, rank) of the modes over the surface."""
        basis, mean = self.model.modes.basis, self.model.mean
        weighted = basis * np.sqrt(mean.areas / mean.areas.sum()).astype(basis.dtype)[:, None, None]
        flat = weighted.reshape(mean.points.size, -1)
        return (flat.T @ flat).astype(float)


@dataclass(frozen=True, eq=False)
class Remaining:
    """How a model varies once some `vertices` are known to `tolerance` mm. That does not depend on where they lie.

    `modes` are new ones about the model's own mean, in the order of their `variances`.
    """

    vertices: tuple[int, ...]
    tolerance: float
    modes: LowRankProcess
    variances: Floats
    variability: Floats

    @classmethod
    def of(cls, prior: Prior, vertices: tuple[int, ...], tolerance: float) -> Remaining:
        # Not `ShapeModel.posterior`, which goes over the whole basis three times to put the modes in order.
        model = prior.model
        root = _weights(model, vertices, model.mean.points[list(vertices)], tolerance)[1]
        variances, axes = np.linalg.eigh(root.T @ prior.gram @ root)
        modes = model.modes.given_weights(np.zeros(model.rank), root @ axes[:, ::-1])
        return cls(vertices, tolerance, modes, variances[::-1].clip(0), modes.variability())


def _weights(model: ShapeModel, vertices: Sequence[int], positions: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """The posterior mean (rank,) of a model's coefficients, and a root (rank, rank) of their covariance."""
    return model.modes.weight_posterior(cranioshape.Observations.of_vectors(vertices, positions, tolerance**2))


@dataclass(frozen=True, eq=False)
class Exploration:
    """A model's `prior`, its `pins`, and what is `remaining` of its variation: with no pins, the prior itself."""

    prior: Prior
    remaining: Prior | Remaining
    pins: tuple[Pin, ...] = ()

    @classmethod
    def of(cls, model: ShapeModel) -> Exploration:
        prior = Prior(model)
        return cls(prior, prior)

    def given(self, pins: Sequence[Pin], tolerance: float) -> Exploration:
        """With these pins in place of the present ones. If they have only moved, the modes are not found again."""
        vertices, remaining = tuple(vertex for pin in pins for vertex in pin.vertices), self.remaining
        if not vertices:
            return Exploration(self.prior, self.prior)
        if max(vertices) >= len(self.model.mean.points):
            raise InputError(_("The pins belong to another model than the file now holds. Open it again."))
        if isinstance(remaining, Prior) or (vertices, tolerance) != (remaining.vertices, remaining.tolerance):
            remaining = Remaining.of(self.prior, vertices, tolerance)
        return Exploration(self.prior, remaining, tuple(pins))

    @property
    def model(self) -> ShapeModel:
        return self.prior.model

    @cached_property
    def modes(self) -> LowRankProcess:
        if isinstance(self.remaining, Prior):
            return self.model.modes
        positions = np.concatenate([pin.positions for pin in self.pins])
        coefficients = _weights(self.model, self.remaining.vertices, positions, self.remaining.tolerance)[0]
        return replace(self.remaining.modes, mean=self.model.modes.instance(coefficients))

    @property
    def posterior(self) -> ShapeModel:
        """The model as pinned. A pinned one has no residual and no joint, which hold only for the old modes."""
        if not self.pins:
            return self.model
        info = self.model.info | {"pinned": [pin.name for pin in self.pins]}
        return replace(self.model, modes=self.modes, residual=None, joint=None, info=info)

    @cached_property
    def pinned_regions(self) -> Flags:
        count = len(self.model.mean.points)
        return np.any(
            [np.zeros(count, bool), *(unpacked(pin.region, count) for pin in self.pins if pin.region)], axis=0
        )

    def swung(self, points: Floats, vertices: Indices, coefficients: Sequence[float], degrees: float) -> Floats:
        """Points (n, d) that go with some vertices (n,), after the mouth of one shape has opened by a further angle."""
        if not degrees or (joint := self.model.joint) is None:
            return points
        first = len(joint.cranium.mean.points)
        ties = self.modes.marginal(first + joint.hinge.pins).instance(coefficients)
        swing = replace(joint.hinge, pins=np.arange(len(ties))).swing(ties, degrees)
        return np.where((vertices >= first)[:, None], swing.apply(points), points)

    def shape(self, coefficients: Sequence[float], degrees: float = 0.0) -> Floats:
        """The vertices (N, d) at some coefficients of the remaining modes, with the mouth open by an angle."""
        # A pin is mostly dragged at the mean, which needs no second pass over the basis.
        points = self.modes.instance(coefficients) if self.modes.padded(coefficients).any() else self.modes.mean
        return self.swung(points, np.arange(len(points)), coefficients, degrees)
