"""The section that asks for the maps. They are then among the views of the result."""

from cranioshape.scene.reconstruct.section import Section


class MapsSection(Section):
    def connect_widgets(self) -> None:
        self.ui.earlierSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_choice)
        self.ui.againCheck.connect("toggled(bool)", self._on_choice)
        self.ui.mapsButton.connect("clicked()", self._on_maps)

    def draw(self) -> None:
        self.ui.section.visible = self.logic.shown is not None or self.logic.with_maps
        self.ui.earlierSelector.setCurrentNode(self.logic.earlier)
        self.ui.againCheck.checked = self.logic.with_maps

    def _on_choice(self) -> None:
        self.choose(self.logic, earlier=self.ui.earlierSelector.currentNode(), with_maps=self.ui.againCheck.checked)

    def _on_maps(self) -> None:
        self.logic.with_maps = True
        self.update()
