"""Every file of a folder is accounted for, once."""

import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from cranioshape.building.cases import find_cases
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.io.landmarks import write_landmarks
from cranioshape.io.meshes import write_mesh
from dicom_files import EVEN, multi_frame, scout, slices, write, write_index

VOXELS = np.arange(1200, dtype=np.int16).reshape(4, 15, 20)
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def volume(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), str(path))
    return path


def marks(path, x=1.0):
    write_landmarks(path, {"nasion": (x, 2, 3)})
    return path


def by_name(source, **options):
    return {case.name: case for case in find_cases(source, **options)}


def listed(cases):
    return sorted(file for case in cases for file in (*case.files, case.landmarks) if file)


def test_a_mixed_folder_is_accounted_for(tmp_path):
    for name in ("a.nrrd", "deep/er/b.nii.gz", "c.mhd", "d.nhdr", "e.hdr"):
        volume(tmp_path / name)
    write_mesh(tmp_path / "f.stl", Surface(np.eye(3), np.array([[0, 1, 2]])))
    spread = slices()
    write(tmp_path / "p1/DICOM/0", spread[:9])
    write(tmp_path / "p1/DICOM/1", spread[9:])
    write_index(tmp_path / "p1/DICOMDIR")
    write(tmp_path / "p2", slices(), "A")
    write(tmp_path / "p2", slices(EVEN[:10], PatientName="Doe^John"), "B")
    write(tmp_path / "p2", slices(SeriesNumber=5, Modality="MR", SOPClassUID=pydicom.uid.MRImageStorage), "C")
    write(tmp_path / "p2", scout(), "D")
    write(tmp_path, multi_frame(slices()), "g")[0].rename(tmp_path / "g.dcm")
    for name in ("a.mrk.json", "deep/er/b.fcsv", "f.json", "p1.csv", "g.fcsv", "lost.fcsv"):
        marks(tmp_path / name)
    (tmp_path / "deep/er/b.json").write_text('{"Modality": "CT"}')
    (tmp_path / "notes.txt").write_text("")
    expected = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    for litter in (".DS_Store", "._a.nrrd", "p2/Thumbs.db"):
        (tmp_path / litter).write_text("")

    found = find_cases(tmp_path)
    assert listed(found) == expected
    assert pickle.loads(pickle.dumps(found)) == found
    assert [case.name for case in found] == sorted({case.name for case in found})
    usable = {
        case.name: (len(case.files), case.landmarks and case.landmarks.name) for case in found if not case.problem
    }
    assert usable == {
        "a.nrrd": (1, "a.mrk.json"),
        "c.mhd": (2, None),
        "d.nhdr": (2, None),
        "deep/er/b.nii.gz": (1, "b.fcsv"),
        "e.hdr": (2, None),
        "f.stl": (1, "f.json"),
        "g.dcm": (1, "g.fcsv"),
        "p1/DICOM": (28, "p1.csv"),
        "p2 (series 2)": (28, None),
        "p2 (series 2) #2": (10, None),
    }
    cases = {case.name: case for case in found}
    words = {"p2 (series 5)": "MR", "p2/D0": "scout", "p1/DICOMDIR": "index", "lost.fcsv": "landmarks"}
    for name, word in (words | {"notes.txt": "not a scan", "deep/er/b.json": "not a scan"}).items():
        with pytest.raises(InputError, match=word):
            cases[name].load()
    for name in ("a.nrrd", "c.mhd", "d.nhdr", "e.hdr", "deep/er/b.nii.gz"):
        assert (sitk.GetArrayFromImage(cases[name].load()) == VOXELS).all()
    assert [cases[name].load().GetDepth() for name in ("g.dcm", "p1/DICOM", "p2 (series 2) #2")] == [28, 28, 10]
    assert len(cases["f.stl"].load().cells) == 1


@pytest.mark.parametrize("name", ["x.nrrd", "x.nii", "x.nii.gz", "x.mha", "x.hdr"])
def test_endings_in_capitals(tmp_path, name):
    marks(tmp_path / "x.mrk.json")
    volume(tmp_path / name)
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_name(file.name.upper()))
    (case,) = find_cases(tmp_path)
    assert case.landmarks.name == "X.MRK.JSON"
    assert (sitk.GetArrayFromImage(case.load()) == VOXELS).all()


@pytest.mark.parametrize("field", ["LIST\ns0.raw\ns1.raw\ns2.raw\ns3.raw", "s%d.raw 0 3 1"])
def test_a_header_owns_all_its_data_files(tmp_path, field):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 20 15 4\nendian: little\nencoding: raw\n"
    (tmp_path / "x.nhdr").write_text(f"{header}data file: {field}\n")
    for number, layer in enumerate(VOXELS):
        layer.tofile(tmp_path / f"s{number}.raw")
    (case,) = find_cases(tmp_path)
    assert (sitk.GetArrayFromImage(case.load()) == VOXELS).all()
    (tmp_path / "s2.raw").unlink()
    with pytest.raises(InputError, match=r"s2\.raw is gone"):
        case.load()
    (case,) = find_cases(tmp_path)
    assert "missing" in case.problem


def test_landmarks_are_never_guessed(tmp_path):
    for name in ("two.nrrd", "both.nrrd", "both.mha", "mask.seg.nrrd"):
        volume(tmp_path / name)
    for name in ("two.fcsv", "two.mrk.json", "both.fcsv", "mask.fcsv"):
        marks(tmp_path / name)
    cases = by_name(tmp_path)
    assert "2 landmark files" in cases["two.nrrd"].problem
    assert "several scans" in cases["both.fcsv"].problem
    assert cases["mask.seg.nrrd"].landmarks.name == "mask.fcsv"
    assert listed(cases.values()) == sorted(tmp_path.iterdir())


def test_a_list_of_files_and_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x.nrrd", "a/unasked.nrrd", "b/x.nrrd"):
        volume(tmp_path / name)
    write(tmp_path / "ct", slices())
    beside = marks(tmp_path / "a/x.fcsv"), marks(tmp_path / "ct.fcsv")
    cases = by_name(["a/x.nrrd", tmp_path / "b", "b/x.nrrd", "ct", "gone.nrrd"])
    assert list(cases) == ["a/x.nrrd", "b/x.nrrd", "ct", "gone.nrrd"]
    assert (cases["a/x.nrrd"].landmarks, cases["ct"].landmarks) == beside
    assert cases["b/x.nrrd"].files == (tmp_path / "b/x.nrrd",)
    assert "does not exist" in cases["gone.nrrd"].problem
    assert [*by_name("ct"), *by_name(["b/x.nrrd"]), *by_name([])] == ["ct", "x.nrrd"]
    with pytest.raises(InputError, match="does not exist"):
        find_cases("gone")


def test_the_output_of_builds_is_left_out(tmp_path):
    for name in ("x.nrrd", "out/y.nrrd", "old.build/cache/y.nrrd", "model.nrrd", "outer/z.nrrd"):
        volume(tmp_path / name)
    assert list(by_name(tmp_path, skip=[tmp_path / "out", tmp_path / "model.nrrd"])) == ["outer/z.nrrd", "x.nrrd"]


def test_the_digest_follows_content_and_not_names(tmp_path):
    files = write(tmp_path / "a/ct", slices())
    marks(tmp_path / "a/ct.fcsv")

    def digest(folder):
        (case,) = find_cases(tmp_path / folder)
        return case.digest()

    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/ct" / files[0].name).rename(tmp_path / "b/ct/renamed")
    digests = [digest("a")]
    assert digest("b") == digests[0]
    marks(tmp_path / "a/ct.fcsv", x=5)
    digests.append(digest("a"))
    files[3].write_bytes(files[3].read_bytes()[:-1] + b"\x07")
    assert len({*digests, digest("a")}) == 3


def test_damaged_files_fail_only_their_own_case(tmp_path):
    cut = write(tmp_path / "cut", slices())[3]
    cut.write_bytes(cut.read_bytes()[:200])
    write(tmp_path / "sound", slices())
    rng = np.random.default_rng(0)
    for name in ("a.dcm", "b.nrrd", "c.mhd", "d.nhdr", "e.hdr", "f.ply"):
        (tmp_path / name).write_bytes(rng.bytes(3000))
    (tmp_path / "g").write_bytes(bytes(128) + b"DICM" + rng.bytes(3000))
    cases = by_name(tmp_path)
    assert cases.pop("sound").load().GetDepth() == 28
    assert cut in cases["cut"].files
    assert len(cases) == 8
    for case in cases.values():
        with pytest.raises(InputError):
            case.load()


@posix
def test_links_and_pipes_neither_hang_nor_vanish(tmp_path):
    root = tmp_path / "root"
    volume(root / "real/x.nrrd")
    volume(tmp_path / "elsewhere/y.nrrd")
    links = {"alias": "real", "real/up": "..", "above": "..", "self": "self", "dead.nrrd": "no", "far": "../elsewhere"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.nrrd")
    cases = by_name(root)
    assert [name for name, case in cases.items() if not case.problem] == ["far/y.nrrd", "real/x.nrrd"]
    assert {name for name, case in cases.items() if case.problem} == {*links, "pipe.nrrd"} - {"far"}
    assert all(len(case.digest()) == 64 for case in cases.values())


def test_an_unreadable_folder_is_reported(tmp_path, monkeypatch):
    """Permissions are simulated, since they do not bind an administrator."""
    locked, iterdir = volume(tmp_path / "locked/x.nrrd").parent, Path.iterdir

    def guarded(folder):
        if folder == locked:
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert by_name(tmp_path)["locked"].problem == "It cannot be read (Permission denied)."


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_becomes_text(tmp_path):
    volume(tmp_path / "x.nrrd").rename(tmp_path / os.fsdecode(b"M\xfcller.nrrd"))
    write(tmp_path / os.fsdecode(b"Sch\xe4del"), slices())
    file, series = find_cases(tmp_path)
    assert (file.name, series.name) == (r"M\xfcller.nrrd", r"Sch\xe4del")
    assert series.load().GetDepth() == 28
    with pytest.raises(InputError, match="Rename it"):
        file.load()
