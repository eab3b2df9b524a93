"""Synthetic defects with their true patch, as a reconstruction's plan would hold them. No model is fitted."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cranioshape.fitting.target import Solid
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.bone import Bone
from cranioshape.head.implant import Implant
from cranioshape.head.plan import Plan

RADIUS_MM = 40.0


def lattice(low, high, spacing=0.7):
    """A grid, and the coordinates of its voxels."""
    grid = Grid.around(np.array([low, high], float), spacing, 0.0)
    return grid, *grid.points.T.reshape(3, *grid.shape)


def plan_of(grid, whole, cuts, site="vault", is_outer=None, landmarks=None, clutter=-9.0):
    """From fields that are positive inside: of the `whole` bone, of each cut, and of what is not the patient's."""

    def surface(values):
        values = np.where(np.abs(values) < 0.01, -0.01, values).astype(np.float32)
        return Volume(values, grid).pad(-1.0).isosurface(0)

    left = np.maximum(np.minimum(whole, -np.max(cuts, axis=0)), clutter)
    solid = Solid(Volume((2 + left.clip(-2, 2)).astype(np.float32), grid), 2.0, 1.0)
    implants = []
    for cut in cuts:
        shell = surface(np.minimum(whole, cut - 0.05))
        shell = shell.part(shell.largest_patch())
        free = Volume(cut, grid).at(shell.points) > 0.3
        outer = free & (True if is_outer is None else is_outer(shell))
        implants.append(Implant(shell, outer, free & ~outer, 0.5 * free, 1.0 * free, site))
    bone = Bone("mask", grid, solid, None)
    return Plan(bone, implants, [surface(whole)], Pose.identity(3), landmarks or {})


def dome(cuts, thickness=5.0, extra=None, **options):
    """The upper part of a hollow ball. `cuts` and `extra` bone are functions of x, y and z."""
    grid, x, y, z = lattice((-44, -44, -6), (44, 44, 54))
    depth = RADIUS_MM - np.sqrt(x**2 + y**2 + z**2)
    whole = np.minimum(np.minimum(depth, thickness - depth), z + 3)
    options = {name: value(x, y, z) if callable(value) else value for name, value in options.items()}
    plan = plan_of(grid, whole, [cut(x, y, z) for cut in cuts], is_outer=_faces_out, **options)
    if extra is None:
        return plan
    with_extra = plan_of(grid, whole, [cut(x, y, z) for cut in cuts], clutter=extra(x, y, z))
    return replace(plan, bone=with_extra.bone)


def _faces_out(shell):
    return (shell.points * shell.normals).sum(1) > 0


def bore(radius, widening=0.0, axis=(0, 0, 1)):
    """A round cut along an axis, which widens inward by so many mm per mm."""

    def cut(x, y, z):
        along = np.tensordot(np.divide(axis, np.linalg.norm(axis)), [x, y, z], 1)
        across = np.sqrt((x**2 + y**2 + z**2 - along**2).clip(0))
        return np.minimum((radius + widening * (RADIUS_MM - along) - across) / np.hypot(1, widening), along - 15)

    return cut


def from_mean(mean, low, high, cut, site):
    """The part of a model's mean within a box, less a cut."""
    grid, x, y, z = lattice(low, high)
    whole = 3 * (ndimage.gaussian_filter(voxelize(mean, grid).astype(np.float32), 0.9) - 0.5)
    return plan_of(grid, whole, [cut(x, y, z)], site)


def as_reconstruction(result, plan, sides=("left",), **report):
    """Another reconstruction's report, with this plan."""
    defects = [result.report["defects"][0] | {"side": side, "number": n} for n, side in enumerate(sides, 1)]
    shells = [implant.shell for implant in plan.implants]
    return replace(
        result,
        plan=plan,
        status=report.get("status", "ok"),
        implants=shells,
        report=result.report | {"defects": defects, "warnings": []} | report,
        implant_mask=Volume(
            sum(voxelize(s, plan.bone.grid) for s in shells) + np.zeros(plan.bone.grid.shape) > 0, plan.bone.grid
        ).to_image(),
        skull=plan.surface,
        point_arrays={},
    )
