"""Learning from 500 synthetic crania: the steps of a build that hold all subjects at once, and `from_shapes`.

    python Testing/benchmarks/population.py

prints the table of docs/benchmarks.md. Registration is left out, since it takes the same time for each case.
"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from reconstruction import print_table

import cranioshape
from cranioshape.building.cache import Cache
from cranioshape.building.references import load_reference
from cranioshape.building.screening import screen
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.building.training import RANK, train

SUBJECTS = 500


def registered(model, rng):
    """A random skull with a relief of its own, whose scan ends at a random height."""
    shape = model.sample(rng)
    relief = model.mean.smooth(rng.normal(0, 1.5, len(shape.points)), 4)
    points = (shape.points + relief[:, None] * shape.normals).astype(np.float32)
    seen, none = points[:, 2] > rng.uniform(-80, -40), np.zeros(len(points), bool)
    misfit, nothing = np.zeros((len(points), 2), np.float16), np.empty((0, 4))
    return Subject(points, 0 * points, seen, seen, none, none, misfit, points[:0], np.eye(4), nothing)


def main():
    rows, rng = {}, np.random.default_rng(0)

    def timed(label, step):
        begun, result = time.perf_counter(), step()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        rows[label] = {"500 subjects, s": f"{time.perf_counter() - begun:.0f}", "Most memory so far, GB": f"{peak:.1f}"}
        return result

    with tempfile.TemporaryDirectory() as folder:
        template = Template(load_reference(None, Cache(Path(folder)))[0].part("cranium"))
        files = {str(number): Path(folder, f"{number}.npz") for number in range(SUBJECTS)}
        for file in files.values():
            np.savez(file, **vars(registered(template.model, rng)))
        findings = timed("Screening", lambda: screen(template, files))
        options = {"scale": False, "rank": RANK, "tell": lambda *_: None}
        timed("Learning, calibrating and cross-validating", lambda: train(template, files, findings, **options))
        shapes = [template.mean.moved_to(Subject.load(file).points) for file in files.values()]
        timed("`from_shapes`", lambda: cranioshape.ShapeModel.from_shapes(shapes, rank=RANK))
    print_table(dict, rows)


if __name__ == "__main__":
    main()
