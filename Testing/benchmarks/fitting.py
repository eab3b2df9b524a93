"""Local beside global fitting of the skull model to the validation skulls.

    python Testing/benchmarks/fitting.py

prints the table of docs/benchmarks.md. Run it on an idle machine.
"""

import sys
import time

import numpy as np
import SimpleITK as sitk
from reconstruction import VALIDATION, print_table
from scipy.spatial import cKDTree

import cranioshape
import measures

MARGIN_MM, REACH_MM = 3.0, 5.0


def errors(model, image, fits):
    """Per fit, mean distances by area inside the scan: from the fit to the bone, and back, for braincase and all.

    Back counts only bone within 5 mm of the global fit, which leaves out jaw, spine and tubes for both alike.
    """
    bone = measures.mask_surface(image)
    size, inverse = np.array(image.GetSize()), np.linalg.inv(measures.index_to_world(image))
    low, high = (pick((bone[0] - image.GetOrigin()) @ inverse, axis=0) for pick in (np.min, np.max))

    def scanned(points):
        index, margin = (points - image.GetOrigin()) @ inverse, MARGIN_MM / np.array(image.GetSpacing())
        ends = np.array([[0, 0, low[2]], [*size[:2], size[2] if high[2] < size[2] - 3 else high[2]]])
        return ((index > ends[0] + margin) & (index < ends[1] - margin)).all(1)

    first, wall = (fits[0].points, fits[0].cells), model.point_data["wall"]
    there = measures.by_area(bone, 30_000, scanned)
    there = there[measures.distance_to(first, there) < REACH_MM]
    rows = []
    for fit in fits:
        surface = fit.points, fit.cells
        here = measures.by_area(surface, 30_000, scanned)
        ways = [
            (measures.distance_to(other, points), wall[cKDTree(around).query(points)[1]])
            for points, other, around in ((here, bone, fit.points), (there, surface, first[0]))
        ]
        rows.append([*(distances.mean() for distances, _ in ways), *(distances[on].mean() for distances, on in ways)])
    return rows


def run_case(model, file):
    image, fits, seconds = sitk.ReadImage(file), [], []
    for local in (False, True):
        start = time.perf_counter()
        fits.append(cranioshape.fit(image, model=model, local=local).surface)
        seconds.append(time.perf_counter() - start)
    rows = [[*row, taken] for row, taken in zip(errors(model, image, fits), seconds, strict=True)]
    print(file.stem, np.round(rows, 2).tolist(), file=sys.stderr)
    return rows


def summarise(rows):
    there, back, wall_there, wall_back, _ = np.mean(rows, axis=0)
    return {
        "Whole skull, mm": f"{(there + back) / 2:.2f}",
        "Fit to bone": f"{there:.2f}",
        "Bone to fit": f"{back:.2f}",
        "Braincase, mm": f"{(wall_there + wall_back) / 2:.2f}",
        "Time, s": f"{np.median(rows, axis=0)[-1]:.2f}",
    }


def main():
    model = cranioshape.load_model()
    rows = np.array([run_case(model, file) for file in sorted(VALIDATION.glob("complete/*.nrrd"))])
    print_table(summarise, {"global": rows[:, 0], "local": rows[:, 1]})


if __name__ == "__main__":
    main()
