"""The panel of SkullModel: opening and saving a model, and a section for each other task."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.build_section import BuildSection
from cranioshape.scene.explorer.pin_section import PinSection
from cranioshape.scene.explorer.section import ExploreSection
from cranioshape.scene.inputs import only_volume
from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.panel import Panel
from cranioshape.scene.register_section import RegisterSection
from cranioshape.scene.segment_section import SegmentSection

_FORMATS = "CranioShape (*.npz);;Statismo (*.h5);;Scalismo (*.h5.json)"  # untranslated
_SAVE = {"": _("Save the model…"), "cranium": _("Save the cranium…"), "mandible": _("Save the mandible…")}


class ModelPanel(Panel):
    logic: ModelLogic

    def connect_widgets(self) -> None:
        self._saved_note = ""
        self.segmenter = self.add_section("Segment.ui", SegmentSection(), self.logic.segmenter, self.ui.firstSection)
        self.explore = self.add_section("Explore.ui", ExploreSection(), self.logic)
        self.pins = self.add_section("Pins.ui", PinSection(), self.logic.pins)
        self.registration = self.add_section("Register.ui", RegisterSection(), self.logic.registration)
        self.builder = self.add_section("Build.ui", BuildSection(), self.logic.builder)
        self.ui.showButton.connect("clicked()", self._on_skull)
        self.ui.openButton.connect("clicked()", self._on_open)
        self.ui.saveButton.connect("clicked()", self._on_save)

    def enter(self) -> None:
        self.logic.segmenter.source = self.logic.segmenter.source or only_volume()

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
            self.ui.saveButton.text = _("Save as pinned…") if logic.pins.names else _SAVE[logic.part]
            self.ui.termsLabel.text = wording.model_headline(logic.model, Path(logic.model_file).name)
            self.ui.infoLabel.text = wording.model_origin(logic.model.info)

    def _on_skull(self) -> None:
        self._open(None)

    def _on_open(self) -> None:
        from cranioshape.io.models import MODEL_ENDINGS  # loads scipy, which Slicer's start should not wait for

        patterns = " ".join(f"*{ending}" for ending in MODEL_ENDINGS)
        kinds = ";;".join([_("Shape models") + f" ({patterns})", _("All files") + " (*)"])
        if file := qt.QFileDialog.getOpenFileName(self.ui.openButton, _("Open a shape model"), "", kinds):
            self._open(file)

    def _open(self, file: str | None) -> None:
        with self.acting():
            self._saved_note = ""
            self.logic.open(file)

    def _on_save(self) -> None:
        if file := qt.QFileDialog.getSaveFileName(self.ui.saveButton, _("Save the shape model"), "model.npz", _FORMATS):
            with self.acting():
                self._saved_note = ""
                self._saved_note = "\n".join([_("Saved {file}.").format(file=file), *self.logic.save(file)])
