"""Volume files."""

from pathlib import Path

import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.io.conventions import quiet_libraries, require_file
from cranioshape.io.truncation import is_whole_nifti

_NIFTI_ENDINGS = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")


def read_volume(path: Path) -> sitk.Image:
    require_file(path)
    unreadable = InputError(
        f"{path.name} is damaged or in a format that cannot be read. Export it again, as NRRD, NIfTI or MetaImage "
        "if it is a volume, or as STL, PLY, OBJ, VTK or VTP if it is a mesh."
    )
    try:
        with quiet_libraries():
            image = sitk.ReadImage(str(path), imageIO="MetaImageIO" if path.suffix.lower() in (".mha", ".mhd") else "")
    except RuntimeError as error:
        raise unreadable from error
    if (
        image.HasMetaDataKey("vox_offset")
        and path.name.lower().endswith(_NIFTI_ENDINGS)
        and not is_whole_nifti(path, image)
    ):
        raise unreadable
    return image


def write_volume(path: Path, image: sitk.Image) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error


def write_transform(path: Path, transform: sitk.Transform) -> None:
    try:
        sitk.WriteTransform(transform, str(path))
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
