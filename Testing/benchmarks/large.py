"""Time and memory on inputs of about ten times the usual size, as whole processes.

    python Testing/benchmarks/large.py

prints the table of docs/benchmarks.md. The inputs are made in a temporary folder, which takes 3 GB.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from arrivals import whole_head
from reconstruction import VALIDATION, print_table
from speed import run

import cranioshape
import forms
from cranioshape.geometry.volume import Grid, Volume


def write_inputs(folder):
    head = whole_head()
    sitk.WriteImage(head, folder / "usual.nrrd")
    body = Volume.of(sitk.ReadImage(forms.with_body(head, folder, 800.0)))
    shape = np.array([1400, 640, 640])
    grid = Grid(
        tuple(shape), body.grid.origin, body.grid.steps * ((np.array(body.grid.shape) - 1) / (shape - 1))[:, None]
    )
    sitk.WriteImage(Volume(body.resampled(grid).values.astype(np.int16), grid).to_image(), folder / "body.nrrd")
    mesh = forms.mesh_of(sitk.ReadImage(sorted((VALIDATION / "defective").iterdir())[0]))
    cranioshape.write_mesh(folder / "usual.stl", mesh)
    cranioshape.write_mesh(folder / "fine.stl", forms.with_triangles(mesh, 5_000_000))
    cranioshape.write_mesh(folder / "fine.ply", cranioshape.read_mesh(folder / "fine.stl"))
    basis = np.random.default_rng(0).standard_normal((len(mesh.points), 3, 400), np.float32)
    model = cranioshape.ShapeModel(mesh.cells, cranioshape.LowRankProcess(mesh.points, basis))
    cranioshape.save_model(folder / "model.npz", model)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), {}
        with ProcessPoolExecutor(1) as elsewhere:  # a child's peak memory starts at its parent's
            elsewhere.submit(write_inputs, folder).result()
        for label, command, name in (
            ("the Visible Human's head, with a synthetic defect", "reconstruct", "usual.nrrd"),
            ("the same on a synthetic body, 640 x 640 x 1400", "reconstruct", "body.nrrd"),
            ("an STL of 300,000 triangles", "reconstruct", "usual.stl"),
            ("an STL of 4.8 million", "reconstruct", "fine.stl"),
            ("a PLY of 4.8 million", "reconstruct", "fine.ply"),
            ("a model of 150,000 vertices and 400 modes", "sample", "model.npz"),
        ):
            given = ["--model"] * (command == "sample") + [folder / name]
            seconds, memory = run("-m", "cranioshape", command, *given, "-o", folder / f"{name}.out")
            size = f"{(folder / name).stat().st_size / 1e6:.0f}"
            rows[f"`{command}`, {label}"] = {
                "File, MB": size,
                "Time, s": f"{seconds:.1f}",
                "Memory, GB": f"{memory:.1f}",
            }
        print_table(dict, rows)


if __name__ == "__main__":
    main()
