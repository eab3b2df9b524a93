"""Whether a fit can be trusted. docs/method.md says where the limits come from."""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import unit
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import RELIABLE_RATE
from cranioshape.head.locate import CLOSEST_RIVAL
from cranioshape.head.survey import Survey
from cranioshape.model.shape import ShapeModel

MATCH_MM = 2.0
_BASE_MM = 45.0, -35.0  # within this of the midline, and behind the orbits
LEAST_BASE = 0.1
ODDEST_SIZE_SD = 4.0


def size_in_sd(model: ShapeModel, among: Flags, fit: Fit, centre: Floats | float = 0.0) -> float:
    """How far some vertices of a fit lie from a centre, in SD of the population."""
    sites = np.flatnonzero(among)
    growth = model.modes.summed(sites, model.mean.areas[sites, None] * unit(model.mean.points[sites] - centre))
    return float(growth @ fit.coefficients / np.linalg.norm(growth))


def unlike_population(what: str, size_sd: float, shape_sd: float, oddest: float = 1.3) -> list[str]:
    doubts = []
    if abs(size_sd) > ODDEST_SIZE_SD:
        doubts.append(
            f"The {what} is {'larger' if size_sd > 0 else 'smaller'} than those of the model's population, "
            f"by {abs(size_sd):.1f} standard deviations."
        )
    if shape_sd > oddest:
        doubts.append(f"The {what}'s shape is unlike those of the model's population. Check the voxel size and tilt.")
    return doubts


@dataclass(frozen=True)
class Quality:
    """Figures on the fit of the modes, before the exact regression closes the rest of the gap."""

    error_mm: float
    """The mean distance from the fitted wall to the scanned one."""
    wall_matched: float
    """The share of the scanned, intact wall that lies within `MATCH_MM` of the fit."""
    base_matched: float
    """The same for the base and the face, which tell a skull from any other round shell."""
    base_found: float
    """The same with their defects counted as misses, since anything is a skull with most of its face lost."""
    base_scanned: float
    """The share of the base and the face that lies inside the scan."""
    wall_seen: float
    """The share of the whole wall that was matched: the rest is lost, unscanned or unlike the model."""
    rival_pose: float
    """How much of the scan the best other pose explains, relative to this one."""
    size_sd: float
    """The size of the braincase, in standard deviations of the population."""
    shape_sd: float
    """The root mean square of the coefficients, in standard deviations."""

    wall_lost: float
    """The share of the whole wall that is in a defect."""
    base_lost_cm2: float
    """How much of the defects is in the middle of the base, behind the orbits."""

    sheet_at_defect_cm2: float
    """How much of the defects and their rims lies under a thin sheet that passed for bone."""

    @classmethod
    def of(cls, model: ShapeModel, anatomy: Anatomy, survey: Survey) -> "Quality":
        fit, areas = survey.fit, model.mean.areas
        usual = survey.target.scanned(fit.points, 3.0) & (anatomy.bare_rate < RELIABLE_RATE)
        expected, gaps = usual & ~survey.lost, np.abs(survey.offsets)
        matched, found = expected & (gaps < MATCH_MM), expected & anatomy.wall & np.isfinite(gaps)

        x, y, _ = model.mean.points.T
        base = anatomy.braincase & ~anatomy.wall & (np.abs(x) < _BASE_MM[0]) & (y > _BASE_MM[1])

        def share(part: np.ndarray, whole: np.ndarray) -> float:
            return float(areas[part & whole].sum() / max(areas[whole].sum(), 1.0))

        return cls(
            error_mm=float(gaps[found] @ areas[found] / max(areas[found].sum(), 1.0)),
            wall_matched=share(matched, expected & anatomy.wall),
            base_matched=share(matched, expected & ~anatomy.wall),
            base_found=share(matched, usual & ~anatomy.wall),
            base_scanned=share(expected, ~anatomy.wall),
            wall_seen=share(matched, anatomy.wall),
            rival_pose=survey.rival,
            wall_lost=share(survey.lost, anatomy.wall),
            base_lost_cm2=sum(float(areas[hole.vertices & base].sum()) for hole in survey.defects) / 100,
            sheet_at_defect_cm2=float(areas[survey.sheets & fit.shape.grow(survey.lost)].sum()) / 100,
            size_sd=size_in_sd(model, anatomy.wall, fit),
            shape_sd=float(np.sqrt(np.mean(fit.coefficients**2))),
        )

    @property
    def is_skull(self) -> bool:
        # Without a base to go by, a vault differs from any other shell only in that one pose stands out.
        anatomical = self.base_found > 0.2 if self.base_scanned > LEAST_BASE else self.rival_pose < CLOSEST_RIVAL
        any_shell = self.rival_pose >= CLOSEST_RIVAL and abs(self.size_sd) > ODDEST_SIZE_SD
        return anatomical and not any_shell and self.wall_seen > 0.15 and self.wall_matched > 0.35

    @property
    def is_face(self) -> bool:
        """Whether a scan with little of the braincase has enough of the base and the face to stand for a skull."""
        matches = self.base_matched > 0.4 and self.base_found > 0.25
        return self.base_scanned > LEAST_BASE and matches and self.rival_pose < CLOSEST_RIVAL

    def doubts(self) -> list[str]:
        """Each reason not to trust the fit, as a sentence."""
        doubts = []
        if self.rival_pose >= CLOSEST_RIVAL:
            doubts.append(f"The pose is doubtful: another one explains {self.rival_pose:.0%} as much of the bone.")
        if self.base_scanned <= LEAST_BASE:
            doubts.append("The pose is doubtful: the scan holds too little of the base and the orbits to confirm it.")
        elif self.base_matched < 0.45:
            doubts.append(f"The fit is poor: {self.base_matched:.0%} of the base and face lie within {MATCH_MM:g} mm.")
        if self.wall_matched < 0.85 and (self.wall_seen > 0.15 or not self.is_face):
            doubts.append(f"The fit is poor: {self.wall_matched:.0%} of the braincase lies within {MATCH_MM:g} mm.")
        return doubts + unlike_population("skull", self.size_sd, self.shape_sd)

    def prediction_doubts(self) -> list[str]:
        """Further reasons not to trust what is predicted for a defect."""
        doubts = []
        if self.wall_seen < 0.4 and self.wall_lost > 0.01:
            doubts.append(f"Only {self.wall_seen:.0%} of the braincase is there to predict from.")
        if self.base_lost_cm2 > 8:
            doubts.append(
                f"{self.base_lost_cm2:.0f} cm² of the defect are in the skull base, "
                "where the implant can close air cells and the passages of nerves and vessels."
            )
        if self.sheet_at_defect_cm2 > 1:
            doubts.append(
                "A thin sheet lies over the defect or its rim: a strap, a dressing, a mesh or calcified dura. "
                "Remove it from the bone's mask, and reconstruct from that."
            )
        return doubts
