"""The yardsticks must be able to fail."""

import numpy as np
import pytest

import measures
from cases import ball
from cranioshape.geometry.surface import Surface, join
from cranioshape.io.meshes import write_stl

SPHERE = ball(8).isosurface(0)


def report(surface, tmp_path):
    write_stl(tmp_path / "solid.stl", surface)
    return measures.solid_report(tmp_path / "solid.stl")


def test_a_sphere_is_sound(tmp_path):
    volume = pytest.approx(4 / 3 * np.pi * 8**3, rel=0.02)
    assert report(SPHERE, tmp_path) == {"watertight": True, "shell_volumes": [volume], "crossings": 0}


def test_holes_voids_and_crossings_are_seen(tmp_path):
    assert not report(Surface(SPHERE.points, SPHERE.cells[1:]), tmp_path)["watertight"]
    void = Surface(SPHERE.points / 2, SPHERE.cells[:, ::-1])
    assert min(report(join([SPHERE, void]), tmp_path)["shell_volumes"]) < 0
    assert report(join([SPHERE, SPHERE.moved_to(SPHERE.points + 3.3)]), tmp_path)["crossings"] > 50


def test_distances_are_to_triangles_and_not_to_vertices():
    directions = np.random.default_rng(0).normal(size=(200, 3))
    queries = 8.1 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    assert measures.distance_to((SPHERE.points, SPHERE.cells), queries) == pytest.approx(0.12, abs=0.04)
