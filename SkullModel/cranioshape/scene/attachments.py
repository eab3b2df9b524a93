"""A result's files, held in a text node: a saved scene keeps them, and until then none waits on disk."""

import base64
import json
from collections.abc import Mapping, Sequence

from cranioshape.scene import Node
from cranioshape.scene.storage import add_node


def add_files(name: str, files: Mapping[str, bytes]) -> Node:
    node = add_node("vtkMRMLTextNode", name)
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetText(json.dumps({file: base64.b64encode(content).decode() for file, content in files.items()}))
    return node


def files_in(node: Node, names: Sequence[str]) -> dict[str, bytes]:
    """Those of the `names` that the node holds. A scene may come from anyone, so it does not get to name files."""
    held = json.loads(node.GetText())
    return {name: base64.b64decode(held[name]) for name in names if name in held}
