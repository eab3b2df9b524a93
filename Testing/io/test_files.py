import json
import zipfile

import numpy as np
import pytest
from vtkmodules.vtkIOGeometry import vtkSTLWriter

from cases import ball
from cranioshape import InputError, load_model
from cranioshape.geometry.polydata import to_polydata
from cranioshape.io.folder import write_together
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import read_mesh, write_stl, write_vtp
from cranioshape.io.models import DEFAULT_MODEL, save_model

SPHERE = ball(5).isosurface(0)
OFF_CENTRE = SPHERE.moved_to(SPHERE.points + np.array([10, 20, 30]))


@pytest.mark.parametrize(("name", "write"), [("a.stl", write_stl), ("é b.VTP", write_vtp)])
def test_meshes_come_back_in_place_and_are_marked_lps(tmp_path, name, write):
    write(tmp_path / name, OFF_CENTRE)
    back = read_mesh(tmp_path / name)
    assert back.points[back.cells] == pytest.approx(OFF_CENTRE.points[OFF_CENTRE.cells], abs=1e-5)
    assert b"SPACE" in (tmp_path / name).read_bytes()
    assert b"LPS" in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("header", "centre"), [("3D Slicer output. SPACE=RAS", [-10, -20, 30]), ("other", [10, 20, 30])]
)
def test_only_a_mesh_marked_ras_is_turned(tmp_path, header, centre):
    writer = vtkSTLWriter()
    writer.SetInputData(to_polydata(OFF_CENTRE))
    writer.SetHeader(header)
    writer.SetFileName(str(tmp_path / "a.stl"))
    writer.Write()
    assert read_mesh(tmp_path / "a.stl").points.mean(0) == pytest.approx(centre, abs=0.01)


def test_a_model_survives_saving_and_holds_no_pickle(model, tmp_path):
    save_model(tmp_path / "copy.npz", model, compact=True)
    back = load_model(tmp_path / "copy.npz")
    assert (tmp_path / "copy.npz").stat().st_size < model.modes.basis.nbytes / 3
    assert np.allclose(back.modes.basis, model.modes.basis, atol=1e-5)
    assert np.array_equal(back.residual.weights, model.residual.weights)
    assert (back.landmarks, back.info) == (model.landmarks, model.info)
    with zipfile.ZipFile(DEFAULT_MODEL) as archive:
        assert not any(np.load(archive.open(name), allow_pickle=False).dtype.hasobject for name in archive.namelist())


def test_the_shipped_model_states_its_population_terms_and_credits(model):
    assert "India" in model.info["population"]
    assert "CC BY-NC-SA 4.0" in model.info["terms"]
    assert all(credit in (DEFAULT_MODEL.parent / "TERMS.md").read_text("utf-8") for credit in model.info["credits"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"header": np.frombuffer(b'{"format": "cranioshape-model", "version": 2}', np.uint8)}, "newer release"),
        ({"mean": np.array([print], object)}, "damaged or not"),
        ({"mean": np.zeros((5, 3))}, "damaged or not"),
        ({"triangles": np.array([[0, 1, 10**6]])}, "damaged or not"),
    ],
)
def test_a_newer_or_tampered_model_is_refused(tmp_path, change, words):
    np.savez(tmp_path / "model.npz", **dict(np.load(DEFAULT_MODEL)) | change)
    with pytest.raises(InputError, match=words):
        load_model(tmp_path / "model.npz")


def test_real_landmark_files_give_lps(shared):
    folder = shared / "data" / "formats"
    assert read_landmarks(folder / "fcsv/afids_v4.10_cs0.fcsv")[1] == (
        "2",
        pytest.approx([-0.2745, 29.36975, -4.03825]),
    )
    assert read_landmarks(folder / "mrk_json/afids_v1.0.0_LPS.mrk.json")[1][1] == pytest.approx(
        [0.007, 25.045, -2.211], abs=1e-3
    )
    ras = folder / "mrk_json/afids_v1.0.0_RAS.mrk.json"
    x, y, z = json.loads(ras.read_bytes())["markups"][0]["controlPoints"][1]["position"]
    assert read_landmarks(ras)[1][1] == [-x, -y, z]
    assert len(read_landmarks(folder / "fcsv/slicer3.fcsv")) == 56


def test_unplaced_points_are_left_out(tmp_path):
    points = [{"label": "a", "position": [1, 2, 3]}, {"label": "b", "position": "", "positionStatus": "missing"}]
    (tmp_path / "p.mrk.json").write_text(json.dumps({"markups": [{"controlPoints": points}]}))
    rows = "1,1,2,3,0,0,0,1,1,1,0,a,,,2,0\r\n\r\n2,9,9,9,0,0,0,1,1,1,0,b,,,0,0\r\n"
    (tmp_path / "p.fcsv").write_text("\ufeff# CoordinateSystem = LPS\r\n" + rows, encoding="utf-8")
    assert read_landmarks(tmp_path / "p.mrk.json") == read_landmarks(tmp_path / "p.fcsv") == [("a", [1, 2, 3])]


def test_a_failed_write_leaves_the_earlier_files_as_they_were(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError("disk full")

    write_together(tmp_path, dict.fromkeys("ab", lambda path: path.write_text("old")))
    with pytest.raises(OSError, match="disk full"):
        write_together(tmp_path, {"a": None, "b": lambda path: path.write_text("new"), "c": fail})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}
