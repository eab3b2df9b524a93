import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cranioshape import InputError, read_landmarks, read_uncertainties, write_landmarks
from cranioshape.io.conventions import LossWarning

RAS, LPS = np.array([-1, -1, 1]), np.ones(3)
NAMES = ["p.mrk.json", "p.FCSV", "p.json", "p.csv"]
POINTS = [("nasion", [0.1, -1e-7, 1 / 3]), ('é, "left"', [4.0, 5.0, -6.0]), ("7", [7.0, 8.0, 9.0])]


def read_text(folder, text, name="p.csv"):
    (folder / name).write_bytes(text.encode())
    return read_landmarks(folder / name)


@pytest.mark.parametrize(
    ("name", "label", "first", "signs"),
    [
        ("formats/fcsv/afids_v4.6_cs0.fcsv", 11, 1, RAS),
        ("formats/fcsv/afids_v4.10_cs0.fcsv", 11, 1, RAS),
        ("formats/fcsv/afids_v4.11_RAS.fcsv", 11, 1, RAS),
        ("formats/fcsv/slicer_L1.fcsv", 11, 1, RAS),
        ("formats/fcsv/slicer3.fcsv", 0, 1, RAS),
        ("formats/fcsv/statismo_hand-1.fcsv", None, 0, LPS),
        ("formats/scalismo_json/landmarks.csv", 0, 1, LPS),
        ("hands/landmarks/hand-1.csv", 0, 1, LPS),
        ("hands/landmarks/hand-2.csv", 0, 1, LPS),
    ],
)
def test_real_tables_give_their_rows_in_lps(shared, name, label, first, signs):
    rows = np.genfromtxt(shared / "data" / name, str, delimiter=None if label is None else ",")
    labels, positions = zip(*read_landmarks(shared / "data" / name), strict=True)
    assert list(labels) == ([""] * len(rows) if label is None else list(rows[:, label]))
    assert np.array_equal(positions, rows[:, first : first + 3].astype(float) * signs)


@pytest.mark.parametrize(("space", "signs"), [("LPS", LPS), ("RAS", RAS)])
def test_real_markups_give_their_points_in_lps(shared, space, signs):
    path = shared / f"data/formats/mrk_json/afids_v1.0.0_{space}.mrk.json"
    points = json.loads(path.read_bytes())["markups"][0]["controlPoints"]
    assert read_landmarks(path) == [(point["label"], list(point["position"] * signs)) for point in points]
    assert read_uncertainties(path) == {}


@pytest.mark.parametrize("name", ["gingr_femur", "gingr_femur_target", "landmarks", "landmarks2"])
def test_real_scalismo_files_give_their_points_and_uncertainties(shared, name):
    path = shared / f"data/formats/scalismo_json/{name}.json"
    assert read_landmarks(path) == [(each["id"], each["coordinates"]) for each in json.loads(path.read_bytes())]
    expected = {} if "femur" in name else {"two": np.diag([1, 4, 9]).tolist()}
    assert {label: matrix.tolist() for label, matrix in read_uncertainties(path).items()} == expected


@pytest.mark.parametrize("name", ["mrk_json/markups-schema-v1.0.3.json", "hdf5_json/sampleFile.json"])
def test_real_json_of_another_kind_is_refused(shared, name):
    with pytest.raises(InputError, match="cannot be read as landmarks"):
        read_landmarks(shared / "data/formats" / name)


@pytest.mark.parametrize("name", NAMES)
def test_points_come_back_exactly(tmp_path, name):
    write_landmarks(str(tmp_path / name), POINTS)
    assert read_landmarks(str(tmp_path / name)) == POINTS
    write_landmarks(tmp_path / name, {"flat": np.array([1, 2])})
    assert read_landmarks(tmp_path / name) == [("flat", [1, 2] if name == "p.json" else [1, 2, 0])]


def test_an_uncertainty_is_written_as_scalismos_axes_or_its_loss_is_told(tmp_path):
    axes = Rotation.from_rotvec([0.3, 0.5, 0.7]).as_matrix()
    covariance = axes @ np.diag([9, 4, 1]) @ axes.T
    write_landmarks(tmp_path / "p.json", POINTS, {"nasion": covariance})
    stored = json.loads((tmp_path / "p.json").read_bytes())[0]["uncertainty"]
    assert stored["stddevs"] == pytest.approx([3, 2, 1])
    assert np.allclose(np.abs(stored["pcvectors"] @ axes), np.eye(3))
    assert np.allclose(read_uncertainties(tmp_path / "p.json")["nasion"], covariance)
    with pytest.warns(LossWarning, match="uncertainties"):
        write_landmarks(tmp_path / "p.csv", POINTS, {"nasion": covariance})


@pytest.mark.parametrize(
    "text",
    [
        "a,1.5,2,3\n",
        "\ufeffLabel,X,Y,Z,,\r\n\r\na,1.5,2,3,,\r\n,,,,,\r\n",
        "Patient 4, first visit\n\nname;x;y;z\na;1,5;2;3\n",
        'label,x,y,z\n"a","1,5","2","3"\n',
        "z\tx\ty\tid\tname\n3\t1.5\t2\t1\ta\n",
        "a  1.5 2   3",
        "point,x (cm),y (cm),z [mm]\na,0.15,0.2,3\n",
        "label,l,p,s,defined,selected,visible,locked,description\na,1.5,2,3,1,1,1,0,\nb,0,0,0,0,1,1,0,\n",
        "label,r,a,s\na,-1.5,\N{MINUS SIGN}2,3\n",
        "# CoordinateSystem = RAS\na,-1.5,-2,3\n",
        "# CoordinateSystem = 0\n# columns = label,x,y,z,sel,vis\na,-1.5,-2,3,1,1\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_point(tmp_path, text):
    assert read_text(tmp_path, text) == [("a", [1.5, 2, 3])]


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1,4,5,6\n", [("1", [4, 5, 6])]),
        ("a,4,5\n", [("a", [4, 5])]),
        ("4.5,5,6\n", [("", [4.5, 5, 6])]),
        ("x,y\n4,5\n", [("", [4, 5])]),
    ],
)
def test_labels_and_the_third_coordinate_are_optional(tmp_path, text, points):
    assert read_text(tmp_path, text) == points


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("p.csv", "1,4,5\n2,6,7\n", "labels or x"),
        ("p.csv", "1.5,2.5,3.5,1\n", "four numbers and no label"),
        ("p.csv", "a,1,5,2,5,3,5\n", "line 1 is not a label and coordinates"),
        ("p.csv", "a,1,2,3\nb,1,5,2,3\n", "line 2 has 5 columns"),
        ("p.csv", "a,1,2,3\nb,1,2\n", "line 2"),
        ("p.csv", "label,x,y,z\na,1,nan,3\n", "line 2"),
        ("p.csv", "label,x (in),y (in),z (in)\na,1,2,3\n", "unit 'in'"),
        ("p.csv", "label,x,y,z,r,a,s\na,1,2,3,-1,-2,3\n", "more than one set"),
        ("p.csv", "# exported in RAS\na,1,2,3\n", "mentions RAS"),
        ("p.csv", "# CoordinateSystem = RAS\nlabel,l,p,s\na,1,2,3\n", "named as in LPS"),
        ("p.csv", "label,x,y,z\n", "no placed point"),
        ("p.fcsv", "# CoordinateSystem = IJK\n1,1,2,3,0,0,0,1,1,1,0,a,,\n", "neither LPS nor RAS"),
        ("p.fcsv", "1,1,5,2,5,3,5,0,0,0,1,1,1,0,a,,\n", "line 1 has more than 14"),
        ("p.json", '[{"id": "a", "coordinates": [1, 2]}, {"id": "b", "coordinates": [1, 2, 3]}]', "some 3"),
        ("p.mrk.json", '{"markups": [{"controlPoints": [{"positionStatus": "placed"}]}]}', "status 'placed'"),
        ("p.json", '[{"id": "a", "coordinates": "123"}]', "'a' has '123'"),
        (
            "p.json",
            '[{"id": "a", "coordinates": [1, 2], "uncertainty": {"stddevs": [1, 1], "pcvectors": [[1, 0], [1, 0]]}}]',
            "orthonormal",
        ),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, text, words):
    with pytest.raises(InputError, match=words):
        read_text(tmp_path, text, name)


def test_unplaced_points_are_left_out(tmp_path):
    points = [{"label": "a", "position": [1, 2, 3]}, {"label": "b", "position": "", "positionStatus": "missing"}]
    assert read_text(tmp_path, json.dumps({"markups": [{"controlPoints": points}]}), "p.mrk.json") == [("a", [1, 2, 3])]
    rows = "1,1,2,3,0,0,0,1,1,1,0,a,,,2,0\r\n\r\n2,9,9,9,0,0,0,1,1,1,0,b,,,0,0\r\n"
    assert read_text(tmp_path, "\ufeff# CoordinateSystem = LPS\r\n" + rows, "p.fcsv") == [("a", [1, 2, 3])]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([],), "no point"),
        (({"a": [1, 2, np.inf]},), "numbers"),
        (({"#1": [1, 2, 3]},), "comment"),
        ((POINTS, {"nasion": -np.eye(3)}), "not a covariance"),
        ((POINTS, {"inion": np.eye(3)}), "no position"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(tmp_path, arguments, words):
    with pytest.raises(InputError, match=words):
        write_landmarks(tmp_path / "p.csv", *arguments)
    assert not list(tmp_path.iterdir())
