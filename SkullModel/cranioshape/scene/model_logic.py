"""SkullModel without its panel."""

from cranioshape.scene.build_logic import BuildLogic
from cranioshape.scene.explorer.logic import ExploreLogic
from cranioshape.scene.explorer.pin_logic import PinLogic
from cranioshape.scene.register_logic import RegisterLogic
from cranioshape.scene.segment_logic import SegmentLogic


class ModelLogic(ExploreLogic):
    """Explores a model, and carries the logics of the panel's other sections."""

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = SegmentLogic(self)
        self.pins = PinLogic(self)
        self.registration = RegisterLogic()
        self.builder = BuildLogic(self)
