"""An exploration as the mesh of a model node, and its colours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData

from cranioshape.arrays import Flags, Floats
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, colouring, wording
from cranioshape.scene.explorer.exploration import Prior
from cranioshape.scene.explorer.regions import BONES, REGIONS, Labels, labels_of

PLAIN_BONE, VARIABILITY = "bone", "variability_mm"
_OUTSIDE_PINS = "variability_outside_pins_mm"
_TITLES = {BONES: _("Bone"), REGIONS: _("Region")}


def in_ras(points: Floats) -> Floats:
    """Points (n, 2 or 3) in LPS as the scene has them, (n, 3)."""
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1]))) * RAS_TO_LPS  # the flip is its own inverse


@dataclass(frozen=True, eq=False)
class Mesh:
    """What all shapes of one model share."""

    prior: Prior

    @cached_property
    def labels(self) -> dict[str, Labels]:
        return labels_of(self.prior.model)

    @property
    def views(self) -> list[str]:
        return [PLAIN_BONE, VARIABILITY, *self.labels]

    def polydata(self, points: Floats, variability: Floats, pinned: Flags) -> vtkPolyData:
        """One shape (N, d) in LPS, with its variability (N,), which the `pinned` (N,) vertices will not show."""
        polydata, corners = vtkPolyData(), vtkPoints()
        polydata.ShallowCopy(self._template)
        corners.SetData(numpy_to_vtk(in_ras(points).astype(np.float32), deep=True))
        polydata.SetPoints(corners)
        for name, values in {VARIABILITY: variability, _OUTSIDE_PINS: np.where(pinned, 0, variability)}.items():
            polydata.GetPointData().AddArray(_array(name, values))
        return polydata

    def colour(self, node: Node, view: str) -> None:
        if view == VARIABILITY:
            # The scale is the unpinned model's, so that pinning shows as a change of colour.
            colouring.colour_by(node, _OUTSIDE_PINS, _("Variability (mm)"), float(self.prior.variability.max()))
        elif view in self.labels:
            names = [wording.spelt(name) for name in self.labels[view].names]
            colouring.colour_by_name(node, view, _TITLES[view], names)
        else:
            colouring.colour_as_bone(node)

    @cached_property
    def _template(self) -> vtkPolyData:
        from cranioshape.geometry.polydata import to_polydata  # loads scipy, which Slicer's start should not wait for

        mean = self.prior.model.mean
        polydata = to_polydata(mean)
        for kind, labels in self.labels.items():
            # Per cell, the label of most corners. Between vertices, VTK would pass through the colours of other bones.
            corners = np.sort(labels.indices[mean.cells], axis=1)
            polydata.GetCellData().AddArray(_array(kind, corners[:, 1].astype(np.int32)))
        return polydata


def _array(name: str, values: Floats) -> object:
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    return array
