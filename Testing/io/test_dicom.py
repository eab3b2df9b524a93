"""A series gives the right value at the right place, in whatever form it comes."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import ImplicitVRLittleEndian, RLELossless
from scipy.spatial.transform import Rotation

import cranioshape
from cranioshape.errors import InputError
from cranioshape.geometry.slices import slanted_sides, widest_step
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.meshes import bone_from
from cranioshape.io.dicom import read_dicom
from cranioshape.io.dicom_headers import Frame, Header
from cranioshape.io.dicom_pixels import Pixels
from cranioshape.io.dicom_series import sort_into_series
from cranioshape.workflows.inputs import load_source
from dicom_files import (
    CENTRE,
    EVEN,
    PATIENT,
    RADIUS,
    ball,
    bright_ball,
    mr_slices,
    multi_frame,
    scout,
    slices,
    turned,
    unscaled,
    write,
    write_index,
)

BOTH = ("ct", "mr")
PHASE = ["ORIGINAL", "PRIMARY", "P", "ND"]
PLANES = {
    name: Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    for name, angles in {"sagittal": (-90, 0, 90), "coronal": (-90, 0, 0), "oblique": (-70, 12, 100)}.items()
}
UNEVEN = np.r_[np.arange(0, 18, 1.0), 18.4, np.arange(20, 44, 2.5)]


def assert_is_the_even_ball(image, tolerance=0.501):
    assert image.GetSize() == (60, 48, len(EVEN))
    assert image.GetOrigin() == (-25, -30, 0)
    assert image.GetSpacing() == pytest.approx((0.9, 1.1, 1.5))
    volume = Volume.of(image)
    assert np.abs(volume.values.ravel() - ball(volume.grid.points)).max() <= tolerance


def assert_ball_in_place(image, tolerance=0.2):
    points = Volume.of(image).isosurface(0.5).points
    assert np.abs(np.linalg.norm(points - CENTRE, axis=1) - RADIUS).max() < tolerance
    assert np.ptp(points, axis=0) == pytest.approx(2 * RADIUS, abs=0.5)


def refusal(path, modalities=("ct",)):
    with pytest.raises(InputError) as caught:
        read_dicom(path, modalities)
    assert "\n" not in str(caught.value)
    assert "Doe" not in str(caught.value)
    return str(caught.value)


def test_an_even_series_keeps_its_grid_and_no_identity(tmp_path):
    files = write(tmp_path / "Schädel CT", slices())
    image = load_source(tmp_path)
    assert_is_the_even_ball(image)
    assert_is_the_even_ball(load_source(files[5]))
    assert {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()} == {"0008|0060": "CT"}
    assert image.GetPixelID() == sitk.sitkInt16


@pytest.mark.parametrize("tilt", [0, 18.5, -25])
@pytest.mark.parametrize("heights", [EVEN, UNEVEN, UNEVEN[::-1]], ids=["even", "uneven", "descending"])
@pytest.mark.parametrize("form", [list, multi_frame])
def test_slices_lie_where_their_headers_say(tmp_path, tilt, heights, form):
    write(tmp_path, form(slices(heights, tilt=tilt)))
    image = load_source(tmp_path)
    assert_ball_in_place(image)
    direction = np.reshape(image.GetDirection(), (3, 3))
    assert direction @ direction.T == pytest.approx(np.eye(3), abs=1e-9)
    assert widest_step(image) == pytest.approx(np.abs(np.diff(heights)).max() * np.cos(np.radians(tilt)), abs=1e-3)


def test_a_sagittal_series_is_not_mirrored(tmp_path):
    datasets = slices(scene=lambda points: ball(points[..., [2, 1, 0]] + [-18, 0, 18]))
    for data in datasets:
        x, y, z = data.ImagePositionPatient
        data.ImagePositionPatient, data.ImageOrientationPatient = [z - 18, y, x + 18], [0, 0, 1, 0, 1, 0]
    write(tmp_path, datasets)
    assert_ball_in_place(load_source(tmp_path))


def test_what_a_tilted_scan_missed_is_air_and_beyond_its_sides(tmp_path):
    write(tmp_path, slices(UNEVEN, tilt=20, scene=lambda points: np.full(points.shape[:-1], 500)))
    image = load_source(tmp_path)
    image.SetOrigin((5, 6, 7))
    volume, sides = Volume.of(image), slanted_sides(image)
    beyond = (volume.grid.points @ sides[:, :3].T + sides[:, 3]).max(1)
    assert set(volume.values.ravel()[beyond < 0.4]) == {500}
    assert set(volume.values.ravel()[beyond > 0.7]) == {-1024}


def test_missing_slices_leave_the_others_as_they_are(tmp_path):
    write(tmp_path, slices(np.delete(EVEN, [12, 13])))
    image = load_source(tmp_path)
    volume = Volume.of(image)
    errors = np.abs(volume.values - ball(volume.grid.points).reshape(volume.grid.shape))
    assert np.delete(errors, [12, 13], axis=0).max() <= 0.501
    assert_ball_in_place(image, 0.5)
    assert widest_step(image) == pytest.approx(4.5)


def test_rounded_positions_are_still_even(tmp_path):
    write(tmp_path, slices((0.625 * np.arange(70)).round(1)))
    image = load_source(tmp_path)
    assert image.GetSize()[2] == 70
    assert widest_step(image) == 1.1


@pytest.mark.parametrize("form", [list, multi_frame])
def test_each_slice_has_its_own_rescaling(tmp_path, form):
    same = {"SeriesInstanceUID": "1.2.3", "PixelRepresentation": 1}
    lower = slices(EVEN[:14], RescaleSlope=0.04, RescaleIntercept=100, **same)
    write(tmp_path, form(lower + slices(EVEN[14:], RescaleIntercept=0, **same)))
    assert_is_the_even_ball(load_source(tmp_path), 0.53)


@pytest.mark.parametrize(
    ("stored", "signed", "tags"),
    [
        (-2000, 1, []),
        (30000, 1, [(0x00280120, "SS", 30000)]),
        (63536, 0, [(0x00280120, "SS", -2000)]),
        (4090, 0, [(0x00280120, "US", 4095), (0x00280121, "US", 4000)]),
    ],
)
def test_padding_is_air(tmp_path, stored, signed, tags):
    datasets = slices(PixelRepresentation=signed)
    for data in datasets:
        data.PixelData = (stored % 2**16).to_bytes(2, "little") * 60 + data.PixelData[120:]
        for tag in tags:
            data.add_new(*tag)
    write(tmp_path, datasets)
    image = load_source(tmp_path)
    assert (sitk.GetArrayViewFromImage(image)[:, 0] == -1024).all()
    assert_ball_in_place(image)


def test_old_files_without_a_preamble_are_read(tmp_path):
    for file in write(tmp_path, slices(), syntax=ImplicitVRLittleEndian):
        content = file.read_bytes()
        file.write_bytes(content[content.index(b"\x08\x00\x08\x00") :])
    assert_is_the_even_ball(load_source(tmp_path))


def compress(file, method):
    data = pydicom.dcmread(file)
    if method == "RLE":
        data.compress(RLELossless)
    else:
        writer = sitk.ImageFileWriter()
        writer.SetImageIO("GDCMImageIO")
        writer.SetFileName(str(file))
        writer.UseCompressionOn()
        writer.SetCompressor(method)
        writer.Execute(sitk.GetImageFromArray(data.pixel_array))
        packed = pydicom.dcmread(file)
        data.add(packed["PixelData"])
        data.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    assert data.file_meta.TransferSyntaxUID.is_compressed
    data.save_as(file)


@pytest.mark.parametrize("method", ["RLE", "JPEG", "JPEG2000"])
@pytest.mark.parametrize(("form", "signed"), [(list, 0), (list, 1), (multi_frame, 0)])
def test_compressed_files_give_the_same_or_fail_if_cut_short(tmp_path, capfd, method, form, signed):
    files = write(tmp_path, form(slices(PixelRepresentation=signed, RescaleIntercept=0 if signed else -1024)))
    for file in files:
        compress(file, method)
    assert_is_the_even_ball(load_source(tmp_path))
    files[0].write_bytes(files[0].read_bytes()[:-40])
    assert f"{files[0].name} is cut short" in refusal(tmp_path)
    assert capfd.readouterr().err == ""


def test_jpeg_ls_gives_the_values_of_its_plain_twin():
    folder = Path(pydicom.__file__).parent / "data" / "test_files"
    frame = Frame((0, 0, 0), (1, 0, 0, 0, 1, 0), (1, 1), slope=1, intercept=0)
    pixels = Pixels(Header(folder / "MR_small_jpeg_ls_lossless.dcm", shape=(64, 64), frames=(frame,)))
    assert (pixels.rescaled(0, 0) == pydicom.dcmread(folder / "MR_small.dcm").pixel_array).all()


def test_the_series_is_found_among_other_things(tmp_path):
    datasets = slices()
    write(tmp_path / "a" / "1", datasets[::2])
    write(tmp_path / "b", datasets[1::2])
    write(tmp_path / "copies", datasets[:20])
    write(tmp_path / "b", scout(), "SC")
    write(tmp_path / "b", slices(Modality="MR", SOPClassUID=pydicom.uid.MRImageStorage), "MR")
    write(tmp_path / "b", slices([0], tilt=90, SeriesInstanceUID=datasets[0].SeriesInstanceUID), "KEY")
    write_index(tmp_path / "DICOMDIR")
    (tmp_path / "b" / "README.TXT").write_text("Viewer")
    assert_is_the_even_ball(load_source(tmp_path))
    assert_is_the_even_ball(load_source(tmp_path / "DICOMDIR"))


@pytest.mark.parametrize(
    "other",
    [
        {"SeriesInstanceUID": "1.2.4"},
        {"SeriesInstanceUID": "1.2.3", "PatientName": "Doe^John"},
        {"SeriesInstanceUID": "1.2.3", "AcquisitionNumber": 2},
    ],
)
def test_several_series_are_named_and_a_file_chooses(tmp_path, other):
    files = write(tmp_path, slices(SeriesInstanceUID="1.2.3", PatientName=PATIENT), "A")
    write(tmp_path, slices(EVEN[:20], SeriesNumber=7, **other), "B")
    assert "series 2 with 28 slices (A0), series 7 with 20 slices (B0)" in refusal(tmp_path)
    assert_is_the_even_ball(load_source(files[0]))


def test_two_scans_that_no_header_tells_apart_are_refused(tmp_path):
    write(tmp_path, slices(SeriesInstanceUID="1.2.3") + slices(scene=lambda x: ball(x + 3), SeriesInstanceUID="1.2.3"))
    assert "mixes scans" in refusal(tmp_path)


def test_a_folder_without_a_ct_says_what_it_holds(tmp_path):
    assert "no DICOM files" in refusal(tmp_path)
    (file,) = write(tmp_path, scout())
    assert "a scout" in refusal(file)
    write(tmp_path, slices(Modality="MR", SOPClassUID=pydicom.uid.MRImageStorage), "MR")
    assert "an MR series" in refusal(tmp_path)


def assert_shows(image, scene, tolerance):
    volume = Volume.of(image)
    assert np.abs(volume.values.ravel() - scene(volume.grid.points)).max() <= tolerance


@pytest.mark.parametrize("plane", PLANES)
@pytest.mark.parametrize("form", [unscaled, multi_frame])
def test_mr_keeps_its_values_and_places_and_no_identity(tmp_path, plane, form):
    write(tmp_path, form(turned(mr_slices(), PLANES[plane])))
    image = read_dicom(tmp_path, BOTH)
    assert_shows(image, bright_ball, 1)
    assert {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()} == {"0008|0060": "MR"}
    assert "It is an MR series, not a CT. Give a CT series." in refusal(tmp_path)


@pytest.mark.parametrize("form", [list, multi_frame])
@pytest.mark.parametrize(("slope", "intercept"), [(1523.7, 0), (1e-5, 0), (1.25, -4000)])
def test_rescaled_mr_is_neither_clipped_nor_rounded(tmp_path, form, slope, intercept):
    def scene(points):
        return bright_ball(points) * slope + intercept

    write(tmp_path, form(mr_slices(scene=scene, RescaleSlope=slope, RescaleIntercept=intercept)))
    assert_shows(read_dicom(tmp_path, ("mr",)), scene, 0.52 * slope)


@pytest.mark.parametrize("make", [mr_slices, lambda *args, **tags: slices(*args, RescaleIntercept=0, **tags)])
def test_what_a_scan_in_grey_values_missed_or_padded_is_its_background(tmp_path, make):
    datasets = make(UNEVEN, tilt=20, scene=lambda points: bright_ball(points) + 7)
    for data in datasets:
        data.PixelData = b"\xff" * 120 + data.PixelData[120:]
        data.add_new("PixelPaddingValue", "US", 65535)
    write(tmp_path, datasets)
    values = sitk.GetArrayFromImage(read_dicom(tmp_path, BOTH))
    assert (values.min(), np.median(values), values.max()) == (7, 7, 60007)


def test_compressed_mr_keeps_its_highest_bit(tmp_path):
    for method in ("RLE", "JPEG", "JPEG2000"):
        for file in write(tmp_path / method, mr_slices()):
            compress(file, method)
        assert_shows(read_dicom(tmp_path / method, BOTH), bright_ball, 0.501)


def test_a_ct_wins_over_mr_and_several_mr_series_are_named(tmp_path):
    files = write(tmp_path, mr_slices(), "A")
    write(tmp_path, mr_slices(EVEN[:20], SeriesNumber=7), "B")
    assert "2 MR series: series 5 with 28 slices (A0), series 7 with 20 slices (B0)" in refusal(tmp_path, BOTH)
    (ct, *_) = write(tmp_path, slices(), "C")
    assert_is_the_even_ball(read_dicom(tmp_path, BOTH))
    assert_shows(read_dicom(files[0], BOTH), bright_ball, 0.501)
    assert "2 MR series" in refusal(tmp_path, ("mr",))
    assert "It is a CT, not an MR series. Give a T1-weighted MR series." in refusal(ct, ("mr",))
    with pytest.raises(ValueError, match="modalities"):
        read_dicom(tmp_path, "mr")


@pytest.mark.parametrize("form", [list, multi_frame])
@pytest.mark.parametrize(
    ("passes", "words"),
    [
        ([{}, {"EchoTime": 9}], "several echoes"),
        ([{}, {"ImageType": PHASE}], "mixes magnitude and phase"),
        ([{"ImageType": PHASE}], "phase images"),
        ([{}, {"DiffusionBValue": 1000.0}], "a diffusion series"),
        ([{"AcquisitionNumber": number} for number in range(3)], "a time or diffusion series"),
    ],
)
def test_mr_that_is_not_one_anatomical_volume_is_explained_or_passed_over(tmp_path, form, passes, words):
    write(tmp_path, form([data for tags in passes for data in mr_slices(EVEN[:9], SeriesInstanceUID="1.2", **tags)]))
    assert words in refusal(tmp_path, BOTH)
    write(tmp_path, mr_slices(), "T1")
    assert read_dicom(tmp_path, BOTH).GetDepth() == len(EVEN)


@pytest.mark.parametrize(("word", "words"), [("LOCALIZER", "a localiser"), ("MOSAIC", "mosaics"), ("ADC", "diffusion")])
def test_mr_is_refused_by_its_image_type(tmp_path, word, words):
    write(tmp_path, mr_slices(EVEN[:9], ImageType=["ORIGINAL", "PRIMARY", word]))
    assert words in refusal(tmp_path, BOTH)


def test_an_unmarked_localiser_is_known_by_its_planes(tmp_path):
    for name, rotation in PLANES.items():
        write(tmp_path, turned(mr_slices(EVEN[:9], SeriesInstanceUID="1.2"), rotation), name)
    assert "localiser" in refusal(tmp_path, BOTH)


def test_copies_of_mr_slices_are_no_time_series_and_a_short_one_is_named(tmp_path):
    datasets = mr_slices()
    write(tmp_path, datasets, "COPY")
    file = write(tmp_path, datasets)[3]
    assert_shows(read_dicom(tmp_path, BOTH), bright_ball, 0.501)
    content = file.read_bytes()
    for length in (400, len(content) - 48 * 60 * 2 - 12, len(content) - 2):
        file.write_bytes(content[:length])
        assert f"{file.name} is cut short" in refusal(tmp_path, BOTH)


@pytest.mark.parametrize(
    ("modality", "storage"),
    [
        ("CT", pydicom.uid.CTImageStorage),
        ("CBCT", pydicom.uid.SecondaryCaptureImageStorage),
        ("DX", pydicom.uid.XRay3DCraniofacialImageStorage),
        ("XA", pydicom.uid.XRay3DAngiographicImageStorage),
    ],
)
def test_a_cone_beam_ct_keeps_its_grey_values(tmp_path, modality, storage):
    datasets = slices(scene=bright_ball, RescaleIntercept=0, Modality=modality)
    datasets = multi_frame(datasets) if modality in ("DX", "XA") else unscaled(datasets)
    for data in datasets:
        data.SOPClassUID = storage
    files = write(tmp_path, datasets)
    image = read_dicom(tmp_path)
    assert_shows(image, bright_ball, 0.501)
    assert (image.GetPixelID(), image.GetMetaData("0008|0060")) == (sitk.sitkUInt16, "CT")
    if modality != "CT":
        assert sort_into_series(files)[0].problem, "the builder takes only what calls itself a CT"
        write(tmp_path, slices(), "CT")
        assert_is_the_even_ball(read_dicom(tmp_path))


@pytest.mark.parametrize(("air", "gain", "signed"), [(-1000, 1, 0), (-32768, 1, 0), (-9000, 0.2, 1)])
def test_grey_values_beyond_hounsfield_units_are_not_clipped(tmp_path, air, gain, signed):
    def scene(points):
        return air + gain * bright_ball(points) + 5 * (points[..., 0] + 25)

    write(tmp_path, slices(scene=scene, RescaleIntercept=0 if signed else air, PixelRepresentation=signed))
    assert_shows(read_dicom(tmp_path), scene, 0.51)


def test_a_slice_cut_short_anywhere_is_named(tmp_path):
    file = write(tmp_path, slices(EVEN[:9]))[4]
    content = file.read_bytes()
    for length in [*range(132, len(content) - 48 * 60 * 2 + 9, 5), len(content) - 2]:
        file.write_bytes(content[:length])
        assert f"{file.name} is cut short" in refusal(tmp_path), length


def test_a_damaged_header_gives_an_image_or_one_line(tmp_path):
    file = write(tmp_path, slices(EVEN[:9], shape=(8, 8)))[4]
    content, rng, refused = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(150):
        changed = content.copy()
        changed[rng.integers(132, len(content) - 128, 3)] = rng.integers(256, size=3)
        file.write_bytes(changed.tobytes())
        try:
            assert load_source(tmp_path).GetDimension() == 3
        except InputError:
            refused += bool(refusal(tmp_path))
    assert refused > 10


def test_a_wild_position_is_refused_before_allocating(tmp_path):
    write(tmp_path, slices([*EVEN, 1e8]))
    assert "the limit is" in refusal(tmp_path)


def test_a_tilted_skull_with_a_clipped_forehead_and_a_gap(tmp_path, synthetic, synthetic_result, model):
    mask = Volume.of(synthetic.defective)
    points = mask.grid.to_world(np.argwhere(mask.values))
    tilt = np.radians(15)
    low, high = points.min(0), points.max(0)
    table = points[:, 2] + points[:, 1] * np.tan(tilt)
    heights = np.delete(np.arange(table.min() - 3, table.max() + 3, 1.5), [20, 21])
    front = low[1] + 15
    shape = (int((high[1] + 5 - front) / np.cos(tilt)), int(high[0] - low[0] + 20))
    corner = (low[0] - 10, front / np.cos(tilt))
    padded = mask.pad(0)
    datasets = slices(
        heights, tilt=15, scene=lambda x: 1500 * padded.at(x) - 500, shape=shape, spacing=(1, 1), corner=corner
    )
    write(tmp_path, datasets)
    target = bone_from(load_source(tmp_path)).target
    assert target.scanned(points[points[:, 1] > front + 1]).all()
    assert not target.scanned(points[points[:, 1] < front - 1]).any()
    result = cranioshape.reconstruct(tmp_path, model=model)
    assert any("slices are 4.3 mm apart" in reason for reason in result.report["reasons"])
    (found,), (expected,) = result.implants, synthetic_result.implants
    assert found.volume == pytest.approx(expected.volume, rel=0.1)
    assert found.points.mean(0) == pytest.approx(expected.points.mean(0), abs=2)


def test_real_tilted_slices_lie_at_their_positions(shared):
    folder = shared / "data/ct/gantry_tilt_dicom"
    image = load_source(folder)
    volume, heights = Volume.of(image), []
    for file in sorted(folder.iterdir()):
        data = pydicom.dcmread(file)
        across, down = np.reshape(data.ImageOrientationPatient, (2, 3))
        position = np.array(data.ImagePositionPatient)
        points = position + np.argwhere(data.pixel_array > -1500) @ (data.PixelSpacing[0] * np.array([down, across]))
        values = data.pixel_array[data.pixel_array > -1500]
        alike = [np.corrcoef(volume.at(points[::7] + mm * down), values[::7])[0, 1] for mm in (0, -0.5, 0.5)]
        assert alike[0] > max(0.995, *alike[1:])
        heights.append(position @ np.cross(across, down))
    assert widest_step(image) == pytest.approx(np.diff(heights).max())
    assert Grid.of(image).corners[[0, -1]] @ np.cross(across, down) == pytest.approx([heights[0], heights[-1]])


def test_a_real_series_with_a_short_file_is_refused(shared, tmp_path):
    for file in (shared / "data/ct/gantry_tilt_dicom").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    (tmp_path / "09.dcm").write_bytes((tmp_path / "09.dcm").read_bytes()[:300_000])
    assert "09.dcm is cut short" in refusal(tmp_path)
