"""Whether a fit can be trusted. The limits lie beyond what held-out training skulls reach; see docs/method.md."""

from dataclasses import dataclass

import numpy as np

from cranioshape.geometry.surface import unit
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import RELIABLE_RATE
from cranioshape.head.survey import Survey
from cranioshape.model.shape import ShapeModel

MATCH_MM = 2.0


@dataclass(frozen=True)
class Quality:
    """Figures on the fit of the modes, before the exact regression closes the rest of the gap."""

    error_mm: float
    """The mean distance from the fitted wall to the scanned one."""
    wall_matched: float
    """The share of the scanned, intact wall that lies within `MATCH_MM` of the fit."""
    base_matched: float
    """The same for the base and the face, which tell a skull from any other round shell."""
    wall_seen: float
    """The share of the whole wall that was matched: the rest is lost, unscanned or unlike the model."""
    rival_pose: float
    """How much of the scan the best other pose explains, relative to this one."""
    size_sd: float
    """The size of the braincase, in standard deviations of the population."""
    shape_sd: float
    """The root mean square of the coefficients, in standard deviations."""

    orbit_or_base_cm2: float
    """How much of the defects is in the orbits or the middle of the base."""

    @classmethod
    def of(cls, model: ShapeModel, anatomy: Anatomy, survey: Survey) -> "Quality":
        fit, areas = survey.fit, model.mean.areas
        expected = survey.target.scanned(fit.points, 3.0) & ~survey.lost & (anatomy.bare_rate < RELIABLE_RATE)
        gaps = np.abs(survey.offsets)
        matched, found = expected & (gaps < MATCH_MM), expected & anatomy.wall & np.isfinite(gaps)
        wall = np.flatnonzero(anatomy.wall)
        growth = areas[wall] @ model.modes.design(wall, unit(model.mean.points[wall]))

        def share(part: np.ndarray, whole: np.ndarray) -> float:
            return float(areas[part & whole].sum() / max(areas[whole].sum(), 1.0))

        return cls(
            error_mm=float(gaps[found] @ areas[found] / max(areas[found].sum(), 1.0)),
            wall_matched=share(matched, expected & anatomy.wall),
            base_matched=share(matched, expected & ~anatomy.wall),
            wall_seen=share(matched, anatomy.wall),
            rival_pose=survey.rival,
            orbit_or_base_cm2=sum(float(areas[hole.vertices & ~anatomy.wall].sum()) for hole in survey.defects) / 100,
            size_sd=float(growth @ fit.coefficients / np.linalg.norm(growth)),
            shape_sd=float(np.sqrt(np.mean(fit.coefficients**2))),
        )

    @property
    def is_skull(self) -> bool:
        return self.wall_seen > 0.15 and self.wall_matched > 0.35 and self.base_matched > 0.2

    def doubts(self) -> list[str]:
        """Each reason not to trust the result, as a sentence."""
        checks = {
            f"The pose is doubtful: another one explains {self.rival_pose:.0%} as much of the bone.": (
                self.rival_pose > 0.9
            ),
            f"The fit is poor: {self.wall_matched:.0%} of the braincase and {self.base_matched:.0%} of the base and "
            f"face lie within {MATCH_MM:g} mm of it.": self.wall_matched < 0.85 or self.base_matched < 0.45,
            f"Only {self.wall_seen:.0%} of the braincase is there to predict from.": self.wall_seen < 0.4,
            f"The skull is {'larger' if self.size_sd > 0 else 'smaller'} than those of the model's population, by "
            f"{abs(self.size_sd):.1f} standard deviations.": abs(self.size_sd) > 4,
            f"The skull's shape is unlike those of the model's population ({self.shape_sd:.1f} standard deviations "
            "per mode).": self.shape_sd > 2.0,
        }
        return [sentence for sentence, failed in checks.items() if failed]
