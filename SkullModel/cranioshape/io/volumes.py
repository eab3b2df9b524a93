"""Volume files."""

from pathlib import Path

import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.io.conventions import quiet_libraries, require_file


def read_volume(path: Path) -> sitk.Image:
    require_file(path)
    try:
        with quiet_libraries():
            return sitk.ReadImage(str(path))
    except RuntimeError as error:
        raise InputError(
            f"{path.name} is damaged or in a format that cannot be read. Export it again, as NRRD, NIfTI or MetaImage "
            "if it is a volume, or as STL, PLY, OBJ, VTK or VTP if it is a mesh."
        ) from error


def write_volume(path: Path, image: sitk.Image) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
