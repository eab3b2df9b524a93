import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import vtk

from cases import scaled
from cranioshape.geometry.polydata import to_polydata
from cranioshape.io.models import DEFAULT_MODEL

ROOT = Path(__file__).resolve().parents[2]
MESH_WRITERS = {
    ".stl": vtk.vtkSTLWriter,
    ".ply": vtk.vtkPLYWriter,
    ".obj": vtk.vtkOBJWriter,
    ".vtk": vtk.vtkPolyDataWriter,
    ".vtp": vtk.vtkXMLPolyDataWriter,
}


@pytest.mark.slow
def test_the_demo_calls_itself_synthetic(run, tmp_path):
    code, out, err = run("demo", "-o", tmp_path / "new" / "démo 1")
    assert (code, err) == (0, "")
    assert "synthetic" in out
    assert json.loads((tmp_path / "new/démo 1/report.json").read_bytes())["synthetic"]
    assert (tmp_path / "new/démo 1/implant.stl").exists()


def test_an_unreliable_result_has_no_stl_until_it_is_confirmed(run, synthetic, tmp_path):
    sitk.WriteImage(scaled(synthetic.defective, 0.7), tmp_path / "small.nrrd")
    code, out, _ = run("reconstruct", tmp_path / "small.nrrd", "-o", tmp_path)
    assert code == 3
    assert "smaller than" in out
    assert not (tmp_path / "implant.stl").exists()
    assert run("reconstruct", tmp_path / "small.nrrd", "-o", tmp_path, "--confirm-unreliable")[0] == 3
    assert b"UNRELIABLE" in (tmp_path / "implant.stl").read_bytes()[:80]


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".nii", ".mha", *MESH_WRITERS])
@pytest.mark.parametrize("fault", ["absent", "empty", "noise", "cut short"])
def test_a_bad_file_gives_exit_2_one_line_and_no_result(run, model, synthetic, tmp_path, suffix, fault):
    file = tmp_path / f"skull{suffix}"
    if fault == "cut short":
        if suffix in MESH_WRITERS:
            writer = MESH_WRITERS[suffix]()
            writer.SetInputData(to_polydata(model.mean))
            writer.SetFileName(str(file))
            writer.Write()
        else:
            sitk.WriteImage(synthetic.defective, file)
        file.write_bytes(file.read_bytes()[: file.stat().st_size * 4 // 5])
    elif fault != "absent":
        file.write_bytes(np.random.default_rng(0).bytes(5000 * (fault == "noise")))
    code, out, err = run("reconstruct", file, "-o", tmp_path / "out")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert file.name in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("option", "name"), [("--model", "model.npz"), ("--landmarks", "points.mrk.json")])
def test_a_bad_option_file_is_named(run, tmp_path, option, name):
    (tmp_path / name).write_bytes(DEFAULT_MODEL.read_bytes()[:9000])
    code, _, err = run("reconstruct", tmp_path / "skull.nrrd", "-o", tmp_path / "out", option, tmp_path / name)
    assert (code, err.count("\n")) == (2, 1)
    assert name in err


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_a_terminal_shows_the_progress_bar(tmp_path):
    import pty
    import termios

    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "cranioshape", "demo", "-o", tmp_path]
    subprocess.run(command, cwd=ROOT / "SkullModel", stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    assert b"Predicting the cranium" in os.read(reader, 10_000)


def test_a_tilde_is_the_home_folder_unless_it_begins_a_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    (tmp_path / "home/taken").touch()
    code, _, err = run("segment", "absent.nrrd", "-o", "~/taken")
    assert code == 2
    assert f"{tmp_path / 'home/taken'} is not a folder" in err
    (tmp_path / "home/scan.nrrd").touch()
    assert "empty" in run("segment", "~/scan.nrrd", "-o", "out")[2]
    if os.name == "posix":
        (tmp_path / "~draft").touch()
        assert "~draft is not a folder" in run("segment", "absent.nrrd", "-o", "~draft")[2]
