"""Time and memory at the default model's vertex count and at ten times it.

    python Testing/benchmarks/scaling.py

prints the table of docs/benchmarks.md. Run it on an idle machine with 6 GB free. Memory is the peak of what Python and
numpy allocate during a step, measured in a run of its own since tracing slows it.
"""

import argparse
import tempfile
import timeit
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import cranioshape
from cranioshape.io.conventions import LossWarning

SHAPES, OBSERVED = 20, 200


def subdivided(model, factor):
    """The same model on `factor` times the vertices, by cutting the largest triangles in three at their centres."""
    count, cells = len(model.mean.points), model.cells
    interpolation = sparse.eye_array(count, format="csr", dtype=np.float32)
    while (wanted := round(factor * count) - interpolation.shape[0]) > 0:
        surface = cranioshape.Surface(interpolation @ model.mean.points, cells)
        order = np.argsort(-np.linalg.norm(surface.cell_vectors, axis=1))
        cut, kept = cells[order[:wanted]], cells[order[wanted:]]
        centres = interpolation.shape[0] + np.arange(len(cut))
        interpolation = sparse.vstack([interpolation, sum(interpolation[corner] for corner in cut.T) / 3], "csr")
        thirds = [np.column_stack([cut[:, side - 1], cut[:, side], centres]) for side in range(3)]
        cells = np.concatenate([kept, *thirds]).astype(np.int32)
    basis = (interpolation @ model.modes.basis.reshape(count, -1)).reshape(-1, 3, model.rank)
    modes = cranioshape.LowRankProcess(interpolation @ model.mean.points, basis.astype(np.float32, copy=False))
    return cranioshape.ShapeModel(cells, modes)


def steps(model, folder, endings):
    """Each step by name, in an order in which a file is written before it is read."""
    rng = np.random.default_rng(0)
    shapes = [model.sample(rng) for _ in range(SHAPES)]
    vertices = np.linspace(0, len(model.mean.points) - 1, OBSERVED).astype(int)
    for ending in endings:
        file = folder / f"model{ending}"
        yield f"`save_model`, `{ending}`", lambda file=file: cranioshape.save_model(file, model)
        yield f"`load_model`, `{ending}`", lambda file=file: cranioshape.load_model(file)
    yield "`sample`", lambda: model.sample(rng)
    yield f"`posterior`, {OBSERVED} points", lambda: model.posterior(vertices, shapes[0].points[vertices], 1.0)
    yield f"`from_shapes`, {SHAPES} shapes", lambda: cranioshape.ShapeModel.from_shapes(shapes)
    yield "`fit`, to a mesh as fine", lambda: cranioshape.fit(shapes[0], model=model)


def measured(step, repeats):
    """The shortest time in s, and the peak memory in MB."""
    seconds = min(timeit.repeat(step, number=1, repeat=repeats))
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--factor", type=float, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="also Scalismo's format: minutes, and 10 GB of memory")
    args = parser.parse_args()
    warnings.simplefilter("ignore", LossWarning)
    endings, counts, runs = [".npz", ".h5", *[".h5.json"] * args.json], [], []
    for factor in (1, args.factor):
        model = subdivided(cranioshape.load_model().part("cranium"), factor)
        counts.append(f"{len(model.mean.points):,}")
        with tempfile.TemporaryDirectory() as folder:
            runs.append({name: measured(step, args.repeats) for name, step in steps(model, Path(folder), endings)})
    few, many = counts
    print(f"| Step | s at {few} vertices | s at {many} | Ratio | MB at {few} | MB at {many} | Ratio |")
    print("|---" * 7 + "|")
    for name, (seconds, memory) in runs[0].items():
        slower, larger = runs[1][name]
        times = f"{seconds:.3f} | {slower:.3f} | {slower / seconds:.1f}"
        print(f"| {name} | {times} | {memory:.1f} | {larger:.1f} | {larger / memory:.1f} |")


if __name__ == "__main__":
    main()
