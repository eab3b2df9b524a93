"""The pixels of one DICOM file."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import UID, ImplicitVRLittleEndian

from cranioshape.arrays import Floats, Indices
from cranioshape.errors import InputError
from cranioshape.io.conventions import quiet_libraries
from cranioshape.io.dicom_headers import Header
from cranioshape.io.listing import printable

_WORD_FRAMES_CLASS = UID("1.2.840.10008.5.1.4.1.1.7.3")
_PIXEL_LAYOUT = ("SamplesPerPixel", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def damaged(path: Path) -> InputError:
    return InputError(
        f"The DICOM file {printable(path.name)} is cut short, damaged or compressed in a way that cannot be read. "
        "Export or copy the series again."
    )


class Pixels:
    """A file's stored values, which are rescaled one frame at a time."""

    def __init__(self, header: Header) -> None:
        self._frames = header.frames
        try:
            with warnings.catch_warnings(action="ignore"):
                data = pydicom.dcmread(header.path, force=True)
                self._stored = _decode(data).reshape(len(header.frames), *header.shape)
                self._padding = _padding(data)
        except MemoryError:
            raise
        except Exception:  # noqa: BLE001 - of every kind, and their text may quote the header
            raise damaged(header.path) from None

    def rescaled(self, index: int, background: float) -> Floats:
        """A frame, with `background` in place of its padding."""
        stored, frame = self._stored[index], self._frames[index]
        values = stored.astype(np.float32) * frame.slope + frame.intercept
        if self._padding:
            values[(stored >= min(self._padding)) & (stored <= max(self._padding))] = background
        return values


def _padding(data: Dataset) -> list[int]:
    """The ends of the range of padding values. Files often give them with the wrong signedness."""
    ends = [data.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    lowest = -(2**15) if data.PixelRepresentation else 0
    return [(end - lowest) % 2**16 + lowest for end in ends if isinstance(end, int)]


def _decode(data: FileDataset) -> Indices:
    syntax = data.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
    try:
        return data.pixel_array
    except Exception:  # which kind depends on the versions of pydicom and pillow
        if not syntax.is_compressed:
            raise
    return _decode_with_gdcm(data)


def _decode_with_gdcm(data: FileDataset) -> Indices:
    """Lossless JPEG and JPEG-LS, which pydicom lacks. SimpleITK gets the pixels alone, with nothing to rescale by."""
    bare = Dataset()
    for keyword in (*_PIXEL_LAYOUT, "PixelData"):
        bare.add(data[keyword])
    bare.PhotometricInterpretation, bare.NumberOfFrames = "MONOCHROME2", data.get("NumberOfFrames") or 1
    bare.SOPClassUID, bare.SOPInstanceUID = _WORD_FRAMES_CLASS, "1.2"
    meta = FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = data.file_meta.TransferSyntaxUID, _WORD_FRAMES_CLASS
    with tempfile.TemporaryDirectory() as folder, quiet_libraries():
        path = str(Path(folder, "pixels.dcm"))
        FileDataset(path, bare, bytes(128), meta, is_implicit_VR=False).save_as(path)
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
