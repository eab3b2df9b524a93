"""The pictures of a case's report. The head is upright in all of them, however it lay in the scanner."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, unit
from cranioshape.head.design.fields import tree_of
from cranioshape.head.design.implant import Designed
from cranioshape.head.design.skull import RESTORED_VOXEL_MM, Skull
from cranioshape.head.implant import Implant
from cranioshape.head.plan import Plan
from cranioshape.io.pictures import BONE, dotted, embedded, legend, ramped
from cranioshape.workflows.export_page import OVERVIEW

_PIXELS = 380
_NARROWEST_MM = 90.0  # enough bone around a small implant to tell where it is
_IMPLANT, _UNMEASURED = (70, 160, 215), (170, 170, 170)
_VIEWS = (0, -1, 0), (-1, 0, 0), (1, 0, 0), (0, 0, 1), (0, 1, 0), (0, 0, -1)
_MEASURED_MM = 3.0  # a point that is farther from the outer surface has no value of its own
_ON_BONE_MM = 0.3


@dataclass(frozen=True)
class Pictures:
    """HTML elements: two rows of views of the whole, and a row of maps for each implant."""

    overview: list[str]
    maps: list[str]

    @classmethod
    def of(cls, plan: Plan, skull: Skull, restored: Surface, made: list[Designed]) -> Pictures:
        back = plan.upright.inverse()
        bone = skull.holds(restored.points - _ON_BONE_MM * restored.normals)
        if made:  # thin bone slips between the samples, so go by the implants wherever it can
            near = tree_of(np.concatenate([implant.shell.points for implant in plan.implants]))
            bone[~bone] = np.isinf(near.query(restored.points[~bone], distance_upper_bound=2 * RESTORED_VOXEL_MM)[0])
        points = back.turn(np.concatenate([restored.points[bone], *(each.shell.points for each in made)]))
        normals = back.turn(np.concatenate([restored.normals[bone], *(each.shell.normals for each in made)]))
        starts = np.cumsum([np.count_nonzero(bone), *(len(each.shell.points) for each in made)])
        colours = np.full((len(points), 3), BONE, np.uint8)
        colours[starts[0] :] = _IMPLANT

        def view(towards: Floats, frame: Floats, colours: Floats) -> Image.Image:
            low, high = frame.min(0), frame.max(0)
            width = max(1.25 * (high - low).max(), _NARROWEST_MM)
            return dotted(points - (low + high) / 2, normals, colours, towards, _PIXELS, width, RESTORED_VOXEL_MM)

        views = [view(np.array(towards, float), points[::50], colours) for towards in _VIEWS]
        maps = []
        for implant, each, start in zip(plan.implants, made, starts, strict=False):
            own, row = slice(start, start + len(each.shell.points)), []
            towards = back.turn(_seen_from(each, plan))
            for title, values in (("SD, mm", _sd(implant, each)), ("Thickness, mm", _thickness(each))):
                known = np.isfinite(values)
                top = max(float(np.ceil(2 * np.percentile(values[known], 99))) / 2, 0.5) if known.any() else 1.0
                mapped = colours.copy()
                mapped[own] = np.where(known[:, None], ramped(np.nan_to_num(values), top), _UNMEASURED)
                row += [view(towards, points[own], mapped), legend(top, title, _PIXELS)]
            maps.append(embedded(row, "The implant's uncertainty and thickness"))
        return cls([embedded(views[3 * row : 3 * row + 3], words) for row, words in enumerate(OVERVIEW)], maps)


def _seen_from(made: Designed, plan: Plan) -> Floats:
    """From where its outer surface faces, and from outside the head if that is all around."""
    return unit(made.patch.facing + 0.5 * unit(made.shell.centroid - plan.surface.centroid))


def _sd(implant: Implant, made: Designed) -> Floats:
    """Flattening has moved the patch's vertices, but kept their order."""
    return _from_sites(implant.sd[made.patch.sites], made, np.inf)


def _thickness(made: Designed) -> Floats:
    thickness = made.gauge.thickness
    return _from_sites(np.where(thickness > 0, thickness, np.nan), made, _MEASURED_MM + made.bulk)


def _from_sites(values: Floats, made: Designed, reach: float) -> Floats:
    nearest = tree_of(made.patch.points).query(made.shell.points, eps=0.5, distance_upper_bound=reach)[1]
    return np.pad(values, (0, 1), constant_values=np.nan)[nearest]
