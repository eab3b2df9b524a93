"""HDF5 files, as a tree of plain values. Only this file needs h5py."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.io.conventions import UnsupportedError
from cranioshape.io.limits import require_within


@dataclass(frozen=True)
class Tree:
    """Arrays and texts by their path, without a leading slash. `groups` has the attributes of each group."""

    datasets: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)

    def under(self, group: str) -> "Tree":
        return Tree(under(self.datasets, group), under(self.groups, group)) if group else self


def under(entries: dict[str, Any], group: str) -> dict[str, Any]:
    """The entries below a group, by their path from there."""
    return {path[len(group) + 1 :]: value for path, value in entries.items() if path.startswith(f"{group}/")}


def text_of(value: Any) -> str:
    """A text, however it was stored: as bytes or not, alone or in an array of length 1."""
    item = np.asarray(value).item()
    return (item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip("\0 \n")


def read_hdf(path: Path) -> Tree:
    h5py, tree, sizes = _h5py(), Tree(), list[int]()

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            if node.external or node.is_virtual:
                raise ValueError("it takes data from other files")
            sizes.append(node.nbytes)
            require_within(path.name, sum(sizes), "bytes of model")
            tree.datasets[name] = node[()]
        else:
            tree.groups[name] = dict(node.attrs)

    # Through a Python file, HDF5 takes no lock, which a network drive or an open viewer would refuse.
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        file.visititems(collect)
    return tree


def write_hdf(path: Path, tree: Tree) -> None:
    h5py = _h5py()

    def stored(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        # As Statismo writes a text: of fixed length, with a closing zero.
        return np.array(value.encode(), h5py.string_dtype("utf-8", len(value.encode()) + 1))

    # Through a Python file, a full disk is an ordinary OSError.
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        for name, attributes in tree.groups.items():
            file.require_group(name).attrs.update({key: stored(value) for key, value in attributes.items()})
        for name, value in tree.datasets.items():
            file[name] = stored(value)


def _h5py() -> Any:
    try:
        import h5py
    except ImportError as error:
        raise UnsupportedError(
            'Statismo files need the package h5py. Run "pip install h5py", or in Slicer\'s Python console '
            'slicer.util.pip_install("h5py").'
        ) from error
    return h5py
