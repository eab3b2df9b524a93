"""The SkullReconstruct module. The work is in the package `cranioshape`, which SkullModel's folder carries."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.reconstruct.logic import ReconstructLogic
from cranioshape.scene.reconstruct.panel import ReconstructPanel
from cranioshape.scene.self_tests import check_reconstruction


class SkullReconstruct(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Skull Reconstruct")
        parent.categories = [translate("qSlicerAbstractCoreModule", "CranioShape")]
        parent.dependencies = [
            "SkullModel",
            "Colors",
            "Markups",
            "Models",
            "Segmentations",
            "Texts",
            "Transforms",
            "Volumes",
        ]
        parent.contributors = [_("The CranioShape developers")]
        parent.helpText = " ".join(
            [
                _("Choose a CT, cone-beam CT or T1 MR, or its bone as a segmentation or model, and press Reconstruct."),
                _("The module finds the defects of the skull or the mandible, and predicts the missing bone."),
                _("The colours show how uncertain that is, in mm."),
                _("In the folded sections, mark or resect bone, place landmarks or drag the surface; then Update."),
                _("Design the implant, look at it, and export it with the restored skull and a report."),
                _("A result from MR is always marked as unreliable."),
                _("Fractures are not assessed, and occlusion is not planned."),
                _("Research software, not a medical device."),
            ]
        )
        parent.acknowledgementText = _("Skull Model names the data from which the model was learned, and its terms.")


class SkullReconstructLogic(ReconstructLogic):
    """Reconstruction from Slicer's Python console, with a head CT loaded::

    import cranioshape
    from SkullReconstruct import SkullReconstructLogic

    logic = SkullReconstructLogic()
    result = logic.reconstruct(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode"))
    print(result.status, result.report["defects"])
    logic.design = cranioshape.Design(thickness_mm=4)
    logic.update()
    logic.exporter.export("~/reconstruction", case="Case 7")
    """


class SkullReconstructWidget(ReconstructPanel):
    logic_class = SkullReconstructLogic


class SkullReconstructTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_synthetic_defect()

    def test_synthetic_defect(self) -> None:
        self.delayDisplay(_("Reconstructing a synthetic skull"))
        check_reconstruction(SkullReconstructLogic())
        self.delayDisplay(_("SkullReconstruct passed"))
