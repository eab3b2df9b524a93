"""What the user has chosen. It lives in the module's parameter node, so a saved scene keeps it."""

from typing import Any

from cranioshape.scene import Node


class NodeChoice:
    """An attribute that is a reference to a node, or None."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._role = name

    def __get__(self, logic: Any, owner: type | None = None) -> Node | None:
        return self if logic is None else logic.getParameterNode().GetNodeReference(self._role)

    def __set__(self, logic: Any, node: Node | None) -> None:
        logic.getParameterNode().SetNodeReferenceID(self._role, node.GetID() if node else None)


class TextChoice:
    """An attribute that is a string."""

    def __init__(self, default: str = "") -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, logic: Any, owner: type | None = None) -> Any:
        return self if logic is None else logic.getParameterNode().GetParameter(self._name) or self._default

    def __set__(self, logic: Any, text: str) -> None:
        logic.getParameterNode().SetParameter(self._name, text)
