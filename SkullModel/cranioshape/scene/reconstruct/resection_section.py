"""The section in which a mandible is resected."""

from slicer.i18n import tr as _

from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.section import Section


class ResectionSection(Section):
    def connect_widgets(self) -> None:
        for selector in (self.ui.firstSelector, self.ui.secondSelector):
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_choice)
        self.ui.marginSlider.connect("valueChanged(double)", self._on_margin)
        self.ui.placeButton.connect("clicked()", self._on_place)
        self.ui.turnButton.connect("clicked()", self._on_turn)

    def draw(self) -> None:
        marks = self.logic.marks
        count = len(marks.planes)
        self.ui.firstSelector.setCurrentNode(marks.first_plane)
        self.ui.secondSelector.setCurrentNode(marks.second_plane)
        self.ui.marginSlider.value = marks.margin_mm
        self.ui.placeButton.enabled, self.ui.turnButton.enabled = count < 2, count == 1
        self.ui.section.text = wording.counted(_("Mandible resection"), count)
        self.ui.effectLabel.text = (
            _("Nothing is resected. Place one plane or two."),
            _("All bone on the side of the plane's arrow is resected, up to and with the condyle."),
            _("The bone between the two planes is resected."),
        )[count]

    def _on_choice(self) -> None:
        first, second = self.ui.firstSelector.currentNode(), self.ui.secondSelector.currentNode()
        self.choose(self.logic.marks, first_plane=first, second_plane=second)

    def _on_margin(self, millimetres: float) -> None:
        self.choose(self.logic.marks, margin_mm=millimetres)

    def _on_place(self) -> None:
        with self.acting():
            self.logic.marks.place_plane()

    def _on_turn(self) -> None:
        with self.acting():
            self.logic.marks.turn_plane_over()
