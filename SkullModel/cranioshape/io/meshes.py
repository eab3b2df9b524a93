"""Mesh files, marked LPS or RAS as Slicer marks them."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringArray, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.polydata import from_polydata, to_polydata
from cranioshape.geometry.surface import Surface
from cranioshape.io.conventions import RAS_TO_LPS, quiet_libraries, require_file
from cranioshape.io.truncation import is_whole_ply

MESH_READERS = {
    ".stl": vtkSTLReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
    ".vtk": vtkPolyDataReader,
    ".vtp": vtkXMLPolyDataReader,
}
_HEADER_BYTES = 1024
_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50


def is_mesh_file(path: Path) -> bool:
    """By its ending, except that a `.vtk` file may hold an image instead."""
    require_file(path)
    with path.open("rb") as file:
        return path.suffix.lower() in MESH_READERS and b"DATASET STRUCTURED_POINTS" not in file.read(_HEADER_BYTES)


def read_mesh(path: Path) -> Surface:
    """Read a mesh into LPS. One without a mark is taken as LPS, as Slicer takes it."""
    require_file(path)
    if path.suffix.lower() == ".ply" and not is_whole_ply(path):
        raise InputError(f"{path.name} is cut short or not a PLY file. Export or copy it again.")
    reader, complaints, usual = (
        MESH_READERS[path.suffix.lower()](),
        vtkStringOutputWindow(),
        vtkOutputWindow.GetInstance(),
    )
    reader.SetFileName(str(path))
    # The legacy reader tells of a short file only by a global warning, and returns whatever was in memory.
    vtkOutputWindow.SetInstance(complaints)
    try:
        with quiet_libraries():
            reader.Update()
    finally:
        vtkOutputWindow.SetInstance(usual)
    failed = "error" in str(complaints.GetOutput()).lower()
    if failed or not (surface := from_polydata(reader.GetOutput())).is_valid:
        raise InputError(f"{path.name} holds no readable surface. Export the mesh again, as STL, PLY, OBJ, VTK or VTP.")
    flip = RAS_TO_LPS if _is_ras(path, reader.GetOutput()) else np.ones(3)
    return surface.moved_to(surface.points * flip[: surface.dimension])


def _is_ras(path: Path, polydata: vtkPolyData) -> bool:
    if field := polydata.GetFieldData().GetAbstractArray("SPACE"):
        return bool(field.GetValue(0) == "RAS")
    with path.open("rb") as file:
        return re.search(rb"SPACE=RAS", file.read(_HEADER_BYTES)) is not None


def write_stl(path: Path, surface: Surface, note: str = "") -> None:
    """Write a binary STL, with a short note in its header."""
    writer = vtkSTLWriter()
    writer.SetFileTypeToBinary()
    writer.SetHeader(f"CranioShape output. SPACE=LPS {note}".strip())
    _write(writer, path, to_polydata(surface))
    if path.stat().st_size != _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * len(surface.cells):
        raise OSError(f"{path.name} was cut short")


def write_vtp(path: Path, surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> None:
    polydata, space = to_polydata(surface.moved_to(surface.points.astype(np.float32)), point_arrays), vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    polydata.GetFieldData().AddArray(space)
    writer = vtkXMLPolyDataWriter()
    # zlib would halve the file, and take as long as the whole fit.
    writer.SetCompressorTypeToNone()
    writer.EncodeAppendedDataOff()
    _write(writer, path, polydata)


def _write(writer: vtkSTLWriter | vtkXMLPolyDataWriter, path: Path, polydata: vtkPolyData) -> None:
    writer.SetFileName(str(path))
    writer.SetInputData(polydata)
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"{path.name} could not be written")
