"""The section with the settings of the implant's design."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.head.design.settings import RANGES_MM, Design
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene.panel import show_text
from cranioshape.scene.reconstruct.section import Section


class DesignSection(Section):
    def connect_widgets(self) -> None:
        self.sliders = {
            "thickness_mm": self.ui.thicknessSlider,
            "minimum_thickness_mm": self.ui.minimumSlider,
            "clearance_mm": self.ui.clearanceSlider,
            "hole_diameter_mm": self.ui.diameterSlider,
            "hole_spacing_mm": self.ui.spacingSlider,
            "hole_margin_mm": self.ui.marginSlider,
            "temporal_bulk_mm": self.ui.bulkSlider,
            "flatten_mm": self.ui.flattenSlider,
        }
        self._switches = {"thickness_mm": self.ui.thicknessCheck, "hole_diameter_mm": self.ui.holesCheck}
        for name, slider in self.sliders.items():
            slider.minimum, slider.maximum = RANGES_MM[name]
            slider.connect("valueChanged(double)", self._on_choice)
        for check in (*self._switches.values(), self.ui.undercutsCheck, self.ui.directionCheck, self.ui.againCheck):
            check.connect("toggled(bool)", self._on_choice)
        self.ui.designButton.connect("clicked()", self._on_design)

    def draw(self) -> None:
        logic, settings = self.logic, self.logic.design_settings
        self.ui.section.visible = logic.shown is not None or logic.with_design
        for name, slider in self.sliders.items():
            slider.enabled = settings[name] is not None
            if settings[name] is not None:
                slider.value = settings[name]
        for name, check in self._switches.items():
            check.checked = settings[name] is not None
        self.ui.spacingSlider.enabled = self.ui.marginSlider.enabled = self.ui.holesCheck.checked
        self.ui.undercutsCheck.checked = self.ui.directionCheck.enabled = settings["remove_undercuts"]
        self.ui.directionCheck.checked = settings["direction"] is not None
        along = _("It goes in along L {left:.2f}, P {back:.2f}, S {up:.2f}.")
        way = dict(zip(("left", "back", "up"), settings["direction"] or (), strict=False))
        show_text(self.ui.directionLabel, along.format(**way) if way else "")
        self.ui.againCheck.checked = logic.with_design
        try:
            Design(**settings)
            problem = ""
        except InputError as error:
            problem = str(error)
        show_text(self.ui.problemLabel, problem)
        self.ui.designButton.enabled = not problem

    def _on_choice(self) -> None:
        if not self.user_is_acting:
            return
        settings: dict[str, Any] = {name: slider.value for name, slider in self.sliders.items()}
        settings |= {name: None for name, check in self._switches.items() if not check.checked}
        settings["remove_undercuts"] = self.ui.undercutsCheck.checked
        is_given = self.ui.undercutsCheck.checked and self.ui.directionCheck.checked
        settings["direction"] = (self.logic.design_settings["direction"] or _line_of_sight()) if is_given else None
        # A result without a design must not pass for that of settings which the user has just made.
        wanted = self.ui.againCheck.checked or settings != self.logic.design_settings
        self.choose(self.logic, design_settings=settings, with_design=wanted)

    def _on_design(self) -> None:
        self.logic.with_design = True
        self.update()


def _line_of_sight() -> list[float]:
    """Of the first 3D view, in LPS."""
    camera = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCameraNode").GetCamera()
    return (RAS_TO_LPS * np.array(camera.GetDirectionOfProjection())).round(4).tolist()
