"""What the user has chosen. It lives in the module's parameter node, so a saved scene keeps it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.paths import typed_path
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


class ValueChoice(TextChoice):
    """An attribute that is a number, a flag, or a list or dictionary of them."""

    def __init__(self, default: Any) -> None:
        super().__init__(json.dumps(default))

    def __get__(self, logic: Any, owner: type | None = None) -> Any:
        return self if logic is None else json.loads(super().__get__(logic))

    def __set__(self, logic: Any, value: Any) -> None:
        super().__set__(logic, json.dumps(value))


class Part:
    """An attribute that is a node to which its owner's node `anchor` refers, or None if the user has deleted it."""

    def __init__(self, anchor: str) -> None:
        self._anchor = anchor

    def __set_name__(self, owner: type, name: str) -> None:
        self.role = f"CranioShape{name.capitalize()}"

    def __get__(self, nodes: Any, owner: type | None = None) -> Any:
        return self if nodes is None else getattr(nodes, self._anchor).GetNodeReference(self.role)


def absolute(path: str | os.PathLike[str]) -> Path:
    return typed_path(path).absolute()


def whole_path(typed: str) -> Path | None:
    """None for no text. Slicer's working folder is wherever it was installed, so a relative path is refused."""
    if typed and not typed_path(typed).is_absolute():
        raise InputError(_("{path} does not say in which folder it lies. Give the whole path.").format(path=typed))
    return typed_path(typed) if typed else None


@contextmanager
def at_once(node: Node) -> Iterator[None]:
    """Hold back a node's events, so that its observers never see half of a change."""
    held = node.StartModify()
    try:
        yield
    finally:
        node.EndModify(held)
