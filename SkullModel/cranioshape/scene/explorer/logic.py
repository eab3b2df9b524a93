"""One shape model in the scene: opening and saving it, and choosing which of its shapes is shown, and how."""

from __future__ import annotations

import json
import os
import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import cranioshape
from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.io.conventions import LossWarning
from cranioshape.scene import Node, display, looking, wording
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice, absolute, at_once
from cranioshape.scene.explorer import markers, spectrum
from cranioshape.scene.explorer.exploration import Exploration, Pin
from cranioshape.scene.explorer.mesh import PLAIN_BONE, Mesh, in_ras

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

WIDEST_MOUTH_DEGREES = 40.0  # about as far as a living jaw turns
_FRONT_RIGHT_ABOVE = np.array([0.6, 0.75, 0.25])
_ABOVE = np.array([0.0, 0.0, 1.0])
_LANDMARK_COLOUR, _PIN_COLOUR = (0.10, 0.75, 0.85), (0.35, 0.95, 0.30)


class ExploreLogic(ScriptedLoadableModuleLogic):
    """Keeps the model node `skull`, which shows one shape of a model: the shipped one, or that of a file.

    The attributes are for reading, and the methods change them. All are in the parameter node, and the rest is derived
    from them, so the console's logic and the panel's agree.
    """

    skull = NodeChoice()
    landmark_points = NodeChoice()
    pin_points = NodeChoice()
    chart = NodeChoice()
    model_file = TextChoice()
    part = TextChoice()
    view = TextChoice(PLAIN_BONE)
    coefficients = ValueChoice([])
    jaw_degrees = ValueChoice(0.0)
    first_slider = ValueChoice(0)
    tolerance_mm = ValueChoice(0.5)
    _opened_at = TextChoice()  # the same path may hold another model than when it was last read
    _pins = TextChoice("[]")
    _unpinned_coefficients = ValueChoice([])

    def __init__(self) -> None:
        super().__init__()
        self._loaded: tuple[tuple[str, str], ShapeModel] | None = None
        self._explored: tuple[tuple[str, float], Exploration] | None = None
        self._mesh: Mesh | None = None

    @property
    def model(self) -> ShapeModel:
        """The whole model, as its file has it."""
        key = self.model_file, self._opened_at
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = key, cranioshape.load_model(self.model_file or None)
        return self._loaded[1]

    @property
    def exploration(self) -> Exploration:
        """The chosen part, given its pins. Its `posterior` is the model that the sliders move through."""
        part, key = self.model.part(self.part or None), (self._pins, self.tolerance_mm)
        known, last = self._explored or (None, None)
        if last is None or last.model is not part:
            known, last = None, Exploration.of(part)
        if known != key:
            last = last.given([Pin(**each) for each in json.loads(self._pins)], self.tolerance_mm)
        self._explored = key, last
        return last

    @property
    def mesh(self) -> Mesh:
        prior = self.exploration.prior
        if self._mesh is None or self._mesh.prior is not prior:
            self._mesh = Mesh(prior)
        return self._mesh

    @property
    def problem(self) -> str:
        """Why the skull in the scene cannot be explored, or "". A saved scene may name a file that has gone."""
        try:
            if self.skull:
                self.exploration.modes.padded(self.coefficients)
        except InputError as error:
            return str(error)
        return ""

    @property
    def ready(self) -> bool:
        return self.skull is not None and not self.problem

    def open(self, path: str | os.PathLike[str] | None = None) -> Node:
        """Show the mean of a model file of any format in place of the present model. None gives the shipped one."""
        file = "" if path is None else str(absolute(path))
        model = cranioshape.load_model(file or None)
        if self.chart:
            spectrum.remove_chart(self.chart)
        for node in filter(None, (self.skull, self.landmark_points, self.pin_points)):
            display.remove(node)
        with at_once(self.getParameterNode()):
            self.model_file, self._opened_at = file, str(time.time_ns())
            self._loaded = (file, self._opened_at), model
            return self.choose_part(None)

    def save(self, path: str | os.PathLike[str]) -> list[str]:
        """Write the chosen part, as pinned, in the format that the name says. Returns sentences on what it lacks."""
        file, exploration = absolute(path), self.exploration
        is_open = file.resolve() == Path(self.model_file).resolve()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LossWarning)
            cranioshape.save_model(file, exploration.posterior)
        if is_open:  # or a saved scene would put the pins on a model that has them already
            self.open(file)
        losses = [str(each.message) for each in caught if issubclass(each.category, LossWarning)]
        return losses + (wording.pinned_losses(exploration.model) if exploration.pins else [])

    def choose_part(self, name: str | None) -> Node:
        """Show the mean of one of the model's `parts`, or of the whole for None. The pins go."""
        dimension = self.model.part(name).mean.dimension
        with at_once(self.getParameterNode()):
            self.part, self._pins, self.jaw_degrees, self.first_slider = name or "", "[]", 0.0, 0
            self.show()
            self._restyle()
        looking.frame(self.skull, _FRONT_RIGHT_ABOVE if dimension == 3 else _ABOVE)
        return self.skull

    def show(self, coefficients: Sequence[float] = ()) -> Node:
        """Show the shape at coefficients of the first modes, in SD, and return its node. None gives the mean."""
        exploration, values = self.exploration, [float(each) for each in coefficients]
        points = exploration.shape(values, self.jaw_degrees)
        polydata = self.mesh.polydata(points, exploration.remaining.variability, exploration.pinned_regions)
        with at_once(self.getParameterNode()):
            self.coefficients = values
            if self.skull:
                self.skull.SetAndObservePolyData(display.smooth_shaded(polydata))
                self.skull.GetDisplayNode().SetVisibility(True)
            else:
                name = Path(self.model_file).name or _("Skull model")
                self.skull = display.add_bone_model(_("{name} (synthetic)").format(name=name), polydata)
                self._restyle()
                looking.frame(self.skull, _FRONT_RIGHT_ABOVE)
            self._mark(points)
        return self.skull

    def set_mode(self, index: int, sd: float) -> Node:
        """Change one coefficient, and keep the others. The first has index 0."""
        rank = self.exploration.modes.rank
        if not 0 <= index < rank:
            raise InputError(
                _("There is no mode {index}. Give a number from 0 to {last}.").format(index=index, last=rank - 1)
            )
        coefficients = self.coefficients + [0.0] * (index + 1 - len(self.coefficients))
        coefficients[index] = sd
        return self.show(coefficients)

    def sample(self, rng: np.random.Generator | int | None = None) -> Node:
        """Show a random shape, from all the modes."""
        return self.show(np.random.default_rng(rng).standard_normal(self.exploration.modes.rank).tolist())

    def open_mouth(self, degrees: float) -> Node:
        if self.exploration.model.joint is None:
            raise InputError(_("Only a whole skull with a hinge has a mouth to open."))
        if not 0 <= degrees <= WIDEST_MOUTH_DEGREES:
            raise InputError(
                _("The mouth opens by 0 to {widest:.0f} degrees, not {degrees}.").format(
                    widest=WIDEST_MOUTH_DEGREES, degrees=degrees
                )
            )
        with at_once(self.getParameterNode()):
            self.jaw_degrees = float(degrees)
            return self.show(self.coefficients)

    def choose_view(self, view: str) -> None:
        """Colour as plain "bone", by "variability_mm", or by the model's named "bones" or "regions" if it has them."""
        if view not in self.mesh.views:
            raise InputError(
                _("The view of this model must be one of {views}, not {view!r}.").format(
                    views=self.mesh.views, view=view
                )
            )
        if self.skull:
            self.mesh.colour(self.skull, view)
        self.view = view

    def show_landmarks(self, shown: bool = True) -> None:
        """Have the point list `landmark_points` follow the shape, or remove it."""
        if shown and not self.landmark_points:
            self.landmark_points = markers.add_markers(_("Model landmarks"), _LANDMARK_COLOUR, locked=True)
            self.follow_transform()
            self.show(self.coefficients)
        elif not shown and self.landmark_points:
            display.remove(self.landmark_points)

    def plot_spectrum(self) -> Node:
        """Show the modes' variances in a plot view, and return the chart node. It follows the part and the pins."""
        if self.chart and not spectrum.table_of(self.chart):
            spectrum.remove_chart(self.chart)
        self.chart = self.chart or spectrum.add_chart()
        spectrum.plot(self.chart, self.exploration)
        slicer.modules.plots.logic().ShowChartInLayout(self.chart)
        return self.chart

    def hold(self, pins: Sequence[Pin], tolerance_mm: float | None = None) -> None:
        """Put these pins in place of the present ones. `PinLogic` makes them.

        New modes start from their mean. When the last pin goes, the shape from before the first returns.
        """
        before, coefficients = self.exploration, self.coefficients
        with at_once(self.getParameterNode()):
            if not before.pins:
                self._unpinned_coefficients = coefficients
            self._pins = json.dumps([asdict(pin) for pin in pins])
            self.tolerance_mm = tolerance_mm or self.tolerance_mm
            if self.exploration.remaining is before.remaining:
                self.show(coefficients)
            else:
                self.first_slider = 0
                self.show([] if pins else self._unpinned_coefficients)
                self._restyle()

    def pin_list(self) -> Node:
        """The point list `pin_points`, made if need be."""
        self.pin_points = self.pin_points or markers.add_markers(_("Pins"), _PIN_COLOUR, locked=False)
        self.follow_transform()
        return self.pin_points

    def follow_transform(self) -> None:
        """Put the landmarks and the pins under the skull's transform."""
        for points in filter(None, (self.landmark_points, self.pin_points)):
            points.SetAndObserveTransformNodeID(self.skull.GetTransformNodeID() if self.skull else None)

    def pin_positions(self) -> dict[str, Floats]:
        """Where the pinned points are shown, in the skull's RAS."""
        exploration = self.exploration
        if not (pins := [pin for pin in exploration.pins if not pin.region]):
            return {}
        closed, vertices = np.array([pin.positions[0] for pin in pins]), np.array([pin.vertices[0] for pin in pins])
        shown = exploration.swung(closed, vertices, self.coefficients, self.jaw_degrees)
        return dict(zip((pin.name for pin in pins), in_ras(shown), strict=True))

    def _mark(self, points: Floats) -> None:
        if (pins := self.pin_positions()) or self.pin_points:
            markers.mark(self.pin_list(), pins)
        if node := self.landmark_points:
            landmarks = self.exploration.model.landmarks
            positions = in_ras(points[[landmark.vertex for landmark in landmarks.values()]])
            markers.mark(node, dict(zip(landmarks, positions, strict=True)))

    def _restyle(self) -> None:
        """Renew what depends on the modes, and not on the shape."""
        self.choose_view(self.view if self.view in self.mesh.views else PLAIN_BONE)
        if self.chart:
            spectrum.plot(self.chart, self.exploration)
