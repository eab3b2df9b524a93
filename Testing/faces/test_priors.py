"""Other models of faces as priors, and FaceKit's download from a server on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.spatial import cKDTree

import cranioshape
import measures
from cranioshape import InputError, LowRankProcess, Pose, ShapeModel
from cranioshape.cli.main import main
from cranioshape.io import facekit
from cranioshape.workflows.face import face_on
from face_pairs import Population
from facekit_files import write_facekit


@pytest.fixture(scope="module")
def kit(shared):
    """In mm, with y up and z forward."""
    with np.load(shared / "data/face/ict_facekit/identity_mm.npz") as arrays:
        modes = np.moveaxis(arrays["modes"], 0, -1).astype(np.float32)
        return ShapeModel(arrays["triangles"], LowRankProcess(arrays["mean"].astype(float), modes))


@pytest.mark.filterwarnings("ignore:The modes in")
@pytest.mark.slow
def test_a_statismo_mask_in_another_frame_and_unit_follows_the_depths_and_keeps_off_the_bone(kit, skull, tmp_path):
    mask = kit.marginal(np.arange(6706)).truncated(40).moved(Pose(np.eye(3)[[1, 2, 0]], np.full(3, 1e5), 1000))
    cranioshape.save_model(tmp_path / "mask.h5", mask)
    predictor = cranioshape.load_predictor()
    under = Population(skull, predictor.face).person(2).under
    usual, face = (
        face_on(skull, predictor, under, p) for p in (None, cranioshape.load_face_prior(tmp_path / "mask.h5"))
    )
    assert 6690 < len(face.surface.points) <= 6706
    assert "vertex" not in face.depths
    assert np.mean([abs(depth - usual.depths[name]) for name, depth in face.depths.items()]) < 1.2
    nearest = cKDTree(usual.surface.points).query(face.surface.points)[1]
    assert np.median(face.point_arrays["sd_mm"] / usual.point_arrays["sd_mm"][nearest]) == pytest.approx(1, abs=0.25)
    assert face.with_depths({"pogonion": 16}).depths["pogonion"] == pytest.approx(16, abs=0.7)
    lean = face.with_build(-3)
    assert [measures.count_through(face.skull, each) for each in (lean.surface, lean.sample(1))] == [0, 0]


def test_a_model_of_something_else_is_no_prior(skull):
    with pytest.raises(InputError, match="Give a model of faces"):
        cranioshape.load_face_prior(skull.part("cranium").truncated(10))


@pytest.mark.slow
def test_facekit_s_folder_gives_its_model_and_a_damaged_one_names_the_file(shared, kit, tmp_path):
    folder = write_facekit(shared, tmp_path / "FaceXModel")
    read, skin = facekit.read_facekit(tmp_path), kit.marginal(np.arange(11_248))
    assert read.instance([1, -2]).points[:11_248] == pytest.approx(
        skin.instance([1, -2]).points[:, [0, 2, 1]] * (1, -1, 1), abs=0.02
    )
    assert cranioshape.load_face_prior(folder).info["licence"] == "MIT"
    (folder / "identity007.obj").write_bytes((folder / "identity007.obj").read_bytes()[:90_000])
    with pytest.raises(InputError, match=r"identity007\.obj is damaged"):
        cranioshape.load_face_prior(folder)
    (folder / "identity007.obj").unlink()
    with pytest.raises(InputError, match=r"lacks identity007\.obj"):
        cranioshape.load_face_prior(folder)


@pytest.fixture
def server(monkeypatch):
    """Serves its `files`, but for those with `faults`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.asked.append(name := self.path[1:])
            if name not in running.files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(running.files[name])))
            self.end_headers()
            return self.wfile.write(running.faults.get(name, bytes)(running.files[name]))

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.faults, running.asked = {}, {}, []
        running.address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize(("fault", "words"), [(lambda b: b[:500], "cut short"), (lambda b: b[::-1], "wrong checksum")])
def test_a_bad_transfer_leaves_no_file_and_the_next_try_resumes(server, tmp_path, fault, words):
    server.files, server.faults = {name: f"{name} v 1 2 3".encode() * 999 for name in "abc"}, {"b": fault}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in server.files.items()}
    with pytest.raises(InputError, match=f"/b arrived.*{words}"):
        facekit.fetch(checksums, server.address, tmp_path, print)
    assert [file.name for file in tmp_path.iterdir()] == ["a"]
    server.faults = {}
    facekit.fetch(checksums, server.address, tmp_path, print)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == server.files
    assert server.asked == list("abbc")
    (tmp_path / "c").write_text("the user's own")
    with pytest.raises(InputError, match="is not FaceKit's"):
        facekit.fetch(checksums, server.address, tmp_path, print)
    assert (tmp_path / "c").read_text() == "the user's own"


def test_the_pinned_checksums_pass_the_original_files(shared, server, tmp_path, capsys):
    original = shared / "data/face/ict_facekit"
    server.files = {file.name: file.read_bytes() for file in original.glob("*.obj")}
    assert main(["facekit", "-o", str(tmp_path), "--address", server.address]) == 2
    assert "identity001.obj could not be downloaded (HTTP Error 404" in capsys.readouterr().err
    assert {file.name for file in tmp_path.iterdir()} == set(server.files)
    pinned = json.loads(facekit._CHECKSUMS.read_bytes())
    assert (original / "SHA256SUMS").read_text().split() == [
        w for n, s in pinned.items() for w in (s, f"FaceXModel/{n}")
    ]
