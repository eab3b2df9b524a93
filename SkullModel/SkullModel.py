"""The SkullModel module. Its folder also carries the package `cranioshape`, which does the work."""

from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.model_panel import ModelPanel
from cranioshape.scene.self_tests import check_model


class SkullModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Skull Model"
        parent.categories = ["CranioShape"]
        parent.contributors = ["The CranioShape developers"]
        parent.helpText = (
            "Shows the statistical skull model behind Skull Reconstruct: its mean, and the main ways in which "
            "skulls differ from it. Research software, not a medical device."
        )
        parent.acknowledgementText = "The panel names the data from which the model was learned, and its terms."


class SkullModelLogic(ModelLogic):
    """The skull model from Slicer's Python console::

    from SkullModel import SkullModelLogic

    logic = SkullModelLogic()
    node = logic.show([2.0, -1.0])  # +2 SD along the first mode, -1 SD along the second
    print(logic.model.info["population"])
    """


class SkullModelWidget(ModelPanel):
    logic_class = SkullModelLogic


class SkullModelTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_modes_move_the_mean()

    def test_modes_move_the_mean(self) -> None:
        check_model(SkullModelLogic())
        self.delayDisplay("SkullModel passed")
