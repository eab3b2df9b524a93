"""SkullModel without its panel."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import cranioshape
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display
from cranioshape.scene.choices import NodeChoice, TextChoice

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

VARIABILITY, PLAIN_BONE = "variability_mm", "bone"
_FRONT_RIGHT_ABOVE = np.array([0.6, 0.75, 0.25])
_ABOVE = np.array([0.0, 0.0, 1.0])


class ModelLogic(ScriptedLoadableModuleLogic):
    """Keeps one model node, which shows a shape model at some coefficients: the shipped one, or that of a file."""

    skull = NodeChoice()
    view = TextChoice(PLAIN_BONE)
    model_file = TextChoice()
    _coefficients = TextChoice("[]")
    _loaded: "tuple[str, ShapeModel, np.ndarray] | None" = None

    @property
    def model(self) -> "ShapeModel":
        return self._model_and_variability()[0]

    def open(self, path: str | os.PathLike[str] | None = None) -> Node:
        """Show the mean of a model file of any format in place of the present model. None gives the shipped one."""
        file = "" if path is None else str(Path(path).absolute())
        self._load(file)
        if self.skull:
            slicer.mrmlScene.RemoveNode(self.skull)
        self.model_file = file
        return self.show()

    @property
    def coefficients(self) -> list[float]:
        return json.loads(self._coefficients)

    def show(self, coefficients: Sequence[float] = ()) -> Node:
        """Show the skull at coefficients of the first modes, in SD, and return its node. None gives the mean."""
        from cranioshape.geometry.polydata import to_polydata  # loads scipy, which Slicer's start should not wait for

        model, variability = self._model_and_variability()
        surface = model.instance(np.array(coefficients, dtype=float))
        in_ras = surface.moved_to(surface.points * RAS_TO_LPS[: surface.dimension])  # the flip is its own inverse
        polydata = to_polydata(in_ras, {VARIABILITY: variability})
        self._coefficients = json.dumps([float(each) for each in coefficients])
        if self.skull:
            self.skull.SetAndObservePolyData(display.smooth_shaded(polydata))
            self.skull.GetDisplayNode().SetVisibility(True)
        else:
            name = Path(self.model_file).name or "Skull model"
            self.skull = display.add_bone_model(f"{name} (synthetic)", polydata)
            self.choose_view(self.view)
            display.look_at(self.skull, _FRONT_RIGHT_ABOVE if surface.dimension == 3 else _ABOVE)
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

    def _model_and_variability(self) -> "tuple[ShapeModel, np.ndarray]":
        if self._loaded and self._loaded[0] == self.model_file:
            return self._loaded[1:]
        return self._load(self.model_file)[1:]

    def _load(self, file: str) -> "tuple[str, ShapeModel, np.ndarray]":
        model = cranioshape.load_model(file or None)
        self._loaded = file, model, model.variability()
        return self._loaded
