"""SkullModel without its panel."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import cranioshape
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display
from cranioshape.scene.choices import NodeChoice, TextChoice

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

VARIABILITY, PLAIN_BONE = "variability_mm", "bone"
_FRONT_RIGHT_ABOVE = np.array([0.6, 0.75, 0.25])


class ModelLogic(ScriptedLoadableModuleLogic):
    """Keeps one model node, which shows the shipped shape model at some coefficients."""

    skull = NodeChoice()
    view = TextChoice(PLAIN_BONE)
    _coefficients = TextChoice("[]")

    @cached_property
    def model(self) -> "ShapeModel":
        return cranioshape.load_model()

    @property
    def coefficients(self) -> list[float]:
        return json.loads(self._coefficients)

    def show(self, coefficients: Sequence[float] = ()) -> Node:
        """Show the skull at coefficients of the first modes, in SD, and return its node. None gives the mean."""
        from cranioshape.geometry.polydata import to_polydata  # loads scipy, which Slicer's start should not wait for

        surface = self.model.instance(np.array(coefficients, dtype=float))
        in_ras = surface.moved_to(surface.points * RAS_TO_LPS)  # the flip is its own inverse
        polydata = to_polydata(in_ras, {VARIABILITY: self._variability})
        self._coefficients = json.dumps([float(each) for each in coefficients])
        if self.skull:
            self.skull.SetAndObservePolyData(display.smooth_shaded(polydata))
            self.skull.GetDisplayNode().SetVisibility(True)
        else:
            self.skull = display.add_bone_model("Skull model (synthetic)", polydata)
            self.choose_view(self.view)
            display.look_at(self.skull, _FRONT_RIGHT_ABOVE)
        return self.skull

    def choose_view(self, view: str) -> None:
        """Colour the skull as "bone", or by the population's "variability_mm"."""
        if view not in (PLAIN_BONE, VARIABILITY):
            raise ValueError(f"The view must be {PLAIN_BONE!r} or {VARIABILITY!r}, not {view!r}")
        if self.skull and view == VARIABILITY:
            display.colour_by(self.skull, VARIABILITY, "Variability (mm)")
        elif self.skull:
            display.colour_as_bone(self.skull)
        self.view = view

    @cached_property
    def _variability(self) -> np.ndarray:
        return self.model.variability()
