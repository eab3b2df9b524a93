"""The SkullReconstruct module. The work is in the package `cranioshape`, which SkullModel's folder carries."""

from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.reconstruct_logic import ReconstructLogic
from cranioshape.scene.reconstruct_panel import ReconstructPanel
from cranioshape.scene.self_tests import check_reconstruction


class SkullReconstruct(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Skull Reconstruct"
        parent.categories = ["CranioShape"]
        parent.dependencies = ["SkullModel", "Colors", "Markups", "Models", "Segmentations", "Volumes"]
        parent.contributors = ["The CranioShape developers"]
        parent.helpText = (
            "Choose a head CT, cone-beam CT or T1 MR, or its bone as a segmentation or model, and press Reconstruct. "
            "The module finds the defects of the braincase and predicts the missing bone. The implant is a segment, "
            "and the colours on the skull show how uncertain it is, in mm. A result from MR is always marked as "
            "unreliable. Fractures are not assessed. "
            "Research software, not a medical device."
        )
        parent.acknowledgementText = "Skull Model names the data from which the model was learned, and its terms."


class SkullReconstructLogic(ReconstructLogic):
    """Reconstruction from Slicer's Python console, with a head CT loaded::

    from SkullReconstruct import SkullReconstructLogic

    ct = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")
    result = SkullReconstructLogic().reconstruct(ct)
    print(result.status, result.report["defects"])
    result.show("sd_mm")  # result.skull is a model node, and result.implant a segmentation node
    result.save("~/reconstruction")
    """


class SkullReconstructWidget(ReconstructPanel):
    logic_class = SkullReconstructLogic


class SkullReconstructTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_synthetic_defect()

    def test_synthetic_defect(self) -> None:
        self.delayDisplay("Reconstructing a synthetic skull")
        check_reconstruction(SkullReconstructLogic())
        self.delayDisplay("SkullReconstruct passed")
