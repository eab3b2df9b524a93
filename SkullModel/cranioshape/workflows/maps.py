"""Maps on a reconstructed skull: against normal anatomy, the other side, an earlier scan and the soft tissue."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.checks import require_kind
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Volume
from cranioshape.head.landmarks import Placed
from cranioshape.head.maps.comparison import from_earlier, from_mirror
from cranioshape.head.maps.departure import departure
from cranioshape.head.maps.scalp import pressed_and_lifted
from cranioshape.head.part import Part
from cranioshape.head.patient import Patient
from cranioshape.progress import Progress, silent
from cranioshape.workflows.heads import head_of
from cranioshape.workflows.inputs import Source, files_among
from cranioshape.workflows.reading import Reading
from cranioshape.workflows.result import Reconstruction

_ON_SURFACE_MM, _CELL_MM = 3.0, 0.8
_SAME_BONE_MM = 0.5  # two scans of one skull agree better than this at most places, and two people's do not


def with_maps(
    result: Reconstruction, *, earlier: Source | None = None, progress: Progress | None = None
) -> Reconstruction:
    """The result with more `point_arrays`, which are saved with it. Each is NaN where it is unknown.

    `departure_mm` and `departure_sd` say how far scanned bone lies outside normal anatomy, and `mirror_mm` how far any
    lies outside the mirrored side. An `earlier` scan of the patient gives `earlier_mm`. A CT with a defect of the vault
    gives `brain_pressed_mm` and `scalp_lifted_mm`.
    """
    require_kind(result, Reconstruction, "result")
    tell, plan, warnings = progress or silent, result.plan, []
    tell(0.0, "Making the maps")
    before = {} if earlier is None else _parts_of(result, earlier)
    maps: list[dict[str, Floats]] = []
    for part, surface in zip(plan.parts, plan.surfaces, strict=True):
        tell(0.2 + 0.6 * len(maps) / len(plan.parts), "Making the maps")
        own = dict(zip(("departure_mm", "departure_sd"), departure(part), strict=True))
        own["mirror_mm"] = from_mirror(part, surface)
        if part.name in before:
            own["earlier_mm"] = from_earlier(part, surface, before[part.name])
            if not np.nanmedian(np.abs(own["earlier_mm"][~part.survey.lost])) < _SAME_BONE_MM:
                warnings.append(f"The earlier scan's {part.name} differs nearly everywhere. Is it of this patient?")
        if result.ct is not None and plan.bone.kind == "ct" and (part.survey.lost & part.anatomy.wall).any():
            own["brain_pressed_mm"], own["scalp_lifted_mm"] = pressed_and_lifted(part, surface, Volume.of(result.ct))
        maps.append(own)

    tell(0.8, "Making the maps")
    names = list(dict.fromkeys(name for own in maps for name in own))
    table = np.concatenate(
        [np.column_stack([own.get(name, own["mirror_mm"] * np.nan) for name in names]) for own in maps]
    )
    arrays, predicted = (
        dict(zip(names, _carried(table, plan.surface, result.skull), strict=True)),
        result.point_arrays["missing"] == 1,
    )
    for name, values in arrays.items():
        values[predicted if name.startswith("departure") else ~predicted & name.startswith(("brain", "scalp"))] = np.nan
    largest = {
        name: round(float(np.nanquantile(np.abs(values[predicted]), 0.99)), 1)
        for name, values in arrays.items()
        if np.isfinite(values[predicted]).any()
    }
    report = result.report | {"maps": largest, "warnings": result.report["warnings"] + warnings}
    return replace(
        result, report=report, point_arrays=result.point_arrays | arrays, inputs=result.inputs + files_among(earlier)
    )


def _parts_of(result: Reconstruction, earlier: Source) -> dict[str, Part]:
    none = Placed.of([], {})
    try:
        bone = head_of(Reading(earlier), result.model, [none], False, silent).bone
        parts: dict[str, Part] = {part.name: part for part in Patient.of(result.model, bone, none).parts}
    except InputError as error:
        raise InputError(f"The earlier scan cannot be used. {error}") from error
    if not any(part.name in parts for part in result.plan.parts):
        raise InputError(f"The earlier scan holds no {result.plan.parts[0].name}. Give one of the same bone.")
    return parts


def _carried(table: Floats, source: Surface, target: Surface) -> Floats:
    """Columns of values (N, c) at a mesh's vertices, as rows (c, n) at the points of a far finer surface on it."""
    cells = np.floor((target.points - target.points.min(0)) / _CELL_MM).astype(np.int64)
    _, first, cell = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), True, True)
    tree = cKDTree(source.points, balanced_tree=False)
    distance, index = tree.query(target.points[first], 3, distance_upper_bound=_ON_SURFACE_MM, workers=-1)
    values = np.concatenate([table, np.full((1, table.shape[1]), np.nan)]).astype(np.float32)[index]
    weights = np.isfinite(values) / (distance[..., None].astype(np.float32) + 0.3) ** 3
    total = weights.sum(1)
    return np.ascontiguousarray((np.nansum(values * weights, axis=1) / np.where(total > 0, total, np.nan))[cell].T)
