"""New nodes, and files. Nodes pass through Slicer's own storage nodes, which turn RAS into LPS and back."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.io.folder import write_together
from cranioshape.paths import typed_path
from cranioshape.scene import Node
from cranioshape.workflows.saving import check_destination


def add_node(kind: str, name: str) -> Node:
    """A new node of a class, with a name that no other has."""
    return slicer.mrmlScene.AddNewNodeByClass(kind, slicer.mrmlScene.GenerateUniqueName(name))


def add_transform(name: str, matrix_lps: ArrayLike) -> Node:
    """A linear transform node that moves points as a 4 x 4 matrix in LPS does."""
    node, flip = add_node("vtkMRMLLinearTransformNode", name), np.diag([*RAS_TO_LPS, 1.0])
    slicer.util.updateTransformMatrixFromArray(node, flip @ np.asarray(matrix_lps) @ flip)
    return node


def write_node(node: Node, path: Path) -> None:
    """Write a volume or model that belongs to no scene."""
    scratch = slicer.vtkMRMLScene()
    storage = _storage(scratch, node, path)
    storage.SetUseCompression(False)  # the file lives for seconds, and compressing a CT would take longer
    if not storage.WriteData(node):
        raise OSError(
            _("{name} could not be written to Slicer's temporary folder. Check that the disk has room.").format(
                name=path.name
            )
        )


def read_node(node: Node, path: Path) -> Node:
    """Fill a node that is in no scene. It keeps no link to the file, which is about to go."""
    scratch = slicer.vtkMRMLScene()
    if not _storage(scratch, node, path).ReadData(node):
        raise OSError(_("{name} could not be read from Slicer's temporary folder.").format(name=path.name))
    return node


def read_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def write_files(folder: str | Path, files: Mapping[str, bytes], names: Sequence[str]) -> list[str]:
    """Put a result's files in place of an earlier one's, which may have had any of the `names`. Returns their names."""
    folder = typed_path(folder)
    check_destination(folder, names)
    write_together(folder, {name: partial(_write, files[name]) if name in files else None for name in names})
    return list(files)


def _write(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def _storage(scene: Node, node: Node, path: Path) -> Node:
    if node.IsA("vtkMRMLModelNode"):
        storage = slicer.vtkMRMLModelStorageNode()
    elif node.IsA("vtkMRMLTransformNode"):
        storage = slicer.vtkMRMLTransformStorageNode()
    elif node.IsA("vtkMRMLSegmentationNode"):
        storage = slicer.vtkMRMLSegmentationStorageNode()
    else:
        storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    scene.AddNode(node)
    scene.AddNode(storage)
    storage.SetFileName(str(path))
    return storage
