"""What is known of the person. The face follows each change at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from cranioshape.scene import Node
from cranioshape.scene.choices import NodeChoice, ValueChoice, at_once
from cranioshape.scene.explorer.markers import add_markers
from cranioshape.scene.landmarks import placed_landmarks, position_of, start_placing

if TYPE_CHECKING:
    from cranioshape.scene.face.logic import FaceLogic

_POINT_COLOUR = (0.10, 0.95, 0.95)


class Known:
    """Change these through the methods. `points` is a point list through which the skin passes, in RAS."""

    build = ValueChoice(None)
    attributes = ValueChoice({})
    depths = ValueChoice({})
    points = NodeChoice()

    def __init__(self, logic: FaceLogic) -> None:
        self._logic, self.getParameterNode = logic, logic.getParameterNode

    def as_values(self) -> dict[str, Any]:
        """For `tasks.given`, without what the shown face cannot take."""
        face = self._logic.widest
        return {
            "build": self.build,
            "attributes": {name: value for name, value in self.attributes.items() if name in face.attributes},
            "depths": {name: value for name, value in self.depths.items() if name in face.markers},
            "points": [position for _label, position in placed_landmarks(self.points) if self._is_near(position)],
        }

    def idle_points(self) -> list[str]:
        """The labels of those that are too far from the face."""
        return [label for label, position in placed_landmarks(self.points) if not self._is_near(position)]

    def set_build(self, build: str | float | None) -> None:
        """To "lean", "neutral", "heavy", a number of SD, or None for unknown."""
        self._set(build=self._logic.widest.with_build(build).build)

    def set_attributes(self, **attributes: str | float | None) -> None:
        """Any of `age`, `sex` and `weight` that the predictor has learned. None is unknown."""
        self._set(attributes=self._logic.face.with_attributes(**attributes).settings["attributes"])

    def set_depth(self, landmark: str, mm: float | None) -> None:
        """Fix the depth of tissue at one of the face's `markers`, or for None let it go."""
        self._set(depths=self._logic.face.with_depths({landmark: mm}).settings["measured_depths_mm"])

    def add_point(self, position: ArrayLike) -> None:
        self._point_list().AddControlPointWorld(*position_of(position).tolist())
        self._logic.redraw()

    def start_placing(self) -> None:
        """Make the next click in a view add a point."""
        start_placing(self._point_list(), None, _("skin"))

    def forget_measurements(self) -> None:
        if self.points:
            self.points.RemoveAllControlPoints()
        self._set(depths={})

    def forget_person(self) -> None:
        """The points stay in the scene, hidden."""
        if self.points:
            self.points.GetDisplayNode().SetVisibility(False)
        self.build, self.attributes, self.depths, self.points = None, {}, {}, None

    def _set(self, **values: Any) -> None:
        with at_once(self.getParameterNode()):
            for name, value in values.items():
                setattr(self, name, value)
            self._logic.redraw()

    def _is_near(self, position: tuple[float, float, float]) -> bool:
        return bool(self._logic.widest.reaches(np.array([position]))[0])

    def _point_list(self) -> Node:
        self.points = self.points or add_markers(_("Skin points"), _POINT_COLOUR, locked=False)
        return self.points
