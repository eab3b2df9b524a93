"""The whole skull for viewing: the bone as scanned, and the predicted tables with their uncertainty."""

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid
from cranioshape.head.bone import Bone
from cranioshape.head.implant import Implant
from cranioshape.head.survey import Survey

_APART_MM = 1.5
_LEAST_MATCHES = 10


def restored_skull(bone: Bone, survey: Survey, implants: list[Implant]) -> tuple[Surface, dict[str, Floats]]:
    """The surface and its point arrays. Scanned bone is not a prediction, so all are zero on it but MR's SD."""
    scanned = _without_equipment(bone.surface, survey) if bone.has_densities else bone.surface
    zeros = np.zeros(len(scanned.points), np.float32)
    parts, sd, variability = (
        [scanned],
        [zeros if bone.sd is None else bone.sd(scanned.points).astype(np.float32)],
        [zeros],
    )
    for implant in implants:
        tables = implant.outer | implant.inner
        parts.append(implant.shell.part(tables))
        sd.append(implant.sd[tables])
        variability.append(implant.variability[tables])
    surface = join(parts)
    missing = (np.arange(len(surface.points)) >= len(zeros)).astype(np.uint8)
    return surface, {"missing": missing, "sd_mm": np.concatenate(sd), "variability_mm": np.concatenate(variability)}


def _without_equipment(surface: Surface, survey: Survey) -> Surface:
    """Drop the pieces that the fitted skull never meets: table, head holder, tubes."""
    grid = Grid.around(survey.fit.points, _APART_MM, 80.0)
    cells, occupied = grid.nearest(surface.points), np.zeros(grid.shape, bool)
    occupied[cells] = True
    occupied[[0, -1]], occupied[:, [0, -1]], occupied[:, :, [0, -1]] = False, False, False
    pieces, count = ndimage.label(occupied, np.ones((3, 3, 3)))
    found = np.isfinite(survey.offsets)
    met = pieces[grid.nearest(survey.points[found])]
    is_skull = np.bincount(met[met > 0], minlength=count + 1) >= _LEAST_MATCHES
    return surface.part(is_skull[pieces[cells]])
