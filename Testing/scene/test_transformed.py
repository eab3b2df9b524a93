"""A head under a transform gives the implant of the head that the views show."""

import numpy as np
import pytest
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

import cranioshape
import forms
import measures
from cranioshape.geometry.volume import Grid, Volume
from host.scenery import FLIP
from scans import ct_around


def as_lattice(matrix, low, high):
    """As Slicer corrects a gantry's tilt: displacements at the corners of a box."""
    corners = Grid((2, 2, 2), low, np.diag(high - low)[::-1]).points
    field = vtkImageData(dimensions=(2, 2, 2), origin=low.tolist(), spacing=(high - low).tolist())
    field.GetPointData().SetScalars(numpy_to_vtk(corners @ matrix[:3, :3].T + matrix[:3, 3] - corners, deep=True))
    lattice = slicer.vtkOrientedGridTransform()
    lattice.SetDisplacementGridData(field)
    return lattice


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tilt, by a lattice", "tilt, by a matrix", "mirrored"])
def test_the_implant_is_the_same(kind, panel, load, synthetic):
    ct = ct_around(synthetic.defective | synthetic.implant, synthetic.defective)[0]
    (usual,) = cranioshape.reconstruct(ct).implants
    true = Volume.of(ct) if kind == "mirrored" else forms.tilted(ct)
    steps = np.diag(true.grid.spacing)[:, ::-1] * ((-1, 1, 1) if kind == "mirrored" else 1)
    stored = Volume(true.values, Grid(true.grid.shape, np.zeros(3), steps))
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([(np.linalg.inv(steps * FLIP) @ (true.grid.steps * FLIP)).T, true.grid.origin * FLIP])
    node, transform = load(stored.to_image(), "head"), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    if "lattice" in kind:
        corners = stored.grid.corners * FLIP
        transform.SetAndObserveTransformToParent(as_lattice(matrix, corners.min(0), corners.max(0)))
    else:
        transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
    result = panel.logic.reconstruct(node)
    assert result.status == "ok"
    shell = result.implant.GetSegmentation().GetNthSegment(0).GetRepresentation("Closed surface")
    points = FLIP * np.array(shell.GetPoints().GetData())
    assert measures.distance_to((usual.points, usual.cells), points).mean() < 0.3
