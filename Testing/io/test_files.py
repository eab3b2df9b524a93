import zipfile

import numpy as np
import pytest
from vtkmodules.vtkIOGeometry import vtkSTLWriter

from cases import ball
from cranioshape import InputError, Surface, load_model, write_mesh
from cranioshape.geometry.polydata import to_polydata
from cranioshape.io.folder import write_together
from cranioshape.io.meshes import read_mesh
from cranioshape.io.models import DEFAULT_MODEL, save_model

SPHERE = ball(5).isosurface(0)
OFF_CENTRE = SPHERE.moved_to(SPHERE.points + np.array([10, 20, 30]))


@pytest.mark.parametrize("name", ["a.stl", "é b.VTP", "a.ply", "a.obj", "a.vtk"])
def test_meshes_come_back_in_place_and_are_marked_lps(tmp_path, name):
    write_mesh(str(tmp_path / name), OFF_CENTRE)
    back = read_mesh(str(tmp_path / name))
    assert name == "a.stl" or np.array_equal(back.cells, OFF_CENTRE.cells)
    assert back.points[back.cells] == pytest.approx(OFF_CENTRE.points[OFF_CENTRE.cells], abs=1e-5)
    assert b"SPACE" in (tmp_path / name).read_bytes()
    assert b"LPS" in (tmp_path / name).read_bytes()


def test_an_outline_is_written_only_where_it_can_be_read_back(tmp_path):
    outline = Surface.of_polygon(np.array([[0, 0], [4, 0], [4, 3]]))
    for name in ("a.vtk", "a.vtp"):
        write_mesh(tmp_path / name, outline)
        assert np.array_equal(read_mesh(tmp_path / name).points, outline.points)
    with pytest.raises(InputError, match="2D outline"):
        write_mesh(tmp_path / "a.stl", outline)
    with pytest.raises(InputError, match=r"\.ply"):
        write_mesh(tmp_path / "a.off", SPHERE)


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
        ({"cranium/mean": np.array([print], object)}, "damaged or not"),
        ({"cranium/mean": np.zeros((5, 3))}, "damaged or not"),
        ({"mandible/triangles": np.array([[0, 1, 10**6]])}, "damaged or not"),
        ({"hinge/pins": np.array([0, 1, 10**6])}, "damaged or not"),
        ({"hinge/gaps": np.full((3, 3), np.nan)}, "damaged or not"),
    ],
)
def test_a_newer_or_tampered_model_is_refused(tmp_path, change, words):
    np.savez(tmp_path / "model.npz", **dict(np.load(DEFAULT_MODEL)) | change)
    with pytest.raises(InputError, match=words):
        load_model(tmp_path / "model.npz")


def test_a_failed_write_leaves_the_earlier_files_as_they_were(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError("disk full")

    write_together(tmp_path, dict.fromkeys("ab", lambda path: path.write_text("old")))
    with pytest.raises(OSError, match="disk full"):
        write_together(tmp_path, {"a": None, "b": lambda path: path.write_text("new"), "c": fail})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}
