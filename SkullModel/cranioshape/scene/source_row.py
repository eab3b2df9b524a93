"""A form's choice of a skull: `sourceSelector`, and for a segmentation `segmentLabel` and `segmentBox`."""

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import Node
from cranioshape.scene.panel import Form
from cranioshape.scene.segments import is_ours, segments_of


class SourceRow:
    """The form's logic has a `source`, a `segment_id`, a `chosen_segment` and `choose_source`."""

    def __init__(self, form: Form) -> None:
        self._form, self.ui = form, form.ui
        self.ui.sourceSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_source)
        self.ui.segmentBox.connect("currentIndexChanged(int)", self._on_segment)

    def draw(self) -> None:
        form, source, kind = self._form, self._form.logic.source, slicer.vtkSegmentation
        is_segmentation = isinstance(source, slicer.vtkMRMLSegmentationNode)
        events = [kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified]
        form.observe("segments", source if is_segmentation else None, events, form.refresh)
        self.ui.sourceSelector.setCurrentNode(source)
        self.ui.segmentLabel.visible = self.ui.segmentBox.visible = is_segmentation
        together = _("All measured bone") if is_ours(source) else _("All visible segments")
        form.offer(self.ui.segmentBox, {"": together, **segments_of(source)}, form.logic.chosen_segment or "")

    def _on_source(self, node: Node | None) -> None:
        if self._form.user_is_acting:
            with self._form.acting():
                self._form.logic.choose_source(node)

    def _on_segment(self) -> None:
        if self._form.user_is_acting:
            self._form.logic.segment_id = self.ui.segmentBox.currentData
