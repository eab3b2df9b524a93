import json

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape as cs
from blobs import bend, blob, blob_model, mask, mean_gap, unbend


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shape = blob(2)
    for name, points in (("source", shape.points), ("target", shape.points + bend(shape.points))):
        cs.write_mesh(f"{name}.vtp", shape.moved_to(points))
        cs.write_landmarks(f"{name}.mrk.json", {f"p{n}": points[n] for n in (0, 50, 100)})


def test_register_with_a_sum_of_kernels_and_landmarks(run):
    line = "register source.vtp target.vtp -o out --kernel gaussian:45:3 --kernel Wu:30:0.2"
    code, out, err = run(*line.split(), "--landmarks", "source.mrk.json", "target.mrk.json")
    assert (code, err) == (0, "")
    assert "100% of the result" in out
    assert mean_gap(cs.read_mesh("out/registered.vtp").points, cs.read_mesh("target.vtp").points) < 0.5


@pytest.mark.parametrize("options", [[], ["--demons", "elastic"]])
def test_register_writes_a_mask_that_its_transform_reproduces(run, options):
    source, target = mask(2), mask(2, unbend)
    sitk.WriteImage(source, "source.nrrd")
    sitk.WriteImage(target, "target.nrrd")
    assert run("register", "source.nrrd", "target.nrrd", "-o", "out", *options)[0] == 0
    again = sitk.Resample(source, target, sitk.ReadTransform("out/transform.h5"), sitk.sitkNearestNeighbor)
    written, again, true = map(sitk.GetArrayFromImage, (sitk.ReadImage("out/registered.nrrd"), again, target))
    assert np.array_equal(written, again)
    assert (written != true).sum() < 0.03 * true.sum()


@pytest.mark.parametrize("file", ["model.npz", "model.h5", "model.h5.json"])
@pytest.mark.filterwarnings("ignore::cranioshape.io.conventions.LossWarning")
def test_fit_gives_the_coefficients_of_any_model_file(run, tmp_path, file):
    cs.save_model(file, blob_model(2))
    marks = "--landmarks", "target.mrk.json", "--model-landmarks", "source.mrk.json"
    assert run("fit", "target.vtp", "-o", "out", "--model", file, *marks)[0] == 0
    report, fitted = json.loads((tmp_path / "out/report.json").read_bytes()), cs.read_mesh("out/fit.vtp").points
    pose = cs.Pose(*(np.array(report["pose"][key]) for key in ("rotation", "translation")))
    assert np.allclose(pose.apply(cs.load_model(file).instance(report["coefficients"]).points), fitted, atol=1e-3)
    assert mean_gap(fitted, cs.read_mesh("target.vtp").points) < 0.5


def test_a_poor_match_exits_with_3(run):
    cs.write_mesh("large.vtp", blob(2).moved_to(blob(2).points * 10))
    cs.save_model("model.npz", blob_model(2))
    code, out, _ = run("fit", "large.vtp", "-o", "out", "--model", "model.npz", "--local")
    assert code == 3
    assert "same unit" in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("register source.vtp target.vtp --kernel gauss:4:1", "is no kernel"),
        ("register source.vtp target.vtp --kernel gaussian:4", "is no kernel"),
        ("register source.vtp target.vtp --kernel gaussian:-4:1", "above zero"),
        ("register source.vtp target.vtp --demons elastic --loss squared", "--loss"),
        ("register source.vtp lost.vtp", "does not exist"),
        ("fit source.vtp", "3D and the input 2D"),
    ],
)
def test_bad_input_gives_one_line_and_no_files(run, tmp_path, line, cause):
    code, out, err = run(*line.split(), "-o", "out")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "out").exists()
