"""The segments, and how files describe them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

import cranioshape
from cranioshape.errors import InputError
from cranioshape.head.reference import BONES
from cranioshape.head.segments import HARDWARE, SEGMENTS, THIN_BONE, value_of
from cranioshape.io.segmentations import Described, describe_segments, segments_in
from cranioshape.io.volumes import read_volume
from labels import labels_of


def test_every_bone_has_its_segments_and_their_values_are_fixed():
    assert [segment.value for segment in SEGMENTS] == list(range(1, 25))
    assert [value_of(bone, True) for bone in BONES] == [1, 2, 4, 5, 7, 8, 10, 12, 14, 15, 17, 19, 20, 22]
    assert [value_of(bone, False) for bone in BONES] == [1, 3, 4, 6, 7, 9, 11, 13, 14, 16, 18, 19, 21, 22]
    assert SEGMENTS[22:] == (THIN_BONE, HARDWARE)
    for bone in BONES:
        left, right = (SEGMENTS[value_of(bone, side) - 1] for side in (True, False))
        assert bone.replace("_", " ") in left.name
        assert left is right or (left.name[:5], right.name) == ("left ", left.name.replace("left", "right"))
    assert len({segment.name for segment in SEGMENTS}) == len({segment.colour for segment in SEGMENTS}) == 24


def test_the_codes_mean_what_the_dicom_standard_says():
    for segment in SEGMENTS:
        _, _, kind, side, *_ = (part.split("^") for part in segment.terminology.split("~"))
        for _, code, meaning in [kind, side] if side[0] else [kind]:
            assert getattr(codes.SCT, meaning.title().replace(" ", "")).value == code
        assert segment.name.startswith(side[2].lower())


def test_the_table_needs_no_heavy_library():
    code = "import sys, cranioshape.head.segments; assert not {'numpy', 'SimpleITK', 'vtkmodules'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(cranioshape.__file__).parents[1], check=True)


def test_describing_again_replaces_the_segments():
    image = labels_of(SEGMENTS)
    describe_segments(image, [HARDWARE], {})
    assert segments_in(image) == [
        Described(24, "hardware", 0, {"TerminologyEntry": HARDWARE.terminology}, "Segment_24")
    ]
    with pytest.raises(ValueError, match="cannot store"):
        describe_segments(image, SEGMENTS, {"a": "b|c"})
    with pytest.raises(ValueError, match="uint8"):
        describe_segments(sitk.Cast(image, sitk.sitkFloat32), SEGMENTS, {})


def test_other_old_and_damaged_files():
    image = sitk.Image([4, 4, 4], sitk.sitkUInt8)
    assert segments_in(image) == []
    for key, text in {"Segment0_ID": "a", "Segment0_Tags": "|", "Segment1_ID": "b", "Segment1_Name": "bone"}.items():
        image.SetMetaData(key, text)
    assert segments_in(image) == [Described(1, "a", 0, {}, "a"), Described(1, "bone", 1, {}, "b")]
    image.SetMetaData("Segment1_Layer", "x")
    with pytest.raises(InputError, match="damaged"):
        segments_in(image)


@pytest.mark.parametrize(("name", "layers"), [("Segmentation", 1), ("SegmentationOverlapping", 2)])
def test_real_files_of_slicer(shared, name, layers):
    image = read_volume(shared / f"data/formats/seg_nrrd/{name}.seg.nrrd")
    found, values = segments_in(image), sitk.GetArrayFromImage(image).reshape(-1, layers)
    assert (found[0].name, found[0].tags["Segmentation.Status"]) == ("ribs", "inprogress")
    present = {(layer, value) for layer in range(layers) for value in np.unique(values[:, layer])[1:]}
    assert {(segment.layer, segment.value) for segment in found} == present
