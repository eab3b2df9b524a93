"""What an experiment returns, and how it is drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

TARGET, RESULT, FAINT, OTHER = "tab:red", "black", "0.75", "tab:blue"


@dataclass(frozen=True)
class Experiment:
    findings: dict[str, float]
    draw: Callable[[Figure], None] | None


def draw_curves(ax, *curves):
    """Each curve is a 2D surface and a colour."""
    for curve, colour in curves:
        ax.add_collection(LineCollection(curve.points[curve.cells], colors=colour, linewidths=1.0))
    ax.autoscale()
    ax.set_aspect(1)
    ax.set_axis_off()


def draw_grid(ax, move, low, high, lines=19):
    """A square grid between two corners, after a function has moved its points."""
    for axis in (0, 1):
        ways = np.linspace(0, 1, lines)[:, None], np.linspace(0, 1, 120)
        points = np.stack(np.broadcast_arrays(*ways[:: 1 - 2 * axis]), axis=-1) * np.subtract(high, low) + low
        ax.add_collection(
            LineCollection(move(points.reshape(-1, 2)).reshape(points.shape), colors=FAINT, linewidths=0.6)
        )


def panels(figure, titles, height=3.0, width=3.4):
    titles = list(titles)
    figure.set_size_inches(width * len(titles), height)
    axes = figure.subplots(1, len(titles))
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize=9)
    return axes
