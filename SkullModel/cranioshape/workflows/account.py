"""The report of a reconstruction: its status, and all that a surgeon is told."""

from typing import Any

import numpy as np

from cranioshape.head import findings
from cranioshape.head.bone import COARSEST_SLICES_MM
from cranioshape.head.defects import SMALLEST_DEFECT_MM2
from cranioshape.head.implant import CLEARANCE_MM, Implant
from cranioshape.head.landmarks import Placed
from cranioshape.head.measurements import intracranial_volume
from cranioshape.head.mould import THINNEST_MM
from cranioshape.head.patient import Patient
from cranioshape.head.plan import Plan
from cranioshape.head.remarks import cautions, describe, describe_piece, plan_doubts
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.saving import SOFTWARE

_COARSEST_JAW_SLICES_MM = 2.51  # those of the mandibles on which the model was learned and measured
_OFF_SOCKET_MM = 6.0


def report_of(
    patient: Patient, plan: Plan, numbered: list[Implant], placed: Placed, skull: ShapeModel, reasons: list[str]
) -> dict[str, Any]:
    """`numbered` are all implants, the dropped ones too, and `reasons` those for doubt that are known already."""
    bone, numbers = plan.bone, {implant: number for number, implant in enumerate(numbered, 1)}
    reasons = reasons + patient.doubts()
    if bone.sd is not None:
        reasons.append("The bone was estimated from MR, to about a millimetre. A rim that fits needs a CT.")
    if bone.step > (limit := COARSEST_SLICES_MM if patient.cranium else _COARSEST_JAW_SLICES_MM):
        reasons.append(f"The slices are {bone.step:.1f} mm apart; a rim needs {limit:.1f} mm or less.")
    reasons += plan_doubts(plan, numbers)

    uses = dict.fromkeys(placed.labels, "unused")
    for part in plan.parts:
        uses |= part.placed.uses(part.survey.fit, part.anatomy, part.survey.lost)
    warnings = cautions(plan, numbers)
    if patient.examined is not None and patient.examined.hardware is not None:
        warnings.append("Metal or a shunt was found and left out of the bone. Check any rim that lies under it.")
    if patient.jaw_unassessed:
        warnings.append("There is too little of a mandible, or it fits too poorly, to be assessed.")
    if "mandible" in [repair.part.name for repair in plan.repairs] + [piece.part.name for piece in plan.pieces]:
        warnings += _joints(skull, plan)
    if unused := ", ".join(repr(label) for label, use in uses.items() if use == "unused"):
        warnings.append(
            f"Landmarks that are neither named for a bone in the input nor over a defect had no effect: {unused}."
        )

    described = {implant: describe(plan, implant, number) for implant, number in numbers.items()}
    fragment = plan.parts[0].unseen is not None
    status = "unreliable" if reasons else "ok" if numbered or plan.pieces or fragment else "no_defect_found"
    report = {
        "status": status,
        "message": _message(status, plan, len(numbered)),
        "reasons": reasons,
        "warnings": warnings,
        "bones": [part.name for part in plan.parts],
        "defects": [described[implant] for implant in plan.implants],
        "dropped": [entry for implant, entry in described.items() if implant not in plan.implants],
        "fragments": [describe_piece(piece) for piece in plan.pieces],
        "fit": {name: round(value, 3) for name, value in patient.figures().items()},
        "landmarks": [{"label": label, "use": uses[label]} for label in placed.labels],
        "settings": findings.describe_input(bone)
        | {
            "smallest_defect_cm2": SMALLEST_DEFECT_MM2 / 100,
            "thinnest_implant_mm": THINNEST_MM,
            "clearance_mm": CLEARANCE_MM,
        },
        "software": SOFTWARE,
    }
    if plan.completions and patient.cranium is not None:
        inner, rivals = (
            patient.cranium.anatomy.inner,
            1000 * patient.fragment.other_poses_cm3 if patient.fragment else 0.0,
        )
        report["intracranial_volume"] = intracranial_volume(plan.completions[0].estimate, inner, rivals)
    return report


def _joints(skull: ShapeModel, plan: Plan) -> list[str]:
    """A mandible is restored around its largest stump, wherever that has swung."""
    notes = ["Occlusion is not planned. Check the bite, and that each condyle lies in its socket."]
    if skull.joint is not None and len(plan.parts) > 1:
        hinge, (cranium, jaw) = skull.joint.hinge, plan.surfaces
        gaps = jaw.points[hinge.pins[:2]] - cranium.points[hinge.sockets[:2]] - plan.upright.turn(hinge.gaps[:2])
        planned = plan.parts[1].survey.lost[hinge.pins[:2]] | any(
            piece.part.name == "mandible" for piece in plan.pieces
        )
        for side, gap in zip(("left", "right"), np.linalg.norm(gaps, axis=1) * planned, strict=True):
            if gap > _OFF_SOCKET_MM:
                notes.append(f"In this result the {side} condyle lies {gap:.0f} mm from its place in the socket.")
    return notes


def _message(status: str, plan: Plan, found: int) -> str:
    def counted(count: int, what: str) -> str:
        return f"{count} {what}{'s' * (count != 1)}"

    bones = " and ".join(f"the {part.name}" for part in plan.parts)
    scope = "Fractures are not assessed" + (
        ", nor is an orbit's floor unless marked." * (plan.parts[0].name == "cranium") or "."
    )
    if status == "unreliable":
        return f"This result is unreliable. Check it against the scan before you use any of it. {scope}"
    if status == "no_defect_found":
        return (
            f"No defect of {SMALLEST_DEFECT_MM2 / 100:g} cm² or more was found in {bones}, as far as scanned. {scope}"
        )
    done = {
        f"reconstructed {counted(len(plan.implants), 'defect')}": found,
        f"dropped {found - len(plan.implants)}": found - len(plan.implants),
        f"put back {counted(len(plan.pieces), 'piece')}": plan.pieces,
        "completed what was not scanned": plan.completions,
    }
    return f"Assessed {bones}; {', '.join(text for text, happened in done.items() if happened)}. {scope}"
