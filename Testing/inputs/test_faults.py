"""Damaged and outsize files, kills and full disks, identities, and repeatability."""

import io
import json
import os
import struct
import subprocess
import sys
import textwrap
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
import dicom_files
import forms
from cranioshape import InputError
from cranioshape.geometry.volume import Volume
from cranioshape.io.attributes import read_attributes
from cranioshape.io.markups import read_curves, read_planes
from cranioshape.workflows.inputs import read_source
from cranioshape.workflows.saving import save_result
from scans import ct_around

VOLUMES, MESHES = ["v.nrrd", "vz.nrrd", "v.nii", "vz.nii.gz", "v.mha", "vz.mha"], ["stl", "ply", "obj", "vtk", "vtp"]
READERS = {
    **dict.fromkeys([*VOLUMES, *(f"m.{ending}" for ending in MESHES), "t.stl", "t.ply", "t.vtk"], read_source),
    **dict.fromkeys(["s.npz", "s.h5", "s.h5.json"], cranioshape.load_model),
    **dict.fromkeys(["p.mrk.json", "p.fcsv", "p.json", "p.csv"], cranioshape.read_landmarks),
    "curve.mrk.json": read_curves,
    "plane.mrk.json": read_planes,
    "a.csv": read_attributes,
}
posix = pytest.mark.skipif(os.name != "posix", reason="sets limits on a process")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    image = sitk.GetImageFromArray((30 - ((np.indices((14, 15, 16)) - 7) ** 2).sum(0)).astype(np.int16))
    mesh = Volume.of(image).isosurface(0.5)
    model = cranioshape.ShapeModel.from_kernel(mesh, cranioshape.Gaussian(8.0), rank=3)
    for name in READERS:
        write = {
            "v": lambda file: sitk.WriteImage(image, file, "z." in file.name[:3]),
            "m": lambda file: cranioshape.write_mesh(file, mesh),
            "t": lambda file: forms.written(mesh, folder, file.name, text=True),
            "s": lambda file: cranioshape.save_model(file, model),
            "a": lambda file: file.write_text("subject,age,sex,weight\nanna,41,F,62.5\nbob,30,M,80\n"),
        }.get(
            name[0], lambda file: cranioshape.write_landmarks(file, dict(zip("abcd", mesh.points[::50], strict=False)))
        )
        write(folder / name)
    for name, kind in {"curve": "ClosedCurve", "plane": "Plane"}.items():
        document = json.loads((folder / "p.mrk.json").read_bytes())
        document["markups"][0] |= {"type": kind, "center": [1.0, 2, 3], "normal": [0, 0, 1.0]}
        (folder / f"{name}.mrk.json").write_text(json.dumps(document))
    return folder


def damaged(content, rng):
    content, digits = bytearray(content), [place for place, byte in enumerate(content[:1500]) if 48 <= byte < 58]
    if digits and rng.random() < 0.4:
        place = rng.choice(digits)
        content[place : place + 1] = rng.choice([b"9", b"0", b"-1", b"99999", b"9999999999", b"e999"])
    else:
        for place in rng.integers(min(len(content), rng.choice([500, 10**9])), size=3):
            content[place] = rng.integers(256)
    return content


def numbers_of(read):
    return sitk.GetArrayFromImage(read).tobytes() if isinstance(read, sitk.Image) else read.modes.basis.tobytes()


@pytest.mark.filterwarnings("ignore:The modes")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_in_one_line(name, files, tmp_path):
    """Where the format has a checksum, what is read is right."""
    rng, file, content, refused = np.random.default_rng(0), tmp_path / name, (files / name).read_bytes(), 0
    usual = READERS[name](files / name)
    for _ in range(5 if name[2:] in ("ply", "vtk", "vtp") else 40):
        file.write_bytes(damaged(content, rng))
        try:
            read = READERS[name](file)
        except InputError as error:
            refused += 1
            assert name in str(error) and "\n" not in str(error)  # noqa: PT017, PT018
        else:
            assert not name.startswith(("vz", "s.npz")) or numbers_of(read) == numbers_of(usual)
    assert refused


@pytest.mark.parametrize("name", [name for name in READERS if not name.endswith("csv")])
def test_a_file_that_is_cut_short_is_refused(name, files, tmp_path):
    content = (files / name).read_bytes()
    for share in (0.02, 0.3, 0.6, 0.9):
        (tmp_path / name).write_bytes(content[: int(share * len(content))].rstrip())
        with pytest.raises(InputError, match=name):
            READERS[name](tmp_path / name)


def run(script, *arguments, **environment):
    paths = os.pathsep.join(map(str, (Path(cranioshape.__file__).parents[1], Path(__file__).parents[1])))
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": paths} | environment, capture_output=True, text=True)


@posix
def test_outsize_files_are_refused_from_their_headers_under_a_memory_cap(files, tmp_path):
    h5py = pytest.importorskip("h5py")
    nifti = bytearray((files / "v.nii").read_bytes())
    struct.pack_into("<3h", nifti, 42, 30_000, 30_000, 30_000)
    contents = {
        "a.nii": nifti,
        "a.nrrd": (files / "vz.nrrd").read_bytes().replace(b"16 15 14", b"2000 2000 2000"),
        "a.mha": (files / "vz.mha").read_bytes().replace(b"16 15 14", b"9000 9000 900"),
        "a.ply": (files / "m.ply").read_bytes().replace(b"element face ", b"element face 9000000"),
        "a.vtk": (files / "m.vtk").read_bytes().replace(b"POINTS ", b"POINTS 9000000"),
        "a.vtp": (files / "m.vtp").read_bytes().replace(b'NumberOfPolys="', b'NumberOfPolys="9000000'),
        "a.stl": bytes(84),
        "within the limit.nrrd": (files / "vz.nrrd").read_bytes().replace(b"16 15 14", b"1000 1000 1400"),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "a.stl", 4 * 10**9)  # sparse
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.create_dataset("model/pcaBasis", (10**6, 10**4), "f4", chunks=(100, 100))
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (10**11,)}
    )
    with zipfile.ZipFile(tmp_path / "s.npz", "w") as archive:
        archive.writestr("basis.npy", header.getvalue())
    script = """
        import resource, sys
        from pathlib import Path
        from cranioshape.cli.main import main
        import cranioshape.workflows.reconstruct, cranioshape.workflows.maps
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 10**9,) * 2)
        for file in sorted(Path(sys.argv[1]).iterdir()):
            line = ["info", str(file)] if file.stem == "s" else ["reconstruct", str(file), "-o", sys.argv[1] + "/out"]
            print(main(line))
    """
    done = run(script, tmp_path)
    assert done.stdout.split() == ["2"] * 10, done.stderr
    assert ["the limit is" in line for line in done.stderr.splitlines()] == [True] * 8 + [False] * 2
    assert all("damaged" in line for line in done.stderr.splitlines())


def result_of(text, names=("implant.stl", "implant.nrrd")):
    writers = {name: lambda path: path.write_text(text) for name in names}
    return {"implant.stl": None, **writers}, {"software": {"name": "CranioShape"}, "text": text}, ()


def contents_of(folder):
    return {
        file.name: json.loads(file.read_bytes())["text"] if file.suffix == ".json" else file.read_text()
        for file in folder.glob("[!.]*")
    }


class Killed(BaseException):
    pass


@pytest.mark.parametrize("stop", [Killed, KeyboardInterrupt])
def test_a_kill_or_a_cancel_at_any_step_leaves_the_old_result_or_the_new_one(stop, tmp_path, monkeypatch):
    """After a kill nothing more is done, not even the cleaning up, until the next run."""
    from cranioshape.workflows.saving import check_destination

    old, new = (
        dict.fromkeys(["implant.stl", "implant.nrrd", "report.json"], "old"),
        dict.fromkeys(["implant.nrrd", "report.json"], "new"),
    )
    ends = []
    for last in range(12):
        folder, steps = tmp_path / str(last), iter(range(99))
        save_result(folder, *result_of("old"))
        with monkeypatch.context() as patch, suppress(stop):
            for owner, name in ((os, "replace"), (os, "unlink"), (Path, "write_text")):
                usual = getattr(owner, name)

                def step(*args, usual=usual, last=last, steps=steps, **options):
                    if (number := next(steps)) == last or (number > last and stop is Killed):
                        raise stop
                    return usual(*args, **options)

                patch.setattr(owner, name, step)
            save_result(folder, *result_of("new", ["implant.nrrd"]))
        assert contents_of(folder) in (old, new) or (stop is Killed and not (folder / "report.json").exists())
        check_destination(folder, list(old))
        ends.append(contents_of(folder))
        assert {file.name for file in folder.iterdir()} == set(ends[-1])
    assert ends == [old] * ends.count(old) + [new] * ends.count(new)
    assert (ends[0], ends[-1]) == (old, new)


@posix
def test_no_writer_passes_over_a_full_disk(files, tmp_path):
    """A limit on the size of files stands for it, at sizes up to a byte short of the whole."""
    script = """
        import resource, signal, sys, warnings
        from pathlib import Path
        import SimpleITK as sitk
        import cranioshape as cs
        from cranioshape.io.folder import write_file
        from cranioshape.io.volumes import write_transform, write_volume

        warnings.simplefilter("ignore")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        sound, out = map(Path, sys.argv[1:])
        image, model = sitk.ReadImage(sound / "v.nrrd"), cs.load_model(sound / "s.npz")
        writers = {f"m.{each}": lambda file: cs.write_mesh(file, model.mean) for each in "stl ply obj vtk vtp".split()}
        writers |= {f"s.{each}": lambda file: cs.save_model(file, model) for each in ("npz", "h5", "h5.json")}
        writers["v.nrrd"] = lambda file: write_file(file, lambda staged: write_volume(staged, image))
        turn = sitk.Euler3DTransform((1, 2, 3.5), 1, 2, 3)
        writers["t.tfm"] = lambda file: write_file(file, lambda staged: write_transform(staged, turn))
        for name, write in writers.items():
            write(out / name)
            whole = (out / name).read_bytes()
            for size in (len(whole) // 2, len(whole) - 9, len(whole) - 3):
                resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
                try:
                    write(out / name)
                    print(name, size, "raised nothing")
                except OSError:
                    pass
                resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
                assert (out / name).read_bytes() == whole or not print(name, "was harmed")
        print(len(list(out.iterdir())))
    """
    done = run(script, files, tmp_path)
    assert done.stdout == "10\n", done.stdout + done.stderr


@pytest.mark.slow
def test_no_identity_reaches_an_output_and_two_runs_write_the_same_bytes(synthetic, tmp_path):
    ct = ct_around(synthetic.defective | synthetic.implant, synthetic.defective)[0]
    (tmp_path / "in").mkdir()
    folder = forms.dicom(ct, tmp_path / "in")
    script = """
        import logging, sys
        from cranioshape.cli.main import main
        logging.basicConfig(level=logging.DEBUG)
        for line in (["reconstruct", "--case", "<A>", "--maps"], ["segment"], ["face", "--pictures", "--meshes"]):
            assert main([line[0], sys.argv[1], "-o", f"{sys.argv[2]}/{line[0]}", *line[1:]]) == 0
    """
    runs = []
    for number in "12":
        done = run(script, folder, tmp_path / number, PYTHONHASHSEED=number)
        assert done.returncode == 0, done.stderr
        runs.append({f"{file.parent.name}/{file.name}": file.read_bytes() for file in (tmp_path / number).glob("*/*")})
    assert [name for name in runs[0] if runs[0][name] != runs[1][name]] == []
    everything = b"".join([*runs[0].values(), *map(str.encode, (*runs[0], done.stdout, done.stderr))])
    assert dicom_files.PATIENT.encode() in next((folder / "ST0/SE2").glob("IM*")).read_bytes()
    assert dicom_files.PATIENT.encode() not in everything
    assert b"1.2.826.0.1." not in everything, "a DICOM identifier"
    assert b"&lt;A&gt;" in everything


@pytest.mark.parametrize("label", ["=1+1", "@SUM(A1)", "-2+cmd|' /C x'!A0", " +A1"])
def test_no_table_is_written_in_which_a_label_is_a_formula(label, tmp_path):
    with pytest.raises(InputError, match="as a formula"):
        cranioshape.write_landmarks(tmp_path / "a.csv", {label: (1, 2, 3)})
    cranioshape.write_landmarks(tmp_path / "a.mrk.json", {label: (1, 2, 3)})
    cranioshape.write_landmarks(tmp_path / "a.csv", {"-1": (1, 2, 3), "a=b": (1, 2, 4)})
    assert [name for name, _ in cranioshape.read_landmarks(tmp_path / "a.csv")] == ["-1", "a=b"]
