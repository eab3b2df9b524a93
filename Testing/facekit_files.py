"""ICT FaceKit's folder, written again from the arrays in ../shared, which has only two of its 101 files."""

import numpy as np


def write_facekit(shared, folder):
    original = shared / "data/face/ict_facekit"
    folder.mkdir(parents=True)
    for name in ("generic_neutral_mesh.obj", "identity000.obj"):
        (folder / name).write_bytes((original / name).read_bytes())
    with np.load(original / "identity_mm.npz") as arrays:
        mean, modes = arrays["mean"], arrays["modes"]
    for number, mode in enumerate(modes[1:], 1):
        text = "v %.5f %.5f %.5f\n" * len(mean) % tuple(((mean + mode) / 10).ravel().tolist())
        (folder / f"identity{number:03}.obj").write_text(text)
    return folder
