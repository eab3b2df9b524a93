"""What the worker does for FacePrediction. The parent imports this as Slicer starts, so heavy imports wait."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cranioshape
from cranioshape.progress import stage
from cranioshape.scene.packing import packed, unpacked
from cranioshape.scene.reconstruct.tasks import read_tagged, reconstructed
from cranioshape.scene.worker import report_progress

if TYPE_CHECKING:
    from cranioshape.workflows.face_result import Face

ARCHIVE, _ARRAYS = "archive.txt", "face.npz"


def prediction(source: Path, tags: dict[str, str], **options: Any) -> None:
    _keep(cranioshape.predict_face(read_tagged(source, tags), progress=report_progress, **options))


def prediction_on(plan: dict[str, Any], **options: Any) -> None:
    """`plan` has the arguments of `reconstructed`."""
    result = reconstructed(stage(report_progress, 0, 0.7), **plan)
    _keep(cranioshape.predict_face(result, progress=stage(report_progress, 0.7, 1), **options))


def export(folder: Path, known: Mapping[str, Any]) -> list[str]:
    """Save the face in `ARCHIVE` as the command line would. Returns the names of its files."""
    from cranioshape.workflows.face_result import FILES

    report_progress(0.3, "Writing the files")
    given(restored(Path(ARCHIVE).read_text(encoding="ascii")), known).save(folder, pictures=True, meshes=True)
    return list(FILES)


def training(folder: Path, output: Path, attributes: Path | None) -> None:
    cranioshape.train_face_predictor(folder, output, attributes=attributes, progress=report_progress)


def download(folder: Path, **options: Any) -> None:
    cranioshape.download_facekit(folder, progress=report_progress, **options)


def restored(text: str) -> "Face":
    return cranioshape.Face.from_bytes(unpacked(text, [_ARRAYS])[_ARRAYS])


def given(face: "Face", known: Mapping[str, Any]) -> "Face":
    face = face.with_build(known["build"]).with_attributes(**known["attributes"]).with_depths(known["depths"])
    return face.with_points(known["points"]) if known["points"] else face


def _keep(face: "Face") -> None:
    Path(ARCHIVE).write_text(packed({_ARRAYS: face.to_bytes()}), encoding="ascii")
