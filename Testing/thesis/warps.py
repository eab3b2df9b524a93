"""Experiments with registration (chapter 4)."""

import itertools

import numpy as np

import cranioshape
from cranioshape import BSpline, Gaussian, Multiscale, Wu
from cranioshape.geometry.volume import Grid
from thesis.experiment import FAINT, OTHER, RESULT, TARGET, Experiment, draw_curves, draw_grid, panels
from thesis.hands import held_out, load_hands, without_finger
from thesis.outlines import circle_and_c, distances, gap, inside, polygon

KERNELS = {
    "Gaussian": Gaussian(40.0, 15.0),
    "B-spline": BSpline(14.0, 10.0),
    "Wu": Wu(150.0, 20.0),
    "Multiscale": Multiscale(60.0, 15.0, levels=3),
}


def corners(data):
    """Figure 4.6, on synthetic hexagons. Matching like normals already settles the thesis's right angles."""
    angles = np.radians(np.arange(6) * 60 + np.array([[0], [1]]) * (15, -15, 20, 0, -20, 15))
    tips, true = 50 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    source, target = polygon(tips), polygon(true)
    weights = {"distance alone": 0.0, "with curvature": 1.0}
    results = {name: cranioshape.register(source, target, pose="fixed", curvature=w) for name, w in weights.items()}

    def draw(figure):
        for ax, result in zip(panels(figure, map(str.capitalize, results)), results.values(), strict=True):
            draw_curves(ax, (source, FAINT), (target, TARGET), (result.surface, RESULT))
            ax.plot(*np.stack([tips, result.warp(tips)]).transpose(2, 0, 1), "o-", color=OTHER, ms=3)

    findings = {f"corners, {name}": np.linalg.norm(r.warp(tips) - true, axis=1).mean() for name, r in results.items()}
    return Experiment(findings | {f"outline, {name}": gap(r.surface, target) for name, r in results.items()}, draw)


def kernels(data):
    """Figure 4.8."""
    circle, letter = circle_and_c()
    results = {
        name: cranioshape.register(circle, letter, kernel=kernel, pose="fixed") for name, kernel in KERNELS.items()
    }
    points = Grid.around(circle.points, 4.0, 0.0).points
    pairs = list(itertools.combinations(results.values(), 2))

    def draw(figure):
        for ax, result in zip(panels(figure, results, width=2.8), results.values(), strict=True):
            draw_grid(ax, result.warp, (-50, -50), (50, 50))
            draw_curves(ax, (letter, TARGET), (result.surface, RESULT))

    findings = {
        "shapes differ by at most": max(gap(a.surface, b.surface) for a, b in pairs),
        "target missed by at most": max(gap(result.surface, letter) for result in results.values()),
        "warps differ by at least": min(
            np.linalg.norm(a.warp(points) - b.warp(points), axis=1).mean() for a, b in pairs
        ),
    }
    return Experiment(findings, draw)


def levels(data):
    """Figure 4.9."""
    circle, letter = circle_and_c()
    warp = cranioshape.register(circle, letter, kernel=KERNELS["Multiscale"], pose="fixed").warp
    moves = [lambda points, n=n: points + sum(level(points) for level in warp.levels[:n]) for n in range(4)]
    shapes = [circle.moved_to(move(circle.points)) for move in moves]

    def draw(figure):
        titles = ["Source", "First level", "First two", "All three"]
        for ax, move, shape in zip(panels(figure, titles, width=2.8), moves, shapes, strict=True):
            draw_grid(ax, move, (-50, -50), (50, 50))
            draw_curves(ax, (letter, TARGET), (shape, RESULT))

    findings = {f"target missed by, {count} levels": gap(shape, letter) for count, shape in enumerate(shapes)}
    findings["sum differs from the warp by"] = np.abs(shapes[-1].points - warp(circle.points)).max()
    return Experiment(findings, draw)


def statistical_prior(data):
    """Figure 4.11."""
    training, hand = held_out(data)
    model, (injured, finger) = cranioshape.ShapeModel.from_shapes(training), without_finger(hand)
    priors = {"generic": Gaussian(60.0, 15.0), "learned": model.kernel, "both": model.kernel + Gaussian(60.0, 2.0)}
    moved = {
        name: cranioshape.register(model.mean, injured, kernel=kernel, rank=300).surface
        for name, kernel in priors.items()
    }

    def draw(figure):
        titles = ["Gaussian kernel", "Learned kernel", "Their sum"]
        for ax, shape in zip(panels(figure, titles), moved.values(), strict=True):
            draw_curves(ax, (hand, FAINT), (injured, TARGET), (shape, RESULT))

    parts = {"lost finger": finger, "rest": ~finger}
    findings = {
        f"{part}, {name}": distances(hand.points[keep], shape).mean()
        for part, keep in parts.items()
        for name, shape in moved.items()
    }
    return Experiment(findings, draw)


def inversion(data):
    """Figure 4.13."""
    source, target = load_hands(data)[:2]
    warp = cranioshape.register(source, target).warp
    grid = Grid.around(source.points, 3.0, 0.0)
    points = grid.points[inside(source.points, grid).ravel()]
    back = np.array([warp.to_inverse_transform().TransformPoint(point) for point in warp(points[::40])])
    box = source.points.min(0), source.points.max(0)

    def draw(figure):
        moves = {
            "The warp": warp,
            "Its inverse": warp.inverse,
            "One after the other": lambda at: warp.inverse(warp(at)),
        }
        for ax, move, shape in zip(panels(figure, moves), moves.values(), (source, target, source), strict=True):
            draw_grid(ax, move, *box)
            draw_curves(ax, (target if move is warp else source, TARGET), (shape.moved_to(move(shape.points)), RESULT))

    findings = {
        "largest displacement": np.linalg.norm(warp(points) - points, axis=1).max(),
        "largest residual": np.linalg.norm(warp.inverse(warp(points)) - points, axis=1).max(),
        "largest residual, SimpleITK transform": np.linalg.norm(back - points[::40], axis=1).max(),
    }
    return Experiment(findings, draw)
