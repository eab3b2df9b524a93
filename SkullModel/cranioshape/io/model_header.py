"""What a model holds beside its arrays, as JSON. Our own files and those written for other tools both carry it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from cranioshape.io.conventions import UnsupportedError
from cranioshape.model.shape import Landmark, ShapeModel

FORMAT, VERSION = "cranioshape-model", 1


def header_text(**entries: Any) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, **entries}, default=_plain)


def annotations_of(model: ShapeModel) -> dict[str, Any]:
    return {"landmarks": {name: asdict(landmark) for name, landmark in model.landmarks.items()}, "info": model.info}


def parse_header(text: str | bytes, name: str, kind: str = FORMAT, version: int = VERSION) -> dict[str, Any]:
    header = json.loads(text)
    if header["format"] != kind:
        raise ValueError(f"its format is {header['format']}")
    if header["version"] > version:
        raise UnsupportedError(
            f"{name} has model format {header['version']}, from a newer release. Update CranioShape."
        )
    return header


def annotations_in(header: dict[str, Any]) -> dict[str, Any]:
    """Keyword arguments for a `ShapeModel`."""
    landmarks = {name: Landmark(**landmark) for name, landmark in header["landmarks"].items()}
    return {"landmarks": landmarks, "info": dict(header["info"])}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
