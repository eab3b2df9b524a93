"""The whole skull for viewing: the bone as scanned, and the predicted tables with their uncertainty."""

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid
from cranioshape.head.part import Part
from cranioshape.head.plan import Plan

_APART_MM = 1.5
_LEAST_MATCHES = 10


def restored_skull(plan: Plan) -> tuple[Surface, dict[str, Floats]]:
    """The surface and its point arrays. Scanned bone is not a prediction, so all are zero on it but MR's SD."""
    bone = plan.bone
    scanned = _without_equipment(bone.surface, plan.parts) if bone.has_densities else bone.surface
    zeros = np.zeros(len(scanned.points), np.float32)
    parts, sd, variability = (
        [scanned],
        [zeros if bone.sd is None else bone.sd(scanned.points).astype(np.float32)],
        [zeros],
    )
    for implant in plan.implants:
        tables = implant.outer | implant.inner
        parts.append(implant.shell.part(tables))
        sd.append(implant.sd[tables])
        variability.append(implant.variability[tables])
    in_scan = sum(map(len, sd))
    for completion in plan.completions:
        parts.append(completion.surface)
        sd.append(completion.sd.astype(np.float32))
        variability.append(completion.variability.astype(np.float32))
    surface = join(parts)
    serial = np.arange(len(surface.points))
    arrays = {"missing": (serial >= len(zeros)).view(np.uint8)}
    arrays |= {"sd_mm": np.concatenate(sd), "variability_mm": np.concatenate(variability)}
    return surface, arrays | ({"beyond_scan": (serial >= in_scan).view(np.uint8)} if plan.completions else {})


def _without_equipment(surface: Surface, parts: list[Part]) -> Surface:
    """Drop the pieces that the fitted skull never meets: table, head holder, tubes."""
    grid = Grid.around(parts[0].survey.fit.points, _APART_MM, 80.0)
    cells, occupied = grid.nearest(surface.points), np.zeros(grid.shape, bool)
    occupied[cells] = True
    occupied[[0, -1]], occupied[:, [0, -1]], occupied[:, :, [0, -1]] = False, False, False
    pieces, count = ndimage.label(occupied, np.ones((3, 3, 3)))
    found = np.concatenate([part.survey.points[np.isfinite(part.survey.offsets)] for part in parts])
    met = pieces[grid.nearest(found)]
    is_skull = np.bincount(met[met > 0], minlength=count + 1) >= _LEAST_MATCHES
    return surface.part(is_skull[pieces[cells]])
