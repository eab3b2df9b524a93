"""What the worker does for SkullReconstruct. The parent imports this as Slicer starts, so heavy imports wait."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cranioshape
from cranioshape.errors import InputError
from cranioshape.head.segments import HARDWARE, SEGMENTS
from cranioshape.progress import Progress, stage
from cranioshape.scene.worker import report_progress
from cranioshape.threads import begun

if TYPE_CHECKING:
    from cranioshape.head.design.settings import Design
    from cranioshape.workflows.result import Reconstruction

SCANNED, PATCH, SHELL, DESIGNED, PREDICTION = (
    f"{name}.vtp" for name in ("scanned", "patch", "shell", "designed", "prediction")
)
SEGMENT, REPORT, ARCHIVE = "implant.seg.nrrd", "report.json", "archive.txt"
KEPT = "kept"  # the prediction's array that is 0 over dropped defects
_SECONDS = {"reconstruction": 6.0, "maps": 3.0, "design": 4.0, "files": 2.0}  # roughly, for the progress bar


def reconstructed(
    progress: Progress,
    source: Path,
    tags: dict[str, str],
    marks: Mapping[str, Mapping[str, Any]],
    resection: tuple[Sequence[Any], float] | None,
    **options: Any,
) -> "Reconstruction":
    """`tags` are those of the segments from which the source was merged.

    `marks` are by kind and name, each a file or the points of a curve. `resection` is planes and a margin.
    """
    regions: dict[str, Any] = {
        kind: {name: mark if isinstance(mark, Path) else cranioshape.Outline(mark) for name, mark in named.items()}
        for kind, named in marks.items()
    }
    if resection:
        name = "resection"
        while name in regions["replace"]:  # a mark of the user's
            name += " by planes"
        regions["replace"][name] = cranioshape.Resection(*resection[0], margin_mm=resection[1])
    return cranioshape.reconstruct(read_tagged(source, tags), progress=progress, **regions, **options)


def reconstruction(maps: bool, earlier: Path | None, design: "Design | None", **plan: Any) -> None:
    """Write the files for the scene, and `ARCHIVE`."""
    from cranioshape.scene.reconstruct.archive import archived
    from cranioshape.scene.reconstruct.viewing import write_for_scene

    seconds = _SECONDS | ({} if maps else {"maps": 0.0}) | ({} if design else {"design": 0.0})
    tell, done = {}, 0.0
    for step, taken in seconds.items():
        tell[step] = stage(report_progress, done, done := done + taken / sum(seconds.values()))

    result = plain = reconstructed(tell["reconstruction"], **plan)
    prediction = begun(lambda: plain.prediction if plain.implants else None)
    if maps:
        result = cranioshape.with_maps(result, earlier=earlier, progress=tell["maps"])
    designed = cranioshape.design(result, design, tell["design"]) if design else None
    tell["files"](0.0, "Adding the result to the scene")
    Path(ARCHIVE).write_text(archived(result, designed), encoding="ascii")
    write_for_scene(result, prediction(), designed)


def export(folder: Path, case: str, confirm: bool) -> list[str]:
    """Save the result in `ARCHIVE` as the command line would. Returns the names of its files."""
    from cranioshape.scene.reconstruct.archive import restored
    from cranioshape.workflows.saving import earlier_report

    report_progress(0.3, "Writing the files")
    result, designed = restored(Path(ARCHIVE).read_text(encoding="ascii"))
    if designed:
        designed.save(folder, case=case, confirm=confirm)
    else:
        result.save(folder, confirm=confirm)
    return [*earlier_report(folder)["files"], REPORT]


def read_tagged(source: Path, tags: dict[str, str]) -> Any:
    """In memory, so that the report has the hash of the numbers, and not that of a file which nobody will see.

    A tagged mask becomes a segmentation of bone and hardware, which is where the workflows look for both.
    """
    import SimpleITK as sitk

    from cranioshape.io.segmentations import describe_segments
    from cranioshape.workflows.inputs import read_source

    read = read_source(source)
    if not tags:
        return read
    if not isinstance(read, sitk.Image):
        raise InputError(f"As a surface, {source.name} would lose how good its scan was. Make a labelmap its source.")
    mask = sitk.Cast(read, sitk.sitkUInt8)
    describe_segments(mask, [SEGMENTS[0], HARDWARE], tags)
    return mask
