"""The panel of SkullReconstruct."""

from typing import Any

import slicer

from cranioshape.errors import InputError
from cranioshape.scene import Node, wording
from cranioshape.scene.inputs import only_volume
from cranioshape.scene.landmarks import new_point_list, placed_landmarks, start_placing
from cranioshape.scene.outputs import IMPLANT_VIEW, MAPS
from cranioshape.scene.panel import Panel, fill, show_status
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.reconstruct_logic import ReconstructLogic
from cranioshape.scene.result import Result
from cranioshape.scene.saving import save_with_dialogs
from cranioshape.scene.segments import is_ours, segments_of

_CANNOT_SAVE = "To save the files of this result, reconstruct again in this panel."


class ReconstructPanel(Panel):
    logic: ReconstructLogic

    def connect_widgets(self) -> None:
        self._saved_note = ""
        self._progress = JobProgress(self)
        fill(self.ui.viewBox, {**MAPS, IMPLANT_VIEW: "Implant"})
        self.ui.sourceSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_source)
        self.ui.segmentBox.connect("currentIndexChanged(int)", self._on_segment)
        self.ui.landmarksSection.connect("contentsCollapsed(bool)", self._on_landmarks_folded)
        self.ui.landmarksSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_landmarks)
        self.ui.placeButton.connect("clicked()", self._on_place)
        self.ui.reconstructButton.connect("clicked()", self._on_reconstruct)
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        self.ui.saveButton.connect("clicked()", self._on_save)

    def enter(self) -> None:
        self.logic.choose_source(self.logic.source or only_volume())
        self.refresh()

    def release(self) -> None:
        self._progress.cancel()
        self.logic.forget()
        self._saved_note = ""

    def draw(self) -> None:
        self._draw_source()
        self._draw_landmarks()
        self._draw_work()
        self._draw_result()

    def _draw_source(self) -> None:
        source, kind = self.logic.source, slicer.vtkSegmentation
        is_segmentation = isinstance(source, slicer.vtkMRMLSegmentationNode)
        events = [kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified]
        self.observe("segments", source if is_segmentation else None, events, self.refresh)
        self.ui.sourceSelector.setCurrentNode(source)
        self.ui.segmentLabel.visible = self.ui.segmentBox.visible = is_segmentation
        together = "All measured bone" if is_ours(source) else "All visible segments"
        fill(self.ui.segmentBox, {"": together, **segments_of(source)})
        self.ui.segmentBox.currentIndex = self.ui.segmentBox.findData(self.logic.chosen_segment or "")

    def _draw_landmarks(self) -> None:
        points, kind = self.logic.landmarks, slicer.vtkMRMLMarkupsNode
        events = [kind.PointAddedEvent, kind.PointRemovedEvent, kind.PointModifiedEvent]
        self.observe("points", points, events, self._draw_points)
        self.ui.landmarksSelector.setCurrentNode(points)
        self._draw_points()

    def _draw_points(self, *_event: Any) -> None:
        count = len(placed_landmarks(self.logic.landmarks))
        # The title counts them, because they act on the result even when the section is folded.
        self.ui.landmarksSection.text = f"Landmarks ({count} placed)" if count else "Landmarks (optional)"
        if self.ui.nameBox.count:
            try:
                self.ui.landmarksLabel.text = wording.landmark_summary(*self.logic.sorted_landmarks())
            except InputError as error:
                self.ui.landmarksLabel.text = str(error)

    def _draw_work(self) -> None:
        running = self.logic.running
        self.ui.inputs.enabled = self.ui.landmarksSection.enabled = not running
        self.ui.reconstructButton.enabled = self.logic.source is not None and not running
        self._progress.draw()

    def _draw_result(self) -> None:
        result = self.logic.shown
        self.ui.resultSection.visible = result is not None
        if result is None:
            return
        show_status(self.ui.statusLabel, result.status, wording.headline(result.status))
        self.ui.summaryLabel.text = wording.summary(result.report, result.source_name)
        self.ui.viewBox.enabled = result.has_prediction
        self.ui.viewBox.currentIndex = self.ui.viewBox.findData(self.logic.view)
        self.ui.saveButton.enabled = isinstance(result, Result)
        self.ui.saveLabel.text = self._saved_note if isinstance(result, Result) else _CANNOT_SAVE

    def _on_source(self, node: Node | None) -> None:
        if self.user_is_acting:
            self.show_error("")
            self.logic.choose_source(node)

    def _on_segment(self) -> None:
        if self.user_is_acting:
            self.logic.segment_id = self.ui.segmentBox.currentData

    def _on_landmarks_folded(self, folded: bool) -> None:
        # The names come from the model, which is not worth loading for the many users who place none.
        if not folded and not self.ui.nameBox.count:
            with self.showing_errors():
                names = {name: name for name in sorted(self.logic.known_landmarks)}
                fill(self.ui.nameBox, {**names, "": "A point on the outer surface"})

    def _on_landmarks(self, node: Node | None) -> None:
        if self.user_is_acting:
            self.logic.landmarks = node

    def _on_place(self) -> None:
        with self.showing_errors():
            if self.logic.landmarks is None:
                self.logic.landmarks = new_point_list()
            start_placing(self.logic.landmarks, self.ui.nameBox.currentData or None)

    def _on_reconstruct(self) -> None:
        self.show_error("")
        self._saved_note = ""
        with self.showing_errors():
            self.logic.start(self.logic.source, segment_id=self.logic.chosen_segment, landmarks=self.logic.landmarks)
            self._progress.follow()

    def _on_view(self) -> None:
        if self.user_is_acting:
            self.logic.choose_view(self.ui.viewBox.currentData)

    def _on_save(self) -> None:
        self.show_error("")
        with self.showing_errors():
            if isinstance(result := self.logic.shown, Result):
                self._saved_note = ""
                doubtful = result.status == "unreliable" and result.implant
                question = wording.confirmation(result.report) if doubtful else ""
                self._saved_note = save_with_dialogs(result.save, self.parent, question)
