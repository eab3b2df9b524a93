"""How closely the skull model fits skulls and mandibles that it has not seen, from its modes and by local fitting.

    python Testing/benchmarks/fitting.py

prints the table of docs/benchmarks.md. Run it on an idle machine.
"""

import sys
import time

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, print_table
from scipy.spatial import cKDTree

import cranioshape
import measures
from damage import scanned

MARGIN_MM, REACH_MM, CLEAR_MM = 3.0, 5.0, 15.0


def zones_of(model):
    wall = model.point_data.get("wall")
    return (
        {"mandible": np.ones(len(model.mean.points), bool)} if wall is None else {"vault": wall, "base and face": ~wall}
    )


def errors(image, fits, zones):
    """Per fit and zone, mean distances by area in the scan: to the bone, and back, from exposed bone and from all.

    From a skull, back counts only bone within 5 mm of the first fit, which leaves out jaw, spine and tubes.
    Exposed bone has 15 mm of room before it. The rest mostly lines pores, air cells and sinuses, which the model lacks.
    """
    bone, alone = measures.mask_surface(image), "mandible" in zones

    def inside(points):
        return np.ones(len(points), bool) if alone else scanned(image, points, MARGIN_MM)

    there = measures.by_area(bone, 30_000, inside)
    there = there[alone | (measures.distance_to((fits[0].points, fits[0].cells), there) < REACH_MM)]
    normals = measures.vertex_normals(*bone)[cKDTree(bone[0], balanced_tree=False).query(there)[1]]
    normals *= np.sign(np.linalg.det(measures.index_to_world(image)))
    steps = np.arange(1, CLEAR_MM, 0.4)
    exposed = alone | ~np.any([measures.value_at(image, there + mm * normals) for mm in steps], axis=0)
    rows = []
    for fit in fits:
        surface, vertices = (fit.points, fit.cells), cKDTree(fit.points)
        here = measures.by_area(surface, 30_000, inside)
        forth, back = measures.distance_to(bone, here), measures.distance_to(surface, there)
        sides = [(zone[vertices.query(here)[1]], zone[vertices.query(there)[1]]) for zone in zones.values()]
        rows.append([[forth[a].mean(), back[b & exposed].mean(), back[b].mean()] for a, b in sides])
    return np.array(rows)


def run_case(model, file, methods=(False, True)):
    """(methods, zones, 4): the three errors, and the seconds."""
    image, fits, seconds = sitk.ReadImage(file), [], []
    for local in methods:
        start = time.perf_counter()
        fits.append(cranioshape.fit(image, model=model, local=local).surface)
        seconds.append(time.perf_counter() - start)
    rows = errors(image, fits, zones_of(model))
    print(file.stem, rows.round(2).tolist(), file=sys.stderr)
    return np.concatenate([rows, np.broadcast_to(np.reshape(seconds, (-1, 1, 1)), (*rows.shape[:2], 1))], axis=2)


def summarise(rows):
    forth, exposed, back = np.mean(rows, axis=0)[:3]
    return {
        "Fit to bone": f"{forth:.2f}",
        "Exposed bone to fit": f"{exposed:.2f}",
        "Both ways": f"{(forth + exposed) / 2:.2f}",
        "Worst case": f"{rows[:, :2].mean(1).max():.2f}",
        "Both ways, with cavities": f"{(forth + back) / 2:.2f}",
        "Time, s": f"{np.median(rows[:, -1]):.2f}",
    }


def main():
    results, folders = {}, (VALIDATION / "complete", SHARED / "data/mandibles/validation")
    for model, folder in zip(cranioshape.load_model().parts.values(), folders, strict=True):
        rows = np.array([run_case(model, file) for file in sorted(folder.glob("*.nrrd"))])
        for place, zone in enumerate(zones_of(model)):
            results |= {f"{zone}, modes": rows[:, 0, place], f"{zone}, local": rows[:, 1, place]}
    print_table(summarise, results)


if __name__ == "__main__":
    main()
