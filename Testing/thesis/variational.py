"""Appendix A of the thesis: Demons with a statistical regulariser."""

import numpy as np
from scipy.interpolate import RBFInterpolator

import cranioshape
from cranioshape.geometry.volume import Grid, Volume
from thesis.experiment import FAINT, OTHER, RESULT, TARGET, Experiment, draw_curves, panels
from thesis.hands import held_out, without_finger


def deformation_model(reference, hands):
    """Thin-plate splines spread each hand's known correspondence over the plane."""
    grid, known = Grid.around(reference.points, 4.0, 50.0), reference.points[::10]
    moves = np.stack([hand.points[::10] - known for hand in hands], axis=1)
    fields = RBFInterpolator(known, moves, smoothing=100.0)(grid.points).reshape(*grid.shape, len(hands), 2)
    return cranioshape.DeformationModel.from_fields([Volume(f, grid).to_image() for f in np.moveaxis(fields, 2, 0)])


def missing_finger(data):
    """Figure A.2. Errors are mean distances in pixels, from each vertex to its place on the intact hand.

    A finger's area is a share of the true one.
    """
    known, unseen = held_out(data)
    reference = known[0]
    intact, *hands = (
        h.moved_to(cranioshape.align(h.points, reference.points).apply(h.points)) for h in (unseen, *known)
    )
    model, (injured, finger) = deformation_model(reference, hands), without_finger(intact)
    mean = reference.moved_to(cranioshape.Warp.from_image(model.instance())(reference.points))
    settings = {
        "plain": {},
        "residual": {"model": model},
        "mean": {"model": model, "mean_weight": 0.5},
    }
    results = {
        name: cranioshape.demons(reference, injured, pose="fixed", **options).surface
        for name, options in settings.items()
    }
    findings = {}
    for name, result in (results | {"unfitted": mean}).items():
        errors = np.linalg.norm(result.points - intact.points, axis=1)
        findings[f"{name}_finger_error"], findings[f"{name}_rest_error"] = errors[finger].mean(), errors[~finger].mean()
    for name, result in results.items():
        own, true = (cranioshape.Surface.of_polygon(hand.points[finger]).volume for hand in (result, intact))
        findings[f"{name}_finger_area"] = own / true
        findings[f"{name}_from_mean"] = np.linalg.norm(result.points - mean.points, axis=1).mean()

    def draw(figure):
        titles = [
            "Reference, and a synthetic injury",
            "Plain Demons",
            "Residual penalised",
            "Also drawn to the mean (blue)",
        ]
        axes = panels(figure, titles)
        draw_curves(axes[3], (mean, OTHER))
        for ax, result in zip(axes, (reference, *results.values()), strict=True):
            draw_curves(ax, (intact, FAINT), (injured, TARGET), (result, RESULT))

    return Experiment({name: float(value) for name, value in findings.items()}, draw)
