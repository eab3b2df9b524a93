"""Skull reconstruction with Gaussian-process shape models. Lengths are mm and coordinates are LPS throughout."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cranioshape.errors import InputError
    from cranioshape.geometry.surface import Surface
    from cranioshape.io.models import load_model
    from cranioshape.model.shape import ShapeModel
    from cranioshape.workflows.reconstruct import reconstruct
    from cranioshape.workflows.result import Reconstruction

__version__ = "0.1.0"
__all__ = ["InputError", "Reconstruction", "ShapeModel", "Surface", "load_model", "reconstruct"]

# Slicer imports this package as it starts, so nothing heavy loads until it is used.
_HOMES = {
    "InputError": "errors",
    "Reconstruction": "workflows.result",
    "ShapeModel": "model.shape",
    "Surface": "geometry.surface",
    "load_model": "io.models",
    "reconstruct": "workflows.reconstruct",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cranioshape' has no attribute {name!r}")
    return getattr(import_module(f"cranioshape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
