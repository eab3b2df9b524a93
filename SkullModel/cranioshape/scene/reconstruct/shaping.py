"""The posterior, live: points that the surface follows, alternatives, main modes and the 95 % envelope."""

from __future__ import annotations

from typing import TYPE_CHECKING

import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData

import cranioshape
from cranioshape.arrays import Flags
from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, colouring, display
from cranioshape.scene.choices import NodeChoice, ValueChoice, at_once
from cranioshape.scene.explorer.markers import add_markers
from cranioshape.scene.fingerprints import digest
from cranioshape.scene.landmarks import Landmark, placed_landmarks, position_of, start_placing
from cranioshape.scene.reconstruct import tasks, views
from cranioshape.scene.reconstruct.nodes import ResultNodes
from cranioshape.scene.wording import marked

if TYPE_CHECKING:
    from cranioshape.head.prediction import Prediction
    from cranioshape.scene.reconstruct.logic import ReconstructLogic

_POINT_COLOUR, _ENVELOPE_COLOUR = (0.10, 0.95, 0.95), (1.00, 0.90, 0.10)
_ON_SURFACE = "surface point"  # untranslated


class Shaping:
    """`points` is a point list through which the outer surface passes. Positions are RAS, in world coordinates."""

    points = NodeChoice()
    sample = ValueChoice(0)
    mode = ValueChoice(0)
    mode_sd = ValueChoice(0.0)
    with_envelope = ValueChoice(False)

    def __init__(self, logic: ReconstructLogic) -> None:
        self._logic, self.getParameterNode = logic, logic.getParameterNode
        self._read: tuple[Node, Prediction, Flags] | None = None

    @property
    def placed(self) -> list[Landmark]:
        """In LPS, under labels that no landmark has, whatever the user calls them."""
        label = _("{label}, surface point {number}")
        found = enumerate(placed_landmarks(self.points), 1)
        return [(label.format(label=name, number=number), position) for number, (name, position) in found]

    @property
    def positions(self) -> list[tuple[float, float, float]]:
        return [position for _label, position in placed_landmarks(self.points)]

    @property
    def mode_count(self) -> int:
        return self._result().prediction.GetPolyData().GetPointData().GetArray("modes").GetNumberOfComponents()

    @property
    def shows_alternative(self) -> bool:
        return bool(self.sample or self.mode_sd)

    def posterior(self) -> Prediction:
        """Given the points as they are now, in LPS."""
        used = {each["label"] for each in self._result().report["landmarks"] if each["use"] == _ON_SURFACE}
        unnamed = [position for label, position in placed_landmarks(self._logic.landmarks) if label in used]
        return self._prior()[0].given(unnamed + self.positions)

    def idle_points(self) -> list[str]:
        """The labels of those that are over no defect, or too far from its surface."""
        points = placed_landmarks(self.points)
        return [label for label, position in points if (prior := self._prior()[0]).given([position]) is prior]

    def add_point(self, position: ArrayLike) -> None:
        self._result()
        self._point_list().AddControlPointWorld(*position_of(position).tolist())
        self.follow_points()

    def move_point(self, index: int, position: ArrayLike) -> None:
        if not self.points or not 0 <= index < self.points.GetNumberOfControlPoints():
            raise InputError(_("There is no point {index}. Add it first.").format(index=index))
        self.points.SetNthControlPointPositionWorld(index, *position_of(position))
        self.follow_points()

    def remove_points(self) -> None:
        if self.points:
            self.points.RemoveAllControlPoints()
            self.follow_points()

    def start_placing(self) -> None:
        """Make the next click in a view add a point."""
        start_placing(self._point_list(), None, _("point"))

    def follow_points(self) -> None:
        """Show the live surface, unless the points are those that the result has already."""
        if not (result := self._logic.shown) or not result.prediction:
            return
        if self._logic.view == views.LIVE:
            self.redraw()
        elif digest(self.positions) != result.state["points"]:
            self._logic.choose_view(views.LIVE)

    def show_sample(self, number: int) -> None:
        """Show the plausible alternative of this number, from 1, or for 0 the most probable surface."""
        if number < 0:
            raise InputError(_("Alternatives are numbered from 1."))
        self._show(int(number), self.mode, 0.0)

    def show_mode(self, index: int, sd: float) -> None:
        """Show the surface moved along one of the posterior's modes. The largest has index 0."""
        self.posterior().mode(index, sd)  # refuses one that is not there
        self._show(0, int(index), float(sd))

    def show_envelope(self, visible: bool = True) -> None:
        """Draw in the slices the two surfaces between which the bone's lies at 95 % of points."""
        self._result()
        self.with_envelope = bool(visible)
        self.redraw()

    def redraw(self) -> None:
        """Bring the live surface and the envelope up to date, if they are on show."""
        if not (result := self._logic.shown) or not result.prediction:
            return
        is_live = self._logic.view == views.LIVE
        if result.envelope:
            display.set_visible(result.envelope, self.with_envelope)
        if not (is_live or self.with_envelope):
            return
        posterior, (prior, kept) = self.posterior(), self._prior()
        if is_live:
            surface = posterior.sample(self.sample) if self.sample else posterior.mode(self.mode, self.mode_sd)
            live = result.live or self._add_model(ResultNodes.live.role, _("{scan} live surface"))
            mesh = display.in_scene([surface.part(kept)], {views.VARIABILITY: posterior.variability_mm[kept]})
            live.SetAndObservePolyData(display.smooth_shaded(mesh))
            # The scale is that without the points, so that they show as a change of colour.
            title = marked(views.UNCERTAINTIES[views.VARIABILITY], result.status)
            colouring.colour_by(live, views.VARIABILITY, title, float(prior.variability_mm[kept].max()))
        if self.with_envelope:
            envelope = result.envelope or self._add_model(ResultNodes.envelope.role, _("{scan} 95 % envelope"))
            envelope.SetAndObservePolyData(display.in_scene([each.part(kept) for each in posterior.envelope()]))
            envelope.GetDisplayNode().SetColor(_ENVELOPE_COLOUR)
            envelope.GetDisplayNode().SetVisibility3D(False)

    def _show(self, sample: int, mode: int, sd: float) -> None:
        self._result()
        with at_once(self.getParameterNode()):
            self.sample, self.mode, self.mode_sd = sample, mode, sd
            self._logic.choose_view(views.LIVE)

    def _result(self) -> ResultNodes:
        if not (result := self._logic.shown) or not result.prediction:
            raise InputError(_("There is no implant to shape. Reconstruct first."))
        return result

    def _prior(self) -> tuple[Prediction, Flags]:
        """Before any point, and which of its vertices are over defects that are kept."""
        node = self._result().prediction
        if self._read is None or self._read[0] is not node:
            mesh, data = node.GetPolyData(), node.GetPolyData().GetPointData()
            names = map(data.GetArrayName, range(data.GetNumberOfArrays()))
            # Slicer turns a file's points from LPS to RAS and back, but leaves a plain array such as `normals` in LPS.
            arrays = {name: display.point_array(node, name).copy() for name in names}
            cells = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
            surface = cranioshape.Surface(RAS_TO_LPS * slicer.util.arrayFromModelPoints(node), cells)
            self._read = node, cranioshape.Prediction.of_arrays(surface, arrays), arrays[tasks.KEPT] > 0
        return self._read[1:]

    def _point_list(self) -> Node:
        self.points = self.points or add_markers(_("Surface points"), _POINT_COLOUR, locked=False)
        return self.points

    def _add_model(self, role: str, pattern: str) -> Node:
        result = self._result()
        model = result.adopt(role, display.add_bone_model(result.name_for(pattern), vtkPolyData()))
        display.outline_in_slices(model)
        return model
