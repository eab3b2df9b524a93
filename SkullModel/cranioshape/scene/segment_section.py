"""The section of SkullModel's panel that segments a scan."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from vtkmodules.vtkCommonCore import vtkCommand

from cranioshape.scene import Node, looking, wording
from cranioshape.scene.landmarks import new_point_list, placed_landmarks, start_placing
from cranioshape.scene.panel import Form, show_status
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.saving import save_with_dialogs
from cranioshape.scene.segment_logic import SegmentLogic
from cranioshape.scene.segment_nodes import AS_EDITED, VIEWS
from cranioshape.scene.segment_result import Segmented
from cranioshape.scene.segments import CLOSED_SURFACE


class SegmentSection(Form):
    logic: SegmentLogic

    def connect_widgets(self) -> None:
        self._saved_note = ""
        self._progress = JobProgress(self)
        for selector in (self.ui.sourceSelector, self.ui.landmarksSelector):
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_choice)
        self.ui.modalityBox.connect("currentIndexChanged(int)", self._on_choice)
        for check in (self.ui.fillCheck, self.ui.modelCheck):
            check.connect("toggled(bool)", self._on_choice)
        for check in (self.ui.landmarksCheck, self.ui.namesCheck, self.ui.planeCheck):
            check.connect("toggled(bool)", self._on_markups)
        self.ui.options.connect("contentsCollapsed(bool)", self._on_options_folded)
        self.ui.placeButton.connect("clicked()", self._on_place)
        self.ui.segmentButton.connect("clicked()", self._on_segment)
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        self.ui.uprightCheck.connect("toggled(bool)", self._on_upright)
        self.ui.editButton.connect("clicked()", self._on_edit)
        self.ui.tableButton.connect("clicked()", self._on_table)
        self.ui.saveButton.connect("clicked()", self._on_save)

    def release(self) -> None:
        self._progress.cancel()
        self._saved_note = ""

    def draw(self) -> None:
        self._draw_choices()
        self._progress.draw()
        result = self.logic.shown
        self.ui.result.visible = result is not None
        if result:
            self._draw_result(result)

    def _draw_choices(self) -> None:
        logic, kind = self.logic, slicer.vtkMRMLMarkupsNode
        placing = [kind.PointPositionDefinedEvent, kind.PointPositionUndefinedEvent, kind.PointRemovedEvent]
        self.observe("points", logic.landmarks, placing, self.refresh)
        self.ui.sourceSelector.setCurrentNode(logic.source)
        self.ui.landmarksSelector.setCurrentNode(logic.landmarks)
        self.offer(self.ui.modalityBox, wording.MODALITIES, logic.modality)
        self.ui.fillCheck.checked, self.ui.modelCheck.checked = logic.fill_thin_bone, logic.use_open_model
        # The title counts them, because they act on the result even when they are folded away.
        used = [logic.modality, placed_landmarks(logic.landmarks), logic.fill_thin_bone, logic.use_open_model]
        count = sum(map(bool, used))
        self.ui.options.text = _("Options ({count} in use)").format(count=count) if count else _("Options")
        self.ui.inputs.enabled = self.ui.options.enabled = not logic.running
        self.ui.segmentButton.enabled = logic.source is not None and not logic.running

    def _draw_result(self, result: Segmented) -> None:
        report = result.report
        show_status(self.ui.statusLabel, report["status"], wording.segmentation_headline(report["status"]))
        self.ui.summaryLabel.text = wording.segmentation_summary(report, result.source_name)
        self.offer(self.ui.viewBox, VIEWS, self.logic.view)
        points, plane = (node and node.GetDisplayNode() for node in (result.landmarks, result.plane))
        for purpose, shown, check in (
            ("landmarks", points, self.ui.landmarksCheck),
            ("plane", plane, self.ui.planeCheck),
        ):
            self.observe(purpose, shown, [vtkCommand.ModifiedEvent], self.refresh)
            check.enabled, check.checked = bool(shown), bool(shown and shown.GetVisibility())
        self.ui.namesCheck.enabled = self.ui.landmarksCheck.checked
        self.ui.namesCheck.checked = bool(points and points.GetPointLabelsVisibility())
        moved = [slicer.vtkMRMLTransformableNode.TransformModifiedEvent]
        self.observe("moved", result.segmentation, moved, self.refresh)
        converted = [slicer.vtkSegmentation.ContainedRepresentationNamesModified]
        self.observe("converted", result.segmentation, converted, self._on_converted)
        self.ui.uprightCheck.enabled, self.ui.uprightCheck.checked = bool(result.frankfort), result.upright
        self.ui.tableButton.enabled = bool(result.table)
        self.ui.saveButton.enabled = bool(result.files)
        note = self._saved_note if result.files else wording.FILES_GONE
        self.ui.saveLabel.text, self.ui.saveLabel.visible = note, bool(note)

    def _on_choice(self) -> None:
        if not self.user_is_acting:
            return
        chosen: dict[str, Any] = {
            "source": self.ui.sourceSelector.currentNode(),
            "landmarks": self.ui.landmarksSelector.currentNode(),
            "modality": self.ui.modalityBox.currentData,
            "fill_thin_bone": self.ui.fillCheck.checked,
            "use_open_model": self.ui.modelCheck.checked,
        }
        self.show_error("")
        self.store(chosen)

    def _on_options_folded(self, folded: bool) -> None:
        if not folded:  # the names come from the model, which is not worth loading before
            with self.showing_errors():
                self.offer(self.ui.nameBox, {name: name for name in self.logic.landmark_names})

    def _on_place(self) -> None:
        with self.acting():
            self.logic.turn_upright(False)  # where the scan will be when it is segmented
            self.logic.landmarks = self.logic.landmarks or new_point_list()
            start_placing(self.logic.landmarks, self.ui.nameBox.currentData)

    def _on_segment(self) -> None:
        with self.acting():
            self._saved_note = ""
            self.logic.start_as_chosen()
            self._progress.follow()

    def _on_view(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.choose_view(self.ui.viewBox.currentData)

    def _on_converted(self, segmentation: Node, _event: str) -> None:
        """After Segment Editor's Show 3D, the model must make way."""
        is_current = self.user_is_acting and segmentation is self.logic.segmentation
        if (
            is_current
            and self.logic.view != AS_EDITED
            and segmentation.GetSegmentation().ContainsRepresentation(CLOSED_SURFACE)
        ):
            self.logic.choose_view(AS_EDITED)

    def _on_markups(self) -> None:
        if not self.user_is_acting or not (result := self.logic.shown):
            return
        points, names, plane = self.ui.landmarksCheck.checked, self.ui.namesCheck.checked, self.ui.planeCheck.checked
        if result.landmarks:
            result.landmarks.SetDisplayVisibility(points)
            result.landmarks.GetDisplayNode().SetPointLabelsVisibility(names)
        if result.plane:
            result.plane.SetDisplayVisibility(plane)

    def _on_upright(self, upright: bool) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.turn_upright(upright)

    def _on_edit(self) -> None:
        with self.acting():
            if result := self.logic.shown:
                result.edit()

    def _on_table(self) -> None:
        with self.acting():
            if result := self.logic.shown:
                looking.show_table(result.table)

    def _on_save(self) -> None:
        with self.acting():
            if result := self.logic.shown:
                self._saved_note = ""
                question = (
                    "\n\n".join([wording.EDITED, _("Save the files without the edits?")]) if result.edited else ""
                )
                self._saved_note = save_with_dialogs(result.save, self.ui.result, question)
