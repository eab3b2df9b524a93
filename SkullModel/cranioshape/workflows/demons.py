"""Registering one mesh, mask or image to another with Demons."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from cranioshape.checks import require_choice, require_not_negative
from cranioshape.errors import InputError
from cranioshape.fitting.demons import Demons
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.nonrigid import Pair, solve
from cranioshape.fitting.registration import Freedom
from cranioshape.fitting.regularisers import Smoothness
from cranioshape.fitting.start import Start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.volume import Grid
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.process import GaussianProcess
from cranioshape.model.deformation import DeformationModel
from cranioshape.progress import Progress, silent
from cranioshape.workflows.comparable import comparable, domain_of, require_comparable
from cranioshape.workflows.inputs import Source, files_among
from cranioshape.workflows.pairing import LandmarkSets, paired
from cranioshape.workflows.register import Registration, check_deformations, check_options, make_pair, report_on
from cranioshape.workflows.things import Thing

# By dimension. They were tuned on hand outlines and on skulls, where a voxel is 2 mm.
_VOXELS_PER_SIZE = {2: 160, 3: 75}
_ITERATIONS = {2: (200, 100, 50, 30), 3: (60, 30, 10)}
_SMOOTHING_VOXELS = {2: 1.4, 3: 1.0}
_MOST_VOXELS = 2e7  # some gigabytes
_POSE_MODES = 30
_LANDMARK_SD_PER_SIZE = 1 / 50  # loose, as they only set the pose


def demons(
    source: Source,
    target: Source,
    *,
    regulariser: Smoothness = "gaussian",
    smoothing: float | None = None,
    curvature: float = 0.0,
    poisson_ratio: float = 0.3,
    model: DeformationModel | None = None,
    residual_weight: float = 0.3,
    mean_weight: float = 0.0,
    pose: Freedom = "rigid",
    landmarks: LandmarkSets | None = None,
    spacing: float | None = None,
    iterations: Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Registration:
    """Find a dense warp that takes the source onto the target (thesis appendix A).

    Two images are compared by intensity. Masks and closed meshes are compared by signed distance, and by mean
    curvature with the weight `curvature`. The `regulariser` is "gaussian", "diffusion", "curvature" or "elastic" (with
    its `poisson_ratio`), and reaches `smoothing` mm. A `model` of the source's deformations adds the statistical
    regulariser: `residual_weight` is on what its modes cannot express, and `mean_weight` (mm²) on the modes.
    `pose` is found first, as in `register`, and `landmarks` help with that alone. The field has voxels of `spacing` mm.
    `iterations` has a count for each level, from coarse to fine.
    """
    tell = progress or silent
    check_options(pose, "squared")
    _check_regulariser(regulariser, poisson_ratio, residual_weight=residual_weight, mean_weight=mean_weight)
    _check_levels(iterations, spacing=spacing, smoothing=smoothing)
    tell(0.0, "Reading the inputs")
    moving, fixed = Thing.load(source, "source"), Thing.load(target, "target")
    require_comparable(moving, fixed)
    pair = make_pair(moving, fixed, pose, "geman-mcclure", curvature, None)
    size, dimension = pair.size, moving.dimension
    pairs, warnings = paired(landmarks, dimension, size, _LANDMARK_SD_PER_SIZE * size)
    usual = size / _VOXELS_PER_SIZE[dimension]
    spacing = spacing or (usual if moving.is_shape else max(usual, float(moving.volume.grid.spacing.min())))
    smoothing = smoothing or _SMOOTHING_VOXELS[dimension] * spacing
    counts = [int(count) for count in (_ITERATIONS[dimension] if iterations is None else iterations)]
    domain = domain_of(moving, size, spacing)
    _check_domain(domain, spacing, len(counts), size)
    if model is not None:
        check_deformations(model, pair)

    tell(0.1, "Finding the pose")
    start = _start(pair, model, pairs, pose)
    maps = comparable(moving, fixed, start.pose, domain, spacing)
    method = Demons(
        moving.is_shape,
        regulariser,
        spacing,
        smoothing,
        counts,
        curvature,
        poisson_ratio,
        model,
        mean_weight,
        residual_weight,
    )
    warp = Warp(method.run(*maps, domain, lambda done: tell(0.4 + 0.5 * done, "Registering")), start.pose)

    tell(0.9, "Checking the warp")
    settings: dict[str, Any] = {
        "method": "demons",
        "pose": pose,
        "regulariser": regulariser,
        "curvature": float(curvature),
    }
    settings |= {"spacing_mm": float(spacing), "smoothing_mm": float(smoothing), "iterations": counts}
    if regulariser == "elastic":
        settings |= {"poisson_ratio": float(poisson_ratio)}
    if model is not None:
        settings |= {"modes": model.rank, "residual_weight": float(residual_weight), "mean_weight": float(mean_weight)}
    report = report_on(pair, warp, start, pairs, warnings, settings)
    tell(1.0, "Done")
    return Registration(warp, report, moving, fixed, files_among(source, target, *(landmarks or ())))


def _start(pair: Pair, model: DeformationModel | None, landmarks: LandmarkPairs, freedom: Freedom) -> Start:
    """The pose of a fit with a few smooth modes, which a difference in shape misleads less than a rigid one."""
    if freedom == "fixed":
        return Start(Pose.identity(pair.extent.shape[1]))
    process = GaussianProcess(Gaussian(pair.size / 2, pair.size / 100)) if model is None else model.process
    solution = solve(pair, process, landmarks, freedom, _POSE_MODES, lambda done: None)
    return Start(solution.warp.pose, solution.start.inside_out, solution.start.rival)


def _check_regulariser(kind: str, poisson_ratio: float, **weights: float) -> None:
    require_choice("regulariser", kind, get_args(Smoothness))
    if not 0 <= poisson_ratio < 0.5:
        raise InputError(f"Poisson's ratio must be at least 0 and below 0.5, not {poisson_ratio}.")
    require_not_negative(**weights)


def _check_levels(iterations: Sequence[int] | None, **lengths: float | None) -> None:
    for name, length in lengths.items():
        if length is not None and not 0 < length < np.inf:
            raise InputError(f"The {name} must be a length above zero, in mm, not {length}.")
    counts = np.array([1] if iterations is None else iterations, object)
    if counts.ndim != 1 or not len(counts) or not all(isinstance(n, int | np.integer) and n > 0 for n in counts):
        raise InputError(f"Give the iterations as a count above zero per level, like (60, 30, 10), not {iterations!r}.")


def _check_domain(domain: Grid, spacing: float, levels: int, size: float) -> None:
    voxels = np.prod(domain.shape * np.minimum(domain.spacing / spacing, 1))
    if voxels > _MOST_VOXELS:
        raise InputError(f"A spacing of {spacing:.3g} mm makes a field of {voxels:.2g} voxels. Give a larger one.")
    if np.log2(size / spacing) < levels - 1:
        raise InputError(
            f"With {levels} levels from a spacing of {spacing:.3g} mm, the coarsest voxels are larger than the source. "
            "Give a smaller spacing, or iterations for fewer levels."
        )
