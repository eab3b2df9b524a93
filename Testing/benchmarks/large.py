"""Each feature on small, usual and large inputs: in Python, as a command and in Slicer.

    python Testing/benchmarks/large.py WORK_DIR [WORDS...]

prints the table of docs/benchmarks.md, or the rows that hold any of the words. The inputs are kept in WORK_DIR,
and take 1 GB.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from arrivals import whole_head
from reconstruction import ROOT, SHARED, VALIDATION, print_table
from speed import run

import cranioshape
import cuts
import forms
from cranioshape.geometry.volume import Grid, Volume

INPUTS = {
    "fragment.stl": "a tenth of a vault",
    "usual.nrrd": "CT of a head",
    "body.nrrd": "CT of 512 x 512 x 1000",
    "usual.stl": "300,000 triangles",
    "fine.stl": "4.8 million triangles",
}
ROWS = {
    "reconstruct": list(INPUTS),
    "segment": ["usual.nrrd", "body.nrrd", "fine.stl"],
    "face": ["usual.nrrd", "body.nrrd", "fine.stl"],
    "register": ["usual.stl", "fine.stl"],
    "fit": ["usual.stl", "fine.stl"],
}
READ_STL = """
import sys, numpy, scipy.linalg, SimpleITK
from vtkmodules.vtkIOGeometry import vtkSTLReader
reader = vtkSTLReader()
reader.SetFileName(sys.argv[1])
reader.Update()
"""
CALL = """
import sys, time, cranioshape
feature = getattr(cranioshape, {"face": "predict_face"}.get(sys.argv[1], sys.argv[1]))
begun = time.perf_counter()
feature(*sys.argv[2:])
print(time.perf_counter() - begun)
"""


def write_inputs(folder):
    head = whole_head()
    sitk.WriteImage(head, folder / "usual.nrrd")
    with tempfile.TemporaryDirectory() as scratch:
        body, shape = Volume.of(sitk.ReadImage(forms.with_body(head, Path(scratch)))), np.array([1000, 512, 512])
    steps = body.grid.steps * ((np.array(body.grid.shape) - 1) / (shape - 1))[:, None]
    grid = Grid(tuple(shape), body.grid.origin, steps)
    sitk.WriteImage(Volume(body.resampled(grid).values.astype(np.int16), grid).to_image(), folder / "body.nrrd")
    mesh = forms.mesh_of(sitk.ReadImage(sorted((VALIDATION / "defective").iterdir())[1]))
    cranioshape.write_mesh(folder / "usual.stl", mesh)
    cranioshape.write_mesh(folder / "fine.stl", forms.with_triangles(mesh, 5_000_000))
    whole = sitk.ReadImage(sorted((VALIDATION / "complete").iterdir())[2]) != 0
    piece, _ = cuts.fragment(cuts.outer_table(whole, cranioshape.segment(whole)), 0.1, 0)
    cranioshape.write_mesh(folder / "fragment.stl", piece)
    cranioshape.write_mesh(folder / "mean.stl", cranioshape.load_model().part("cranium").mean)


def reported_seconds(*command):
    return float(subprocess.check_output(command, cwd=ROOT / "SkullModel").split()[-1])


def measure(feature, file, output):
    least = ["-c", READ_STL, file] if file.suffix == ".stl" else [SHARED / "tools/floor.py", file, f"{output}.nrrd"]
    files, floor = [file.with_name("mean.stl")] * (feature == "register") + [file], run(*least)[0]
    seconds, memory = run("-m", "cranioshape", feature, *files, "-o", output, codes=(0, 3))
    in_slicer = ROOT / ".venv-5.12/bin/python", Path(__file__).resolve().with_name("panel.py"), "--whole"
    has_panel = feature != "fit" and (feature, file.suffix) != ("segment", ".stl")
    return {
        "Floor, s": f"{floor:.1f}",
        "Command, s": f"{seconds:.1f}",
        "Ratio": f"{seconds / floor:.1f}",
        "Its memory, GB": f"{memory:.1f}",
        "Python, s": f"{reported_seconds(sys.executable, '-c', CALL, feature, *files):.1f}",
        "Slicer, s": f"{reported_seconds(*in_slicer, feature, *files):.1f}" if has_panel else "",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    args, rows = parser.parse_args(), {}
    (folder := args.work.resolve() / "large").mkdir(parents=True, exist_ok=True)
    if not (folder / "mean.stl").exists():  # the last to be written
        with ProcessPoolExecutor(1) as elsewhere:  # a child's peak memory starts at its parent's
            elsewhere.submit(write_inputs, folder).result()
    for feature, names in ROWS.items():
        for name in names:
            label = f"`{feature}`, {INPUTS[name]}"
            if any(words in label for words in args.words):
                with tempfile.TemporaryDirectory() as scratch:
                    rows[label] = measure(feature, folder / name, Path(scratch, "output"))
                print(label, *rows[label].values(), file=sys.stderr)
    print_table(dict, rows)


if __name__ == "__main__":
    main()
