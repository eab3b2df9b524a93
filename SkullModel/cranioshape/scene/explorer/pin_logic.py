"""Pinning points and regions of the explored model, to see how much variability remains (thesis figure 3.10)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from cranioshape.arrays import Flags, Floats
from cranioshape.checks import require_finite_positive
from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display, wording
from cranioshape.scene.choices import NodeChoice, at_once
from cranioshape.scene.explorer import markers
from cranioshape.scene.explorer.exploration import Pin, packed
from cranioshape.scene.explorer.logic import ExploreLogic
from cranioshape.scene.explorer.mesh import VARIABILITY, in_ras
from cranioshape.scene.explorer.regions import BONES, REGIONS, marked_by
from cranioshape.scene.landmarks import new_marking, place_into, position_of

# A region counts as one observation per centimetre of a skull, so that a finer mesh does not make it surer.
_SPACING_PER_SIZE = 1 / 15


class PinLogic:
    """A pin holds its vertices where they are shown when it is made. Positions are RAS, in world coordinates."""

    marking = NodeChoice()

    def __init__(self, explorer: ExploreLogic) -> None:
        self.explorer = explorer
        self.getParameterNode = explorer.getParameterNode

    @property
    def names(self) -> list[str]:
        return [pin.name for pin in self.explorer.exploration.pins]

    def remaining_mm(self) -> tuple[float, float]:
        """The variability, as a root mean square over the surface: without the pins, and with them."""
        exploration = self.explorer.exploration
        return float(exploration.prior.variances.sum()) ** 0.5, float(exploration.remaining.variances.sum()) ** 0.5

    def pin_landmark(self, name: str) -> None:
        landmarks = self.explorer.exploration.model.landmarks
        if name not in landmarks:
            raise InputError(
                _("The model has no landmark {name!r}. Its landmarks: {names}.").format(
                    name=name, names=wording.names_or_none(list(landmarks))
                )
            )
        self._add(self._pin(name, [landmarks[name].vertex]))

    def pin_point(self, position: ArrayLike) -> str:
        """Pin the vertex nearest to a position, and return the pin's name."""
        pin = self._nearest(self._in_skull(position), self.names)
        self._add(pin)
        return pin.name

    def pin_bone(self, name: str) -> None:
        self.pin_named(BONES, name)

    def pin_region(self, name: str) -> None:
        self.pin_named(REGIONS, name)

    def pin_named(self, kind: str, name: str) -> None:
        """Pin one of the model's "bones" or "regions"."""
        labels = self.explorer.mesh.labels.get(kind)
        if labels is None or name not in labels.names:
            message = (
                _("{name!r} is not among the model's bones: {names}.")
                if kind == BONES
                else _("{name!r} is not among the model's regions: {names}.")
            )
            raise InputError(message.format(name=name, names=wording.names_or_none(labels.names if labels else [])))
        self._add_region(
            name if kind == BONES else _("{name} region").format(name=name), labels.indices == labels.names.index(name)
        )

    def pin_marked(self, marking: Node) -> None:
        """Pin what now lies in an ROI, or within a closed curve on the surface. Pin it again after changing that."""
        explorer = self.explorer
        shown = in_ras(explorer.exploration.shape(explorer.coefficients, explorer.jaw_degrees))
        inside = marked_by(marking, explorer.exploration.model.mean, display.in_world(shown, self._skull()))
        if not inside.any():
            raise InputError(
                _("{name} holds no part of the surface. Move or enlarge it.").format(name=marking.GetName())
            )
        self._add_region(_("inside {name}").format(name=marking.GetName()), inside)

    def move(self, name: str, position: ArrayLike) -> None:
        """Take a pinned point to a new place. The shape follows it."""
        pins = {pin.name: pin for pin in self.explorer.exploration.pins}
        if name not in pins or pins[name].region:
            raise InputError(_("{name!r} is not a pinned point. Pin it first.").format(name=name))
        pins[name] = self._moved(pins[name], self._in_skull(position))
        self.explorer.hold(list(pins.values()))

    def unpin(self, name: str | None = None) -> None:
        """Take out one pin, or all for None."""
        if name is not None and name not in self.names:
            raise InputError(
                _("{name!r} is not pinned. The pins: {names}.").format(
                    name=name, names=wording.names_or_none(self.names)
                )
            )
        self.explorer.hold([pin for pin in self.explorer.exploration.pins if name not in (None, pin.name)])

    def set_tolerance(self, millimetres: float) -> None:
        """How far a pinned vertex may stray along each axis, as an SD."""
        require_finite_positive(tolerance=millimetres)
        self.explorer.hold(self.explorer.exploration.pins, float(millimetres))

    def start_placing(self) -> None:
        """Make the next click on the surface pin a point, once `follow_points` hears of it."""
        self._skull()
        place_into(self.explorer.pin_list())

    def start_curve(self) -> None:
        """Make clicks draw a closed curve, which becomes the `marking`."""
        self.marking = new_marking("vtkMRMLMarkupsClosedCurveNode", _("Curve"))
        place_into(self.marking, repeatedly=True)

    def add_box(self) -> None:
        """Make an ROI over the front third of the surface the `marking`, for the user to move and resize."""
        bounds = [0.0] * 6
        self._skull().GetRASBounds(bounds)
        low, high = np.reshape(bounds, (3, 2)).T
        size = np.maximum((high - low) * (1.05, 0.35, 1.05), 1.0)
        box = new_marking("vtkMRMLMarkupsROINode", _("Box"))
        box.SetCenter(*((low + high) / 2 + (high - low) * (0, 1 / 3, 0)))
        box.SetSize(*size)
        box.GetDisplayNode().SetFillOpacity(0.05)
        self.marking = box

    def follow_points(self) -> None:
        """Make the pins agree with their point list, in which a user may have placed, dragged or deleted points."""
        explorer, node = self.explorer, self.explorer.pin_points
        if node is None:
            return
        held, expected, found = explorer.exploration.pins, explorer.pin_positions(), markers.marked(node)
        pins = [pin for pin in held if pin.region or pin.name in found]
        for index, pin in enumerate(pins):
            if not pin.region and np.abs(found[pin.name] - expected[pin.name]).max() > markers.STILL_MM:
                pins[index] = self._moved(pin, found[pin.name])
        with at_once(node):
            for index in markers.strangers(node):
                pins.append(self._nearest(np.array(node.GetNthControlPointPosition(index)), [pin.name for pin in pins]))
                markers.adopt(node, index, pins[-1].name)
            if pins != list(held):
                self._hold(pins)

    def _skull(self) -> Node:
        return self.explorer.skull or self.explorer.show(self.explorer.coefficients)

    def _in_skull(self, position: ArrayLike) -> Floats:
        """A position in the world, in the frame of the skull's node."""
        own = [0.0] * 3
        self._skull().TransformPointFromWorld(position_of(position).tolist(), own)
        return np.array(own)

    def _pin(self, name: str, vertices: Sequence[int], region: str = "") -> Pin:
        positions = self.explorer.exploration.modes.marginal(vertices).instance(self.explorer.coefficients)
        return Pin(name, list(vertices), positions.tolist(), region)

    def _nearest(self, position: Floats, taken: Sequence[str]) -> Pin:
        shown = in_ras(self.explorer.exploration.shape(self.explorer.coefficients, self.explorer.jaw_degrees))
        name = next(name for number in count(1) if (name := _("point {number}").format(number=number)) not in taken)
        return self._pin(name, [int(((shown - position) ** 2).sum(1).argmin())])

    def _moved(self, pin: Pin, position: Floats) -> Pin:
        explorer, shown = self.explorer, (position * RAS_TO_LPS)[None, : len(pin.positions[0])]
        closed = explorer.exploration.swung(shown, np.array(pin.vertices), explorer.coefficients, -explorer.jaw_degrees)
        return replace(pin, positions=closed.tolist())

    def _add_region(self, name: str, inside: Flags) -> None:
        from cranioshape.geometry.surface import spread  # loads scipy, which Slicer's start should not wait for

        mean, vertices = self.explorer.exploration.model.mean, np.flatnonzero(inside)
        sample = vertices[spread(mean.points[vertices], _SPACING_PER_SIZE * mean.size)]
        self._add(self._pin(name, sample.tolist(), packed(inside)))

    def _add(self, pin: Pin) -> None:
        self._hold([*(other for other in self.explorer.exploration.pins if other.name != pin.name), pin])

    def _hold(self, pins: Sequence[Pin]) -> None:
        is_first = not self.names
        self.explorer.hold(pins)
        if is_first:
            self.explorer.choose_view(VARIABILITY)
