"""Point lists that show a model's landmarks and pins. A point's description says what it stands for."""

from collections.abc import Mapping

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.scene import Node, wording
from cranioshape.scene.choices import at_once
from cranioshape.scene.landmarks import new_point_list

STILL_MM = 1e-3  # a smaller move is rounding
_OURS = "CranioShape: "  # untranslated


def add_markers(name: str, colour: tuple[float, float, float], *, locked: bool) -> Node:
    node = new_point_list(name)
    node.SetLocked(locked)
    display = node.GetDisplayNode()
    display.SetSelectedColor(colour)
    display.SetGlyphScale(1.5 if locked else 2.5)
    display.SetTextScale(2.2 if locked else 2.8)
    return node


def on_grip(points: Node, _event: str) -> None:
    """A point is placed on the surface, but must be free to leave it when dragged."""
    points.GetDisplayNode().SetSnapMode(points.GetDisplayNode().SnapModeUnconstrained)


def on_let_go(points: Node, _event: str) -> None:
    points.GetDisplayNode().SetSnapMode(points.GetDisplayNode().SnapModeToVisibleSurface)


def marked(node: Node) -> dict[str, Floats]:
    """The positions, in RAS, of the placed points that stand for something, by its name."""
    return {name: np.array(node.GetNthControlPointPosition(i)) for name, i in _ours(node).items() if _placed(node, i)}


def strangers(node: Node) -> list[int]:
    """The indices of placed points that stand for nothing yet."""
    ours = set(_ours(node).values())
    return [index for index in range(node.GetNumberOfControlPoints()) if index not in ours and _placed(node, index)]


def adopt(node: Node, index: int, name: str) -> None:
    node.SetNthControlPointDescription(index, _OURS + name)
    node.SetNthControlPointLabel(index, wording.spelt(name))


def mark(node: Node, positions: Mapping[str, Floats]) -> None:
    """Have one point for each name, at its position in RAS. Points that stand for nothing are left alone."""
    with at_once(node):
        for name, index in reversed(_ours(node).items()):
            if name not in positions:
                node.RemoveNthControlPoint(index)
        indices, present = _ours(node), marked(node)
        for name, position in positions.items():
            if name not in indices:
                adopt(node, node.AddControlPoint(position.tolist()), name)
            elif name not in present or np.abs(present[name] - position).max() > STILL_MM:
                node.SetNthControlPointPosition(indices[name], *position)


def _ours(node: Node) -> dict[str, int]:
    texts = map(node.GetNthControlPointDescription, range(node.GetNumberOfControlPoints()))
    return {each.removeprefix(_OURS): index for index, each in enumerate(texts) if each.startswith(_OURS)}


def _placed(node: Node, index: int) -> bool:
    return node.GetNthControlPointPositionStatus(index) == node.PositionDefined
