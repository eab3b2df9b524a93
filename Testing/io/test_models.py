"""Model files, checked with h5py and json rather than with our own readers."""

import json
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
from cranioshape import InputError, load_model, save_model
from cranioshape.io.conventions import LossWarning
from cranioshape.model.shape import Landmark
from small_models import small_model

pytestmark = pytest.mark.filterwarnings("ignore::cranioshape.io.conventions.LossWarning")
NAMES = ["m.npz", "é m.H5", "m.h5.json"]
INFO = {"name": "Ball", "terms": "© nobody, CC0", "credits": ["Španěl", "Other"], "subjects": 7}
BALL, OUTLINE = small_model(), small_model(2)


def statismo(model=BALL, **changes):
    """The data sets of a file in version 0.9 whose basis has columns of any length. None leaves one out."""
    variances = np.arange(model.rank, 0, -1.0) ** 2
    datasets = {
        "version/majorVersion": [0],
        "version/minorVersion": [9],
        "representer/points": np.zeros(model.mean.points.T.shape),
        "representer/cells": model.cells.T.astype(np.uint32),
        "model/mean": model.mean.points.ravel(),
        "model/pcaBasis": model.modes.basis.reshape(-1, model.rank) / np.sqrt(variances),
        "model/pcaVariance": variances,
        "model/noiseVariance": [0.0],
    }
    changed = {path: changes.get(path.split("/")[1], value) for path, value in datasets.items()}
    return {path: value for path, value in changed.items() if value is not None}


def written(folder, datasets):
    with h5py.File(folder / "m.h5", "w") as file:
        file.update(datasets)
    return folder / "m.h5"


def lifted(model, height=0.0):
    mean = np.column_stack([model.modes.mean, height * np.arange(len(model.modes.mean))])
    return replace(model, modes=cranioshape.LowRankProcess(mean, np.pad(model.modes.basis, ((0, 0), (0, 1), (0, 0)))))


def json_datasets(path):
    document = json.loads(path.read_bytes())

    def below(key, prefix):
        for link in document["groups"][key].get("links", []):
            if link["collection"] == "groups":
                yield from below(link["id"], f"{prefix}{link['title']}/")
            else:
                dataset = document["datasets"][link["id"]]
                assert list(np.shape(dataset["value"])) == dataset["shape"].get("dims", [])
                yield prefix + link["title"], np.array(dataset["value"])

    return dict(below(document["root"], ""))


def assert_same_modes(model, expected):
    assert np.array_equal(model.cells, expected.cells)
    assert np.allclose(model.mean.points, expected.mean.points, atol=1e-5)
    assert np.allclose(model.modes.basis, expected.modes.basis, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["statismo_h5/mandibles.h5", "statismo_h5/scalismo_asm_model.h5", "hdf5_json/sampleFile.json"]
)
def test_real_models_give_the_shapes_of_their_own_tools(shared, tmp_path, name):
    path = shared / "data/formats" / name
    file = json_datasets(path) if name.endswith("json") else h5py.File(path)
    mean, basis, variance = (file[f"model/{part}"][()].astype(float) for part in ("mean", "pcaBasis", "pcaVariance"))
    model, alpha = load_model(path), np.random.default_rng(0).standard_normal(len(variance))
    assert np.allclose(model.instance(alpha).points.ravel(), mean + basis @ (np.sqrt(variance) * alpha), atol=1e-3)
    assert np.array_equal(model.cells, file["representer/cells"][()].T)
    some = (basis * np.sqrt(variance))[:300]
    for each in NAMES:
        save_model(tmp_path / each, model)
        back = load_model(tmp_path / each)
        assert np.allclose(back.modes.marginal(np.arange(len(some) // 3)).covariance(), some @ some.T, atol=1e-4)
        assert back.info == model.info


def test_a_real_models_provenance_is_read(shared):
    info = load_model(shared / "data/formats/statismo_h5/mandibles.h5").info
    assert (info["built"], info["subjects"], info["builders"][0]["name"]) == (
        "Sat Jan 31 08:50:51 2015",
        15,
        "RvtkStatismo",
    )
    assert "specimen" not in str(info)


@pytest.mark.parametrize(
    ("name", "words"), [("TetraMeshModel1_damaged.h5", "is damaged"), ("TetraMeshModel2.h5", "tetrahedra")]
)
def test_real_files_without_a_surface_model_are_refused(shared, name, words):
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        load_model(shared / "data/formats/statismo_h5" / name)


def test_a_foreign_model_fits_and_completes_but_does_not_reconstruct(shared):
    path = shared / "data/formats/statismo_h5/mandibles.h5"
    truth = load_model(path).instance([1.5, -1.0])
    assert cranioshape.fit(truth, model=path).coefficients[:3] == pytest.approx([1.5, -1.0, 0.0], abs=0.15)
    kept = truth.points[:, 0] < np.quantile(truth.points[:, 0], 0.75)
    completed = cranioshape.complete(truth.part(kept), model=path).surface
    assert np.linalg.norm(completed.points - truth.points, axis=1)[~kept].mean() < 0.5
    with pytest.raises(InputError, match="no calibrated covariance"):
        cranioshape.reconstruct(truth, model=path)


def test_a_model_of_the_hands_is_fitted_from_statismos_file(shared, tmp_path):
    hands = [cranioshape.read_mesh(shared / f"data/hands/contours/hand-{number}.vtk") for number in range(17)]
    save_model(tmp_path / "hands.h5", cranioshape.ShapeModel.from_shapes(hands))
    truth = load_model(tmp_path / "hands.h5").instance([1.0, 0.5])
    assert cranioshape.fit(truth, model=tmp_path / "hands.h5").coefficients[:2] == pytest.approx([1.0, 0.5], abs=0.1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dimension", [2, 3])
def test_a_model_comes_back_with_its_covariance_and_annotations(tmp_path, name, dimension):
    model = small_model(dimension, landmarks={"tip": Landmark(np.int64(3), 1.5)}, info=INFO)
    model.point_data.update(top=model.mean.points[:, 1] > 0, direction=model.mean.normals)
    save_model(str(tmp_path / name), model)
    back = load_model(str(tmp_path / name))
    assert np.allclose(back.modes.covariance(), model.modes.covariance(), atol=2e-5)
    assert np.allclose(back.mean.points, model.mean.points, atol=1e-5)
    assert np.array_equal(back.cells, model.cells)
    assert (back.landmarks, back.info, back.residual) == (model.landmarks, INFO, None)
    for key, values in model.point_data.items():
        assert back.point_data[key].dtype == values.dtype
        assert np.array_equal(back.point_data[key], values)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", NAMES[1:])
def test_other_tools_get_an_orthonormal_basis_in_order(tmp_path, name):
    repeated = replace(BALL, modes=BALL.modes.augmented(BALL.modes.basis[:, :, :2] * (1, 0)))
    with pytest.warns(LossWarning, match="coefficients"):
        save_model(tmp_path / name, repeated)
    file = json_datasets(tmp_path / name) if name.endswith("json") else h5py.File(tmp_path / name)
    basis, variance = file["model/pcaBasis"][()], file["model/pcaVariance"][()]
    assert np.allclose(basis.T @ basis, np.eye(BALL.rank), atol=1e-5)
    assert (np.diff(variance) < 0).all()
    assert np.allclose(basis * variance @ basis.T, repeated.modes.covariance(), atol=2e-5)
    assert np.allclose(file["representer/points"][()].T.ravel(), BALL.mean.points.ravel())
    assert (file["version/majorVersion"][()], file["version/minorVersion"][()]) == (0, 9)


@pytest.mark.filterwarnings("error")
def test_orthogonal_modes_keep_their_coefficients(tmp_path):
    principal = BALL.modes.principal()
    model = replace(BALL, modes=replace(principal, basis=-principal.basis))
    save_model(tmp_path / "m.h5", model)
    assert_same_modes(load_model(tmp_path / "m.h5"), model)


def test_a_statismo_file_has_all_that_the_loaders_open_in_the_types_that_they_cast_to(tmp_path):
    save_model(tmp_path / "m.h5", replace(OUTLINE, info=INFO))
    with h5py.File(tmp_path / "m.h5") as file:
        floats = ["representer/points", "modelinfo/scores", *(f"model/{name}" for name in file["model"])]
        assert [file[path].dtype for path in floats] == [np.float32] * 6
        assert file["representer/cells"].dtype == file["version/minorVersion"].dtype == np.int32
        assert file["version/minorVersion"].shape == ()
        assert (file["representer/points"].shape, file["representer/cells"].shape) == ((3, 40), (2, 40))
        assert file["representer"].attrs["datasetType"] == b"POLYGON_MESH"
        assert file["representer"].attrs["name"] == b"vtkStandardMeshRepresenter"
        assert set(file["modelinfo"]) == {"build-time", "scores", "modelBuilder-0"}
        assert set(file["modelinfo/modelBuilder-0"]) == {"builderName", "buildTime", "dataInfo", "parameters"}


def test_scalismo_gets_an_outline_in_two_dimensions_and_scalar_attributes(tmp_path):
    save_model(tmp_path / "m.h5.json", OUTLINE)
    assert json_datasets(tmp_path / "m.h5.json")["representer/points"].shape == (2, 40)
    groups = json.loads((tmp_path / "m.h5.json").read_bytes())["groups"].values()
    attributes = next(group["attributes"] for group in groups if group["alias"] == ["/representer"])
    assert {each["name"]: each["value"] for each in attributes}["datasetType"] == "LINE_MESH"


def test_terms_outlast_a_tool_that_drops_our_group(tmp_path):
    save_model(tmp_path / "m.h5", replace(BALL, info=INFO))
    with h5py.File(tmp_path / "m.h5", "r+") as file:
        del file["cranioshape"]
    info = load_model(tmp_path / "m.h5").info
    assert (info["terms"], info["credits"]) == (INFO["terms"], INFO["credits"])


def test_the_skull_model_says_what_it_loses(model, tmp_path):
    with pytest.warns(LossWarning, match="reconstruct needs"):
        save_model(tmp_path / "skull.h5", model)
    back = load_model(tmp_path / "skull.h5")
    assert np.allclose(back.variability(), model.variability(), atol=1e-4)
    assert (back.landmarks, back.info, set(back.point_data)) == (model.landmarks, model.info, set(model.point_data))
    with pytest.raises(InputError, match="calibrated covariance"):
        cranioshape.reconstruct(model.mean, model=back)


SCALED = BALL.modes.basis.reshape(-1, BALL.rank)
LAYOUTS = {
    "columns of any length": statismo(),
    "no version": statismo(majorVersion=None, minorVersion=None, pcaBasis=SCALED),
    "version 0.8": statismo(minorVersion=8, pcaBasis=SCALED),
    "inside out": statismo(cells=BALL.cells.T[::-1]),
    "under a group": {f"femur/{path}": value for path, value in statismo().items()},
    "beside colour, with the version on top": {
        path if path.startswith("version") else f"{group}/{path}": value
        for group, datasets in (("color", statismo(OUTLINE)), ("shape", statismo()))
        for path, value in datasets.items()
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(tmp_path, layout):
    assert_same_modes(load_model(written(tmp_path, LAYOUTS[layout])), BALL)


@pytest.mark.parametrize(("model", "stored"), [(BALL, BALL), (OUTLINE, lifted(OUTLINE))])
def test_an_old_file_embeds_its_mesh(tmp_path, model, stored):
    cranioshape.write_mesh(tmp_path / "a.vtk", model.mean)
    basis = stored.modes.basis.reshape(-1, model.rank)
    datasets = statismo(stored, majorVersion=None, minorVersion=None, points=None, cells=None, pcaBasis=basis)
    datasets["representer/reference"] = np.fromfile(tmp_path / "a.vtk", np.int8)
    assert_same_modes(load_model(written(tmp_path, datasets)), model)


@pytest.mark.parametrize("stored", [OUTLINE, lifted(OUTLINE)])
def test_lines_in_a_plane_are_a_2d_model_whichever_way_they_run(tmp_path, stored):
    cells = OUTLINE.cells.copy()
    cells[::3] = cells[::3, ::-1]
    assert_same_modes(load_model(written(tmp_path, statismo(stored, cells=cells.T))), OUTLINE)


def test_one_of_several_models_must_be_chosen(tmp_path):
    parts = (("left", statismo(OUTLINE)), ("right", statismo()))
    path = written(tmp_path, {f"{group}/{path}": value for group, each in parts for path, value in each.items()})
    with pytest.raises(InputError, match="/left, /right"):
        load_model(path)
    assert_same_modes(load_model(path, group="/right"), BALL)


def test_noise_stays_out_of_the_modes_and_is_written_back(tmp_path):
    model = load_model(written(tmp_path, statismo(noiseVariance=[0.25])))
    assert_same_modes(model, BALL)
    save_model(tmp_path / "m.npz", model)
    save_model(tmp_path / "back.h5", load_model(tmp_path / "m.npz"))
    assert h5py.File(tmp_path / "back.h5")["model/noiseVariance"][()] == 0.25


def test_json_is_read_under_any_name_and_without_h5py(tmp_path, monkeypatch):
    binary = written(tmp_path, statismo())
    monkeypatch.setitem(sys.modules, "h5py", None)
    save_model(tmp_path / "a.h5.json", BALL)
    assert load_model((tmp_path / "a.h5.json").rename(tmp_path / "a.h5")).rank == BALL.rank
    for attempt in (lambda: load_model(binary), lambda: save_model(tmp_path / "b.h5", BALL)):
        with pytest.raises(InputError, match="pip install h5py"):
            attempt()
    assert {path.name for path in tmp_path.iterdir()} == {"m.h5", "a.h5"}


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        (statismo(pcaVariance=[1.0]), "damaged.*variances do not suit"),
        (statismo(pcaVariance=[4.0, 3, 2, 1, -1]), "damaged"),
        (statismo(pcaBasis=SCALED * np.nan), "damaged"),
        (statismo(pcaBasis=SCALED.T), "damaged"),
        (statismo(mean=np.zeros(9)), "damaged"),
        (statismo(cells=BALL.cells.T + 1), "damaged"),
        (statismo(pcaBasis=None), "not a model"),
        (statismo(cells=None), "points without cells"),
        (statismo(lifted(OUTLINE, 0.1)), "leaves the plane"),
        (statismo(minorVersion=[12]), r"format 0\.12"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, datasets, words):
    with pytest.raises(InputError, match=words):
        load_model(written(tmp_path, datasets))


@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_short_anywhere_is_refused(tmp_path, name):
    save_model(tmp_path / name, BALL)
    whole = (tmp_path / name).read_bytes()
    for length in np.linspace(1, len(whole) - 3, 25).astype(int):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "model", "words"),
    [
        ("m.mat", BALL, r"\.npz, \.h5"),
        ("m.npz", replace(BALL, point_data={"few": np.zeros(3)}), "wrong shape"),
        ("m.h5", replace(BALL, modes=replace(BALL.modes, basis=0 * BALL.modes.basis)), "no variation"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(tmp_path, name, model, words):
    with pytest.raises(InputError, match=words):
        save_model(tmp_path / name, model)
    assert not list(tmp_path.iterdir())


def test_a_deformation_model_keeps_its_grid(tmp_path):
    fields = [sitk.GetImageFromArray(each, isVector=True) for each in np.random.default_rng(0).random((4, 5, 6, 2))]
    for field in fields:
        field.SetOrigin((3, -4))
        field.SetSpacing((0.5, 2))
        field.SetDirection((0, -1, 1, 0))
    model = cranioshape.DeformationModel.from_fields(fields)
    save_model(tmp_path / "m.npz", model)
    back, expected = cranioshape.load_deformation_model(tmp_path / "m.npz").instance([1, 2]), model.instance([1, 2])
    assert np.array_equal(sitk.GetArrayFromImage(back), sitk.GetArrayFromImage(expected))
    assert back.TransformIndexToPhysicalPoint((2, 3)) == pytest.approx(fields[0].TransformIndexToPhysicalPoint((2, 3)))
    with pytest.raises(InputError, match="deformation model"):
        load_model(tmp_path / "m.npz")
    with pytest.raises(InputError, match=r"Only \.npz"):
        save_model(tmp_path / "m.h5", model)
