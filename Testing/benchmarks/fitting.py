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

MARGIN_MM, REACH_MM, CLEAR_MM = 3.0, 5.0, 15.0


def errors(image, fits):
    """Per fit, mean distances by area in the scan: from the fit to the bone, and back, from exposed bone and from all.

    Back counts only bone within 5 mm of the global fit, which leaves out jaw, spine and tubes for both alike.
    Exposed bone has 15 mm of room before it. The rest mostly lines pores, air cells and sinuses, which the model lacks.
    """
    bone = measures.mask_surface(image)
    size, inverse = np.array(image.GetSize()), np.linalg.inv(measures.index_to_world(image))
    low, high = (pick((bone[0] - image.GetOrigin()) @ inverse, axis=0) for pick in (np.min, np.max))

    def scanned(points):
        index, margin = (points - image.GetOrigin()) @ inverse, MARGIN_MM / np.array(image.GetSpacing())
        ends = np.array([[0, 0, low[2]], [*size[:2], size[2] if high[2] < size[2] - 3 else high[2]]])
        return ((index > ends[0] + margin) & (index < ends[1] - margin)).all(1)

    there = measures.by_area(bone, 30_000, scanned)
    there = there[measures.distance_to((fits[0].points, fits[0].cells), there) < REACH_MM]
    normals = measures.vertex_normals(*bone)[cKDTree(bone[0], balanced_tree=False).query(there)[1]]
    normals *= np.sign(np.linalg.det(inverse))
    exposed = ~np.any([measures.value_at(image, there + mm * normals) for mm in np.arange(1, CLEAR_MM, 0.4)], axis=0)
    rows = []
    for fit in fits:
        surface = fit.points, fit.cells
        back = measures.distance_to(surface, there)
        forth = measures.distance_to(bone, measures.by_area(surface, 30_000, scanned))
        rows.append([forth.mean(), back[exposed].mean(), back.mean(), exposed.mean()])
    return rows


def run_case(model, file):
    image, fits, seconds = sitk.ReadImage(file), [], []
    for local in (False, True):
        start = time.perf_counter()
        fits.append(cranioshape.fit(image, model=model, local=local).surface)
        seconds.append(time.perf_counter() - start)
    rows = [[*row, taken] for row, taken in zip(errors(image, fits), seconds, strict=True)]
    print(file.stem, np.round(rows, 2).tolist(), file=sys.stderr)
    return rows


def summarise(rows):
    forth, exposed, back = np.mean(rows, axis=0)[:3]
    return {
        "Fit to bone": f"{forth:.2f}",
        "Exposed bone to fit": f"{exposed:.2f}",
        "Both ways": f"{(forth + exposed) / 2:.2f}",
        "Both ways, with cavities": f"{(forth + back) / 2:.2f}",
        "Time, s": f"{np.median(rows, axis=0)[-1]:.2f}",
    }


def main():
    model = cranioshape.load_model()
    rows = np.array([run_case(model, file) for file in sorted(VALIDATION.glob("complete/*.nrrd"))])
    print_table(summarise, {"global": rows[:, 0], "local": rows[:, 1]})


if __name__ == "__main__":
    main()
