"""CT and MR series written as scanners write them, of a scene whose every value is known."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedCTImageStorage,
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)

CENTRE = np.array([3.0, -4.0, 21.0])
RADIUS = 12.0
PATIENT = "Doe^Jane"
EVEN = np.arange(0, 42, 1.5)


def ball(points):
    """1000 HU inside, -1000 outside, and a ramp of 8 mm between."""
    return np.clip(250 * (RADIUS - np.linalg.norm(points - CENTRE, axis=-1)), -1000, 1000)


def slices(heights=EVEN, *, tilt=0.0, scene=ball, shape=(48, 60), spacing=(1.1, 0.9), corner=(-25, -30), **tags):
    """One dataset per table position. `tilt` is the gantry's, in degrees. `tags` replace the usual ones."""
    across, down = np.eye(3)[0], np.array([0, np.cos(np.radians(tilt)), -np.sin(np.radians(tilt))])
    rows, columns = np.indices(shape)[..., None]
    usual = {"SeriesInstanceUID": generate_uid(), "SeriesNumber": 2, "RescaleSlope": 1, "RescaleIntercept": -1024}
    usual |= {"PatientName": PATIENT, "SeriesDescription": f"Head of {PATIENT}", "SOPClassUID": CTImageStorage}
    usual |= {"Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "PixelRepresentation": 0}
    usual |= {"SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "Rows": shape[0], "Columns": shape[1]}
    usual |= {"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelSpacing": list(spacing)}
    usual["ImageOrientationPatient"] = np.r_[across, down].round(7).tolist()
    found = []
    for height in heights:
        position = np.array([0, 0, height]) + corner[0] * across + corner[1] * down
        data = Dataset()
        data.update(usual | {"SOPInstanceUID": generate_uid(), "ImagePositionPatient": position.round(5).tolist()})
        data.update(tags)
        values = scene(position + rows * spacing[0] * down + columns * spacing[1] * across)
        data.PixelData = (
            np.rint((values - data.RescaleIntercept) / data.RescaleSlope).astype(int).astype("<i2").tobytes()
        )
        found.append(data)
    return found


def bright_ball(points):
    """60,000 inside, which needs 16 bits without a sign, and 0 outside."""
    return 30 * (ball(points) + 1000)


def mr_slices(heights=EVEN, *, scene=bright_ball, **tags):
    usual = {"Modality": "MR", "SOPClassUID": MRImageStorage, "ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}
    usual |= {"SeriesNumber": 5, "RescaleIntercept": 0, "EchoTime": 3}
    return slices(heights, scene=scene, **usual | tags)


def unscaled(datasets):
    for data in datasets:
        del data.RescaleSlope, data.RescaleIntercept
    return datasets


def turned(datasets, rotation):
    """The slices, turned about the centre of the ball."""
    for data in datasets:
        data.ImagePositionPatient = ((data.ImagePositionPatient - CENTRE) @ rotation.T + CENTRE).round(5).tolist()
        axes = np.reshape(data.ImageOrientationPatient, (2, 3)) @ rotation.T
        data.ImageOrientationPatient = axes.ravel().round(7).tolist()
    return datasets


def multi_frame(datasets):
    """The slices as one enhanced CT or MR."""

    def item(**tags):
        data = Dataset()
        data.update(tags)
        return [data]

    first = datasets[0]
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope", "RescaleIntercept")
    (whole,) = item(**{element.keyword: element.value for element in first if element.keyword not in moved})
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(datasets)
    whole.PixelData = b"".join(data.PixelData for data in datasets)
    whole.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=first.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=first.PixelSpacing),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=data.ImagePositionPatient),
            PixelValueTransformationSequence=item(
                RescaleSlope=data.RescaleSlope, RescaleIntercept=data.RescaleIntercept
            ),
        )[0]
        for data in datasets
    ]
    if first.Modality == "MR":
        whole.SOPClassUID, whole.ImageType = EnhancedMRImageStorage, ["ORIGINAL", "PRIMARY", "MIXED", "NONE"]
        del whole.EchoTime
        for group, data in zip(whole.PerFrameFunctionalGroupsSequence, datasets, strict=True):
            group.MREchoSequence = item(EffectiveEchoTime=float(data.EchoTime))
            group.MRDiffusionSequence = item(DiffusionBValue=data.get("DiffusionBValue", 0.0))
            part = "PHASE" if "P" in data.ImageType else "MAGNITUDE"
            group.MRImageFrameTypeSequence = item(ComplexImageComponent=part)
    return [whole]


def scout():
    return slices([0], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], SeriesNumber=1)


def write(folder, datasets, prefix="IM", syntax=ExplicitVRLittleEndian):
    """Without endings, and named in another order than that of their positions."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{prefix}{number}" for number in np.random.default_rng(0).permutation(len(datasets))]
    for path, data in zip(paths, datasets, strict=True):
        meta = FileMetaDataset()
        meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = syntax, data.SOPClassUID
        pydicom.dcmwrite(path, FileDataset(path, data, bytes(128), meta, is_implicit_VR=syntax.is_implicit_VR))
    return paths


def write_index(path):
    meta = FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = ExplicitVRLittleEndian, "1.2.840.10008.1.3.10"
    data = FileDataset(path, Dataset(), bytes(128), meta, is_implicit_VR=False)
    data.FileSetID, data.DirectoryRecordSequence = "DISC", []
    data.save_as(path)
