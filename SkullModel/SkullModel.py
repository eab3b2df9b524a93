"""The SkullModel module. Its folder also carries the package `cranioshape`, which does the work."""

from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.model_panel import ModelPanel
from cranioshape.scene.self_tests import check_model, check_segmentation


class SkullModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Skull Model"
        parent.categories = ["CranioShape"]
        parent.dependencies = ["Colors", "Markups", "Models", "Plots", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The CranioShape developers"]
        parent.helpText = (
            "Segments the skull from a CT, a cone-beam CT or a T1 MR, with named bones, landmarks and measurements. "
            "Explores a statistical shape model: its modes, and how much they leave open once some parts are known. "
            "Also builds models, and registers one surface or image to another. "
            "Research software, not a medical device."
        )
        parent.acknowledgementText = "The panel names the data from which the model was learned, and its terms."


class SkullModelLogic(ModelLogic):
    """The skull model from Slicer's Python console::

    from SkullModel import SkullModelLogic

    logic = SkullModelLogic()
    node = logic.show([2.0, -1.0])  # +2 SD along the first mode, -1 SD along the second
    print(logic.model.info["population"])
    logic.pins.pin_landmark("nasion")
    print(logic.pins.remaining_mm())  # the variability without the pin, and with it
    logic.sample(1)  # from the posterior, with this seed
    print(logic.save("~/pinned.npz"))
    """


class SkullModelWidget(ModelPanel):
    logic_class = SkullModelLogic


class SkullModelTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_modes_move_the_mean()
        self.test_synthetic_skull_is_segmented()

    def test_modes_move_the_mean(self) -> None:
        check_model(SkullModelLogic())
        self.delayDisplay("The model passed")

    def test_synthetic_skull_is_segmented(self) -> None:
        self.delayDisplay("Segmenting a synthetic skull")
        check_segmentation(SkullModelLogic().segmenter)
        self.delayDisplay("The segmentation passed")
