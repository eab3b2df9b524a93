import json

import h5py
import numpy as np
import pytest

import cranioshape
from cranioshape.cli.main import main
from small_models import small_model

BALL = small_model(info={"name": "Ball", "terms": "CC0"})


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command line in a folder that holds ball.npz. Returns what it printed, on either stream."""
    monkeypatch.chdir(tmp_path)
    cranioshape.save_model("ball.npz", BALL)

    def command(line, *paths, code=0):
        assert main([*line.split(), *map(str, paths)]) == code
        out, err = capfd.readouterr()
        assert (out, err.count("\n")) == ("", 1) if code else not err
        return out + err

    return command


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_info_describes_the_shipped_model(run, skull):
    info = json.loads(run("info"))
    assert (info["points"], info["modes"], info["can_reconstruct"]) == (len(skull.mean.points), skull.rank, True)
    assert info["total_variance"] == pytest.approx((skull.modes.basis.astype(float) ** 2).sum())
    assert "CC BY-NC-SA" in info["terms"]
    assert "India" in info["provenance"]["population"]


@pytest.mark.parametrize("name", ["mandibles.h5", "scalismo_asm_model.h5"])
def test_info_gives_the_trace_of_a_foreign_covariance(run, shared, name):
    path = shared / "data/formats/statismo_h5" / name
    with h5py.File(path) as file:
        basis, variance = file["model/pcaBasis"][()].astype(float), file["model/pcaVariance"][()]
    info = json.loads(run("info", path))
    assert (3 * info["points"], info["modes"]) == basis.shape
    assert info["total_variance"] == pytest.approx((basis**2).sum(0) @ variance)
    assert (info["terms"], info["can_reconstruct"], info["provenance"]["source"]) == (None, False, name)


def test_a_model_keeps_its_variance_and_terms_through_every_format(run):
    assert "coefficients are not" in run("convert ball.npz a.h5")
    assert "Warning" not in run("convert a.h5 new/a.h5.json")
    assert "CC0" in run("convert new/a.h5.json a.npz")
    info = json.loads(run("info a.npz"))
    assert info["total_variance"] == pytest.approx(BALL.modes.covariance().trace())
    assert (info["terms"], info["provenance"]) == ("CC0", {"name": "Ball"})


def test_the_shipped_model_is_converted_with_its_terms_and_a_warning(run):
    out = run("convert default skull.h5")
    assert "CC BY-NC-SA" in out
    assert "reconstruct needs" in out
    assert "calibrated covariance" in run("reconstruct ball.npz -o out --model skull.h5", code=2)


def test_landmarks_keep_what_each_format_can_hold(run, tmp_path):
    uncertainty = {"stddevs": [3, 2, 1], "pcvectors": [[0, 0, 1], [0, 1, 0], [1, 0, 0]]}
    entry = {"id": "a", "coordinates": [1, 2, 3], "description": "tip, left", "uncertainty": uncertainty}
    (tmp_path / "a.json").write_text(json.dumps([entry]))
    run("convert a.json b.json")
    assert np.allclose(cranioshape.read_uncertainties("b.json")["a"], np.diag([1, 4, 9]))
    assert "lacks the uncertainties" in run("convert b.json c.mrk.json")
    run("convert c.mrk.json d.fcsv")
    run("convert d.fcsv e.json")
    assert json.loads((tmp_path / "e.json").read_bytes()) == [{k: v for k, v in entry.items() if k != "uncertainty"}]
    assert "lacks the descriptions" in run("convert e.json f.csv")


def test_a_mesh_in_ras_is_converted_to_lps(run, tmp_path):
    (tmp_path / "a.obj").write_text("# SPACE=RAS\nv 1 2 3\nv 4 5 6\nv 7 8 0\nf 1 2 3\n")
    run("convert a.obj a.ply")
    assert cranioshape.read_mesh("a.ply").points.tolist() == [[-1, -2, 3], [-4, -5, 6], [-7, -8, 0]]


def test_convert_replaces_a_file_only_by_force_and_never_its_input(run, tmp_path):
    (tmp_path / "mine.npz").write_text("mine")
    before = contents(tmp_path)
    assert "--force" in run("convert ball.npz mine.npz", code=2)
    assert "replace the input" in run("convert --force ball.npz", tmp_path / "ball.npz", code=2)
    assert "damaged" in run("convert --force mine.npz ball.npz", code=2)
    assert contents(tmp_path) == before
    run("convert --force ball.npz mine.npz")
    assert cranioshape.load_model("mine.npz").info == BALL.info


def test_samples_follow_their_seed_and_their_report(run, tmp_path):
    for folder, options in {"a": "-n 3 --seed 5", "b": "-n 2 --seed 5", "c": "--seed 6"}.items():
        run(f"sample --model ball.npz -o {folder} {options}")
    a, b, c = (contents(tmp_path / folder) for folder in "abc")
    assert a["sample-002.vtp"] == b["sample-002.vtp"] != a["sample-001.vtp"] != c["sample-001.vtp"]
    report = json.loads(a["report.json"])
    assert (len(report["coefficients"]), report["model"]["terms"]) == (3, "CC0")
    for name, coefficients in report["coefficients"].items():
        assert np.allclose(cranioshape.read_mesh(f"a/{name}").points, BALL.instance(coefficients).points, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "rows"),
    [("--mode 2", [[0, -3], [0], [0, 3]]), ("--mode 1 --sd -1.5", [[-1.5]]), ("--coefficients -1 0 2", [[-1, 0, 2]])],
)
def test_chosen_shapes(run, tmp_path, options, rows):
    run(f"sample --model ball.npz -o out --format ply {options}")
    for path, row in zip(sorted(tmp_path.glob("out/*.ply")), rows, strict=True):
        assert np.allclose(cranioshape.read_mesh(path).points, BALL.instance(row).points, atol=1e-4)


def test_samples_replace_earlier_ones_unless_those_were_edited(run, tmp_path):
    run("sample --model ball.npz -o out -n 3")
    run("sample --model ball.npz -o out --format obj")
    assert set(contents(tmp_path / "out")) == {"sample-001.obj", "report.json"}
    (tmp_path / "out/sample-001.obj").write_text("edited")
    assert "would be lost" in run("sample --model ball.npz -o out", code=2)
    assert (tmp_path / "out/sample-001.obj").read_text() == "edited"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("info nothing.h5", "does not exist"),
        ("convert ball.npz a.mat", "models, landmarks or meshes"),
        ("convert ball.npz a.stl", "file of meshes"),
        ("convert ball.npz a.csv", "file of landmarks"),
        ("sample --model ball.npz -o out -n 0", "count from 1"),
        ("sample --model ball.npz -o out --seed -1", "seed from 0"),
        ("sample --model ball.npz -o out --mode 6", "from 1 to 5"),
        ("sample --model ball.npz -o out --sd 2", "--mode"),
        ("sample --model ball.npz -o out --mode 1 --seed 2", "--seed"),
        ("sample --model ball.npz -o out --coefficients nan", "finite"),
        ("sample --model ball.npz -o out --coefficients 1 2 3 4 5 6", "6 coefficients"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, line, words):
    assert words in run(line, code=2)
    assert [path.name for path in tmp_path.iterdir()] == ["ball.npz"]
