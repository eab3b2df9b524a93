"""ICT FaceKit, a model of heads (Li et al., CVPR 2020; MIT licence): reading its folder, and downloading it."""

import hashlib
import json
import os
from collections.abc import Mapping
from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.io.folder import write_file
from cranioshape.model.shape import ShapeModel
from cranioshape.paths import typed_path
from cranioshape.progress import Progress, silent

ADDRESS = "https://raw.githubusercontent.com/ICT-VGL/ICT-FaceKit/da5f95a607f5e6b37755b38d3385d7f2853732e5/FaceXModel"
INFO = {"name": "ICT FaceKit", "licence": "MIT", "credit": "USC Institute for Creative Technologies, Li et al. 2020"}
_NEUTRAL, _IDENTITIES = "generic_neutral_mesh.obj", [f"identity{number:03}.obj" for number in range(100)]
_CHECKSUMS = Path(__file__).resolve().parents[1] / "data" / "facekit_checksums.json"
_VERTICES, _SKIN, _EYES = 26_719, range(11_248), (range(21_451, 22_221), range(23_021, 23_791))
_TO_LPS_MM = np.array([[10.0, 0, 0], [0, 0, 10], [0, -10, 0]])
_TIMEOUT_S, _LARGEST_BYTES = 30, 10_000_000


def read_facekit(folder: Path) -> ShapeModel:
    """Its skin and the front of its eyes, from its repository or from the folder FaceXModel in that."""
    folder = folder / "FaceXModel" if (folder / "FaceXModel").is_dir() else folder
    if lacking := [name for name in (_NEUTRAL, *_IDENTITIES) if not (folder / name).is_file()]:
        more = f" and {len(lacking) - 1} more files" * (len(lacking) > 1)
        raise InputError(f"{folder} is not a whole ICT FaceKit: it lacks {lacking[0]}{more}. Download it again.")
    mean = _points(folder / _NEUTRAL)
    kept = np.isin(np.arange(_VERTICES), _SKIN)
    for eye in _EYES:
        kept[eye] = mean[eye, 1] < mean[eye, 1].min() + np.ptp(mean[eye, 0]) / 3
    modes = [(_points(folder / name) - mean)[kept].astype(np.float32) for name in _IDENTITIES]
    surface = Surface(mean, _triangles(folder / _NEUTRAL)).part(kept)
    return ShapeModel(surface.cells, LowRankProcess(surface.points, np.stack(modes, axis=2)), info=dict(INFO))


def download_facekit(
    folder: str | os.PathLike[str], *, address: str = ADDRESS, progress: Progress | None = None
) -> None:
    """Fetch the 101 files of ICT FaceKit, about 260 MB, into a folder. Each is kept only if it has its pinned SHA-256.

    The same call resumes. `address` may name a mirror. Raises `InputError` if a transfer fails.
    """
    fetch(json.loads(_CHECKSUMS.read_bytes()), address, typed_path(folder), progress or silent)


def fetch(checksums: Mapping[str, str], address: str, folder: Path, tell: Progress) -> None:
    for number, (name, checksum) in enumerate(checksums.items()):
        tell(number / len(checksums), f"Downloading {name}")
        if not (file := folder / name).exists():
            write_file(file, partial(Path.write_bytes, data=_checked(f"{address.rstrip('/')}/{name}", checksum)))
        elif hashlib.sha256(file.read_bytes()).hexdigest() != checksum:
            raise InputError(f"{file} exists and is not FaceKit's. Delete it, or choose another folder.")
    tell(1.0, "Done")


def _checked(url: str, checksum: str) -> bytes:
    advice = "Try again: what has arrived is kept."
    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response:
            content, lacking = response.read(_LARGEST_BYTES), getattr(response, "length", 0)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"{url} could not be downloaded ({error}). {advice}") from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{url} arrived {'cut short' if lacking else 'with the wrong checksum'}. {advice}")
    return content


def _lines(file: Path, kind: bytes) -> list[bytes]:
    return [line[2:] for line in file.read_bytes().splitlines() if line.startswith(kind)]


def _points(file: Path) -> Floats:
    """VTK's reader would split the vertices along the seams of the texture."""
    try:
        points = np.array(b" ".join(_lines(file, b"v ")).split(), float).reshape(_VERTICES, 3)
        return np.asarray_chkfinite(points) @ _TO_LPS_MM
    except ValueError as error:
        raise _damaged(file) from error


def _triangles(file: Path) -> Floats:
    try:
        faces = [[int(corner.partition(b"/")[0]) - 1 for corner in line.split()] for line in _lines(file, b"f ")]
    except ValueError as error:
        raise _damaged(file) from error
    cells = np.array([(face[0], *face[k : k + 2]) for face in faces for k in range(1, len(face) - 1)], int)
    if not cells.size or cells.min() < 0 or not _EYES[-1][-1] <= cells.max() < _VERTICES:
        raise _damaged(file)
    return cells


def _damaged(file: Path) -> InputError:
    return InputError(f"{file} is damaged or not FaceKit's. Delete it, and download FaceKit again.")
