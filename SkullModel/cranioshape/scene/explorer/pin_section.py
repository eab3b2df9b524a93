"""The section of SkullModel's panel in which points and regions are pinned."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import Node, wording
from cranioshape.scene.explorer import markers
from cranioshape.scene.explorer.pin_logic import PinLogic
from cranioshape.scene.explorer.regions import BONES, REGIONS
from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.panel import Form

_KINDS = {BONES: _("Bone"), REGIONS: _("Region")}


class PinSection(Form):
    logic: PinLogic

    def connect_widgets(self) -> None:
        self.ui.landmarkButton.connect("clicked()", self._on_landmark)
        self.ui.placeButton.connect("clicked()", self._on_place)
        self.ui.namedButton.connect("clicked()", self._on_named)
        self.ui.markingSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_marking)
        self.ui.markedButton.connect("clicked()", self._on_marked)
        self.ui.curveButton.connect("clicked()", self._on_curve)
        self.ui.boxButton.connect("clicked()", self._on_box)
        self.ui.toleranceSlider.connect("valueChanged(double)", self._on_tolerance)
        self.ui.unpinButton.connect("clicked()", self._on_unpin)
        self.ui.unpinAllButton.connect("clicked()", self._on_unpin_all)

    def draw(self) -> None:
        explorer = self.logic.explorer
        self.ui.section.visible = ready = explorer.ready
        self._watch(explorer.pin_points if ready else None)
        if not ready:
            return
        landmarks, pinned = sorted(explorer.exploration.model.landmarks), self.logic.names
        self.offer(self.ui.landmarkBox, {name: wording.spelt(name) for name in landmarks})
        self.ui.landmarkBox.enabled = self.ui.landmarkButton.enabled = bool(landmarks)
        named = [(kind, name) for kind, labels in explorer.mesh.labels.items() for name in labels.names]
        self.offer(
            self.ui.namedBox, {f"{kind}:{name}": f"{_KINDS[kind]}: {wording.spelt(name)}" for kind, name in named}
        )
        self.ui.namedBox.enabled = self.ui.namedButton.enabled = bool(named)
        self.ui.markingSelector.setCurrentNode(self.logic.marking)
        self.ui.markedButton.enabled = self.logic.marking is not None
        self.ui.toleranceSlider.value = explorer.tolerance_mm
        self.offer(self.ui.pinnedBox, {name: wording.spelt(name) for name in pinned})
        self.ui.pinnedBox.enabled = self.ui.unpinButton.enabled = self.ui.unpinAllButton.enabled = bool(pinned)
        # The title counts them, because they act on the sliders even when the section is folded.
        self.ui.section.text = (
            _("Remaining variability ({count} pinned)").format(count=len(pinned))
            if pinned
            else _("Remaining variability")
        )
        self.ui.remainingLabel.text = wording.remaining(*self.logic.remaining_mm(), pinned)

    def _watch(self, points: Node | None) -> None:
        kind = slicer.vtkMRMLMarkupsNode
        changes = [kind.PointPositionDefinedEvent, kind.PointModifiedEvent, kind.PointRemovedEvent]
        self.observe("points", points, changes, self._on_points)
        self.observe("grip", points, [kind.PointStartInteractionEvent], markers.on_grip)
        self.observe("release", points, [kind.PointEndInteractionEvent], markers.on_let_go)

    def _on_points(self, *_event: Any) -> None:
        if self.user_is_acting and self.logic.explorer.ready:
            with self.showing_errors():
                self.logic.follow_points()

    def _on_landmark(self) -> None:
        with self.acting():
            self.logic.pin_landmark(self.ui.landmarkBox.currentData)

    def _on_place(self) -> None:
        with self.acting():
            self.logic.start_placing()

    def _on_named(self) -> None:
        with self.acting():
            self.logic.pin_named(*self.ui.namedBox.currentData.split(":", 1))

    def _on_marking(self, node: Node | None) -> None:
        if self.user_is_acting:
            self.logic.marking = node

    def _on_marked(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.pin_marked(self.logic.marking)

    def _on_curve(self) -> None:
        with self.acting():
            self.logic.start_curve()

    def _on_box(self) -> None:
        with self.acting():
            self.logic.add_box()

    def _on_tolerance(self, millimetres: float) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.set_tolerance(millimetres)

    def _on_unpin(self) -> None:
        with self.acting():
            self.logic.unpin(self.ui.pinnedBox.currentData)

    def _on_unpin_all(self) -> None:
        with self.acting():
            self.logic.unpin()
