"""A patient's cranium or mandible, as the steps of a reconstruction pass it on."""

from dataclasses import dataclass
from typing import Literal

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.landmarks import Placed
from cranioshape.head.survey import Survey
from cranioshape.model.covariance import Covariance
from cranioshape.model.shape import ShapeModel


@dataclass(frozen=True, eq=False)
class Part:
    """The `survey` of one bone by its `model`, and the user's landmarks that are `placed` on it."""

    name: Literal["cranium", "mandible"]
    model: ShapeModel
    anatomy: Anatomy
    placed: Placed
    survey: Survey
    unseen: Flags | None = None
    """Of a fragment, the vertices that it does not show."""
    pose_sd: Floats | float = 0.0
    """What the poses of a fragment, or of pieces that were put back, add to the SD along each normal, in mm."""
    fontanelles: int = 0

    @property
    def prior(self) -> Covariance:
        whole = self.name == "cranium" and self.unseen is None
        return self.model.covariance if whole else self.model.open_covariance

    @property
    def surface(self) -> Surface:
        """The model's mesh on the scanned surface, or where there is none, on the fit."""
        return self.survey.fit.shape.moved_to(self.survey.points)
