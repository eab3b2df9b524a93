"""The section of SkullModel's panel that registers one node to another."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import Node, wording
from cranioshape.scene.landmarks import new_point_list, start_placing
from cranioshape.scene.panel import Form
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.register_logic import RegisterLogic, put_back

_KERNELS = {
    "": _("Automatic (multiscale)"),
    "Gaussian": _("Gaussian"),
    "Matern": _("Matérn"),
    "Wu": _("Wu"),
    "BSpline": _("B-spline"),
    "Multiscale": _("Multiscale B-spline"),
}
_POSES = {"rigid": _("Turn and shift"), "similarity": _("Turn, shift and scale"), "fixed": _("Keep as it is")}


class RegisterSection(Form):
    logic: RegisterLogic

    def connect_widgets(self) -> None:
        self._progress = JobProgress(self)
        self._selectors = {
            "source": self.ui.sourceSelector,
            "target": self.ui.targetSelector,
            "source_landmarks": self.ui.sourcePointsSelector,
            "target_landmarks": self.ui.targetPointsSelector,
        }
        for selector in self._selectors.values():
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_choice)
        for box in (self.ui.kernelBox, self.ui.poseBox):
            box.connect("currentIndexChanged(int)", self._on_choice)
        for slider in (self.ui.scaleSlider, self.ui.sdSlider):
            slider.connect("valueChanged(double)", self._on_choice)
        self.ui.sourcePlaceButton.connect("clicked()", self._on_place_on_source)
        self.ui.targetPlaceButton.connect("clicked()", self._on_place_on_target)
        self.ui.registerButton.connect("clicked()", self._on_register)
        self.ui.moveCheck.connect("toggled(bool)", self._on_move)

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        logic = self.logic
        for choice, selector in self._selectors.items():
            selector.setCurrentNode(getattr(logic, choice))
        self.offer(self.ui.kernelBox, _KERNELS, logic.kernel_name)
        self.offer(self.ui.poseBox, _POSES, logic.pose)
        self.ui.scaleSlider.value, self.ui.sdSlider.value = logic.scale_mm, logic.sd_mm
        self.ui.scaleSlider.enabled = self.ui.sdSlider.enabled = bool(logic.kernel_name)
        self.ui.inputs.enabled = not logic.running
        self.ui.registerButton.enabled = bool(logic.source and logic.target) and not logic.running
        self._progress.draw()
        result = logic.shown
        self.ui.result.visible = result is not None
        moved = next(iter(result.moved_nodes), None) if result else None
        self.observe("moved", moved, [slicer.vtkMRMLTransformableNode.TransformModifiedEvent], self.refresh)
        if result:
            report = result.report
            self.ui.poorLabel.visible = report["match"]["poor"]
            self.ui.summaryLabel.text = wording.registration_summary(report, result.transform.GetName())
            self.ui.moveCheck.checked = result.applied

    def _on_choice(self) -> None:
        if not self.user_is_acting:
            return
        chosen: dict[str, Any] = {choice: selector.currentNode() for choice, selector in self._selectors.items()}
        chosen |= {"kernel_name": self.ui.kernelBox.currentData, "pose": self.ui.poseBox.currentData}
        chosen |= {"scale_mm": self.ui.scaleSlider.value, "sd_mm": self.ui.sdSlider.value}
        self.store(chosen)

    def _on_place_on_source(self) -> None:
        with self.acting():
            put_back(self.logic.source)  # where it will be when it is registered
            self.logic.source_landmarks = _placing(self.logic.source_landmarks, _("Source landmarks"))

    def _on_place_on_target(self) -> None:
        with self.acting():
            self.logic.target_landmarks = _placing(self.logic.target_landmarks, _("Target landmarks"))

    def _on_register(self) -> None:
        with self.acting():
            self.logic.start_as_chosen()
            self._progress.follow()

    def _on_move(self, moved: bool) -> None:
        if self.user_is_acting and (result := self.logic.shown):
            with self.acting():
                result.apply(moved)


def _placing(points: Node | None, name: str) -> Node:
    points = points or new_point_list(name)
    start_placing(points, None, "pair")
    return points
