"""From a reconstruction to implants that can be made and inserted."""

from collections.abc import Sequence
from typing import Any

from cranioshape.checks import require_kind
from cranioshape.errors import InputError
from cranioshape.geometry.volume import Grid
from cranioshape.head.design import findings
from cranioshape.head.design.implant import design_implant
from cranioshape.head.design.settings import Design
from cranioshape.head.design.skull import BONE_LABEL, RESTORED_VOXEL_MM, Skull, restored_labels, restored_surface
from cranioshape.progress import Progress, silent
from cranioshape.workflows.export import DesignedImplants
from cranioshape.workflows.export_pictures import Pictures
from cranioshape.workflows.result import Reconstruction


def design(
    reconstruction: Reconstruction, settings: Design | Sequence[Design] | None = None, progress: Progress | None = None
) -> DesignedImplants:
    """Design an implant for each defect, and restore the skull.

    `settings` is one `Design` for all implants, or one for each. `progress(fraction, message)` is called between
    steps; raise from it to cancel. Always read the `warnings` of the result's report.
    """
    require_kind(reconstruction, Reconstruction, "reconstruction")
    tell, plan = progress or silent, reconstruction.plan
    designs = _one_each(settings, len(plan.implants))
    tell(0.0, "Finding the bone around the implants")
    skull = Skull.of(plan)

    made, entries, warnings = [], list[dict[str, Any]](), []
    for place, (implant, defect) in enumerate(zip(plan.implants, reconstruction.report["defects"], strict=True)):
        number = defect.get("number", place + 1)
        tell(0.1 + 0.55 * place / len(designs), f"Designing implant {number}")
        made.append(design_implant(implant, plan, skull, designs[place]))
        entry = {"number": number, "side": defect["side"], "site": implant.site, "label": BONE_LABEL + number}
        entries.append(entry | findings.describe(made[-1], skull, implant.site == "vault"))
        warnings += findings.cautions(made[-1], entries[-1])

    tell(0.65, "Restoring the skull")
    shells = {entry["label"]: implant.shell for entry, implant in zip(entries, plan.implants, strict=True)}
    grid = Grid.of(reconstruction.implant_mask)
    surface, labels = restored_surface(skull, list(shells.values())), restored_labels(skull, shells, grid)

    tell(0.9, "Drawing the pictures")
    report = reconstruction.report | {
        "warnings": reconstruction.report["warnings"] + warnings,
        "implants": entries,
        "restored_skull": {"voxel_mm": RESTORED_VOXEL_MM, "left_out_cm3": round(skull.left_out / 1000, 1)},
    }
    pictures = Pictures.of(plan, skull, surface, made)
    result = DesignedImplants(
        reconstruction, report, [each.shell for each in made], surface, labels.to_image(), pictures
    )
    tell(1.0, "Done")
    return result


def _one_each(settings: Design | Sequence[Design] | None, count: int) -> Sequence[Design]:
    if not isinstance(settings, list | tuple):
        settings = [Design() if settings is None else settings] * count  # type: ignore[list-item]
    for each in settings:
        require_kind(each, Design, "settings")
    if len(settings) != count:
        raise InputError(f"Give one Design for all implants, or one for each of the {count}, not {len(settings)}.")
    return settings
