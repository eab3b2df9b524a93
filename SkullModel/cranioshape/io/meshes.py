"""Mesh files, marked LPS or RAS as Slicer marks them."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from vtkmodules.vtkCommonCore import vtkAbstractArray, vtkOutputWindow, vtkStringArray, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOCore import vtkWriter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYReader, vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.polydata import from_polydata, to_polydata
from cranioshape.geometry.surface import Surface
from cranioshape.io.conventions import RAS_TO_LPS, ending_of, quiet_libraries, require_file
from cranioshape.io.folder import write_file
from cranioshape.io.limits import require_within
from cranioshape.io.truncation import is_whole_ply
from cranioshape.pool import WorkerDied, Workers

MESH_READERS = {
    ".stl": vtkSTLReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
    ".vtk": vtkPolyDataReader,
    ".vtp": vtkXMLPolyDataReader,
}
_MARK = "CranioShape output. SPACE=LPS"
_OURS = "CranioShape."
_HEADER_BYTES = 1024
_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50
_CRASHING = ".ply", ".vtk", ".vtp"  # VTK's readers of these end the process on some damaged files
_PATIENCE_S, _SLOWEST_BYTES_PER_S = 60, 1e6
_DECLARED = {
    "vertices": rb'(?:element vertex |POINTS |NumberOfPoints=")(\d{1,30})',
    "triangles": rb'(?:element face |NumberOfPolys=")(\d{1,30})',
}


@dataclass(frozen=True, eq=False)
class Tagged(Surface):
    """A surface that says where it came from. A VTP file keeps the `tags`."""

    tags: dict[str, str]


def is_mesh_file(path: Path) -> bool:
    """By its ending, except that a `.vtk` file may hold an image instead."""
    require_file(path)
    with path.open("rb") as file:
        return path.suffix.lower() in MESH_READERS and b"DATASET STRUCTURED_POINTS" not in file.read(_HEADER_BYTES)


def read_mesh(path: str | os.PathLike[str]) -> Surface:
    """Read a mesh into LPS. One without a mark is taken as LPS, as Slicer takes it."""
    path = Path(path)
    require_file(path)
    ending = ending_of(path, MESH_READERS, "meshes")
    _require_within_limits(path, ending)
    surface = _read_apart(path.absolute(), ending) if ending in _CRASHING else _read(path, ending)
    if surface is None:
        raise InputError(
            f"{path.name} is cut short, damaged, or holds no readable surface. "
            "Export the mesh again, as STL, PLY, OBJ, VTK or VTP."
        )
    return surface


def _require_within_limits(path: Path, ending: str) -> None:
    """By what the start of a file declares. The rest is held in bounds by its size."""
    with path.open("rb") as file:
        start, size = file.read(8 * _HEADER_BYTES), path.stat().st_size
    require_within(path.name, size, "bytes of mesh")
    if ending == ".stl" and not start.lstrip().startswith(b"solid"):
        require_within(path.name, (size - _STL_HEADER_BYTES) // _STL_TRIANGLE_BYTES, "triangles")
    for what, pattern in _DECLARED.items():
        require_within(path.name, sum(int(count) for count in re.findall(pattern, start)), what)


def _read_apart(path: Path, ending: str) -> Surface | None:
    """In a process of its own, which stays for the next file."""
    reader = _reader(os.getpid())
    try:
        return reader.submit(_read, path, ending).result(_PATIENCE_S + path.stat().st_size / _SLOWEST_BYTES_PER_S)
    except WorkerDied as error:
        if not error.had_started:
            raise
    except (TimeoutError, KeyboardInterrupt) as error:
        reader.shutdown(cancel_futures=True)
        _reader.cache_clear()
        if isinstance(error, KeyboardInterrupt):
            raise
    return None


@cache
def _reader(_process: int) -> Workers:
    """A forked process needs its own."""
    return Workers(1)


def _read(path: Path, ending: str) -> Surface | None:
    if ending == ".ply" and not is_whole_ply(path):
        return None
    reader, complaints = MESH_READERS[ending](), vtkStringOutputWindow()
    reader.SetFileName(str(path))
    # The legacy reader tells of a short file only by a global warning, and returns whatever was in memory.
    with quiet_libraries():
        usual = vtkOutputWindow.GetInstance()
        vtkOutputWindow.SetInstance(complaints)
        try:
            reader.Update()
            surface = None if "error" in str(complaints.GetOutput()).lower() else from_polydata(reader.GetOutput())
        except ValueError:  # its arrays do not fit each other
            return None
        finally:
            vtkOutputWindow.SetInstance(usual)
    if surface is None or not surface.is_valid or (ending == ".obj" and _ends_early(path, surface)):
        return None
    require_within(path.name, len(surface.cells), "triangles")
    flip = RAS_TO_LPS if _is_ras(path, reader.GetOutput()) else np.ones(3)
    points, fields = surface.points * flip[: surface.dimension], reader.GetOutput().GetFieldData()
    arrays = (fields.GetAbstractArray(number) for number in range(fields.GetNumberOfArrays()))
    tags = {array.GetName(): str(array.GetValue(0)) for array in arrays if _is_tag(array)}
    return Tagged(points, surface.cells, tags) if tags else surface.moved_to(points)


def _ends_early(path: Path, surface: Surface) -> bool:
    """An OBJ declares no counts. One that was cut stops within a line, and has vertices that are in no face."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return (
            file.read() not in b"\r\n" and not np.bincount(surface.cells.ravel(), minlength=len(surface.points)).all()
        )


def _is_tag(array: vtkAbstractArray) -> bool:
    return bool(array.IsA("vtkStringArray") and array.GetNumberOfValues() and str(array.GetName()).startswith(_OURS))


def _is_ras(path: Path, polydata: vtkPolyData) -> bool:
    if (field := polydata.GetFieldData().GetAbstractArray("SPACE")) and field.GetNumberOfValues():
        return bool(field.GetValue(0) == "RAS")
    with path.open("rb") as file:
        return re.search(rb"SPACE=RAS", file.read(_HEADER_BYTES)) is not None


def write_mesh(path: str | os.PathLike[str], surface: Surface) -> None:
    """Write a mesh as STL, PLY, OBJ, VTK or VTP, marked LPS. All but STL keep the order of the vertices."""
    file = Path(path)
    writers: dict[str, Callable[[Path, Surface], None]] = {
        ".stl": write_stl,
        ".ply": _write_ply,
        ".obj": _write_obj,
        ".vtk": _write_vtk,
        ".vtp": write_vtp,
    }
    ending = ending_of(file, writers, "meshes")
    if not surface.is_valid:
        raise InputError(
            "The mesh is empty, or is not finite points with cells that number them. Check how it was made."
        )
    if surface.dimension == 2 and ending not in (".vtk", ".vtp"):
        raise InputError(f"A {ending} file cannot hold a 2D outline. Write it as .vtp or .vtk.")
    write_file(file, lambda staged: writers[ending](staged, surface))


def write_stl(path: Path, surface: Surface, note: str = "") -> None:
    """Write a binary STL, with a short note in its header."""
    writer = vtkSTLWriter()
    writer.SetFileTypeToBinary()
    writer.SetHeader(f"{_MARK} {note}".strip())
    _write(writer, path, to_polydata(surface))
    if path.stat().st_size != _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * len(surface.cells):
        raise OSError(f"{path.name} was cut short")


def write_vtp(path: Path, surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> None:
    polydata = to_polydata(surface.moved_to(surface.points.astype(np.float32)), point_arrays)
    for name, text in ({"SPACE": "LPS"} | (surface.tags if isinstance(surface, Tagged) else {})).items():
        field = vtkStringArray()
        field.SetName(name)
        field.InsertNextValue(text)
        polydata.GetFieldData().AddArray(field)
    writer = vtkXMLPolyDataWriter()
    # zlib would halve the file, and take as long as the whole fit.
    writer.SetCompressorTypeToNone()
    writer.EncodeAppendedDataOff()
    _write(writer, path, polydata)


def _write_ply(path: Path, surface: Surface) -> None:
    writer = vtkPLYWriter()
    writer.AddComment(_MARK)
    _write(writer, path.with_suffix(".ply"), to_polydata(surface))  # it would add that ending to one in capitals
    path.with_suffix(".ply").replace(path)
    if not is_whole_ply(path):
        raise OSError(f"{path.name} was cut short")


def _write_vtk(path: Path, surface: Surface) -> None:
    writer = vtkPolyDataWriter()
    writer.SetFileTypeToBinary()
    writer.SetFileVersion(vtkPolyDataWriter.VTK_LEGACY_READER_VERSION_4_2)  # VTK before 9 reads no later one
    writer.SetHeader(_MARK)
    _write(writer, path, to_polydata(surface))


def _write_obj(path: Path, surface: Surface) -> None:
    """VTK's writer has no place for the mark."""
    with path.open("w", encoding="ascii") as stream:
        np.savetxt(stream, surface.points, "v %.9g %.9g %.9g", header=_MARK)
        np.savetxt(stream, surface.cells + 1, "f %d %d %d")


def _write(writer: vtkWriter | vtkXMLPolyDataWriter, path: Path, polydata: vtkPolyData) -> None:
    writer.SetFileName(str(path))
    writer.SetInputData(polydata)
    with quiet_libraries():
        written = writer.Write()
    if not written or writer.GetErrorCode():
        raise OSError(f"{path.name} could not be written")
