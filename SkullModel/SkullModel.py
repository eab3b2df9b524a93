"""The SkullModel module. Its folder also carries the package `cranioshape`, which does the work."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from cranioshape.scene.jobs import sweep_abandoned_jobs
from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.model_panel import ModelPanel
from cranioshape.scene.sample import register_sample
from cranioshape.scene.self_tests import check_model, check_segmentation


class SkullModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Skull Model")
        parent.categories = [translate("qSlicerAbstractCoreModule", "CranioShape")]
        parent.dependencies = [
            "Colors",
            "Markups",
            "Models",
            "Plots",
            "SampleData",
            "Segmentations",
            "Tables",
            "Texts",
            "Volumes",
        ]
        parent.contributors = [_("The CranioShape developers")]
        parent.helpText = _(
            "Segments the skull from a CT, a cone-beam CT or a T1 MR, with named bones, landmarks and measurements. "
            "Explores a statistical shape model: its modes, and how much they leave open once some parts are known. "
            "Also builds models, and registers one surface or image to another. "
            "To try it, load the synthetic skull from the Sample Data module and press Segment. "
            "Research software, not a medical device."
        )
        parent.acknowledgementText = _("The panel names the data from which the model was learned, and its terms.")
        # Not on startupCompleted, which has long passed when the module's folder is dropped on the window.
        register_sample(self.resourcePath("Icons/SyntheticSkull.png"))
        sweep_abandoned_jobs()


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
        self.delayDisplay(_("The model passed"))

    def test_synthetic_skull_is_segmented(self) -> None:
        self.delayDisplay(_("Segmenting a synthetic skull"))
        check_segmentation(SkullModelLogic().segmenter)
        self.delayDisplay(_("The segmentation passed"))
