"""A result's files, held in a text node: a saved scene keeps them, and until then none waits on disk."""

from collections.abc import Mapping, Sequence

from cranioshape.scene import Node
from cranioshape.scene.packing import packed, unpacked
from cranioshape.scene.storage import add_node


def add_files(name: str, files: Mapping[str, bytes]) -> Node:
    node = add_node("vtkMRMLTextNode", name)
    hold(node, packed(files))
    return node


def hold(node: Node, text: str) -> None:
    """Give a text node files that are `packed` already."""
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetText(text)


def files_in(node: Node, names: Sequence[str]) -> dict[str, bytes]:
    return unpacked(node.GetText(), names)
