"""The section for the build, the attributes, measured depths and skin points."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.explorer import markers
from cranioshape.scene.face.logic import FaceLogic
from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.panel import Form, show_text

_BUILDS = {"": _("Unknown"), "lean": _("Lean"), "neutral": _("Neutral"), "heavy": _("Heavy"), "other": _("As below")}
_SEXES = {"": _("Unknown"), "female": _("Female"), "male": _("Male")}


class KnownSection(Form):
    logic: FaceLogic

    def connect_widgets(self) -> None:
        self._landmark = ""
        self._numbers = {
            "age": (self.ui.ageCheck, self.ui.ageSlider),
            "weight": (self.ui.weightCheck, self.ui.weightSlider),
        }
        for check, slider in self._numbers.values():
            check.connect("toggled(bool)", self._on_attributes)
            slider.connect("valueChanged(double)", self._on_attributes)
        self.ui.sexBox.connect("currentIndexChanged(int)", self._on_attributes)
        self.ui.buildBox.connect("currentIndexChanged(int)", self._on_build_word)
        self.ui.buildSlider.connect("valueChanged(double)", self._on_build)
        self.ui.landmarkBox.connect("currentIndexChanged(int)", self._on_landmark)
        self.ui.depthCheck.connect("toggled(bool)", self._on_measured)
        self.ui.depthSlider.connect("valueChanged(double)", self._on_depth)
        self.ui.pointButton.connect("clicked()", self._on_point)
        self.ui.clearButton.connect("clicked()", self._on_clear)

    def draw(self) -> None:
        known, kind = self.logic.known, slicer.vtkMRMLMarkupsNode
        self.observe("moved", known.points, [kind.PointModifiedEvent, kind.TransformModifiedEvent], self._on_moved)
        settled = [kind.PointPositionDefinedEvent, kind.PointRemovedEvent, kind.PointEndInteractionEvent]
        self.observe("settled", known.points, settled, self._on_settled)
        self.observe("grip", known.points, [kind.PointStartInteractionEvent], markers.on_grip)
        self.observe("release", known.points, [kind.PointEndInteractionEvent], markers.on_let_go)
        self.ui.section.visible = self.logic.shown is not None
        if self.logic.shown is None:
            return
        from cranioshape.workflows.face_result import BUILDS  # loads scipy, which Slicer's start should not wait for

        face, words = self.logic.face, {sd: word for word, sd in BUILDS.items()} | {None: ""}
        self.offer(self.ui.buildBox, _BUILDS, words.get(face.build, "other"))
        self.ui.buildSlider.value = face.build or 0.0
        self._draw_attributes(face.attributes, known.attributes)

        measured = _("{landmark} (measured)")
        names = {name: wording.spelt(name) for name in face.markers}
        names |= {name: measured.format(landmark=names[name]) for name in known.depths if name in names}
        self.offer(self.ui.landmarkBox, names, self._landmark)
        self._landmark = self.ui.landmarkBox.currentData
        self.ui.depthCheck.checked = self._landmark in known.depths
        self.ui.depthSlider.value = (face.depths | known.depths).get(self._landmark, 0.0)
        self.ui.clearButton.enabled = bool(known.depths or (known.points and known.points.GetNumberOfControlPoints()))
        idle = ", ".join(known.idle_points())
        notes = [_("Too far from the face, and so not followed: {names}.").format(names=idle)] * bool(idle)
        show_text(self.ui.idleLabel, "\n".join(notes + face.warnings))

    def _draw_attributes(self, learned: dict[str, list[float]], given: dict[str, Any]) -> None:
        self.ui.sexLabel.visible = self.ui.sexBox.visible = "sex" in learned
        self.offer(self.ui.sexBox, _SEXES, given.get("sex", ""))
        for name, (check, slider) in self._numbers.items():
            check.visible = slider.visible = name in learned
            check.checked = slider.enabled = name in given
            if name in learned:
                value = given.get(name, sum(learned[name]) / 2)
                slider.minimum, slider.maximum = min(learned[name][0], value), max(learned[name][1], value)
                slider.value = value

    def _on_attributes(self) -> None:
        if self.user_is_acting:
            given = {name: slider.value if check.checked else None for name, (check, slider) in self._numbers.items()}
            given["sex"] = self.ui.sexBox.currentData or None
            with self.acting():
                self.logic.known.set_attributes(**{name: given[name] for name in self.logic.face.attributes})

    def _on_build_word(self) -> None:
        word = self.ui.buildBox.currentData
        self._on_build(self.ui.buildSlider.value if word == "other" else word or None)

    def _on_build(self, build: str | float | None) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.known.set_build(build)

    def _on_landmark(self) -> None:
        if self.user_is_acting:
            self._landmark = self.ui.landmarkBox.currentData
            self.refresh()

    def _on_measured(self, measured: bool) -> None:
        self._on_depth(self.ui.depthSlider.value if measured else None)

    def _on_depth(self, mm: float | None) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.known.set_depth(self._landmark, mm)

    def _on_moved(self, *_event: Any) -> None:
        """At every step of a drag, so without redrawing the widgets."""
        if self.user_is_acting:
            self.logic.redraw()

    def _on_settled(self, *_event: Any) -> None:
        if self.user_is_acting:
            with self.showing_errors():
                self.logic.redraw()

    def _on_point(self) -> None:
        with self.acting():
            self.logic.known.start_placing()

    def _on_clear(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.known.forget_measurements()
