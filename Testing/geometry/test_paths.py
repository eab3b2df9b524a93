"""Distances along surfaces, and the direction of curves."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from cranioshape.geometry.curves import oriented_curve
from cranioshape.geometry.geodesic import Geodesics
from cranioshape.geometry.surface import Surface, join


def sphere(radius, count=3000):
    height, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - height**2)
    points = radius * np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return Surface(points, ConvexHull(points).simplices)


def circle(radius, count, centre=0.0):
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return Surface.of_polygon(radius * np.column_stack([np.cos(angle), np.sin(angle)]) + centre)


@pytest.mark.parametrize("count", [3000, 600])
def test_paths_on_a_sphere_are_great_circles(count):
    surface, sites = sphere(50), np.random.default_rng(0).permutation(3000)[:count]
    paths, centres, directions = Geodesics.of(surface, sites), np.arange(140), surface.points[sites] / 50
    arcs = 50 * np.arccos((directions[centres] @ directions.T).clip(-1, 1))
    ratios = paths.within(centres, np.inf).toarray()[arcs > 1] / arcs[arcs > 1]
    assert ratios.mean() == pytest.approx(1, abs=0.015)
    assert 0.97 < ratios.min() < np.quantile(ratios, 0.99) < 1.06
    assert ratios.max() < 1.3
    near = paths.within(centres, 40).tocoo()
    listed = np.zeros(arcs.shape, bool)
    listed[near.coords] = True
    assert listed[arcs < 34].all()
    assert not listed[arcs > 41].any()


def test_no_path_crosses_a_thin_wall():
    wall, sites = join([sphere(50, 400), sphere(49, 400), sphere(5, 20)]), np.arange(0, 800, 2)
    paths = Geodesics.of(wall, sites)
    assert np.array_equal(np.sort(paths.within(np.array([0]), np.inf).indices), np.arange(200))
    assert np.array_equal(paths.owner[sites], np.arange(400))
    assert (paths.owner[800:] == -1).all()


@pytest.mark.parametrize("seed", range(4))
def test_loose_segments_enclose_their_outlines_less_their_holes(seed):
    rng, rings = np.random.default_rng(seed), [circle(10, 40), circle(6, 3), circle(1, 9), circle(3, 4, 30.0)]
    curve = join(rings)
    order = rng.permutation(len(curve.points))
    segments = rng.permuted(rng.permutation(np.argsort(order)[curve.cells]), axis=1)
    oriented = oriented_curve(curve.points[order], segments)
    assert oriented.is_watertight
    assert oriented.volume == pytest.approx(np.dot([1, -1, 1, 1], [ring.volume for ring in rings]))


def test_an_open_curve_runs_one_way():
    rng, arc = np.random.default_rng(0), Surface.of_polygon(circle(5, 30).points[:22], closed=False)
    oriented = oriented_curve(arc.points, rng.permuted(rng.permutation(arc.cells), axis=1))
    assert sorted(oriented.cells.tolist()) == arc.cells.tolist()
