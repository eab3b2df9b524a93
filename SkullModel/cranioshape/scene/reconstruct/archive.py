"""In the worker: all that saving a result needs, as a text for the scene to keep.

So an export writes the very result that is shown, under any case label, however much later. It is no pickle, since a
scene may come from anyone.
"""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from cranioshape.geometry.surface import Surface
from cranioshape.io.volumes import read_volume, write_volume
from cranioshape.scene.packing import packed, unpacked
from cranioshape.workflows.export import DesignedImplants
from cranioshape.workflows.export_pictures import Pictures
from cranioshape.workflows.result import Reconstruction

_TEXTS, _ARRAYS, _MASK, _LABELS = "texts.json", "arrays.npz", "mask.nrrd", "labels.nrrd"
_NOT_KEPT: Any = None  # the plan and the model, which saving does not use


def archived(result: Reconstruction, designed: DesignedImplants | None) -> str:
    texts: dict[str, Any] = {"report": result.report, "point_arrays": list(result.point_arrays)}
    surfaces, images = {"skull": [result.skull], "implants": result.implants}, {_MASK: result.implant_mask}
    if designed:
        texts |= {"designed": designed.report, "pictures": asdict(designed.pictures)}
        surfaces |= {"designed": designed.implants, "restored": [designed.restored_skull]}
        images[_LABELS] = designed.restored_labels
    texts["counts"] = {name: len(group) for name, group in surfaces.items()}
    arrays: dict[str, Any] = dict(result.point_arrays)
    for name, group in surfaces.items():
        for number, surface in enumerate(group):
            arrays[f"{name} {number} points"] = surface.points.astype(np.float32)  # as STL and VTP hold them
            arrays[f"{name} {number} cells"] = surface.cells.astype(np.int32)
    np.savez(stream := io.BytesIO(), **arrays)
    files = {_TEXTS: json.dumps(texts).encode(), _ARRAYS: stream.getvalue()}
    for name, image in images.items():
        write_volume(Path(name), image)
        files[name] = Path(name).read_bytes()
    return packed(files)


def restored(text: str) -> tuple[Reconstruction, DesignedImplants | None]:
    """Good for `save`, and for nothing else."""
    files = unpacked(text, (_TEXTS, _ARRAYS, _MASK, _LABELS))
    texts, arrays = json.loads(files[_TEXTS]), np.load(io.BytesIO(files[_ARRAYS]))

    def surfaces(name: str) -> list[Surface]:
        return [
            Surface(arrays[f"{name} {number} points"].astype(float), arrays[f"{name} {number} cells"])
            for number in range(texts["counts"][name])
        ]

    def image(name: str) -> sitk.Image:
        Path(name).write_bytes(files[name])
        return read_volume(Path(name))

    result = Reconstruction(
        status=texts["report"]["status"],
        report=texts["report"],
        implant_mask=image(_MASK),
        implants=surfaces("implants"),
        skull=surfaces("skull")[0],
        point_arrays={name: arrays[name] for name in texts["point_arrays"]},
        plan=_NOT_KEPT,
        model=_NOT_KEPT,
    )
    if "designed" not in texts:
        return result, None
    return result, DesignedImplants(
        reconstruction=result,
        report=texts["designed"],
        implants=surfaces("designed"),
        restored_skull=surfaces("restored")[0],
        restored_labels=image(_LABELS),
        pictures=Pictures(**texts["pictures"]),
    )
