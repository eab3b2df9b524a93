"""Calliper measurements of a model's crania beside Howells's, and whether its shapes are sound."""

import csv

import numpy as np
from scipy.spatial import cKDTree

import measures

NAMES = {"GOL": "Length", "XCB": "Breadth", "BBH": "Height", "ZYB": "Bizygomatic breadth"}


def calliper(model, points):
    """Greatest length from glabella, greatest breadth above the ears, basion to bregma, and across the arches."""
    at = {name: points[landmark.vertex] for name, landmark in model.landmarks.items()}
    x, y, z = model.mean.points.T
    zygion, porion = (model.mean.points[model.landmarks[f"{name}_left"].vertex] for name in ("zygion", "porion"))
    arches = (np.abs(y - zygion[1]) < 15) & (np.abs(z - zygion[2]) < 10)
    return {
        "GOL": np.linalg.norm(points[np.abs(x) < 1] - at["glabella"], axis=1).max(),
        "XCB": np.ptp(points[z > porion[2] + 20, 0]),
        "BBH": np.linalg.norm(at["basion"] - at["bregma"]),
        "ZYB": np.ptp(points[arches, 0]),
    }


def of_model(model, count=1000):
    """Per measurement, the mean and the SD over random shapes."""
    rng = np.random.default_rng(0)
    rows = [calliper(model, model.sample(rng).points) for _ in range(count)]
    return {key: (np.mean(values := [row[key] for row in rows]), np.std(values, ddof=1)) for key in NAMES}


def of_howells(file):
    """Per measurement, the least and the greatest population mean, and the pooled SD within populations.

    The sexes stay together, as they do in the model. Populations that were sampled from one sex are left out.
    """
    with file.open(encoding="latin-1", newline="") as stream:
        rows = list(csv.DictReader(stream))
    populations = {}
    for row in rows:
        populations.setdefault(row["Population"], []).append(row)
    mixed = [group for group in populations.values() if len({row["Sex"] for row in group}) == 2]
    figures = {}
    for key in NAMES:
        groups = [np.array([value for row in group if (value := float(row[key]))]) for group in mixed]
        means, squares = [group.mean() for group in groups], sum(group.var() * len(group) for group in groups)
        figures[key] = min(means), max(means), np.sqrt(squares / sum(len(group) - 1 for group in groups))
    return figures


def flaws(model, shape):
    """Triangles of the wall that have turned over, and the thinnest wall in mm: negative where the tables cross."""
    wall, inner, mean = model.point_data["wall"], model.point_data["inner"], model.mean
    turned = ((shape.cell_vectors * mean.cell_vectors).sum(1) < 0) & wall[mean.cells].all(1)
    outer = np.flatnonzero(wall & ~inner)
    under = np.flatnonzero(inner)[cKDTree(shape.points[inner]).query(shape.points[outer])[1]]
    normals = mean.smooth(measures.vertex_normals(shape.points, shape.cells), 2)[outer]
    return int(turned.sum()), float(((shape.points[outer] - shape.points[under]) * normals).sum(1).min())
