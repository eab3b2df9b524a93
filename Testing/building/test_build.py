"""Whole builds, of a synthetic bone."""

import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import blobs
import cranioshape
import measures
from cranioshape.cli.main import main
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize

TIPS = {"nose": (40, 8, 0), "ear": (-10, 36, 10), "tail": (-28, -20, -17), "top": (7, -10, 33)}


@cache
def population():
    surface = Volume(blobs.density((grid := blobs.grid_of(3, 3.0)).points).reshape(grid.shape), grid).isosurface(0.5)
    surface = surface.moved_to(surface.points.astype(float))
    return cranioshape.ShapeModel.from_kernel(
        surface, cranioshape.Gaussian(50, 2) + cranioshape.Gaussian(12, 0.6), rank=150
    )


def bone(seed):
    shape = population().sample(seed)
    return shape.moved_to(blobs.some_pose(3, seed).apply(shape.points))


def mask_of(shape, change=lambda values, points: values):
    grid = Grid.around(shape.points, 0.8, 16.0)
    return Volume(change(voxelize(shape, grid), grid.points.reshape(*grid.shape, 3)), grid).to_image()


def tips(shape):
    vertices = {name: np.linalg.norm(population().mean.points - tip, axis=1).argmin() for name, tip in TIPS.items()}
    return {name: shape.points[vertex] for name, vertex in vertices.items()}


class Counting(ThreadPoolExecutor):
    def __init__(self, crashing=None):
        super().__init__(2)
        self.names, self.crashing = [], crashing

    def submit(self, function, name, *rest):
        self.names.append(name)
        if name != self.crashing:
            return super().submit(function, name, *rest)
        future = Future()
        future.set_exception(RuntimeError("the worker died"))
        return future


@pytest.fixture(scope="module")
def lousy(tmp_path_factory):
    """A build from a folder with all that can go wrong, and one mesh as its reference."""
    root = tmp_path_factory.mktemp("lousy")
    (folder := root / "Klinik Süd").mkdir()
    cranioshape.write_mesh(root / "reference.ply", population().mean)
    cranioshape.write_landmarks(root / "reference.mrk.json", tips(population().mean))
    for seed, name in enumerate(
        ["Ada Smith.stl", "<b>&.PLY", "c.vtp", "d.obj", "e.vtk", "marked.stl", "misplaced.stl"]
    ):
        cranioshape.write_mesh(folder / name, bone(seed))
    cranioshape.write_landmarks(folder / "marked.fcsv", tips(bone(5)))
    cranioshape.write_landmarks(folder / "misplaced.csv", {k: v * (-1, -1, 1) for k, v in tips(bone(6)).items()})
    cranioshape.write_landmarks(folder / "e.csv", {"F-1": (0, 0, 0)})
    shape = bone(7)
    root_, way = tips(shape)["top"], shape.normals[np.linalg.norm(shape.points - tips(shape)["top"], axis=1).argmin()]
    spike = lambda v, p: v | (np.linalg.norm(p - root_ - ((p - root_) @ way).clip(0, 12)[..., None] * way, axis=-1) < 1)  # noqa: E731
    sitk.WriteImage(mask_of(shape, spike), folder / "spike.nrrd")
    bitten = lambda v, p: v & (np.linalg.norm(p - tips(bone(8))["nose"], axis=-1) > 18)  # noqa: E731
    sitk.WriteImage(mask_of(bone(8), bitten), folder / "bitten.nii.gz")
    sitk.WriteImage(sitk.Cast(mask_of(bone(9)), sitk.sitkInt16) * 2000 - 1000, folder / "ct.mha")
    sitk.WriteImage(mask_of(bone(2)), folder / "c again.nrrd")
    shutil.copy(folder / "d.obj", folder / "d (copy).obj")
    cranioshape.write_mesh(folder / "metres.stl", bone(10).moved_to(bone(10).points / 1000))
    (folder / "cut.nrrd").write_bytes((folder / "spike.nrrd").read_bytes()[:900])
    (folder / "notes.txt").write_text("not a scan")
    (folder / "2024.build").mkdir()
    cranioshape.write_mesh(folder / "2024.build/left.stl", bone(11).moved_to(bone(11).points * (-1, 1, 1)).flipped())
    return root, cranioshape.build_model(folder, root / "model.npz", reference=root / "reference.ply")


@pytest.fixture
def tidy(tmp_path):
    """Arguments for a build of five sound meshes, with a model as its reference."""
    (folder := tmp_path / "in").mkdir()
    for seed in range(5):
        cranioshape.write_mesh(folder / f"{seed}.vtp", bone(seed))
    cranioshape.save_model(tmp_path / "start.npz", population().truncated(20))
    return folder, tmp_path / "start.npz"


def same(first, second):
    a, b = np.load(first), np.load(second)
    return set(a) == set(b) and all(np.array_equal(a[name], b[name]) for name in a)


@pytest.mark.parametrize(
    ("name", "outcome", "said"),
    [
        ("Ada Smith.stl", "used", ""),
        ("<b>&.PLY", "used", ""),
        ("ct.mha", "used", ""),
        ("marked.stl", "used", ""),
        ("e.vtk", "used", "landmarks had no effect"),
        ("spike.nrrd", "repaired", "A spike"),
        ("bitten.nii.gz", "repaired", "Missing bone"),
        ("d (copy).obj", "refused", "copy of d.obj"),
        ("misplaced.stl", "refused", "RAS or LPS"),
        ("metres.stl", "refused", "in mm"),
        ("cut.nrrd", "refused", "damaged"),
        ("2024.build/left.stl", "refused", "other side"),
        ("notes.txt", "refused", "not a scan"),
    ],
)
@pytest.mark.slow
def test_each_case_has_its_outcome(lousy, name, outcome, said):
    (case,) = (case for case in lousy[1].report["cases"] if case["name"] == name)
    assert (case["outcome"], said in case["detail"]) == (outcome, True), case["detail"]


@pytest.mark.slow
def test_one_subject_in_two_forms_counts_once(lousy):
    cases = {case["name"]: case for case in lousy[1].report["cases"]}
    assert sorted("same subject" in cases[name]["detail"] for name in ("c.vtp", "c again.nrrd")) == [False, True]
    assert len(cases) == 16
    assert lousy[1].model.info["subjects"] == 9


@pytest.mark.slow
def test_the_model_is_of_the_population(lousy):
    model, truth = cranioshape.load_model(lousy[0] / "model.npz"), population()
    points = cranioshape.align(model.mean.points, truth.mean.points).apply(model.mean.points)
    assert measures.distance_to((truth.mean.points, truth.cells), points).mean() < 0.6
    real = cranioshape.ShapeModel.from_shapes([bone(seed) for seed in range(10)])
    across = [np.sqrt((m.modes.design(np.arange(len(points)), m.mean.normals) ** 2).sum(1)) for m in (model, real)]
    assert across[0].mean() == pytest.approx(across[1].mean(), rel=0.25)
    assert across[0].max() < 1.6 * across[1].max(), "neither the spike nor the bite is learned"
    assert set(model.landmarks) == set(TIPS)
    quality = lousy[1].report["quality"]["bone"]
    errors = quality["regions"]["all"]["generalisation_mm"]
    assert errors[-1] < 0.9 * errors[0]
    assert 0.88 < quality["coverage"] < 0.99


@pytest.mark.slow
def test_the_model_names_nobody_and_the_report_shows_names_as_text(lousy):
    root, build = lousy
    with np.load(root / "model.npz") as arrays:
        assert not re.search("Smith|Klinik|lousy|scores|stl", arrays["header"].tobytes().decode() + " ".join(arrays))
    page = (root / "model.build/report.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;.PLY" in page
    assert "<b>&" not in page
    assert (page.count("<svg"), page.count("<img")) == (4, 4 + 10)
    assert json.loads((root / "model.build/report.json").read_bytes())["cases"] == build.report["cases"]


@pytest.mark.slow
def test_only_what_changed_is_redone_and_nothing_stays_of_a_removed_case(tidy, tmp_path):
    def build(**options):
        with Counting(options.pop("crashing", None)) as executor:
            result = cranioshape.build_model(
                folder, folder / "model.npz", reference=start, executor=executor, **options
            )
        return executor.names, result

    folder, start = tidy
    _, first = build(crashing="4.vtp")
    assert "crashed" in first.report["cases"][4]["detail"]
    cranioshape.write_mesh(folder / "0.vtp", bone(20))
    (folder / "1.vtp").rename(folder / "renamed.vtp")
    (folder / "2.vtp").unlink()
    (template,) = folder.glob("model.build/cache/template-*")
    template.write_bytes(template.read_bytes()[:500])
    names, result = build(keep_subjects=True, rank=2)
    assert names == ["0.vtp", "4.vtp"]
    assert [case["outcome"] for case in result.report["cases"]] == ["used"] * 4
    assert len(list(folder.glob("model.build/cache/case-*"))) == 4
    scores = cranioshape.load_model(folder / "model.npz").info["scores"]["bone"]
    assert set(scores) == {"0.vtp", "3.vtp", "4.vtp", "renamed.vtp"}
    assert np.std(list(scores.values()), axis=0, ddof=1) == pytest.approx([1, 1], abs=0.05)
    again = cranioshape.build_model(folder, reference=folder / "model.npz", executor=ThreadPoolExecutor(2))
    assert "scores" not in again.model.info, "a reference does not pass its subjects on"


@pytest.mark.slow
def test_a_killed_build_resumes_to_the_same_model(tidy, tmp_path):
    def command(name):
        return [sys.executable, "-m", "cranioshape", "build", tidy[0], "-o", tmp_path / name, "--reference", tidy[1]]

    where = {"cwd": Path(cranioshape.__file__).parents[1], "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command("killed.npz"), "-j", "1"], **where) as process:
        while process.poll() is None and len(done := list(tmp_path.glob("killed.build/cache/case-*"))) < 2:
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "killed.npz").exists()
    stamps = [file.stat().st_mtime_ns for file in done]
    for name in ("killed.npz", "unbroken.npz"):
        subprocess.run(command(name), check=True, **where)
    assert same(tmp_path / "killed.npz", tmp_path / "unbroken.npz")
    assert [file.stat().st_mtime_ns for file in done] == stamps


@pytest.mark.slow
def test_a_dask_cluster_does_the_work(tidy, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    arguments = ["build", str(tidy[0]), "--reference", str(tidy[1]), "-o"]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
        assert main([*arguments, str(tmp_path / "dask.npz"), "--scheduler", address]) == 0
        assert cluster.scheduler.n_tasks == 5
    assert "5 used, 0 repaired, 0 refused." in capsys.readouterr().out
    assert cranioshape.load_model(tmp_path / "dask.npz").rank >= 4


@pytest.mark.slow
def test_size_can_be_removed(tidy):
    for seed, size in enumerate((0.92, 0.96, 1.0, 1.04, 1.08)):
        cranioshape.write_mesh(tidy[0] / f"{seed}.vtp", bone(seed).moved_to(bone(seed).points * size))
    kept, removed = (
        cranioshape.build_model(tidy[0], tidy[0] / "model.npz", reference=tidy[1], scale=scale).model
        for scale in (False, True)
    )
    spreads = [np.std([model.sample(seed).size for seed in range(40)]) for model in (kept, removed)]
    assert spreads[1] < 0.2 * spreads[0]
    assert removed.mean.size == pytest.approx(kept.mean.size, rel=0.01)


def test_nothing_but_an_earlier_build_is_replaced(tidy, tmp_path, capsys):
    before = tidy[1].read_bytes()
    (tmp_path / "empty").mkdir()
    (tmp_path / "start.build/cache").mkdir(parents=True)
    for arguments, said in (
        ([tidy[0], "-o", tidy[1]], "not from an earlier build"),
        ([tidy[0], "-o", tmp_path / "model.h5"], r"\.npz"),
        ([tmp_path / "nowhere", "-o", tmp_path / "m.npz"], "does not exist"),
        ([tmp_path / "empty", "-o", tmp_path / "m.npz"], "needs 3 usable cases. Found: 0"),
        ([tidy[0], "-o", tmp_path / "m.npz", "--reference", tmp_path / "none.stl"], "does not exist"),
        ([tidy[0], "-o", tmp_path / "m.npz", "--reference", tmp_path / "none.npz"], "does not exist"),
        ([tidy[0], "-o", tmp_path / "m.npz", "--reference", tidy[0]], "atlas has no frontal"),
        ([tidy[0], "-o", tmp_path / "m.npz", "-j", "0"], "above zero"),
    ):
        assert main(["build", *map(str, arguments)]) == 2
        assert re.search(said, capsys.readouterr().err)
    assert tidy[1].read_bytes() == before
    assert not (tmp_path / "m.npz").exists()


@pytest.mark.slow
def test_a_bone_of_a_few_millimetres_is_learned_too(tmp_path):
    def small(shape):
        return shape.moved_to(shape.points / 20)

    files = [tmp_path / f"{seed}.vtp" for seed in range(3)]
    for seed, file in enumerate(files):
        cranioshape.write_mesh(file, small(bone(seed)))
    cranioshape.write_mesh(tmp_path / "reference.vtp", small(population().mean))
    build = cranioshape.build_model(files, reference=tmp_path / "reference.vtp")
    assert [case["outcome"] for case in build.report["cases"]] == ["used"] * 3
    assert build.model.variability().mean() == pytest.approx(population().variability().mean() / 20, rel=0.7)
