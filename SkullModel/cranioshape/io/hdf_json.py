"""HDF5/JSON, in which Scalismo writes its trees: groups and data sets keyed by UUID, and links between them."""

import json
import uuid
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

import numpy as np

from cranioshape.io.hdf import Tree

_TEXT = {"class": "H5T_STRING", "charSet": "H5T_CSET_UTF8", "strPad": "H5T_STR_NULLPAD", "length": "H5T_VARIABLE"}
_BASES = {"f": "H5T_IEEE_F", "i": "H5T_STD_I", "u": "H5T_STD_U"}


def read_hdf_json(path: Path) -> Tree:
    document, tree = json.loads(path.read_bytes()), Tree()
    waiting, seen = [("", document["root"])], set()
    while waiting:
        name, key = waiting.pop()
        if key in document["datasets"]:
            tree.datasets[name] = _array(document["datasets"][key])
        elif key in document["groups"] and key not in seen:
            seen.add(key)
            group = document["groups"][key]
            tree.groups[name] = {each["name"]: each["value"] for each in group.get("attributes", [])}
            waiting += [(f"{name}/{link['title']}".lstrip("/"), link.get("id")) for link in group.get("links", [])]
    return tree


def write_hdf_json(path: Path, tree: Tree) -> None:
    parents = {str(parent) for name in (*tree.groups, *tree.datasets) for parent in PurePosixPath(name).parents}
    groups: dict[str, Any] = {
        name: {
            "alias": [_alias(name)],
            "attributes": [{"name": k, **_layout(v), "value": v} for k, v in tree.groups.get(name, {}).items()],
            "links": [],
        }
        for name in sorted(parents | set(tree.groups))
    }
    for collection, names in (("groups", sorted(set(groups) - {"."})), ("datasets", tree.datasets)):
        for name in names:
            parent, _, title = name.rpartition("/")
            link = {"class": "H5L_TYPE_HARD", "collection": collection, "id": _key(name), "title": title}
            groups[parent or "."]["links"].append(link)
    head = {"apiVersion": "1.0.0", "root": _key("."), "groups": {_key(name): each for name, each in groups.items()}}
    with path.open("w", encoding="ascii") as stream:
        stream.write(f'{json.dumps(head)[:-1]}, "datasets": {{')
        for number, (name, value) in enumerate(tree.datasets.items()):
            described = json.dumps({"alias": [_alias(name)], **_layout(value)})
            stream.write(f'{"," * bool(number)}\n"{_key(name)}": {described[:-1]}, "value": ')
            _write_value(stream, value)
            stream.write("}")
        stream.write("}}\n")


def _array(dataset: dict[str, Any]) -> Any:
    base = dataset["type"].get("base", "") if isinstance(dataset["type"], dict) else ""
    for kind, prefix in _BASES.items():
        if str(base).startswith(prefix):
            return np.array(dataset["value"], f"{kind}{int(base[len(prefix) : -2]) // 8}")
    return dataset.get("value")


def _layout(value: Any) -> dict[str, Any]:
    shape = {"class": "H5S_SIMPLE", "dims": np.shape(value)} if np.ndim(value) else {"class": "H5S_SCALAR"}
    if isinstance(value, str):
        return {"shape": shape, "type": _TEXT}
    kind, bits = value.dtype.kind, 8 * value.dtype.itemsize
    number = {"class": "H5T_FLOAT" if kind == "f" else "H5T_INTEGER", "base": f"{_BASES[kind]}{bits}LE"}
    return {"shape": shape, "type": number}


def _write_value(stream: TextIO, value: Any) -> None:
    """Row by row, and with the nine digits that single precision has: `json` would double the size of a basis."""
    if isinstance(value, str) or value.dtype != np.float32 or value.ndim != 2:
        stream.write(json.dumps(value if isinstance(value, str) else value.tolist()))
        return
    pattern = f"[{','.join(['%.9g'] * value.shape[1])}]"
    stream.write("[")
    stream.writelines(",\n" * bool(number) + pattern % tuple(row.tolist()) for number, row in enumerate(value))
    stream.write("]")


def _alias(name: str) -> str:
    return str(PurePosixPath("/", name))


def _key(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, _alias(name)))
