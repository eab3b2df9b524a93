"""The learned predictor, on synthetic pairs whose rule is known."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import cranioshape
import measures
from cranioshape import InputError, Pose
from cranioshape.building.faces.heads import Head
from cranioshape.building.faces.pairs import find_pairs, rows_for
from cranioshape.building.faces.ridge import learn
from cranioshape.building.faces.train import learned_from
from cranioshape.cli.main import main
from cranioshape.head.face.prior import front_of
from cranioshape.workflows.face import face_on
from face_pairs import CHEEK_MM_PER_KG, NOSE_MODE, Population, table_of


@pytest.fixture(scope="module")
def population(skull):
    return Population(skull, cranioshape.load_predictor().face)


@pytest.fixture(scope="module")
def people(population):
    return {f"<b>{seed}": population.person(seed) for seed in range(32)}


@pytest.fixture(scope="module")
def training(population, people):
    heads, rows = {name: p.head for name, p in people.items()}, {name: p.attributes for name, p in people.items()}
    return learned_from(population.model, population.face, heads, rows)


def left_out_error(population, people, names=("age", "sex", "weight")):
    heads, table = [p.head for p in people], np.array([[p.attributes[name] for name in names] for p in people], float)
    errors = learn(population.model, population.face, heads, table).left_out - [head.departure for head in heads]
    return np.linalg.norm(errors[:, front_of(population.face)], axis=2).mean()


@pytest.mark.slow
def test_it_improves_with_attributes_and_with_more_pairs(population, people):
    everyone = list(people.values())
    few, blind, many = (left_out_error(population, *each) for each in ([everyone[:8]], [everyone, ()], [everyone]))
    assert many < 0.9 * few
    assert many < 0.7 * blind


def test_a_head_has_no_say_in_its_own_prediction_nor_where_it_was_not_seen(population, people):
    heads, lower = [p.head for p in people.values()][:7], population.face.mean.points[:, 2] < -40
    chin, nothing = population.face.landmarks["menton"].vertex, np.zeros((7, 0))
    heads[1] = replace(heads[1], seen=~lower)
    usual = learn(population.model, population.face, heads, nothing)
    heads[0] = replace(heads[0], departure=heads[0].departure * np.float32(1.02))
    heads[1] = replace(
        heads[1],
        departure=heads[1].departure + np.float32(50) * lower[:, None] * (np.arange(len(lower)) == chin)[:, None],
    )
    changed = learn(population.model, population.face, heads, nothing)
    assert changed.penalties == usual.penalties
    assert changed.left_out[0] == pytest.approx(usual.left_out[0], abs=1e-4)
    assert 1e-3 < np.abs(changed.left_out[2:] - usual.left_out[2:]).max() < 0.2


def test_a_saved_predictor_recovers_the_rule_on_a_stranger(population, training, tmp_path):
    cranioshape.save_predictor(tmp_path / "é.npz", training.predictor)
    stranger = population.person(1003)
    unknown = face_on(population.model, cranioshape.load_predictor(tmp_path / "é.npz"), stranger.under)
    face = unknown.with_attributes(**stranger.attributes | {"sex": "Male"})
    errors = np.linalg.norm(face.surface.points - stranger.skin.points, axis=1)
    front, cheek = front_of(population.face), population.cheek
    assert errors[front].mean() < 0.5 * np.linalg.norm(stranger.head.departure, axis=1)[front].mean()
    assert np.mean((errors < 1.96 * face.point_arrays["sd_mm"])[front]) > 0.85
    assert face.point_arrays["sd_mm"][cheek] < 0.8 * unknown.point_arrays["sd_mm"][cheek]
    light, heavy = (face.with_attributes(weight=kg).point_arrays["depth_mm"][cheek] for kg in (65, "187.4 lb"))
    assert (heavy - light) / 20 == pytest.approx(CHEEK_MM_PER_KG, rel=0.2)
    assert face.with_build("heavy").depths["mid-ramus_left"] > face.depths["mid-ramus_left"] + 1
    extreme = face.with_attributes(weight=3).with_build(-3)
    assert "outside the" in extreme.report["warnings"][0]
    assert measures.count_through(extreme.skull, extreme.sample(0)) == 0

    model, relation = population.model, training.predictor.relation
    short, long = (relation.on(model.mean, model.mode(NOSE_MODE, sd)).departure[population.nose] for sd in (-1, 1))
    assert short[1] - long[1] > 1


def test_the_report_names_the_best_and_the_worst_as_text(training):
    errors, summary = (
        {case["name"]: case["error_mm"] for case in training.report["cases"]},
        training.report["leave_one_out"],
    )
    assert [errors[summary["best"]], errors[summary["worst"]]] == [min(errors.values()), max(errors.values())]
    assert summary["error_mm"] < 0.5 * summary["default_error_mm"]
    assert f"The worst: &lt;b&gt;{summary['worst'][3:]}" in training.page
    assert "<b>1" not in training.page + json.dumps(training.predictor.info)


def test_a_damaged_or_foreign_predictor_is_refused(training, tmp_path):
    file = tmp_path / "p.npz"
    cranioshape.save_predictor(file, training.predictor)
    with pytest.raises(InputError, match="cranioshape-face-predictor"):
        cranioshape.load_model(file)
    arrays = dict(np.load(file))
    np.savez(file, **arrays | {"weights": arrays["weights"][:, 1:]})
    with pytest.raises(InputError, match="wrong shape"):
        cranioshape.load_predictor(file)
    newer = arrays["header"].tobytes().replace(b'"version": 1', b'"version": 2')
    np.savez(file, **arrays | {"header": np.frombuffer(newer, np.uint8)})
    with pytest.raises(InputError, match="newer release"):
        cranioshape.load_predictor(file)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged or not a face predictor"):
        cranioshape.load_predictor(file)


def test_the_face_is_fitted_to_a_skin_that_is_cut_or_inside_out_but_not_to_one_from_elsewhere(population, people):
    person = people["<b>3"]
    pose, upper = Pose(np.eye(3)[[1, 2, 0]], np.array([5.0, 80, -30])), person.skin.points[:, 2] > -85
    skull, skin = replace(person.under.skull, pose=pose), person.skin.moved_to(pose.apply(person.skin.points))
    head = Head.fitted(population.face, population.model.mean, skull, skin.part(upper).flipped())
    assert head.seen[upper].mean() > 0.9
    assert head.seen[person.skin.points[:, 2] < -92].mean() < 0.01
    assert (
        measures.distance_to((person.skin.points, skin.cells), (head.default + head.departure)[head.seen]).mean() < 0.2
    )
    with pytest.raises(InputError, match="one scan"):
        Head.fitted(population.face, population.model.mean, skull, skin.moved_to(skin.points + 14))


def folder_of(root, names):
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(number))
    return root


def test_files_pair_up_however_they_are_named(tmp_path):
    names = [
        "Ann_Skull.STL",
        "ann skin.ply",
        "bob/skull.obj",
        "bob/face.obj",
        "skulls x.nii",
        "bone-7.vtp",
        "skin-7.vtp",
    ]
    pairs, others = find_pairs(folder_of(tmp_path, [*names, "Skinner.nii.gz", "eve face.nii", "notes.txt"]))
    assert {pair.name: pair.skin and pair.skin.name for pair in pairs} == {
        "Ann": "ann skin.ply",
        "bob": "bob/face.obj",
        "7": "skin-7.vtp",
        "skulls x": None,
        "Skinner": None,
        "eve face": None,
    }
    assert list(others) == ["notes.txt"]


def test_subjects_are_found_as_a_spreadsheet_leaves_them():
    rows = {"7": 1, "ANN.nii.gz": 2, "bob": 3, "eve": 4}
    assert rows_for(["007", "ann", "site/bob/DICOM"], rows, "t") == ({"007": 1, "ann": 2, "site/bob/DICOM": 3}, ["eve"])
    with pytest.raises(InputError, match="bob could be bob/1, bob/2"):
        rows_for(["bob/1", "bob/2"], rows, "t")


@pytest.mark.parametrize(
    ("files", "table", "words"),
    [
        (["a_skull.stl", "a_skin.stl", "b.nii"], "", "needs 5 usable heads. Found: a, b."),
        (["a_skull.stl", "b_skull.stl", "b_skin.stl", "c_skin.stl"], "", "one skin: a_skull.stl, c_skin.stl."),
        (["anna.nii", "bob.nii"], "subject,age\nbob,3", "t.csv has no row for anna."),
        (["anna.nii", "bob.nii"], "subject,age\nbob,3\nana,4", "no head: ana (did you mean anna?)"),
        ([f"{name}.nii" for name in "abcde"], "", "Found: none. a: "),
    ],
)
def test_what_does_not_match_is_named_and_nothing_is_written(tmp_path, files, table, words):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(InputError) as raised, ThreadPoolExecutor(1) as executor:
        cranioshape.train_face_predictor(
            folder_of(tmp_path / "heads", files),
            tmp_path / "p.npz",
            attributes=(table and tmp_path / "t.csv") or None,
            executor=executor,
        )
    assert words in str(raised.value)
    assert not (tmp_path / "p.npz").exists()


@pytest.mark.slow
def test_the_commands_go_from_a_folder_to_a_face_and_resume(people, tmp_path, capsys):
    some, folder, file = (
        {name[3:]: person for name, person in list(people.items())[:6]},
        tmp_path / "heads",
        tmp_path / "p.npz",
    )
    for name, person in some.items():
        cranioshape.write_mesh(folder / f"{name}_skull.stl", person.skull)
        cranioshape.write_mesh(folder / f"{name}_skin.stl", person.skin)
    (folder / "table.csv").write_text(table_of(some))
    command = ["face-train", str(folder), "-o", str(file), "--attributes", str(folder / "table.csv")]
    assert main(command) == 0
    assert "Learned from 6 heads, with age, sex, weight." in capsys.readouterr().out
    fitted = {path: path.stat().st_mtime_ns for path in (tmp_path / "p.build/cache").iterdir()}
    assert main(command) == 0
    assert {path: path.stat().st_mtime_ns for path in fitted} == fitted
    assert np.nanmean(measures.read_surface(tmp_path / "p.build/errors.vtp")[2]["error_mm"]) < 1.5

    face = ["face", str(folder / "0_skull.stl"), "-o", str(tmp_path / "face"), "--weight", "80,5", "--sex", "f"]
    assert main(face) == 2
    assert main([*face, "--predictor", str(file), "--pictures"]) == 0
    report = json.loads((tmp_path / "face/report.json").read_bytes())
    assert report["settings"]["attributes"] == {"sex": "female", "weight": 80.5}
    assert "front.png" in report["files"]
