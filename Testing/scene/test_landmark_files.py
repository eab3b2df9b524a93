"""Slicer reads our landmark files as we mean them."""

import numpy as np
import pytest
import slicer

from cranioshape import write_landmarks

POINTS = [("nasion", [0.1, -1e-7, 1 / 3]), ('é, "left"', [4.0, 5.0, -6.0]), ("7", [7.0, 8.0, 9.0])]


@pytest.mark.parametrize("name", ["p.mrk.json", "p.fcsv"])
def test_slicer_reads_what_is_written_for_it(tmp_path, name):
    write_landmarks(path := tmp_path / name, POINTS)
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLMarkupsFiducialNode()
    storage = slicer.vtkMRMLMarkupsJsonStorageNode() if "json" in name else slicer.vtkMRMLMarkupsFiducialStorageNode()
    scene.AddNode(node)
    scene.AddNode(storage).SetFileName(str(path))
    assert storage.ReadData(node)
    assert node.GetNumberOfDefinedControlPoints() == len(POINTS)
    for index, (label, position) in enumerate(POINTS):
        assert node.GetNthControlPointLabel(index) == label
        assert node.GetNthControlPointPosition(index) == pytest.approx(np.multiply(position, (-1, -1, 1)))
