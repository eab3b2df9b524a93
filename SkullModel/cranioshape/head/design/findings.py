"""What a surgeon is told about a designed implant."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.head.design.fields import distance_to
from cranioshape.head.design.gauge import WIDEST_GAP_MM
from cranioshape.head.design.implant import Designed
from cranioshape.head.design.skull import Skull
from cranioshape.head.implant import CLEARANCE_MM

_TOUCHING_MM = 0.7  # a wall that is farther from bone ends in the open, as at a sinus
_NOTABLE_OPENING_MM2 = 10.0
_NOTABLE_PIECE_MM3 = 1.0
_THIN_BY_MM = 0.1  # the error of the gauge
_WIDEST_FEATHER_MM = 5.0
_ENOUGH_BULK = 0.95


def describe(made: Designed, skull: Skull, vault: bool) -> dict[str, Any]:
    """The figures of one entry of the report's `implants`."""
    patch, thickness, design = made.patch, made.gauge.thickness, made.design
    covered = thickness > 0
    thin = covered & (thickness < design.minimum_thickness_mm - _THIN_BY_MM)
    away = covered & (patch.from_edge > min(_WIDEST_FEATHER_MM, patch.from_edge.max() / 2))
    return {
        "insertable": made.direction is not None,
        "direction_lps": None if made.direction is None else made.direction.round(6).tolist(),
        "undercut_share": round(made.undercut_share, 4) if design.remove_undercuts else None,
        "area_cm2": round(float(patch.areas @ covered) / 100, 2),
        "volume_cm3": round(made.shell.volume / 1000, 2),
        "thickness_mm": _figures(thickness[away], least=0, median=50, p95=95),
        "thin_cm2": round(float(patch.areas @ thin) / 100, 2) if vault else None,
        "thin_reach_mm": round(float(patch.from_edge[thin].max(initial=0)), 1) if vault else None,
        "rim_gap_mm": _gap(made, patch.edge, skull),
        "wall_gap_mm": _gap(made, patch.wall, skull),
        "open_cm2": round(float(patch.areas @ made.gauge.is_open(patch, design.clearance_mm)) / 100, 2),
        "pieces_left_out_mm3": [round(volume, 2) for volume in sorted(made.pieces, reverse=True)],
        "holes": made.holes,
        "temporal_bulk_mm": round(float(made.bulk), 1),
        "flattened_mm": round(made.flattening, 1),
        "settings": asdict(design) | {"direction": design.direction and list(design.direction)},
    }


def _gap(made: Designed, among: Flags, skull: Skull) -> dict[str, float] | None:
    """From the bone that some vertices of the anatomical implant touch, to the designed one."""
    points, normals = made.patch.shell.points[among], made.patch.shell.normals[among]
    touching = np.any([skull.holds(points + _TOUCHING_MM * way) for way in (normals, *np.eye(3), *-np.eye(3))], axis=0)
    points = (points + CLEARANCE_MM * normals)[touching]
    return _figures(distance_to(made.shell, points), median=50, p95=95, most=100)


def _figures(values: Floats, **percentiles: float) -> dict[str, float] | None:
    if not len(values):
        return None
    return {name: round(float(np.percentile(values, share)), 2) for name, share in percentiles.items()}


def cautions(made: Designed, entry: dict[str, Any]) -> list[str]:
    """What was lost, and what was asked for but not done. `entry` is the implant's in the report."""
    design, name, gap = made.design, f"implant {entry['number']}", entry["rim_gap_mm"]
    notes = []
    if not design.remove_undercuts:
        notes.append(f"The undercuts of {name} were kept, so it may not go in.")
    elif made.direction is None:
        path = "No straight path was found for" if design.direction is None else "The given direction is no path for"
        notes.append(
            f"{path} {name}: too much of it would have to be cut away ({made.undercut_share:.0%} of its volume). It "
            "keeps its undercuts, and cannot be slid in as one rigid piece."
        )
    if 100 * entry["open_cm2"] >= _NOTABLE_OPENING_MM2:
        notes.append(f"As designed, {name} no longer closes its defect: {entry['open_cm2']:.1f} cm² stay open.")
    elif gap and gap["most"] > design.clearance_mm + WIDEST_GAP_MM:
        notes.append(f"The gap at the rim of {name} is up to {gap['most']:.1f} mm wide.")
    if entry["wall_gap_mm"] is None:
        notes.append(f"The rim of {name} meets no bone in the scan, so it has no seat.")
    if (lost := sum(made.pieces)) >= _NOTABLE_PIECE_MM3:
        notes.append(
            f"As designed, {name} falls into {len(made.pieces) + 1} pieces. Only the largest is exported, and "
            f"{lost:.0f} mm³ are left out."
        )
    if made.voids:
        notes.append(f"Loose bone lies inside {name}, which has no void for it. It must be removed.")
    return notes + (_vault_cautions(made, entry, name) if entry["site"] == "vault" else _unapplied(made, name))


def _vault_cautions(made: Designed, entry: dict[str, Any], name: str) -> list[str]:
    design, notes = made.design, []
    if entry["thin_reach_mm"] > design.clearance_mm + _WIDEST_FEATHER_MM:
        notes.append(
            f"Bone leaves {name} thinner than {design.minimum_thickness_mm:g} mm over {entry['thin_cm2']:.1f} cm², "
            f"up to {entry['thin_reach_mm']:.0f} mm from its rim."
        )
    if design.hole_diameter_mm and not made.holes:
        notes.append(f"No drainage hole fits {design.hole_margin_mm:g} mm from the rim of {name}.")
    if made.bulk < _ENOUGH_BULK * design.temporal_bulk_mm:
        notes.append(
            f"Too little of {name} lies over the temporal fossa: it got {made.bulk:.1f} mm of bulk, not "
            f"{design.temporal_bulk_mm:g} mm."
        )
    if made.flattening < design.flatten_mm:
        notes.append(
            f"The dome of {name} was lowered by {made.flattening:.1f} mm, not {design.flatten_mm:g} mm, which would "
            "make it hollow."
        )
    return notes


def _unapplied(made: Designed, name: str) -> list[str]:
    design = made.design
    if design.thickness_mm or design.hole_diameter_mm or design.temporal_bulk_mm or design.flatten_mm:
        return [f"Thickness, holes, bulk and flattening apply to the vault only, and not to {name}."]
    return []
