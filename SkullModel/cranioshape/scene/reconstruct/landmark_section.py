"""The section that guides the user from one named landmark to the next."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.landmarks import new_point_list, placed_landmarks, start_placing, stop_placing
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.landmark_guide import Guide
from cranioshape.scene.reconstruct.section import Section
from cranioshape.scene.wording import landmark_summary, spelt


class LandmarkSection(Section):
    def connect_widgets(self) -> None:
        self._guide, self._pictured = Guide(), ""
        self._loading, self._timer = self._guide.load(), qt.QTimer()
        self._timer.interval = 10
        self._timer.connect("timeout()", self._on_loading)
        self.ui.section.connect("contentsCollapsed(bool)", self._on_folded)
        self.ui.pointsSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_points)
        self.ui.nameBox.connect("currentIndexChanged(int)", self._on_name)
        self.ui.placeButton.connect("clicked()", self._on_place)
        self.ui.skipButton.connect("clicked()", self._on_skip)

    def cleanup(self) -> None:
        self._timer.stop()
        super().cleanup()

    def draw(self) -> None:
        points, kind = self.logic.landmarks, slicer.vtkMRMLMarkupsNode
        self.observe("points", points, [kind.PointRemovedEvent, kind.PointModifiedEvent], self.refresh)
        self.observe("placed", points, [kind.PointPositionDefinedEvent], self._on_placed)
        self.ui.pointsSelector.setCurrentNode(points)
        self.ui.section.text = wording.counted(_("Landmarks"), len(placed_landmarks(points)))
        self.ui.guide.enabled = self._guide.ready
        if not self._guide.ready:
            return
        name = self._name
        self.offer(self.ui.nameBox, {each: spelt(each) for each in self._guide.names}, name)
        if name != self._pictured:
            self._pictured, self.ui.pictureLabel.text = name, self._guide.picture(name)
        self.ui.meaningLabel.text = self._guide.meaning(name)
        try:
            matched = self._matched()
            self.ui.summaryLabel.text = landmark_summary(
                [label for label in matched if matched[label]], [label for label in matched if not matched[label]]
            )
        except InputError as error:
            self.ui.summaryLabel.text = str(error)

    @property
    def _name(self) -> str:
        return self.logic.next_landmark if self.logic.next_landmark in self._guide.names else self._guide.names[0]

    def _matched(self) -> dict[str, str | None]:
        return self._guide.matched(placed_landmarks(self.logic.landmarks))

    def _step(self) -> None:
        """Go on to the next landmark that is not placed."""
        names, placed = self._guide.names, self._matched().values()
        after = names.index(self._name) + 1
        self.logic.next_landmark = next((each for each in names[after:] + names if each not in placed), self._name)

    def _on_folded(self, folded: bool) -> None:
        if not folded and not self._guide.ready:  # the model is not worth loading for the many users who place none
            self._timer.start()

    def _on_loading(self) -> None:
        self._timer.stop()
        with self.showing_errors():
            for _step in self._loading:
                self._timer.start()
                break

    def _on_points(self, node: Node | None) -> None:
        self.choose(self.logic, landmarks=node)

    def _on_name(self) -> None:
        self.choose(self.logic, next_landmark=self.ui.nameBox.currentData)

    def _on_place(self) -> None:
        with self.acting():
            self.logic.landmarks = self.logic.landmarks or new_point_list()
            labels = {name: label for label, name in self._matched().items()}
            start_placing(self.logic.landmarks, labels.get(self._name, self._name))

    def _on_placed(self, *_event: Any) -> None:
        if self.user_is_acting:
            with self.showing_errors():
                if self._guide.ready and self._name in self._matched().values():
                    self._step()

    def _on_skip(self) -> None:
        with self.acting():
            stop_placing()
            self._step()
