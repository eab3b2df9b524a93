"""The section in which defects are kept or dropped, and bone is marked."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.marks import KINDS
from cranioshape.scene.reconstruct.section import Section
from cranioshape.scene.segments import segments_of
from cranioshape.scene.wording import listed


class MarksSection(Section):
    def connect_widgets(self) -> None:
        self.checks: list[Any] = []
        for box in (self.ui.kindBox, self.ui.segmentBox):
            box.connect("currentIndexChanged(int)", self._on_choice)
        self.ui.nodeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_choice)
        self.ui.curveButton.connect("clicked()", self._on_curve)
        self.ui.addButton.connect("clicked()", self._on_add)
        self.ui.correctButton.connect("clicked()", self._on_correct)
        self.ui.removeButton.connect("clicked()", self._on_remove)

    def draw(self) -> None:
        marks, result, kind = self.logic.marks, self.logic.shown, slicer.vtkSegmentation
        self._draw_defects()
        node, segments = marks.next_node, segments_of(marks.next_node)
        events = [kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified]
        self.observe("segments", node, events, self.refresh)
        self.offer(self.ui.kindBox, KINDS, marks.next_kind)
        self.ui.nodeSelector.setCurrentNode(node)
        self.offer(self.ui.segmentBox, segments, marks.next_segment)
        self.ui.segmentLabel.visible = self.ui.segmentBox.visible = bool(segments)
        self.ui.addButton.enabled = node is not None
        self.ui.correctButton.enabled = bool(result and result.implant)
        named = {mark.role: f"{KINDS[mark.kind]}: {mark.name}" for mark in marks.all}
        self.offer(self.ui.markBox, named)
        self.ui.markBox.enabled = self.ui.removeButton.enabled = bool(named)
        self.ui.marksLabel.text = listed(_("Marks:"), list(named.values())) or _("Nothing is marked.")
        self.ui.section.text = wording.counted(_("Defects and marks"), len(named) + len(self.logic.drops))

    def _draw_defects(self) -> None:
        defects = self.logic.defects
        self.ui.keepLabel.visible = self.ui.defects.visible = bool(defects)
        while len(self.checks) < len(defects):
            check = qt.QCheckBox()
            check.toolTip = _("Untick it to leave this defect open at the next update.")
            check.connect("toggled(bool)", self._on_keep)
            self.ui.defects.layout().addWidget(check)
            self.checks.append(check)
        for index, check in enumerate(self.checks):
            check.visible = index < len(defects)
        for check, entry in zip(self.checks, defects, strict=False):
            check.text, check.checked = wording.place(entry), entry["kept"]

    def _on_keep(self) -> None:
        if self.user_is_acting:
            ticked = [check.checked for check in self.checks]
            with self.acting():
                for entry, kept in zip(self.logic.defects, ticked, strict=False):
                    if kept != entry["kept"]:
                        self.logic.keep(entry["number"], kept)

    def _on_choice(self) -> None:
        self.choose(
            self.logic.marks,
            next_kind=self.ui.kindBox.currentData,
            next_node=self.ui.nodeSelector.currentNode(),
            next_segment=self.ui.segmentBox.currentData or "",
        )

    def _on_curve(self) -> None:
        with self.acting():
            self.logic.marks.draw_curve(self.logic.marks.next_kind)

    def _on_add(self) -> None:
        with self.acting():
            self.logic.marks.add(self.logic.marks.next_kind, self.logic.marks.next_node, self.ui.segmentBox.currentData)

    def _on_correct(self) -> None:
        with self.acting():
            self.logic.correct_implant()

    def _on_remove(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.marks.remove(self.logic.marks.all[self.ui.markBox.currentIndex])
