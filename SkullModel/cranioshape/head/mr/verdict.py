"""Whether an MR scan is a T1 of a whole head, and whether the fit can be trusted."""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags
from cranioshape.errors import InputError
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import SKULL_SIZE_MM, Samples
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import not_a_skull
from cranioshape.head.locate import CLOSEST_RIVAL, Location
from cranioshape.head.mr.lines import Reading, Scan
from cranioshape.head.mr.masks import NO_HEAD
from cranioshape.head.mr.reader import ALONG_MM

_NOT_T1 = "The scan is not T1-weighted: its CSF or its cortex is brighter than its white matter, as in T2. Give a T1."


def require_head(scan: Scan) -> None:
    """What can be refused before any fit."""
    masks = scan.masks
    typical, bright = np.quantile(masks.image.values[masks.brain], [0.5, 0.97])
    if bright > 1.7 * typical:
        raise InputError(_NOT_T1)
    outside = Samples.on(masks.surface_of(masks.brain), 2000, SKULL_SIZE_MM)
    lines = scan.along(outside.points + 10 * outside.normals, outside.normals)[:, ALONG_MM > -12]
    rise = (lines - np.minimum.accumulate(lines, axis=1)).max(1)
    if np.mean(rise > 0.3) < 0.4:
        raise InputError(
            "The scan shows no skull and scalp around a brain. It is of the brain only, or not of a head. "
            "Give the scan as it was before skull stripping."
        )


@dataclass(frozen=True)
class Quality:
    """Figures on a fit to a T1 scan. Support is the mean log of the odds, by the scan, that the surface is there."""

    wall_support: float
    base_support: float
    wall_seen: float
    """The share of the wall that lies in the scan and is no defect."""
    rival_pose: float
    size: float
    """Relative to the model's mean."""
    shape_sd: float
    cortex_to_white: float
    """The brightness just under the inner table, over that deep in the brain."""

    @classmethod
    def of(cls, anatomy: Anatomy, scan: Scan, rough: Location, fit: Fit, reading: Reading, lost: Flags) -> "Quality":
        support, seen = reading.support(fit), reading.inside & ~lost
        lining = seen & anatomy.wall & anatomy.inner
        points, normals = fit.points[lining], fit.normals[lining]
        shallow, deep = (np.median(scan.masks.image.at(points + mm * normals)) if lining.any() else 0 for mm in (4, 18))
        return cls(
            wall_support=float(support[seen & anatomy.wall].sum() / max((seen & anatomy.wall).sum(), 1)),
            base_support=float(support[seen & ~anatomy.wall].sum() / max((seen & ~anatomy.wall).sum(), 1)),
            wall_seen=float(seen[anatomy.wall].mean()),
            rival_pose=rough.rival,
            size=rough.fit.pose.scale,
            shape_sd=float(np.sqrt(np.mean(fit.coefficients**2))),
            cortex_to_white=float(shallow / max(deep, 1e-6)),
        )

    def require_skull(self) -> None:
        if self.wall_support < 0.3 or self.wall_seen < 0.15 or not 0.55 < self.size < 1.4:
            raise not_a_skull(NO_HEAD)
        if self.cortex_to_white > 1.2:
            raise InputError(_NOT_T1)

    def doubts(self) -> list[str]:
        """Each reason not to trust the fit, as a sentence."""
        checks = [
            (self.rival_pose >= CLOSEST_RIVAL, "The pose is doubtful. Give three landmarks or more."),
            (self.wall_support < 0.6, "The fit is poor: the scan does not show the vault where the model has it."),
            (self.base_support < -0.15, "The fit is poor: the scan does not show the base where the model has it."),
            (self.wall_seen < 0.4, f"Only {self.wall_seen:.0%} of the braincase is in the scan."),
            (not 0.85 < self.size < 1.2, f"The head is {self.size:.0%} of the size of the model's adults."),
            (self.shape_sd > 1.4, "The skull's shape is unlike those of the model's population. Check the voxel size."),
            (self.cortex_to_white > 1.03, "The scan may not be T1-weighted: its cortex outshines its white matter."),
        ]
        return [doubt for holds, doubt in checks if holds]
