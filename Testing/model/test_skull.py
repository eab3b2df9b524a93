"""The whole skull that ships: its hinge, its labels, and its anatomy."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.distance import pdist

import craniometrics
import cranioshape
import measures
from blobs import some_pose
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.io.models import DEFAULT_MODEL


def at(skull, shape, *names):
    return shape.points[[skull.landmarks[name].vertex for name in names]]


def test_the_cranium_comes_first_in_vertices_and_modes(skull, model):
    coefficients = np.random.default_rng(0).normal(size=skull.rank)
    ours = skull.instance(coefficients).points[: len(model.mean.points)]
    assert ours == pytest.approx(model.instance(coefficients[: model.rank]).points, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_condyles_stay_in_their_sockets(skull, model, seed):
    shape, hinge = skull.sample(seed), skull.joint.hinge
    play = shape.points[len(model.mean.points) + hinge.pins] - shape.points[hinge.sockets] - hinge.gaps
    assert np.linalg.norm(play[:2], axis=1).max() < 4.0


def test_a_large_skull_has_a_large_jaw(skull):
    def widths(sd):
        points = at(skull, skull.mode(0, sd), "zygion_left", "zygion_right", "gonion_left", "gonion_right")
        return points[::2, 0] - points[1::2, 0]

    upper, lower = widths(3) - widths(-3)
    assert 0.4 < lower / upper < 1.3


def test_opening_the_mouth_turns_the_mandible_alone_about_its_condyles(skull, model):
    coefficients, count = np.random.default_rng(1).normal(size=skull.rank), len(model.mean.points)
    closed, opened = skull.instance(coefficients), skull.instance(coefficients, jaw_degrees=20)
    assert np.array_equal(opened.points[:count], closed.points[:count])
    assert pdist(opened.points[count::50]) == pytest.approx(pdist(closed.points[count::50]), abs=1e-6)
    moves = opened.points - closed.points
    assert np.abs(moves[count + skull.joint.hinge.pins[:2]]).max() < 1e-6
    _, back, up = moves[skull.landmarks["gnathion"].vertex]
    assert back > 15
    assert up < -10
    assert skull.opened(20).instance(coefficients).points == pytest.approx(opened.points, abs=1.5)


def test_the_closed_jaw_hardly_enters_the_cranium(skull, model):
    grid = Grid.around(skull.mean.points, 1.0, 2.0)
    jaw = skull.mean.part(np.arange(len(skull.mean.points)) >= len(model.mean.points))
    assert (voxelize(jaw, grid) & voxelize(model.mean, grid)).sum() < 0.01 * jaw.volume


@pytest.mark.parametrize(
    "call", [lambda m: m.truncated(5).opened(10), lambda m: m.opened(np.nan), lambda m: m.part("jaw")]
)
def test_a_missing_hinge_or_part_is_named(skull, call):
    with pytest.raises(cranioshape.InputError, match=r"hinge|degrees|cranium, mandible"):
        call(skull)


def test_a_saved_skull_comes_back_whole(skull, tmp_path):
    cranioshape.save_model(tmp_path / "skull.npz", skull)
    back = cranioshape.load_model(tmp_path / "skull.npz")
    assert np.array_equal(back.modes.basis, skull.modes.basis)
    assert (back.landmarks, back.info) == (skull.landmarks, skull.info)
    for name, part in skull.parts.items():
        assert np.array_equal(back.part(name).residual.weights, part.residual.weights)


def test_a_skull_saved_with_its_mouth_open_comes_back_so(skull, tmp_path):
    cranioshape.save_model(tmp_path / "skull.npz", skull.opened(15))
    assert cranioshape.load_model(tmp_path / "skull.npz").mean.points == pytest.approx(skull.opened(15).mean.points)


def test_labels_and_size(skull):
    assert len(skull.landmarks) >= 30
    assert set(skull.point_data["bone"]) == set(range(len(skull.info["bones"])))
    assert min(skull.info["regions"].values()) >= 20
    assert sum(file.stat().st_size for file in DEFAULT_MODEL.parent.iterdir()) < 25e6
    for name in skull.landmarks:
        side = {"left": 1, "right": -1}.get(name.rpartition("_")[2], 0)
        assert np.sign(at(skull, skull.mean, name)[0, 0].round(1)) == side, name
    profile = "bregma glabella nasion rhinion acanthion prosthion infradentale pogonion gnathion menton".split()  # noqa: SIM905
    assert (np.diff(at(skull, skull.mean, *profile)[:, 2]) <= 0).all()


def test_its_crania_measure_as_those_of_howells(model, shared):
    theirs = craniometrics.of_howells(shared / "data/tables/howells.csv")
    for key, (mean, sd) in craniometrics.of_model(model, 200).items():
        least, most, pooled = theirs[key]
        assert least < mean < most
        assert 1 / 1.5 < sd / pooled < 1.5


@pytest.mark.parametrize("mode", range(4))
def test_its_first_modes_neither_fold_nor_cross_the_tables(model, mode):
    for sd in (-3, 3):
        turned, thinnest = craniometrics.flaws(model, model.mode(mode, sd))
        assert turned == 0
        assert thinnest > 1
    assert craniometrics.flaws(model, model.mode(mode, 60))[1] < 0, "the check can fail"


@pytest.mark.slow
def test_a_fit_finds_an_open_jaw_and_carries_an_absent_one(skull, model):
    coefficients, count = np.random.default_rng(2).normal(size=skull.rank), len(model.mean.points)
    shape = skull.instance(coefficients, jaw_degrees=14)
    shape = shape.moved_to(some_pose(3, 0).apply(shape.points))
    grid = Grid.around(shape.points, 1.0, 12.0)
    result = cranioshape.fit(Volume(voxelize(shape, grid), grid).to_image(), model=skull)
    assert measures.distance_to((shape.points, shape.cells), result.surface.points[count:]).mean() < 0.6
    assert len(result.report["mandible"]["coefficients"]) == skull.part("mandible").rank

    completion = cranioshape.complete(shape.part(np.arange(len(shape.points)) < count), model=skull)
    alone = completion.fit
    assert alone.report["mandible"] is None
    assert alone.surface.points == pytest.approx(alone.pose.apply(skull.instance(alone.coefficients).points), abs=1e-2)
    assert completion.missing[count:].all()
    assert np.linalg.norm(completion.surface.points - alone.surface.points, axis=1)[count:].mean() < 2


def test_a_real_head_gets_both_parts_and_a_real_mandible_its_own(skull, shared):
    head = sitk.ReadImage(shared / "data/ct/visible_human_female.nrrd")
    result, mandible = cranioshape.fit(head, model=skull), skull.part("mandible")
    jaw = result.surface.points[-len(mandible.mean.points) :] - result.surface.normals[-len(mandible.mean.points) :]
    assert np.mean(measures.value_at(head, jaw) > 250) > 0.75
    mask = sitk.ReadImage(shared / "data/mandibles/validation/0522c0226.nrrd")
    points = cranioshape.fit(mask, model=mandible).surface.points
    assert measures.distance_to(measures.mask_surface(mask), points).mean() < 0.8
