"""Nodes to and from files, through Slicer's own storage nodes, which turn RAS into LPS and back."""

from pathlib import Path

import slicer

from cranioshape.scene import Node


def write_node(node: Node, path: Path) -> None:
    """Write a volume or model that belongs to no scene."""
    scratch = slicer.vtkMRMLScene()
    storage = _storage(scratch, node, path)
    storage.SetUseCompression(False)  # the file lives for seconds, and compressing a CT would take longer
    if not storage.WriteData(node):
        raise OSError(f"{path.name} could not be written to Slicer's temporary folder. Check that the disk has room.")


def read_node(node: Node, path: Path) -> Node:
    """Fill a volume, model or transform that is in no scene. It keeps no link to the file, which is about to go."""
    scratch = slicer.vtkMRMLScene()
    if not _storage(scratch, node, path).ReadData(node):
        raise OSError(f"{path.name} could not be read from Slicer's temporary folder.")
    return node


def _storage(scene: Node, node: Node, path: Path) -> Node:
    if node.IsA("vtkMRMLModelNode"):
        storage = slicer.vtkMRMLModelStorageNode()
    elif node.IsA("vtkMRMLTransformNode"):
        storage = slicer.vtkMRMLTransformStorageNode()
    else:
        storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    scene.AddNode(node)
    scene.AddNode(storage)
    storage.SetFileName(str(path))
    return storage
