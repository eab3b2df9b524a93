"""What a surgeon is told about each implant and each piece of a plan, and about what was left alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.head.beyond import unscanned_vault
from cranioshape.head.defects import SMALLEST_DEFECT_MM2
from cranioshape.head.editing import Piece
from cranioshape.head.findings import input_cautions, place_of
from cranioshape.head.implant import Implant
from cranioshape.head.mould import left_open
from cranioshape.head.orbits import orbit_apex, orbit_walls
from cranioshape.head.part import Part
from cranioshape.head.plan import Plan, Repair

NOTABLE_HOLE_MM2 = 50.0
UNCERTAIN_SD_MM = 3.0
_LEAST_CONTACT_MM2 = 20.0


def describe(plan: Plan, implant: Implant, number: int) -> dict[str, Any]:
    """One entry of the report's `defects`. The area is that of the implant's outer surface."""
    part, areas, points = plan.part_of(implant), implant.shell.areas, implant.shell.points
    centre = np.average(points, axis=0, weights=areas)
    return {
        "number": number,
        **place_of(implant.under, part.model.mean, part.anatomy),
        "site": implant.site,
        "origin": "marked" if _is_marked(part, implant) else "found",
        "area_cm2": round(float(areas[implant.outer].sum()) / 100, 2),
        "volume_cm3": round(implant.shell.volume / 1000, 2),
        "centre_lps_mm": centre.round(1).tolist(),
        "point_lps_mm": points[np.linalg.norm(points - centre, axis=1).argmin()].round(1).tolist(),
        "mean_sd_mm": round(float(implant.sd @ areas / max(areas[implant.outer | implant.inner].sum(), 1.0)), 2),
        "max_sd_mm": round(float(implant.sd.max()), 2),
    }


def describe_piece(piece: Piece) -> dict[str, Any]:
    """One entry of the report's `fragments`."""
    move, part = piece.move, piece.part
    turn_sd, shift_sd = np.sqrt(np.diagonal(move.covariance).reshape(2, 3).sum(1))
    return {
        "name": piece.name,
        **place_of(move.home, part.model.mean, part.anatomy),
        "shift_mm": round(float(np.linalg.norm(move.shift)), 1),
        "turn_degrees": round(float(np.degrees(np.linalg.norm(move.turn))), 1),
        "shift_sd_mm": round(float(shift_sd), 1),
        "turn_sd_degrees": round(float(np.degrees(turn_sd)), 1),
        "shift_lps_mm": move.shift.round(2).tolist(),
        "turn_lps_degrees": np.degrees(move.turn).round(2).tolist(),
        "centre_lps_mm": move.centre.round(2).tolist(),
        "matrix_lps": move.pose.matrix.round(6).tolist(),
        "matched": round(move.matched, 2),
    }


def plan_doubts(plan: Plan, numbers: Mapping[Implant, int]) -> list[str]:
    """Reasons not to trust implants and moves, however good the fit."""
    doubts = [doubt for repair in plan.repairs for doubt in _repair_doubts(plan, repair)]
    shells, marks = [implant.shell.points for implant in numbers], plan.parts[0].survey.marks
    doubts += [
        f"No implant was made for {name}: no bone is missing there, or it lies beside the skull."
        for name, zone in (*marks.defects.items(), *marks.replace.items())
        if not any(zone.depth(points).max() > 0 for points in shells)
    ]
    for implant in plan.implants:
        target = plan.part_of(implant).survey.target
        contact = implant.shell.areas @ (plan.bone.solid.depth_at(implant.shell.points) > -0.5)
        if implant.site != "face" and contact < _LEAST_CONTACT_MM2:
            doubts.append(f"Implant {numbers[implant]} meets no bone. An outline must reach the defect's rim.")
        if implant.site == "vault" and not target.scanned(implant.shell.points[implant.inner], 1.0).all():
            doubts.append(
                f"The end of the scan cuts right through implant {numbers[implant]}, so it does not close its defect. "
                "If the volume was cropped, use the whole of it."
            )
    return doubts + [
        f"Once moved, only {piece.move.matched:.0%} of {piece.name} lies on the predicted surface. "
        "If it is more than one piece, mark each on its own."
        for piece in plan.pieces
        if not piece.move.fits
    ]


def _repair_doubts(plan: Plan, repair: Repair) -> list[str]:
    part, bone, surface = repair.part, plan.bone, repair.posterior.surface
    doubts, holes = part.placed.doubts(repair.posterior.surprises), part.survey.cores & ~left_open(part)
    areas = part.survey.fit.shape.areas[holes]
    solid = np.concatenate([bone.target.points, *(implant.shell.points[::3] for implant in repair.implants)])
    distance, _ = cKDTree(solid, balanced_tree=False).query(surface.points[holes], distance_upper_bound=3.0)
    if areas @ np.isinf(distance) > max(NOTABLE_HOLE_MM2, 0.1 * areas @ ~part.anatomy.wall[holes]):
        doubts.append(f"The {part.name} has a defect, but no implant could be made that closes all of it.")
    elif not repair.implants and not all(hole.marked for hole in part.survey.defects):
        doubts.append(f"The {part.name} has a defect, but no implant could be made for it.")
    if part.unseen is not None and (seen := np.mean(~part.unseen[part.anatomy.wall & ~part.anatomy.inner])) < 0.4:
        doubts.append(f"Only {seen:.0%} of the braincase is there to predict an implant from.")
    if bone.undecided is not None:
        inside_wall = part.anatomy.middle(surface.points, surface.normals)[holes]
        if areas @ bone.undecided[bone.grid.nearest(inside_wall)] > NOTABLE_HOLE_MM2:
            doubts.append("The mesh is open at a defect, which may be a gap in the mesh and not in the bone. Close it.")
    return doubts


def cautions(plan: Plan, numbers: Mapping[Implant, int]) -> list[str]:
    """Things to know that leave the result usable."""
    notes = input_cautions(plan.bone) + [
        note for part in plan.parts for note in _left_alone(part, bool(plan.completions))
    ]
    for implant in plan.implants:
        number, part = numbers[implant], plan.part_of(implant)
        if not part.survey.target.scanned(implant.shell.points, 1.0).all():
            notes.append(f"Defect {number} runs to the end of the scan. Its implant stops there, with no rim to meet.")
        notes += _in_orbit(part, implant, number) if part.name == "cranium" else []
        if implant.sd.max() > UNCERTAIN_SD_MM:
            notes.append(
                f"Parts of implant {number} may be off by {1.96 * implant.sd.max():.0f} mm. See its map of the SD."
            )
    if plan.pieces:
        names = ", ".join(piece.name for piece in plan.pieces)
        notes.append(f"The result shows the bone with {names} put back. Implants fit only after that move.")
    if any(piece.is_stump for piece in plan.pieces):
        notes.append(
            "An uneven mandible can pass for a displaced one. If a plate holds the stumps, keep them as scanned."
        )
    return notes


def _in_orbit(part: Part, implant: Implant, number: int) -> list[str]:
    notes, mean = [], part.model.mean
    walls = orbit_walls(part.model, part.anatomy)[implant.under]
    if mean.areas[implant.under] @ walls > SMALLEST_DEFECT_MM2 and not _is_marked(part, implant):
        notes.append(
            f"Defect {number} runs into an orbit, where a wall that is thin or only shaved may be missed. "
            "Compare with the other side, and outline the defect if the implant falls short."
        )
    if mean.grow(orbit_apex(part.model), 2)[implant.under].any():
        notes.append(f"Implant {number} reaches the back of an orbit. Check that it spares the optic nerve.")
    return notes


def _is_marked(part: Part, implant: Implant) -> bool:
    return any(hole.marked and hole.vertices[implant.under].any() for hole in part.survey.defects)


def _left_alone(part: Part, completed: bool) -> list[str]:
    notes, survey, mean = [], part.survey, part.model.mean
    for hole in survey.small_holes:
        on_wall = float(mean.areas @ (hole.core & part.anatomy.wall))
        if on_wall >= NOTABLE_HOLE_MM2 and not (survey.lost | survey.sheets)[hole.vertices].any():
            place = place_of(hole.vertices, mean, part.anatomy)
            notes.append(
                f"A gap of {hole.area / 100:.1f} cm² ({place['side']} {place['region']}) was left open. If it is "
                f"narrow or under {SMALLEST_DEFECT_MM2 / 100:g} cm², a burr hole, a suture and bone too thin for the "
                "scanner look alike. Mark it to close it."
            )
    if survey.left_open > NOTABLE_HOLE_MM2:
        notes.append(f"{survey.left_open / 100:.1f} cm² of a defect lie outside its outline, and stay open.")
    if part.name == "mandible" and (share := np.mean(~survey.target.scanned(survey.fit.points))) > 0.1:
        notes.append(
            f"{share:.0%} of the mandible lies beyond the end of the scan, and was not assessed. "
            "If a mask was cropped to its bone, use the whole of it."
        )
    if part.fontanelles:
        notes.append(f"Gaps that were taken for fontanelles were left open: {part.fontanelles}. Mark one to close it.")
    if (sheets := survey.sheets & ~survey.lost).any():
        place = place_of(sheets, mean, part.anatomy)
        notes.append(
            f"A thin sheet ({place['side']} {place['region']}) was not taken for the outer table. If it is a mesh over "
            "a defect, mark it to replace."
        )
    if (area := survey.fit.shape.areas @ unscanned_vault(part)) > SMALLEST_DEFECT_MM2:
        notes.append(
            f"About {area / 100:.0f} cm² of the vault lie beyond the end of the scan, or beyond a flat cut that was "
            f"taken for it. They were not assessed and {'are in no implant' if completed else 'not reconstructed'}."
        )
    return notes
