"""The FacePrediction module. The work is in the package `cranioshape`, which SkullModel's folder carries."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.face.logic import FaceLogic
from cranioshape.scene.face.panel import FacePanel
from cranioshape.scene.self_tests import check_face


class FacePrediction(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Face Prediction")
        parent.categories = [translate("qSlicerAbstractCoreModule", "CranioShape")]
        parent.dependencies = ["SkullModel", "Colors", "Markups", "Models", "Segmentations", "Texts", "Volumes"]
        parent.contributors = [_("The CranioShape developers")]
        parent.helpText = " ".join(
            [
                _("Choose a CT, a T1 MR, a skull or a reconstruction, and press Predict the face."),
                _("Only the bone counts. Defects and a missing mandible are completed first."),
                _("Set the build, a measured depth or a skin point, and the face follows."),
                _("A predicted face is an approximation. It cannot identify a person."),
                _("Research software, not a medical device."),
            ]
        )
        parent.acknowledgementText = _("TERMS.md in the package's data folder names the data behind the default face.")


class FacePredictionLogic(FaceLogic):
    """Face prediction from Slicer's Python console, with a head CT loaded::

    from FacePrediction import FacePredictionLogic

    logic = FacePredictionLogic()
    logic.predict(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode"))
    logic.known.set_build("heavy")
    logic.known.set_depth("zygion_left", 11)
    print(logic.face.depths)
    logic.exporter.export("~/face")
    """


class FacePredictionWidget(FacePanel):
    logic_class = FacePredictionLogic


class FacePredictionTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_synthetic_skull()

    def test_synthetic_skull(self) -> None:
        self.delayDisplay(_("Predicting a face on a synthetic skull"))
        check_face(FacePredictionLogic())
        self.delayDisplay(_("FacePrediction passed"))
