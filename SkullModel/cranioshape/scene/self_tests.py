"""The modules' self-tests, for a person with the desktop application. They keep the user's data in the scene."""

import tempfile
from pathlib import Path

import numpy as np
import slicer

from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.reconstruct_logic import ReconstructLogic

_CENTRE_TOLERANCE_MM = 5.0  # far above the method's error, and far below a mirrored or turned result's


def check_model(logic: ModelLogic) -> None:
    mean = slicer.util.arrayFromModelPoints(logic.open()).copy()
    nasion = mean[logic.model.landmarks["nasion"].vertex]
    assert nasion[1] > mean[:, 1].mean(), "the skull does not face anterior"
    changed = slicer.util.arrayFromModelPoints(logic.show([2.0]))
    assert np.abs(changed - mean).max() > 1.0, "the first mode does not move the skull"
    logic.show()
    logic.pins.pin_landmark("nasion")
    free, pinned = logic.pins.remaining_mm()
    assert pinned < free, "a pin does not lower the variability"
    logic.pins.unpin()


def check_reconstruction(logic: ReconstructLogic) -> None:
    import SimpleITK as sitk  # slow to load, and only a self-test needs it in Slicer's own process

    from cranioshape.workflows.demo import synthetic_case

    case = synthetic_case()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "synthetic.nrrd"))
        sitk.WriteImage(case.defective, path)
        volumes = slicer.modules.volumes.logic()
        source = volumes.AddArchetypeVolume(path, "Synthetic skull", 0)
    slicer.mrmlScene.RemoveNode(source.GetStorageNode())  # its file has gone
    result = logic.reconstruct(source)
    assert result.status == "ok", result.report["message"]
    assert result.implant, "there is no implant segment"
    index = np.argwhere(sitk.GetArrayViewFromImage(case.implant))[:, ::-1].mean(0)
    left, posterior, superior = case.implant.TransformContinuousIndexToPhysicalPoint(index.tolist())
    predicted = slicer.util.arrayFromModelPointData(result.skull, "missing") > 0
    centre = slicer.util.arrayFromModelPoints(result.skull)[predicted].mean(0)
    miss = np.linalg.norm(centre - (-left, -posterior, superior))
    assert miss < _CENTRE_TOLERANCE_MM, f"the implant is {miss:.0f} mm from where the bone was cut out"
