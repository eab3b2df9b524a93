"""Volume files."""

import math
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.volume import Grid
from cranioshape.io.conventions import UnsupportedError, quiet_libraries, require_file
from cranioshape.io.limits import require_within
from cranioshape.io.nifti import Forms, shear_allowed
from cranioshape.io.truncation import holds_voxels
from cranioshape.threads import begun

_META, _NIFTI = "MetaImageIO", "NiftiImageIO"
_FORMATS = {".mha": _META, ".mhd": _META, ".nrrd": "NrrdImageIO", ".nii": _NIFTI, ".nii.gz": _NIFTI}
_LEAST_VOLUME = 0.2  # of a voxel, relative to a box with its edges; a gantry tilts by 30 degrees at most


def read_volume(path: Path) -> sitk.Image:
    """Raises `InputError` if the file is damaged, too large, or leaves its orientation open."""
    require_file(path)
    ending = next((ending for ending in _FORMATS if path.name.lower().endswith(ending)), "")
    try:
        with _spelt_for_itk(path, ending) as file, quiet_libraries():
            kind = _FORMATS.get(ending) or sitk.ImageFileReader.GetImageIOFromFileName(str(file))
            forms = Forms.of(file) if kind == _NIFTI else None
            with shear_allowed(bool(forms and forms.has_patient_sform)):
                image = without_extra_axes(_read(file, kind, path.name))
            if forms and image.GetDimension() == 3:
                forms.place(image, path.name)
    except UnsupportedError:
        raise
    except (RuntimeError, ValueError, EOFError, OSError, struct.error, zlib.error) as error:
        if "Failed to allocate memory for image" in str(error):
            raise MemoryError from error
        raise InputError(
            f"{path.name} is damaged or in a format that cannot be read. Export it again, as NRRD, NIfTI or MetaImage "
            "if it is a volume, or as STL, PLY, OBJ, VTK or VTP if it is a mesh."
        ) from error
    require_placed(image, path.name)
    return image


def without_extra_axes(image: sitk.Image) -> sitk.Image:
    """Without trailing axes of length 1, or one of components. Its metadata stay."""
    plain, size = image, image.GetSize()
    if len(size) > 3 and math.prod(size[3:]) == 1:
        plain = plain[(slice(None),) * 3 + (0,) * (len(size) - 3)]
    if plain.GetNumberOfComponentsPerPixel() == 1 and "vector" in plain.GetPixelIDTypeAsString():
        plain = sitk.VectorIndexSelectionCast(plain)
    for key in image.GetMetaDataKeys() if plain is not image else ():
        plain.SetMetaData(key, image.GetMetaData(key).encode(errors="replace").decode())
    return plain


def require_placed(image: sitk.Image, name: str) -> None:
    grid = Grid.of(image)
    with np.errstate(all="ignore"):
        is_sound = np.isfinite(grid.origin).all() and grid.voxel_volume / grid.spacing.prod() > _LEAST_VOLUME
    if not is_sound:
        raise InputError(f"The origin, spacing or axes of {name} are impossible. Export it again.")


def write_volume(path: Path, image: sitk.Image) -> None:
    """ITK does not notice a full disk if the last of a compressed stream is lost, so the file is checked."""
    try:
        with quiet_libraries():
            sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
        is_whole = holds_voxels(path, sitk.GetArrayViewFromImage(image).nbytes)
    except (RuntimeError, zlib.error) as error:
        raise OSError(f"{path.name} could not be written") from error
    if not is_whole:
        raise OSError(f"{path.name} was cut short")


def write_transform(path: Path, transform: sitk.Transform) -> None:
    try:
        sitk.WriteTransform(transform, str(path))
        sitk.ReadTransform(str(path))  # ITK does not notice a full disk
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
    if path.suffix == ".tfm" and not path.read_bytes().endswith(b"\n"):
        raise OSError(f"{path.name} was cut short")


def _read(file: Path, kind: str, name: str) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(file))
    reader.SetImageIO(kind)
    reader.ReadImageInformation()
    voxels = math.prod(reader.GetSize())
    size = voxels * reader.GetNumberOfComponents() * sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
    require_within(name, voxels, "voxels")
    require_within(name, size, "bytes of voxels")
    if kind == _NIFTI:
        # As they are stored. ITK makes floats of those that the header rescales.
        size = int(float(reader.GetMetaData("vox_offset"))) + voxels * int(reader.GetMetaData("bitpix")) // 8
    is_whole = begun(lambda: holds_voxels(file, size))
    # MetaImage's reader can hang on a damaged stream. A small file is judged before its header is believed.
    if (kind == _META or size > 100 * file.stat().st_size) and not is_whole():
        raise EOFError
    image = reader.Execute()
    if not is_whole():
        raise EOFError
    return image


@contextmanager
def _spelt_for_itk(path: Path, ending: str) -> Iterator[Path]:
    """Its readers of NIfTI and NRRD go by the ending, and refuse some with capitals."""
    if path.name.endswith(ending) or _FORMATS[ending] == _META:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copyfile(path, Path(folder, f"volume{ending}")))
