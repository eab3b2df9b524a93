"""The panel of SkullModel: opening and saving a model, and a section for each other task."""

from pathlib import Path
from typing import Any

import qt

from cranioshape.scene import wording
from cranioshape.scene.build_section import BuildSection
from cranioshape.scene.explorer.pin_section import PinSection
from cranioshape.scene.explorer.section import ExploreSection
from cranioshape.scene.inputs import only_volume
from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.panel import Form, Panel
from cranioshape.scene.register_section import RegisterSection
from cranioshape.scene.segment_section import SegmentSection

_FORMATS = "CranioShape (*.npz);;Statismo (*.h5);;Scalismo (*.h5.json)"


class ModelPanel(Panel):
    logic: ModelLogic

    def connect_widgets(self) -> None:
        self._saved_note = ""
        self.segmenter, self.explore, self.pins = SegmentSection(), ExploreSection(), PinSection()
        self.registration, self.builder = RegisterSection(), BuildSection()
        self._sections: dict[str, tuple[Form, Any]] = {
            "Segment": (self.segmenter, self.logic.segmenter),
            "Explore": (self.explore, self.logic),
            "Pins": (self.pins, self.logic.pins),
            "Register": (self.registration, self.logic.registration),
            "Build": (self.builder, self.logic.builder),
        }
        for name, (section, logic) in self._sections.items():
            place = self.ui.firstSection if section is self.segmenter else self.ui.sections
            section.build(self.resourcePath(f"UI/SkullModel{name}.ui"), place.layout(), logic)
        self.ui.showButton.connect("clicked()", self._on_skull)
        self.ui.openButton.connect("clicked()", self._on_open)
        self.ui.saveButton.connect("clicked()", self._on_save)

    def enter(self) -> None:
        self.logic.segmenter.source = self.logic.segmenter.source or only_volume()

    def cleanup(self) -> None:
        for section, _ in self._sections.values():
            section.cleanup()
        super().cleanup()

    def release(self) -> None:
        self._saved_note = ""

    def draw(self) -> None:
        logic, problem = self.logic, self.logic.problem
        self.ui.problemLabel.text, self.ui.problemLabel.visible = problem, bool(problem)
        ready = logic.skull is not None and not problem
        self.ui.showButton.visible = not ready or bool(logic.model_file)
        self.ui.saveButton.enabled = self.ui.about.visible = self.ui.termsLabel.visible = ready
        self.ui.savedLabel.text, self.ui.savedLabel.visible = self._saved_note, bool(self._saved_note)
        if ready:
            self.ui.saveButton.text = "Save as pinned…" if logic.pins.names else f"Save the {logic.part or 'model'}…"
            self.ui.termsLabel.text = wording.model_headline(logic.model, Path(logic.model_file).name)
            self.ui.infoLabel.text = wording.model_origin(logic.model.info)

    def _on_skull(self) -> None:
        self._open(None)

    def _on_open(self) -> None:
        from cranioshape.io.models import MODEL_ENDINGS  # loads scipy, which Slicer's start should not wait for

        kinds = f"Shape models ({' '.join(f'*{ending}' for ending in MODEL_ENDINGS)});;All files (*)"
        if file := qt.QFileDialog.getOpenFileName(self.ui.openButton, "Open a shape model", "", kinds):
            self._open(file)

    def _open(self, file: str | None) -> None:
        with self.acting():
            self._saved_note = ""
            self.logic.open(file)

    def _on_save(self) -> None:
        if file := qt.QFileDialog.getSaveFileName(self.ui.saveButton, "Save the shape model", "model.npz", _FORMATS):
            with self.acting():
                self._saved_note = ""
                self._saved_note = "\n".join([f"Saved {file}.", *self.logic.save(file)])
